include { image ; inFolder ; quote ; repeated } from '../functions'

process ADAPTISEQ_DOWNLOAD {
    tag "${meta.id}"
    label 'process_low'
    label 'adaptiseq_network'
    conda { meta.converts ? "${moduleDir}/../environment.yml" : null }
    container { image() }
    stageInMode 'symlink' // Nextflow mounts the folders only of inputs that it links.
    // One task fills a host's budget of connections, and hands each run on as it arrives.
    maxForks 1
    // The task succeeds even if runs fail, so it must run again. It skips what is in place.
    cache false

    input:
    val meta
    tuple val(folder), path(mounts, stageAs: 'mounts/?/*')

    output:
    stdout emit: table
    tuple val("${task.process}"), val('adaptiseq-wf'), eval("adaptiseq-wf --version | cut -d ' ' -f 2"), topic: versions, emit: versions_adaptiseq

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    """
    adaptiseq-wf nextflow download \\
        ${repeated('--batch', meta.batches)} \\
        ${inFolder(folder)} \\
        --feed ${quote(folder.feed)} \\
        ${args}
    """
}
