include { image ; inFolder ; quote } from '../functions'

process ADAPTISEQ_CONVERT {
    tag "${meta.id}"
    label 'process_medium'
    conda "${moduleDir}/../environment.yml"
    container { image() }
    stageInMode 'symlink' // Nextflow mounts the folders only of inputs that it links.
    // The task succeeds even if the run fails. It is not asked for again once the run is converted.
    cache false

    input:
    val meta
    tuple val(folder), path(mounts, stageAs: 'mounts/?/*')

    output:
    stdout emit: table
    tuple val("${task.process}"), val('adaptiseq-wf'), eval("adaptiseq-wf --version | cut -d ' ' -f 2"), topic: versions, emit: versions_adaptiseq
    tuple val("${task.process}"), val('sra-tools'), eval("(fasterq-dump --version || echo : missing) | sed -n 's/.*: *//; s/ .*//; /./p'"), topic: versions, emit: versions_sratools

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    """
    adaptiseq-wf nextflow convert --run ${quote(meta.id)} ${inFolder(folder)} --threads ${task.cpus} ${args}
    """
}
