include { quote ; repeated } from '../shell'

process ADAPTISEQ_DOWNLOAD {
    tag "${meta.id}"
    label 'process_low'
    label 'adaptiseq_network'
    conda { meta.converts ? "${moduleDir}/../convert/environment.yml" : null }
    // One task fills a host's budget of connections, and hands each run on as it arrives.
    maxForks 1
    // The task succeeds even if runs fail, so it must run again. It skips what is in place.
    cache false

    input:
    tuple val(meta), path(manifest)
    val outdir
    path config
    val feed

    output:
    tuple val(meta), path('reads.json'), emit: reads
    tuple val(meta), path('result.json'), emit: result
    tuple val("${task.process}"), val('adaptiseq-wf'), eval("adaptiseq-wf --version | cut -d ' ' -f 2"), topic: versions, emit: versions_adaptiseq

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    """
    adaptiseq-wf nextflow download \\
        ${repeated('--batch', meta.batches)} \\
        --output ${quote(outdir)} \\
        --config ${quote(config)} \\
        --feed ${quote(feed)} \\
        ${args}
    """

    stub:
    """
    ready=
    for run in \$(tail -n +2 ${quote(manifest)} | cut -f 1 | sort -u); do
        echo -n | gzip | tee "\${run}_1.fastq.gz" > "\${run}_2.fastq.gz"
        ready+='{"meta": {"id": "'\$run'", "single_end": false}, "reads": ["'\$run'_1.fastq.gz", "'\$run'_2.fastq.gz"]},'
    done
    echo '{"ready": ['"\${ready%,}"']}' > reads.json
    touch result.json
    """
}
