include { answerIn ; image ; inFolder ; quote ; repeated } from '../functions'

process ADAPTISEQ_RELEASE {
    tag "${units.join(', ')}"
    label 'process_single'
    container { image() }
    stageInMode 'symlink' // Nextflow mounts the folders only of inputs that it links.
    // Reads that were fetched again are to go again, though their results are the same.
    cache false

    input:
    tuple val(units), val(item), val(folder), path(mounts, stageAs: 'mounts/?/*')

    output:
    tuple val(folder), val({ answerIn(task.workDir) }), topic: adaptiseq_releases, emit: released

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    """
    printf '%s\\n' ${quote(item)} > item.json

    adaptiseq-wf nextflow release ${repeated('--unit', units)} --item item.json ${inFolder(folder)} ${args}
    """
}
