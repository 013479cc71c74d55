include { image ; quote ; tuningIn } from '../functions'

// Without a shared folder: one run or merge group, which is downloaded, converted and merged.
process ADAPTISEQ_SAMPLE {
    tag "${id}"
    label 'process_low'
    label 'adaptiseq_network'
    conda "${moduleDir}/../environment.yml"
    container { image() }
    // The tasks divide a host's connections by this number. The local executor runs no more than it has CPUs.
    maxForks Math.min(4, Runtime.runtime.availableProcessors())
    // A run's whole files are not copied again. Those of a trial or a merge may hold other reads at the same size.
    publishDir path: { tuningIn(state).destination }, mode: 'copy', overwrite: 'lenient', saveAs: { name -> tuningIn(state).publish == 'once' ? name : null }
    publishDir path: { tuningIn(state).destination }, mode: 'copy', overwrite: true, saveAs: { name -> tuningIn(state).publish == 'always' ? name : null }

    input:
    tuple val(id), val(order), path(local_reads, stageAs: 'local/?/*')
    val state

    output:
    tuple val(id), path('*', type: 'file', arity: '0..*'), emit: files
    stdout emit: outcome
    tuple val("${task.process}"), val('adaptiseq-wf'), eval("adaptiseq-wf --version | cut -d ' ' -f 2"), topic: versions, emit: versions_adaptiseq
    tuple val("${task.process}"), val('sra-tools'), eval("(fasterq-dump --version || echo : missing) | sed -n 's/.*: *//; s/ .*//; /./p'"), topic: versions, emit: versions_sratools

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    def tuning = tuningIn(state)
    """
    printf '%s' ${quote(tuning.config)} > .settings.yaml
    printf '%s' ${quote(order)} > .order.json

    adaptiseq-wf nextflow sample \\
        --order .order.json \\
        --at-once ${Math.min(tuning.tasks, task.maxForks)} \\
        --output making \\
        --config .settings.yaml \\
        --threads ${task.cpus} \\
        ${args}

    rm -r making
    """

    stub:
    def names = ["${id}_1.fastq.gz", "${id}_2.fastq.gz"]
    def outcome = [id: id, is_final: true, items: [[meta: [single_end: false], reads: names, unpaired: [], other: []]]]
    """
    echo -n | gzip | tee ${quote(names[0])} > ${quote(names[1])}
    echo ${quote(groovy.json.JsonOutput.toJson(outcome))}
    """
}
