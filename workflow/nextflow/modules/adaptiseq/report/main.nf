include { quote ; repeated } from '../shell'

process ADAPTISEQ_REPORT {
    label 'process_single'
    cache false
    // 'ignore' lets every other task run, but fails the run only with workflow.failOnIgnore set.
    errorStrategy { workflow.failOnIgnore ? 'ignore' : 'finish' }

    input:
    path fail_log
    path results, stageAs: 'downloads/?/*'
    val outdir
    path config
    val flags
    val verdict

    output:
    tuple val("${task.process}"), val('adaptiseq-wf'), eval("adaptiseq-wf --version | cut -d ' ' -f 2"), topic: versions, emit: versions_adaptiseq

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    """
    adaptiseq-wf nextflow report \\
        ${repeated('--download', results)} \\
        --output ${quote(outdir)} \\
        --config ${quote(config)} \\
        --verdict ${quote(verdict)} \\
        ${flags.join(' ')} \\
        ${args}
    """

    stub:
    """
    true
    """
}
