include { image ; quote } from '../functions'

// Without a shared folder: the text of the lock, with what was delivered.
process ADAPTISEQ_LOCK {
    label 'process_single'
    container { image() }
    cache false

    input:
    tuple path(memory), path(outcomes), path(lock, stageAs: 'staged/*')
    val config

    output:
    // No version: Nextflow numbers the `eval` outputs of all processes, and one more would rerun cached tasks.
    stdout emit: lock

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    """
    printf '%s' ${quote(config)} > .settings.yaml

    adaptiseq-wf nextflow lock \\
        --lock ${quote(lock)} \\
        --memory ${quote(memory)} \\
        --outcomes ${quote(outcomes)} \\
        --config .settings.yaml \\
        ${args}
    """
}
