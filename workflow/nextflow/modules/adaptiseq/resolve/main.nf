include { quote ; repeated } from '../shell'

process ADAPTISEQ_RESOLVE {
    label 'process_single'
    label 'adaptiseq_network'
    // A cached task would never ask again about what failed. The command keeps the other answers.
    cache false

    input:
    path lists, stageAs: 'lists/?/*'
    val outdir
    path config
    val release_steps
    val task_name

    output:
    path 'manifest.tsv', emit: manifest
    path 'metadata.tsv', emit: metadata
    path 'plan.json', emit: plan
    tuple val(outdir), path('plan.json'), path(config), topic: adaptiseq_plans, emit: for_release
    tuple val("${task.process}"), val('adaptiseq-wf'), eval("adaptiseq-wf --version | cut -d ' ' -f 2"), topic: versions, emit: versions_adaptiseq

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    """
    adaptiseq-wf nextflow resolve \\
        ${repeated('--input', lists)} \\
        --output ${quote(outdir)} \\
        --config ${quote(config)} \\
        --start ${quote(workflow.launchDir)} \\
        ${workflow.resume ? '--resume' : ''} \\
        ${repeated('--release-step', release_steps)} \\
        --task ${quote(task_name)} \\
        ${args} \\
        > plan.json

    ln -s ${quote(outdir)}/{manifest,metadata}.tsv .
    """

    stub:
    """
    printf 'run\\tbatch\\n' > manifest.tsv
    (grep -shoE '[A-Z]{3,}[0-9]+' lists/*/* || true) | sort -u | awk '{ print \$0 "\\tb0001" }' >> manifest.tsv
    touch metadata.tsv
    echo '{"batches": [{"id": "b0001", "batches": ["b0001"]}]}' > plan.json
    """
}
