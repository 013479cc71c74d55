// Deletes a sample's reads once your last step for it has finished, which makes room under max_disk.

include { ADAPTISEQ_RELEASE } from '../../modules/adaptiseq/release/main'
include { decode ; encode   } from './stored'

// Tells the download, before it begins, that reads will be released, and by which step.
process ADAPTISEQ_WILL_RELEASE {
    executor 'local'
    cache false

    output:
    val step, topic: adaptiseq_release_steps, emit: step

    exec:
    step = task.process
}

workflow FASTQ_RELEASE_ADAPTISEQ {
    take:
    ch_results // channel: [ val(meta), ... ], once for each run or sample; or val(meta) alone

    main:
    ch_plans = channel.topic('adaptiseq_plans')
        .combine(ADAPTISEQ_WILL_RELEASE().step)
        .map { folder, plan, step -> plan + [folder: folder, step: step] }
    ch_items = ch_results.map { item -> [value: item, meta: item instanceof List ? item[0] : item] }

    ch_used = ch_items
        .combine(ch_plans)
        .map { item, plan -> [item, plan, knownNames(item.meta, plan).collect { name -> plan.unit_of[name] }.findAll().unique()] }
        .filter { _item, _plan, units -> units }
        .map { item, plan, units -> [units, returned(item, plan), plan.folder, plan.folder.mounts] }
    // A download without max_disk names nothing, and any item may be one of its.
    ch_items
        .combine(ch_plans.toList().map { plans -> [all: plans] })
        .filter { item, plans -> plans.all.every { plan -> plan.unit_of && !knownNames(item.meta, plan) } }
        .subscribe { item, _plans ->
            log.warn("The release step deletes nothing for ${item.meta}, which names no sample or run. Keep `run` in meta as it was emitted")
        }
    ADAPTISEQ_RELEASE(ch_used)
    ch_tables = ADAPTISEQ_RELEASE.out.released.map { _folder, table -> table }
    ch_tables.flatMap { table -> table.warnings ?: [] }.unique().subscribe { warning -> log.warn(warning) }
    released = ch_tables.flatMap { table -> table.released ?: [] }.unique()

    results = ch_plans
        .flatMap { plan -> plan.stored.findAll { one -> one.step == plan.step } }
        .map { one -> decode(one.encoded) }
        .mix(ch_results)

    emit:
    results  // channel: the items of ch_results, and those that were stored for the samples that `task` skips
    released // channel: val(id) of each named sample, run or merge group whose reads were deleted
}

// An item may begin with one meta, or with the list of them that groupTuple makes.
def metas(key) {
    return [key instanceof nextflow.extension.GroupKey ? key.getGroupTarget() : key].flatten()
}

def runsOf(key) {
    return metas(key).collect { meta -> meta instanceof Map ? [meta.run, meta.run_accession] : null }.flatten().findAll().collectMany { run -> "${run}".tokenize(';') }
}

// The runs that `key` names, or else its sample.
def knownNames(key, plan) {
    def ids = metas(key).collect { meta -> "${meta instanceof Map ? meta.id : meta}".toString() }
    return runsOf(key).findAll { run -> plan.unit_of.containsKey(run) } ?: ids.findAll { id -> plan.unit_of.containsKey(id) }
}

def returned(item, plan) {
    def stored = plan.start.task ? encode(item.value) : [encoded: '', paths: []]
    if (stored.unknown) {
        log.warn("The release step cannot store a ${stored.unknown[0]}, so -resume will not skip ${item.meta}")
    }
    def names = (runsOf(item.meta) + knownNames(item.meta, plan)).unique()
    return groovy.json.JsonOutput.toJson([start: plan.start.key, step: plan.step, names: names, encoded: stored.encoded, paths: stored.paths])
}
