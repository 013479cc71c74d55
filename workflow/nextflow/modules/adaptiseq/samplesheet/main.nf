include { image ; inFolder ; quote } from '../functions'

process ADAPTISEQ_SAMPLESHEET {
    label 'process_single'
    container { image() }
    stageInMode 'symlink' // Nextflow mounts the folders only of inputs that it links.
    // It describes the folder as it is now.
    cache false

    input:
    tuple val(folder), path(mounts, stageAs: 'mounts/?/*')
    val pipeline

    output:
    val true, emit: done
    tuple val("${task.process}"), val('adaptiseq-wf'), eval("adaptiseq-wf --version | cut -d ' ' -f 2"), topic: versions, emit: versions_adaptiseq

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    """
    adaptiseq-wf samplesheet \\
        ${inFolder(folder)} \\
        ${pipeline ? "--for ${quote(pipeline)}" : ''} \\
        --allow-failures \\
        ${args}
    """
}
