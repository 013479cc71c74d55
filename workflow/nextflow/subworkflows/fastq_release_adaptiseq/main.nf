// Deletes a sample's reads once your last step for it has finished, which makes room under max_disk.

include { ADAPTISEQ_RELEASE } from '../../modules/adaptiseq/release/main'
include { readJson          } from '../fastq_download_adaptiseq/tables'

// Tells the download, before it begins, that reads will be released.
process ADAPTISEQ_WILL_RELEASE {
    executor 'local'

    output:
    val true, topic: adaptiseq_release_steps

    exec:
    true
}

workflow FASTQ_RELEASE_ADAPTISEQ {
    take:
    ch_results // channel: [ val(meta), ... ], once for each sample; or val(meta) alone

    main:
    ADAPTISEQ_WILL_RELEASE()

    ch_plans = channel.topic('adaptiseq_plans')
        .map { outdir, plan, config -> [outdir: outdir, unit_of: readJson(plan).unit_of ?: [:], config: config] }
    ch_items = ch_results.map { item -> [[values: [item].flatten()]] }
    ch_used = ch_items
        .combine(ch_plans)
        .map { item, plan ->
            def names = knownNames(item.values.head(), plan).findAll { name -> plan.unit_of[name] }
            [names, lines(item.values.tail()), plan.outdir, plan.config]
        }
        .filter { names, _results, _outdir, _config -> names }
    // A download without max_disk names nothing, and any item may be one of its.
    ch_items
        .combine(ch_plans.toList().map { plans -> [[all: plans]] })
        .filter { item, plans -> plans.all.every { plan -> plan.unit_of && !knownNames(item.values.head(), plan) } }
        .subscribe { item, _plans ->
            log.warn("The release step deletes nothing for ${item.values.head()}, which names no sample or run. Keep `id` or `run` in meta as it was emitted")
        }
    ADAPTISEQ_RELEASE(ch_used)
    released = ADAPTISEQ_RELEASE.out.released.flatMap { _outdir, table -> readJson(table).held.keySet() }

    emit:
    released // channel: val(id) of each named sample, run or merge group whose reads were deleted
}

// The runs that `meta` names, or else its sample.
def knownNames(key, plan) {
    def meta = key instanceof nextflow.extension.GroupKey ? key.getGroupTarget() : key
    def runs = meta instanceof Map ? [meta.run].flatten().collectMany { run -> "${run}".tokenize(';') } : []
    def sample = ["${meta instanceof Map ? meta.id : meta}".toString()]
    return runs.findAll { run -> plan.unit_of.containsKey(run) } ?: sample.findAll { id -> plan.unit_of.containsKey(id) }
}

def lines(values) {
    return values.collect { value -> value instanceof Path ? value.toString() : 'a value' }
}
