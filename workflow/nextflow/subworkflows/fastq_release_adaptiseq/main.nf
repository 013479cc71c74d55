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
    ch_used = ch_results
        .map { item -> [[values: [item].flatten()]] }
        .combine(ch_plans)
        .map { item, plan -> [unitsOf(item.values.head(), plan), lines(item.values.tail()), plan.outdir, plan.config] }
        .filter { units, _results, _outdir, _config -> units }
    ADAPTISEQ_RELEASE(ch_used)
    released = ADAPTISEQ_RELEASE.out.released.flatMap { _outdir, table -> readJson(table).held.keySet() }

    emit:
    released // channel: val(id) of each run or merge group whose reads were deleted
}

// Local reads, and those that an earlier run released, are in no plan.
def unitsOf(meta, plan) {
    def names = meta instanceof Map ? "${meta.run}".tokenize(';') + "${meta.id}" : [meta]
    return names.findResults { name -> plan.unit_of[name.toString()] }.unique()
}

def lines(values) {
    return values.collect { value -> value instanceof Path ? value.toString() : 'a value' }
}
