include { image ; inFolder ; quote } from '../functions'

process ADAPTISEQ_REPORT {
    label 'process_single'
    container { image() }
    stageInMode 'symlink' // Nextflow mounts the folders only of inputs that it links.
    cache false

    input:
    val stopped
    tuple val(folder), path(mounts, stageAs: 'mounts/?/*')

    output:
    // No version: this task waits for the releases, and those may wait for the `versions` topic.
    stdout emit: verdict

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    """
    adaptiseq-wf nextflow report \\
        ${inFolder(folder)} \\
        --feed ${quote(folder.feed)} \\
        ${stopped ? '--stopped' : ''} \\
        ${args}
    """
}
