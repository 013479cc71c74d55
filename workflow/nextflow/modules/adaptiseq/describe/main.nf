include { image ; inFolder } from '../functions'

// A task of its own, so that no download waits for the sample attributes.
process ADAPTISEQ_DESCRIBE {
    label 'process_single'
    label 'adaptiseq_network'
    container { image() }
    stageInMode 'symlink' // Nextflow mounts the folders only of inputs that it links.
    // A cached task would never ask again about what got no answer.
    cache false

    input:
    tuple val(folder), path(mounts, stageAs: 'mounts/?/*')

    output:
    val true, emit: done
    tuple val("${task.process}"), val('adaptiseq-wf'), eval("adaptiseq-wf --version | cut -d ' ' -f 2"), topic: versions, emit: versions_adaptiseq

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    """
    adaptiseq-wf nextflow describe ${inFolder(folder)} ${workflow.resume ? '--resume' : ''} ${args}
    """
}
