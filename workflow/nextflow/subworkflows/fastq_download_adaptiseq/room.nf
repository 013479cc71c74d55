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
            if (idleFor(idle, event) > patience()) {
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

// Seconds. No channel says that a sample was filtered out or that its error was ignored. But when
// no task is left and no operator is at work, nothing can bring about another release.
def idleFor(idle, busy) {
    def tasks = workflow.session.statsObserver.stats // workflow.stats is filled only at the end
    def active = tasks.pendingCount + tasks.submittedCount + tasks.runningCount > 0
    if (busy || active || tasks.totalCount != idle.tasks || operatorsAtWork()) {
        idle.putAll(tasks: tasks.totalCount, since: System.nanoTime())
    }
    return (System.nanoTime() - idle.since) / 1e9
}

// Seconds. Java does not list virtual threads, so with those an operator at work cannot be seen.
def patience() {
    return Thread.getAllStackTraces().containsKey(Thread.currentThread()) ? 4 : 3600
}

// This also sees Nextflow build a task's environment or fetch its remote inputs. It looks several
// times, because our own timers keep a thread busy for a moment.
def operatorsAtWork() {
    return (1..5).every { _look ->
        sleep(15)
        Thread.getAllStackTraces().any { thread, frames -> thread != Thread.currentThread() && isAtWork(thread, frames) }
    }
}

// Operators run in the GPars library, and one that waits there for another channel does no work.
def isAtWork(thread, frames) {
    def classes = frames.collect { frame -> frame.className }.findAll { name -> !(name ==~ /(java|jdk|sun)\..*/) }
    if (classes.any { name -> name.startsWith('groovyx.gpars.') }) {
        return thread.state != Thread.State.WAITING || !classes[0].startsWith('groovyx.gpars.')
    }
    return thread.state == Thread.State.RUNNABLE && classes.any { name -> name.startsWith('nextflow.') }
}
