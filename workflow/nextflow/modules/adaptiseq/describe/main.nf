include { quote } from '../shell'

// A task of its own, so that no download waits for the sample attributes.
process ADAPTISEQ_DESCRIBE {
    label 'process_single'
    label 'adaptiseq_network'
    // A cached task would never ask again about what got no answer.
    cache false

    input:
    path manifest
    val outdir
    path config

    output:
    path 'metadata.tsv', emit: metadata
    tuple val("${task.process}"), val('adaptiseq-wf'), eval("adaptiseq-wf --version | cut -d ' ' -f 2"), topic: versions, emit: versions_adaptiseq

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    """
    adaptiseq-wf nextflow describe \\
        --output ${quote(outdir)} \\
        --config ${quote(config)} \\
        ${workflow.resume ? '--resume' : ''} \\
        ${args}

    ln -s ${quote(outdir)}/metadata.tsv .
    """

    stub:
    """
    touch metadata.tsv
    """
}
