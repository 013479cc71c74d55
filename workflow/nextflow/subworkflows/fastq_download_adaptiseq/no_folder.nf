// No task sees another's folder: one looks everything up, each run or merge group has its own, and
// one writes the tables. What -resume needs of the look-up is kept in the work folder.

include { ADAPTISEQ_PLAN   } from '../../modules/adaptiseq/plan/main'
include { ADAPTISEQ_SAMPLE } from '../../modules/adaptiseq/sample/main'
include { ADAPTISEQ_LOCK   } from '../../modules/adaptiseq/lock/main'
include { ADAPTISEQ_TABLES } from '../../modules/adaptiseq/tables/main'
include { answer ; lastLine } from '../../modules/adaptiseq/functions'
include { tableOf ; withFiles } from './feed'
include { copyOfLock ; putBack } from './lock'
include { absolute ; configText ; metaColumns ; stageable ; targetOf ; uriOf ; written } from './request'

// Only a task knows under which name the subworkflow was called. -resume keeps the session's ID.
process ADAPTISEQ_FIND_STATE {
    executor 'local'
    cache false

    output:
    val state, emit: state
    tuple val(folder), val(plan), topic: adaptiseq_plans, emit: for_release

    exec:
    folder = [:] // There is nothing to release.
    plan = [unit_of: [:], stored: []]
    state = workflow.workDir.resolve("adaptiseq/${workflow.sessionId}/${task.process.replace(':', '-')}")
}

workflow NO_FOLDER {
    take:
    ch_request
    outdir // null, or the URI to publish to
    settings
    feed

    main:
    if (!workflow.stubRun && (settings.task || settings.samplesheet_for == 'cellranger')) {
        error(settings.task
            ? 'task needs the subworkflow with a shared folder, since it skips samples whose reads were released'
            : "samplesheet_for: 'cellranger' needs the subworkflow with a shared folder, since it makes links to the reads")
    }
    def config = configText(settings + [samples: null])
    def sheet = settings.samples ? stageable(file(uriOf(settings.samples), glob: false, checkIfExists: true)) : null
    def lock = settings.lock && !workflow.stubRun ? file(absolute(settings.lock), glob: false) : null
    // A trial's files have the names of whole ones, and must not replace those.
    def is_trial = settings.first_reads || settings.first_runs
    def destination = outdir && !workflow.stubRun ? uriOf(outdir).replaceAll('/+$', '') + (is_trial ? '/trial' : '') : null
    def publish = destination ? (is_trial || settings.merge ? 'always' : 'once') : ''

    ch_state = ADAPTISEQ_FIND_STATE().state
    ch_earlier = ch_state.map { state -> ['answers.json', 'memory.json', 'repeat'].collect { name -> state.resolve(name) } }.map { answers, memory, repeat ->
        [answers.exists() ? [answers] : [], memory.exists() ? [memory] : [], repeat.exists() ? repeat.listFiles() as List : []]
    }
    ch_lock = ch_state.map { _state -> lock ? [copyOfLock(lock, feed.resolve('lock-at-start'))] : [] }
    ADAPTISEQ_PLAN(ch_request, ch_earlier, channel.value(sheet ? [sheet.toUriString(), sheet] : ['', []]), ch_lock, config, metaColumns(settings))

    ch_plan = ADAPTISEQ_PLAN.out.plan.combine(ch_state).combine(ch_earlier.map { _answers, _memory, repeated -> [[files: repeated]] }).map { said, state, repeated ->
        def plan = tableOf(answer(said))
        def tuning = [config: config + plan.locked_runs, tasks: plan.tasks.size(), publish: publish, destination: destination ?: state.toUriString()]
        written(state, 'tuning.json', [groovy.json.JsonOutput.toJson(tuning)])
        def answers = workflow.stubRun ? written(feed, 'answers.json', []) : written(state, 'answers.json', [plan.state])
        // The outcomes go first, or after a kill they would pass for those of the new orders.
        repeated.files.each { one -> workflow.stubRun || one.delete() }
        def memory = written(workflow.stubRun ? feed : state, 'memory.json', [plan.memory])
        plan.warnings.each { warning -> log.warn(warning) }
        [ready: plan.ready, tasks: plan.tasks.collectEntries { task -> [task.id, task] }, answers: answers, memory: memory, state: state]
    }.first()
    ch_place = ch_plan.map { plan -> plan.state.toUriString() }

    ch_orders = ch_plan.flatMap { plan ->
        plan.tasks.values().collect { task -> [task.id, task.order, task.local.collect { name -> file(name, glob: false) }] }
    }
    ADAPTISEQ_SAMPLE(ch_orders, ch_place)

    ch_done = ADAPTISEQ_SAMPLE.out.outcome
        .map { said -> [answer(said), lastLine(said)] }
        .map { outcome, text -> [outcome.id, outcome, text] }
        .join(ADAPTISEQ_SAMPLE.out.files)
        .combine(ch_plan)
        .map { id, outcome, text, paths, plan ->
            if (!outcome.is_final || outcome.has_switched) { // The next plan needs these even after a kill.
                written(plan.state.resolve('repeat'), "${UUID.randomUUID()}.json", [text])
            }
            def by_name = paths.collectEntries { path -> [path.name, path] }
            def places = by_name.collectEntries { name, path -> [name, destination ? "${destination}/${name}" : path.toUriString()] }
            def found = outcome.items.collect { item ->
                withFiles(item + [meta: plan.tasks[id].meta + item.meta.subMap('single_end', 'has_barcode')]) { name -> by_name[name] }
            }
            [items: found, outcome: text, line: """{"outcome": ${text}, "paths": ${groovy.json.JsonOutput.toJson(places)}}""".toString()]
        }

    ch_results = ch_done.map { done -> done.line }.toSortedList().map { lines -> written(feed, 'outcomes.jsonl', lines) }
    ch_done.map { done -> done.outcome }.toList().map { texts -> [texts: texts] }.combine(ch_state).subscribe { all, state ->
        workflow.stubRun || written(state.resolve('repeat'), 'all.jsonl', all.texts)
    }
    if (lock) {
        // The lock is read anew, since another pipeline may have added to it meanwhile.
        ADAPTISEQ_LOCK(ch_plan.combine(ch_results).map { plan, results -> [plan.memory, results, copyOfLock(lock, feed.resolve('lock-at-end'))] }, config)
        ADAPTISEQ_LOCK.out.lock.subscribe { said -> putBack(lock, feed.resolve('lock-at-end'), answer(said)) }
    }
    def options = (settings.merge ? ['--merge', "${settings.merge}"] : []) +
        (settings.samplesheet_for ? ['--for', targetOf(settings)] : []) +
        ("${settings.allow_failures}".toBoolean() ? ['--allow-failures'] : [])
    ADAPTISEQ_TABLES(ch_plan.map { plan -> plan.answers }.combine(ch_results).first(), ch_place, channel.value(options))
    ADAPTISEQ_TABLES.out.verdict.flatMap { said -> answer(said).notes ?: [] }.subscribe { note -> log.warn(note) }

    items = ch_plan.flatMap { plan -> plan.ready }.mix(ch_done.flatMap { done -> done.items })
    manifest = ADAPTISEQ_TABLES.out.manifest
    metadata = ADAPTISEQ_TABLES.out.metadata
    samplesheet = ADAPTISEQ_TABLES.out.samplesheet
    success_log = ADAPTISEQ_TABLES.out.success_log
    fail_log = ADAPTISEQ_TABLES.out.fail_log
    report = ADAPTISEQ_TABLES.out.report
    verdict = ADAPTISEQ_TABLES.out.verdict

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
