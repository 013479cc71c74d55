// Downloads wait for room here, and not in a task, which would take a CPU from those that make room.

// A delivery task runs until it would have to wait. Each release starts another, if none is running.
// `ch_tables` holds what the deliveries and the releases report.
def deliveries(ch_plan, ch_tables, ch_ticks, state) {
    def idle = [:]
    def turns = [count: 0, running: false, due: false]
    def waiting = [holders: []]
    // There is no plan if a config has our own errors ignored too.
    return ch_plan.ifEmpty([:])
        .map { plan -> [next: plan.units ? 'now' : 'never'] }
        .mix(ch_tables, ch_ticks.map { _tick -> [:] })
        .flatMap { event ->
            if (event.next == 'never') {
                state.delivered = true
                return [[:]]
            }
            turns.running = turns.running && !event.next
            turns.due = turns.due || event.next == 'now' || event.released
            if (event.next) {
                waiting.putAll(holders: event.in_use, since: System.nanoTime(), notice: 10)
            }
            if (turns.due && !turns.running) {
                turns.putAll(count: turns.count + 1, running: true, due: false)
                idle.clear()
                return [[id: "turn ${turns.count}"]]
            }
            if (turns.count && isStuck(idle)) {
                state.putAll(delivered: true, stopped: true)
                return [[id: 'no room', stop: true], [:]]
            }
            if (waiting.holders && !turns.running) {
                sayWhoHoldsRoom(waiting)
            }
            return []
        }
        .until { task -> !task } // the topics end only after this channel has
}

// After 10 s, and then at ever longer intervals of up to an hour.
def sayWhoHoldsRoom(waiting) {
    if ((System.nanoTime() - waiting.since) / 1e9 > waiting.notice) {
        waiting.notice += Math.min(3 * waiting.notice, 3600)
        def more = waiting.holders.size() > 5 ? " and ${waiting.holders.size() - 5} more" : ''
        log.info("Downloads wait for room under max_disk. It is held by ${waiting.holders.take(5).join(', ')}${more}, until the release step gets their results.")
    }
}

// No channel says that a sample was filtered out or that its error was ignored. But when
// no task is left and no operator is at work, nothing can bring about another release.
def isStuck(idle) {
    def tasks = workflow.session.statsObserver.stats // workflow.stats is filled only at the end
    def active = tasks.pendingCount + tasks.submittedCount + tasks.runningCount > 0
    if (active || tasks.totalCount != idle.tasks || operatorsAtWork()) {
        idle.putAll(tasks: tasks.totalCount, since: System.nanoTime())
        return false
    }
    return (System.nanoTime() - idle.since) / 1e9 > patience()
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
