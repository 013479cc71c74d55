include { answerIn ; image ; inFolder ; quote ; repeated } from '../functions'

process ADAPTISEQ_RESOLVE {
    label 'process_single'
    label 'adaptiseq_network'
    container { image() }
    stageInMode 'symlink' // Nextflow mounts the folders only of inputs that it links.
    // A cached task would never ask again about what failed. The command keeps the other answers.
    cache false

    input:
    tuple val(folder), path(mounts, stageAs: 'mounts/?/*')
    tuple path(lists, stageAs: 'lists/?/*'), path(named)
    val release_steps
    val task_name
    val meta_columns

    output:
    stdout emit: plan
    tuple val(folder), val({ answerIn(task.workDir) }), topic: adaptiseq_plans, emit: for_release
    tuple val("${task.process}"), val('adaptiseq-wf'), eval("adaptiseq-wf --version | cut -d ' ' -f 2"), topic: versions, emit: versions_adaptiseq

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    """
    adaptiseq-wf nextflow resolve \\
        ${repeated('--input', lists)} \\
        ${repeated('--named', named)} \\
        ${inFolder(folder)} \\
        --feed ${quote(folder.feed)} \\
        --meta-columns ${quote(meta_columns)} \\
        --start ${quote(workflow.launchDir)} \\
        ${workflow.resume ? '--resume' : ''} \\
        ${repeated('--release-step', release_steps)} \\
        --task ${quote(task_name)} \\
        ${args}
    """
}
