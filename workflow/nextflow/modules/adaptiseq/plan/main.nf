include { image ; quote ; repeated } from '../functions'

// Without a shared folder: all look-ups, in bulk.
process ADAPTISEQ_PLAN {
    label 'process_single'
    label 'adaptiseq_network'
    container { image() }
    // A cached task would never ask again about what failed. The state keeps the other answers.
    cache false

    input:
    tuple path(lists, stageAs: 'lists/?/*'), path(named)
    tuple path(state), path(memory), path(repeated_outcomes, stageAs: 'repeat/*')
    tuple val(sheet_path), path(sheet, stageAs: 'sheet/*')
    path lock, stageAs: 'staged/*'
    val config
    val meta_columns

    output:
    stdout emit: plan
    tuple val("${task.process}"), val('adaptiseq-wf'), eval("adaptiseq-wf --version | cut -d ' ' -f 2"), topic: versions, emit: versions_adaptiseq

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    """
    printf '%s' ${quote(config)} > settings.yaml
    # Local reads may lie beside the sheet, so it is read in its own place if this task can see that.
    sheet=${quote(sheet_path)}
    [ -r "\$sheet" ] || sheet=${quote(sheet)}

    adaptiseq-wf nextflow plan \\
        ${repeated('--input', lists)} \\
        ${repeated('--named', named)} \\
        ${sheet_path ? '--samples "$sheet"' : ''} \\
        ${repeated('--state', state)} \\
        ${repeated('--memory', memory)} \\
        ${repeated('--lock', lock)} \\
        ${repeated('--repeat', repeated_outcomes)} \\
        ${workflow.stubRun ? '--stub' : ''} \\
        --meta-columns ${quote(meta_columns)} \\
        --start ${quote(workflow.launchDir)} \\
        --output lookup \\
        --config settings.yaml \\
        ${args}
    """
}
