// Every task works on one lasting folder, not on Nextflow's work folder: partial files outlive a
// task, and a file keeps the path and time that -resume hashes.

include { ADAPTISEQ_RESOLVE     } from '../../modules/adaptiseq/resolve/main'
include { ADAPTISEQ_DESCRIBE    } from '../../modules/adaptiseq/describe/main'
include { ADAPTISEQ_DOWNLOAD    } from '../../modules/adaptiseq/download/main'
include { ADAPTISEQ_DELIVER     } from '../../modules/adaptiseq/deliver/main'
include { ADAPTISEQ_CONVERT     } from '../../modules/adaptiseq/convert/main'
include { ADAPTISEQ_MERGE       } from '../../modules/adaptiseq/merge/main'
include { ADAPTISEQ_SAMPLESHEET } from '../../modules/adaptiseq/samplesheet/main'
include { ADAPTISEQ_REPORT      } from '../../modules/adaptiseq/report/main'
include { answer } from '../../modules/adaptiseq/functions'
include { fedTables ; tableOf } from './feed'
include { absolute ; configText ; metaColumns ; pathsOf ; stageable ; targetOf ; written } from './request'
include { deliveries } from './room'

workflow SHARED_FOLDER {
    take:
    ch_request
    outdir
    settings
    feed

    main:
    def root = stageable(absolute(outdir))
    def config = configText(settings)
    def state = new java.util.concurrent.ConcurrentHashMap()
    // In a preview nothing would stop a timer, and Nextflow would never exit.
    def ticksUntil = { flag, every ->
        workflow.preview ? channel.empty() : channel.interval(every) { tick -> state[flag] ? channel.STOP : tick }
    }
    ch_folder = ch_request.map { _request ->
        def folder = [path: root, feed: "${feed}", config: "${written(feed, 'settings.yaml', [config])}"]
        folder.mounts = workflow.containerEngine ? mountsFor([root, feed], settings) : []
        [folder, folder.mounts]
    }

    ch_release_steps = channel.topic('adaptiseq_release_steps').toSortedList().map { steps ->
        if (steps && settings.max_disk && settings.samplesheet_for) {
            error('samplesheet_for would list reads that the release step deletes')
        }
        steps
    }

    ADAPTISEQ_RESOLVE(ch_folder, ch_request, ch_release_steps, "${settings.task ?: ''}", metaColumns(settings))
    ch_plan = ADAPTISEQ_RESOLVE.out.plan.map { said -> tableOf(answer(said)) }
    ADAPTISEQ_DESCRIBE(after(ch_plan, ch_folder))

    ch_batches = ch_plan.flatMap { plan -> plan.batches.findAll { batch -> batch.batches } }
        .map { batch -> batch + [converts: settings.database == 'any'] }
    ADAPTISEQ_DOWNLOAD(ch_batches, ch_folder)

    ch_feed_ticks = ticksUntil.call('fetched', '200ms')
    ch_fed = fedTables(feed, ch_feed_ticks)

    // Topics are the one way back upstream.
    ch_news = channel.topic('adaptiseq_deliveries')
        .mix(channel.topic('adaptiseq_releases'))
        .filter { from, _table -> from.path == root }
        .map { _from, table -> table }
    ch_room_ticks = ticksUntil.call('delivered', '1s')
    ch_deliveries = deliveries(ch_plan, ch_news, ch_room_ticks, state)
        .mix(ch_plan.flatMap { plan -> plan.batches.findAll { batch -> !batch.batches } })
    ADAPTISEQ_DELIVER(ch_deliveries, ch_folder)

    ch_outputs = ADAPTISEQ_DOWNLOAD.out.table.mix(ADAPTISEQ_DELIVER.out.table).map { said -> tableOf(answer(said)) }
    ch_outputs.count().subscribe { _count -> state.fetched = true }
    ch_fetched = ch_outputs.mix(ch_fed)

    ADAPTISEQ_CONVERT(ch_fetched.flatMap { table -> table.to_convert }.unique().map { run -> [id: run] }, ch_folder)

    ch_tables = ch_fetched.mix(ch_plan, ADAPTISEQ_CONVERT.out.table.map { said -> tableOf(answer(said)) })
    if (settings.merge) {
        // Each group as soon as it is whole, and then the rest. Under max_disk, ADAPTISEQ_DELIVER merges.
        ch_groups = ch_tables.flatMap { table -> table.to_merge }
            .unique()
            .concat(channel.of(''))
            .combine(ch_plan)
            .filter { _group, plan -> !plan.limited }
            .map { group, _plan -> group }
        ADAPTISEQ_MERGE(ch_groups, ch_folder)
        ch_tables = ch_tables.mix(ADAPTISEQ_MERGE.out.table.map { said -> tableOf(answer(said)) })
    }

    ADAPTISEQ_SAMPLESHEET(after(ch_tables, ch_folder), targetOf(settings))
    ch_listed = ADAPTISEQ_SAMPLESHEET.out.done

    // The report comes last, so that it knows which reads are gone.
    ch_last = after(ADAPTISEQ_DESCRIBE.out.done.mix(channel.topic('adaptiseq_releases')), ch_listed)
    ADAPTISEQ_REPORT(ch_last.map { _done -> state.stopped as boolean }, ch_folder)

    ch_plan.subscribe { plan -> plan.notes.each { note -> log.info(note) } }
    ADAPTISEQ_REPORT.out.verdict.flatMap { said -> answer(said).notes }.subscribe { note -> log.info(note) }
    ch_outputs.mix(ch_plan).flatMap { table -> table.warnings ?: [] }.subscribe { warning -> log.warn(warning) }

    items = ch_tables.flatMap { table -> table.ready }.unique { item -> [item.meta.id, item.meta.run] }
    manifest = lasting(ch_plan, root, 'manifest.tsv')
    metadata = lasting(ADAPTISEQ_DESCRIBE.out.done, root, 'metadata.tsv')
    samplesheet = lasting(ch_listed, root, 'samplesheet.csv')
    success_log = lasting(ch_listed, root, 'success.log')
    fail_log = lasting(ch_listed, root, 'fail.log')
    report = lasting(ADAPTISEQ_REPORT.out.verdict, root, 'report.html')
    verdict = ADAPTISEQ_REPORT.out.verdict

    emit:
    items
    manifest
    metadata
    samplesheet
    success_log
    fail_log
    report
    verdict
}

// A container gets the folder in which each input lies, so a name in that folder is enough.
// The folders are made here, since Docker would make them as root.
def mountsFor(folders, settings) {
    def given = pathsOf(settings).collect { key, path -> key in ['cache', 'scratch'] ? path : file(path, glob: false).parent }
    def start = settings.samples ? [workflow.launchDir] : [] // The paths of local reads may begin there.
    return (folders + given + start).collect { name -> file(stageable("${name}"), glob: false) }.unique().collect { folder ->
        folder.mkdirs()
        folder.resolve('.mounted')
    }
}

// A file of the folder, once ch_done has said that it is written. Its path is the same at each start.
def lasting(ch_done, root, name) {
    return ch_done.map { _done -> file(root, glob: false).toRealPath().resolve(name) }
}

// The value of ch_value, once ch_first has ended. There is none if ch_first was empty.
def after(ch_first, ch_value) {
    return ch_first.count().filter { count -> count > 0 }.combine(ch_value.map { value -> [[value: value]] }).map { _count, held -> held.value }.first()
}
