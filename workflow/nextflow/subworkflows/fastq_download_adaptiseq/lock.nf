// Without a shared folder, tasks get a copy of the lock, and Nextflow itself writes the file.

include { stageable } from './request'

// An empty file locks nothing.
def copyOfLock(lock, folder) {
    folder.mkdirs()
    def copy = stageable(folder.resolve(lock.name))
    copy.setBytes(lock.exists() ? lock.bytes : ''.bytes)
    return copy
}

// `folder` has the copy from which the new text was made.
def putBack(lock, folder, made) {
    if (made.text) {
        def target = lock.exists() ? lock.toRealPath() : lock
        def draft = target.resolveSibling(".${UUID.randomUUID()}.draft")
        try {
            target.parent.mkdirs()
            draft.setText(made.text, 'UTF-8')
            if ((lock.exists() ? lock.bytes : ''.bytes) != folder.resolve(lock.name).bytes) {
                draft.delete()
                log.warn("${lock} was not written, since another job has just changed it. Run the same command again with -resume")
                return null
            }
            java.nio.file.Files.move(draft, target, java.nio.file.StandardCopyOption.ATOMIC_MOVE)
        }
        catch (IOException problem) {
            error("The lock ${lock} could not be written: ${problem}")
        }
    }
    made.notes.each { note -> log.info(note) }
}
