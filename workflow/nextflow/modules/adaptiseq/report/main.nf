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
    val stopped
    val verdict

    output:
    // No version: this task waits for the releases, and those may wait for the `versions` topic.
    path 'report.html', emit: report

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
        ${stopped ? '--stopped' : ''} \\
        ${args}

    ln -s ${quote(outdir)}/report.html .
    """

    stub:
    """
    touch report.html
    """
}
