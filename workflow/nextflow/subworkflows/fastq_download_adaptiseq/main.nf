// Accessions in, verified reads out. Every task works on one lasting folder, not on Nextflow's
// work folder: partial files outlive a task, and a file keeps the path and time that -resume hashes.

include { ADAPTISEQ_RESOLVE     } from '../../modules/adaptiseq/resolve/main'
include { ADAPTISEQ_DESCRIBE    } from '../../modules/adaptiseq/describe/main'
include { ADAPTISEQ_DOWNLOAD    } from '../../modules/adaptiseq/download/main'
include { ADAPTISEQ_DELIVER     } from '../../modules/adaptiseq/deliver/main'
include { ADAPTISEQ_CONVERT     } from '../../modules/adaptiseq/convert/main'
include { ADAPTISEQ_MERGE       } from '../../modules/adaptiseq/merge/main'
include { ADAPTISEQ_SAMPLESHEET } from '../../modules/adaptiseq/samplesheet/main'
include { ADAPTISEQ_REPORT      } from '../../modules/adaptiseq/report/main'
include { deliveries } from './room'
include { fedTables ; readTable } from './tables'

workflow FASTQ_DOWNLOAD_ADAPTISEQ {
    take:
    ch_accessions // channel: val(accession) or path(list), in any mix; may be empty with settings.samples
    outdir        // value: a folder that all nodes can write to
    settings      // value: map of adaptiseq-wf's settings, and task and samplesheet_for

    main:
    folder = stageable(absolute(outdir))
    def feed = workflow.workDir.resolve("tmp/adaptiseq-${UUID.randomUUID()}")
    def state = new java.util.concurrent.ConcurrentHashMap()
    // In a preview nothing would stop a timer, and Nextflow would never exit.
    def ticksUntil = { flag, every ->
        workflow.preview ? channel.empty() : channel.interval(every) { tick -> state[flag] ? channel.STOP : tick }
    }
    ch_config = channel.of(configText(settings)).collectFile(name: 'settings.yaml').first()

    ch_given = ch_accessions.branch { given ->
        list: given instanceof Path
        text: true
    }
    ch_lists = ch_given.text
        .map { accession -> accession.toString() }
        .collectFile(name: 'accessions.txt', newLine: true, sort: true)
        .mix(ch_given.list.map { list -> stageable(list) })
        .toList()

    ch_release_steps = channel.topic('adaptiseq_release_steps').toSortedList().map { steps ->
        if (steps && settings.max_disk && settings.samplesheet_for) {
            error('samplesheet_for would list reads that the release step deletes')
        }
        steps
    }

    ADAPTISEQ_RESOLVE(ch_lists, folder, ch_config, ch_release_steps, "${settings.task ?: ''}")
    manifest = lasting(ADAPTISEQ_RESOLVE.out.manifest)
    ch_plan = ADAPTISEQ_RESOLVE.out.plan.map { plan -> readTable(plan) }

    ADAPTISEQ_DESCRIBE(manifest, folder, ch_config)
    metadata = lasting(ADAPTISEQ_DESCRIBE.out.metadata)

    ch_batches = ch_plan.flatMap { plan -> plan.batches.findAll { batch -> batch.batches } }
        .map { batch -> batch + [converts: settings.database == 'any'] }
    ADAPTISEQ_DOWNLOAD(ch_batches.combine(manifest), folder, ch_config, feed.toString())

    ch_feed_ticks = ticksUntil.call('fetched', '200ms')
    ch_fed = fedTables(feed, ch_feed_ticks)

    // Topics are the one way back upstream.
    ch_news = channel.topic('adaptiseq_deliveries')
        .mix(channel.topic('adaptiseq_releases'))
        .filter { from, _table -> from == folder }
        .map { _from, table -> readTable(table) }
    ch_room_ticks = ticksUntil.call('delivered', '1s')
    ch_deliveries = deliveries(ch_plan, ch_news, ch_room_ticks, state)
        .mix(ch_plan.flatMap { plan -> plan.batches.findAll { batch -> !batch.batches } })
    ADAPTISEQ_DELIVER(ch_deliveries.combine(ADAPTISEQ_RESOLVE.out.plan), folder, ch_config, feed.toString())

    ch_outputs = ADAPTISEQ_DOWNLOAD.out.reads.mix(ADAPTISEQ_DELIVER.out.reads).map { _meta, table -> readTable(table) }
    ch_outputs.count().subscribe { _count -> state.fetched = true }
    ch_fetched = ch_outputs.mix(ch_fed)

    ch_to_convert = ch_fetched.flatMap { table -> table.to_convert }.unique().map { run -> [id: run] }
    ADAPTISEQ_CONVERT(ch_to_convert.combine(manifest), folder, ch_config)

    ch_tables = ch_fetched.mix(ch_plan, ADAPTISEQ_CONVERT.out.reads.map { _meta, table -> readTable(table) })
    if (settings.merge) {
        // Each group as soon as it is whole, and then the rest. Under max_disk, ADAPTISEQ_DELIVER merges.
        ch_groups = ch_tables.flatMap { table -> table.to_merge }
            .unique()
            .concat(channel.of(''))
            .combine(ch_plan)
            .filter { _group, plan -> !plan.limited }
            .map { group, _plan -> group }
        ADAPTISEQ_MERGE(ch_groups, folder, ch_config)
        ch_tables = ch_tables.mix(ADAPTISEQ_MERGE.out.reads.map { table -> readTable(table) })
    }
    ch_items = ch_tables.flatMap { table -> table.ready }.unique { item -> [item.meta.id, item.meta.run] }

    ADAPTISEQ_SAMPLESHEET(after(ch_tables, manifest), folder, ch_config, settings.samplesheet_for ?: '')
    samplesheet = lasting(ADAPTISEQ_SAMPLESHEET.out.samplesheet)
    success_log = lasting(ADAPTISEQ_SAMPLESHEET.out.success_log)
    fail_log = lasting(ADAPTISEQ_SAMPLESHEET.out.fail_log)

    // The report comes last, so that it knows which reads are gone.
    ch_last = after(metadata.mix(channel.topic('adaptiseq_releases')), fail_log)
    ch_stopped = ch_last.map { _log -> state.stopped as boolean }
    ch_results = ADAPTISEQ_DOWNLOAD.out.result.mix(ADAPTISEQ_DELIVER.out.result).map { _meta, result -> result }.toList()
    ADAPTISEQ_REPORT(ch_last, ch_results, folder, ch_config, ch_stopped, feed.resolve('verdict.txt').toString())

    ch_plan.subscribe { plan -> plan.notes.each { note -> log.info(note) } }
    ch_outputs.flatMap { table -> table.warnings ?: [] }.subscribe { warning -> log.warn(warning) }
    sayLast(feed)

    reads = delivered(ch_items, 'reads')
    unpaired = delivered(ch_items, 'unpaired')
    other = delivered(ch_items, 'other')
    if (!(settings.format in ['sra', 'submitted'])) {
        ch_items
            .filter { item -> !item.reads }
            .subscribe { item -> log.warn("${item.meta.id} is not one FASTQ file or a pair, so its files go to `other`, not to `reads`") }
    }

    emit:
    reads       // channel: [ val(meta), [ path(R1), path(R2) ] ], or one path if meta.single_end
    unpaired    // channel: [ val(meta), [ path(reads) ] ]
    other       // channel: [ val(meta), [ path(file), ... ] ]
    manifest    // channel: path(manifest.tsv)
    metadata    // channel: path(metadata.tsv)
    samplesheet // channel: path(samplesheet.csv)
    success_log // channel: path(success.log)
    fail_log    // channel: path(fail.log)
}

