include { quote ; repeated } from '../shell'

process ADAPTISEQ_RELEASE {
    tag "${units.join(', ')}"
    label 'process_single'
    // Reads that were fetched again are to go again, though their results are the same.
    cache false

    input:
    tuple val(units), val(item), val(outdir), path(config)

    output:
    tuple val(outdir), path('reads.json'), topic: adaptiseq_releases, emit: released

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    """
    printf '%s\\n' ${quote(item)} > item.json

    adaptiseq-wf nextflow release \\
        ${repeated('--unit', units)} \\
        --item item.json \\
        --output ${quote(outdir)} \\
        --config ${quote(config)} \\
        ${args} \\
        > reads.json
    """

    stub:
    """
    echo '{}' > reads.json
    """
}
