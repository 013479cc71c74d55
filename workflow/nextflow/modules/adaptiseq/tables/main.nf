include { image ; quote ; tuningIn } from '../functions'

// Without a shared folder: the logs, the tables and the report of the whole request.
process ADAPTISEQ_TABLES {
    label 'process_single'
    container { image() }
    // Its outputs then keep their paths, and so your tasks that read them stay cached.
    cache 'deep'
    publishDir path: { tuningIn(state).destination }, mode: 'copy', overwrite: true, saveAs: { name -> tuningIn(state).publish ? name : null }

    input:
    tuple path(answers), path(outcomes)
    val state
    val options

    output:
    path 'manifest.tsv', emit: manifest
    path 'metadata.tsv', emit: metadata
    path 'samplesheet.csv', emit: samplesheet
    path 'success.log', emit: success_log
    path 'fail.log', emit: fail_log
    path 'report.html', emit: report
    path 'checksums.md5', emit: checksums, optional: true
    stdout emit: verdict
    tuple val("${task.process}"), val('adaptiseq-wf'), eval("adaptiseq-wf --version | cut -d ' ' -f 2"), topic: versions, emit: versions_adaptiseq

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    """
    adaptiseq-wf nextflow tables \\
        --state ${quote(answers)} \\
        --outcomes ${quote(outcomes)} \\
        ${options.collect { option -> quote(option) }.join(' ')} \\
        --output lookup \\
        ${args}
    """

    stub:
    """
    touch manifest.tsv metadata.tsv samplesheet.csv success.log fail.log report.html
    echo '{"ok": true, "lines": []}'
    """
}