// The file that a task's link leads to. Its path stays the same when the task runs again.
def lasting(ch_link) {
    return ch_link.map { link -> link.toRealPath() }
}

// Tasks run in folders of their own, where a relative path would lead somewhere else.
def absolute(path) {
    if (path.toString() == '-') {
        error('adaptiseq-wf needs the path of a folder or file, not -')
    }
    def found = file(path.toString(), glob: false)
    if (found.scheme != 'file') {
        error("adaptiseq-wf needs a local or shared folder, not ${path}")
    }
    return found.toString()
}

// Nextflow links a task's inputs with a shell command in which these characters stay active.
def stageable(path) {
    if (path.toString() =~ /[\x24*?\[\]{}\p{Cntrl}]/) {
        error("Nextflow cannot pass on files whose path holds any of \$ * ? [ ] { } or a line break: ${path}")
    }
    return path
}

def configText(settings) {
    def program = "${settings.ascp}".contains('/') ? ['ascp'] : [] // a bare name is for PATH to find
    def paths = ['samples', 'cache', 'scratch', 'aspera_key', 'gsa_aspera_key'] + program
    def given = settings
        .findAll { key, value -> !(key in ['task', 'samplesheet_for']) && value != null }
        .collectEntries { key, value -> [key, key in paths ? absolute(value) : text(value)] }
    return new org.yaml.snakeyaml.Yaml().dumpAsMap(given)
}

def text(value) {
    return value instanceof Collection ? value.collect { one -> one.toString() } : value.toString()
}

// The value of ch_value, once ch_first has ended.
def after(ch_first, ch_value) {
    return ch_first.count().combine(ch_value).map { _count, value -> value }.first()
}

def delivered(ch_items, kind) {
    return ch_items.filter { item -> item[kind] }.map { item -> [item.meta, item[kind]] }
}

// After Nextflow's own messages, where the eye is. On a terminal, only a warning comes after those.
def sayLast(feed) {
    def run = workflow
    run.onComplete {
        def verdict = feed.resolve('verdict.txt')
        if (verdict.exists()) {
            log.warn("adaptiseq-wf could not do all that was asked.\n${verdict.text}")
        }
        feed.deleteDir()
    }
}
