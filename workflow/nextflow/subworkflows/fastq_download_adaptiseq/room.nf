// Downloads wait for room here, and not in a task, which would take a CPU from those that make room.

// The plan's batches, each once it fits. `ch_tables` says what units hold after a delivery or release.
def admitted(ch_plan, ch_tables, ch_ticks, state) {
    def idle = [:]
    return ch_plan.mix(ch_tables, ch_ticks.map { _tick -> [:] })
        .flatMap { event ->
            if (event.batches != null) {
                state.putAll(limit: event.limit ?: 0, held: [:] + event.held, waiting: event.batches.findAll { batch -> !batch.batches })
            }
            else if (state.waiting != null) {
                event.held?.each { id, size -> state.held[id] = Math.min(state.held[id] ?: 0L, size as Long) }
            }
            def batches = state.waiting ? thoseThatFit(state) : []
            if (state.waiting && idleFor(idle, event || batches) > 10) {
                state.putAll(stopped: true, waiting: [])
                batches = [[id: 'no room', stop: true]]
            }
            state.admitted = state.waiting == []
            state.admitted ? batches + [[:]] : batches
        }
        .until { batch -> !batch } // the topics end only after this channel has
}

def thoseThatFit(state) {
    def fitting = state.waiting.takeWhile { batch ->
        def more = batch.units.collect { id, room -> (room as Long) - (state.held[id] ?: 0L) }.sum(0L)
        def fits = more <= 0 || state.held.values().sum(0L) + more <= state.limit
        if (fits) {
            state.held.putAll(batch.units.collectEntries { id, room -> [id, room as Long] })
        }
        fits
    }
    state.waiting = state.waiting.drop(fitting.size())
    return fitting.collect { batch -> batch + [limit: state.limit] }
}

// ch_value; but where reads are released, only when all tasks have ended. Then it is known which
// reads are gone, and whether a task was given a stand-in.
def afterReleases(ch_value, ch_ticks, state) {
    def idle = [:]
    def value = [].asSynchronized()
    ch_value.subscribe { arrived -> value << arrived }
    return ch_ticks
        .filter { _tick -> value && (!state.limit || idleFor(idle, false) > (state.stand_ins ? 2 : 0.3)) }
        .map { _tick -> value.first() }
        .first()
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
