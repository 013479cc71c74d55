// A task's hash cannot hold its rows of the lock, since the task itself may be the one to add them.

// Whether the lock still has the rows that it had when the task ended. A cached task keeps `lock`.
def followsLock(meta, lock) {
    if (!lock) {
        return true
    }
    def rows = lockedRows(lock)
    if (lock.rows != null) {
        if (System.getenv('ASEQ_UPDATE_LOCK') && lock.rows == rows) {
            log.warn("${meta.id} is cached, so it was not looked up. Update the lock with `adaptiseq-wf resolve --update-lock`, and then -resume")
        }
        return lock.rows == rows
    }
    if (lock.is_written && !rows) {
        error("The task of ${meta.id} did not write to ${lock.path}. Mount the lock's folder in its container, or use the subworkflow")
    }
    lock.rows = rows
    lock.notes.each { note -> log.info("${meta.id}: ${note}") }
    return true
}

// The run, file and md5 of each row of these accessions.
def lockedRows(lock) {
    def path = file(lock.path, glob: false)
    def rows = path.exists() ? path.readLines().collect { line -> line.split('\t', -1) as List } : []
    return rows.findAll { cells -> cells.size() > 5 && cells[1].tokenize(';').intersect(lock.accessions) }.collect { cells -> [cells[0], cells[2], cells[5]].join(' ') }
}
