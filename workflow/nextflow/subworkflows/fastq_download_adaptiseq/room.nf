// Downloads wait for room here, and not in a task, which would take a CPU from those that make room.

// A delivery task whenever more of the plan's units fit and none is running; one that is running
// learns of them from a file. `ch_tables` says what units hold after a delivery or a release.
def deliveries(ch_plan, ch_tables, ch_ticks, feed, state) {
    def idle = [:]
    def turns = [admitted: 0, reached: 0, running: false]
    // There is no plan if a config has our own errors ignored too.
    return ch_plan.ifEmpty([batches: [], held: [:]]).mix(ch_tables, ch_ticks.map { _tick -> [:] })
        .flatMap { event ->
            if (event.batches != null) {
                turns.putAll(units: event.units ?: [], held: [:] + event.held, limit: event.limit)
            }
            if (turns.units == null) {
                return []
            }
            admit(turns, event, feed)
            if (turns.reached == turns.units.size()) {
                state.admitted = true
                return [[:]]
            }
            if (idleFor(idle, event) > 10) {
                state.putAll(admitted: true, stopped: true)
                return [[id: 'no room', stop: true], [:]]
            }
            if (turns.running || turns.admitted == turns.reached) {
                return []
            }
            turns.running = true
            return [[id: "from ${turns.units[turns.reached][0]}", turns: [turns.reached, turns.admitted]]]
        }
        .until { task -> !task } // the topics end only after this channel has
}

def admit(turns, table, feed) {
    // A unit only ever holds less, in whatever order the tables come.
    table.held?.each { id, size -> turns.held[id] = Math.min((turns.held[id] ?: 0) as Long, size as Long) }
    turns.held.removeAll { _id, size -> !size }
    if (table.reached) {
        turns.putAll(reached: table.reached, running: false)
    }
    def fitting = turns.units.subList(turns.admitted, turns.units.size()).takeWhile { id, room ->
        def more = room - (turns.held[id] ?: 0L)
        def fits = more <= 0 || turns.held.values().sum(0L) + more <= turns.limit
        turns.held.putAll(fits ? [(id): room] : [:])
        fits
    }
    if (fitting) {
        turns.admitted += fitting.size()
        feed.mkdirs()
        feed.resolve('admitted.txt').text = "${turns.admitted}"
    }
}

// ch_value; but where reads are released, only when all tasks have ended. Then it is known which
// reads are gone, and whether a task was given a placeholder.
def afterReleases(ch_value, ch_ticks, state) {
    def idle = [:]
    ch_value.toList().subscribe { values -> state.last = values }
    return ch_ticks.flatMap { _tick ->
        def due = !state.reported && state.last != null && (!state.releases || idleFor(idle, false) > (state.placeholders ? 2 : 0.3))
        state.reported = state.reported || due
        due ? state.last : []
    }
}

// Seconds. No channel says that a sample was filtered out or that its error was ignored, so this is
// the only sign that no release will come. Nextflow fills workflow.stats only when the run has ended.
def idleFor(idle, busy) {
    def tasks = workflow.session.statsObserver.stats
    def active = tasks.pendingCount + tasks.submittedCount + tasks.runningCount > 0
    // Before a task counts as waiting, Nextflow builds its environment and fetches its remote inputs.
    def preparing = !active && ProcessHandle.current().children().count() > 0
    def stage = workflow.workDir.resolve("stage-${workflow.sessionId}").toFile()
    def progress = [tasks.totalCount, !active && stage.exists() ? stage.directorySize() : 0]
    if (busy || active || preparing || progress != idle.progress) {
        idle.putAll(progress: progress, since: System.nanoTime())
    }
    return (System.nanoTime() - idle.since) / 1e9
}

// What a task needs to tell whether released reads may be wanted again.
def pipelineText(given, settings) {
    def description = [
        session: workflow.sessionId,
        run_name: workflow.runName,
        script: workflow.scriptFile,
        configs: workflow.configFiles,
        launch_dir: workflow.launchDir,
        work_dir: workflow.workDir,
        params: params,
        accessions: given.findAll { one -> !(one instanceof Path) },
        lists: given.findAll { one -> one instanceof Path },
        settings: settings,
        runtime: [workflow.profile, workflow.containerEngine, workflow.container, nextflow.version].collect { one -> "${one}" },
    ]
    return groovy.json.JsonOutput.toJson(plain(description))
}

def plain(value) {
    if (value instanceof Map) {
        return value.collectEntries { key, one -> [key.toString(), plain(one)] }
    }
    return value instanceof Collection ? value.collect { one -> plain(one) } : value?.toString()
}
