include { quote } from '../shell'

process ADAPTISEQ_MERGE {
    tag "${group ?: 'the rest'}"
    label 'process_low'
    // A group that lacked a run last time may be whole now. Groups in place are skipped.
    cache false

    input:
    val group
    val outdir
    path config

    output:
    path 'reads.json', emit: reads
    tuple val("${task.process}"), val('adaptiseq-wf'), eval("adaptiseq-wf --version | cut -d ' ' -f 2"), topic: versions, emit: versions_adaptiseq

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    """
    adaptiseq-wf nextflow merge \\
        --group ${quote(group)} \\
        --output ${quote(outdir)} \\
        --config ${quote(config)} \\
        ${args}
    """

    stub:
    """
    echo -n | gzip | tee group_1.fastq.gz > group_2.fastq.gz
    echo '{"ready": [{"meta": {"id": "group", "single_end": false}, "reads": ["group_1.fastq.gz", "group_2.fastq.gz"]}]}' > reads.json
    """
}
