include { quote } from '../shell'

// Under max_disk, one task downloads, converts and merges, since all three share the room.
process ADAPTISEQ_DELIVER {
    tag "${meta.id}"
    label 'process_low'
    label 'adaptiseq_network'
    conda "${moduleDir}/../convert/environment.yml"
    maxForks 1
    // The task succeeds even if runs fail, so it must run again. It skips what is in place.
    cache false

    input:
    tuple val(meta), path(plan)
    val outdir
    path config
    val feed

    output:
    tuple val(meta), path('reads.json'), emit: reads
    tuple val(meta), path('result.json'), emit: result
    tuple val(outdir), path('reads.json'), topic: adaptiseq_deliveries, emit: progress
    tuple val("${task.process}"), val('adaptiseq-wf'), eval("adaptiseq-wf --version | cut -d ' ' -f 2"), topic: versions, emit: versions_adaptiseq
    tuple val("${task.process}"), val('sra-tools'), eval("(fasterq-dump --version || echo : missing) | sed -n 's/.*: *//; s/ .*//; /./p'"), topic: versions, emit: versions_sratools

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    """
    adaptiseq-wf nextflow deliver \\
        --plan ${quote(plan)} \\
        ${meta.stop ? '--stop' : ''} \\
        --output ${quote(outdir)} \\
        --config ${quote(config)} \\
        --feed ${quote(feed)} \\
        --threads ${task.cpus} \\
        ${args}
    """

    stub:
    """
    echo '{}' | tee result.json > reads.json
    """
}
