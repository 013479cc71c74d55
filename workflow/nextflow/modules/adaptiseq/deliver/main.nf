include { answerIn ; image ; inFolder ; quote } from '../functions'

// Under max_disk, one task downloads, converts and merges, since all three share the room.
process ADAPTISEQ_DELIVER {
    tag "${meta.id}"
    label 'process_low'
    label 'adaptiseq_network'
    conda "${moduleDir}/../environment.yml"
    container { image() }
    stageInMode 'symlink' // Nextflow mounts the folders only of inputs that it links.
    maxForks 1
    // The task succeeds even if runs fail, so it must run again. It skips what is in place.
    cache false

    input:
    val meta
    tuple val(folder), path(mounts, stageAs: 'mounts/?/*')

    output:
    stdout emit: table
    tuple val(folder), val({ answerIn(task.workDir) }), topic: adaptiseq_deliveries, emit: progress
    tuple val("${task.process}"), val('adaptiseq-wf'), eval("adaptiseq-wf --version | cut -d ' ' -f 2"), topic: versions, emit: versions_adaptiseq
    tuple val("${task.process}"), val('sra-tools'), eval("(fasterq-dump --version || echo : missing) | sed -n 's/.*: *//; s/ .*//; /./p'"), topic: versions, emit: versions_sratools

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    """
    adaptiseq-wf nextflow deliver \\
        ${meta.stop ? '--stop' : ''} \\
        ${inFolder(folder)} \\
        --feed ${quote(folder.feed)} \\
        --threads ${task.cpus} \\
        ${args}
    """
}
