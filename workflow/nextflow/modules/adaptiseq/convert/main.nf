include { quote } from '../shell'

process ADAPTISEQ_CONVERT {
    tag "${meta.id}"
    label 'process_medium'
    conda "${moduleDir}/environment.yml"
    // The task succeeds even if the run fails. It is not asked for again once the run is converted.
    cache false

    input:
    tuple val(meta), path(manifest)
    val outdir
    path config

    output:
    tuple val(meta), path('reads.json'), emit: reads
    tuple val("${task.process}"), val('adaptiseq-wf'), eval("adaptiseq-wf --version | cut -d ' ' -f 2"), topic: versions, emit: versions_adaptiseq
    tuple val("${task.process}"), val('sra-tools'), eval("(fasterq-dump --version || echo : missing) | sed -n 's/.*: *//; s/ .*//; /./p'"), topic: versions, emit: versions_sratools

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    def run = "--run ${quote(meta.id)} --output ${quote(outdir)} --config ${quote(config)}"
    """
    adaptiseq-wf convert --manifest ${quote(manifest)} ${run} --threads ${task.cpus} --allow-failures ${args}
    adaptiseq-wf nextflow reads ${run} > reads.json
    """

    stub:
    """
    echo '{}' > reads.json
    """
}
