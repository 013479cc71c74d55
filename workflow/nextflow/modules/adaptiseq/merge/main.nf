include { image ; inFolder ; quote } from '../functions'

process ADAPTISEQ_MERGE {
    tag "${group ?: 'the rest'}"
    label 'process_low'
    container { image() }
    stageInMode 'symlink' // Nextflow mounts the folders only of inputs that it links.
    // A group that lacked a run last time may be whole now. Groups in place are skipped.
    cache false

    input:
    val group
    tuple val(folder), path(mounts, stageAs: 'mounts/?/*')

    output:
    stdout emit: table
    tuple val("${task.process}"), val('adaptiseq-wf'), eval("adaptiseq-wf --version | cut -d ' ' -f 2"), topic: versions, emit: versions_adaptiseq

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    """
    adaptiseq-wf nextflow merge --group ${quote(group)} ${inFolder(folder)} ${args}
    """
}
