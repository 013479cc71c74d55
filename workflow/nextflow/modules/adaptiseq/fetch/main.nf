include { answerIn ; image ; quote ; repeated } from '../functions'
include { followsLock } from './lock'

// One sample's reads, into the task's own folder. Settings go into ext.args, as in '--merge name'.
process ADAPTISEQ_FETCH {
    tag "${meta.id}"
    label 'process_low'
    label 'adaptiseq_network'
    conda "${moduleDir}/../environment.yml"
    container { image() }
    // The tasks divide a host's connections by this number. The local executor runs no more than it has CPUs.
    maxForks Math.min(4, Runtime.runtime.availableProcessors())

    input:
    tuple val(meta), val(accessions)

    output:
    tuple val({ withFacts(meta, facts, task) }), path('reads/*', arity: '0..*'), emit: reads, optional: true
    tuple val({ withFacts(meta, facts, task) }), path('unpaired/*', arity: '0..*'), emit: unpaired, optional: true
    tuple val({ withFacts(meta, facts, task) }), path('other/*', arity: '0..*'), emit: other, optional: true
    tuple val(meta), path('tables/metadata.tsv'), emit: metadata
    // Nextflow runs a cached task again if one of its outputs is missing. The outputs above fill `facts`.
    tuple val(meta), path({ followsLock(meta, facts.lock) ? 'tables/success.log' : 'outdated' }), emit: success_log
    tuple val("${task.process}"), val('adaptiseq-wf'), eval("adaptiseq-wf --version | cut -d ' ' -f 2"), topic: versions, emit: versions_adaptiseq

    when:
    task.ext.when == null || task.ext.when

    script:
    def args = task.ext.args ?: ''
    facts = [:]
    """
    adaptiseq-wf nextflow fetch \\
        --name ${quote(meta.id)} \\
        ${repeated('--input', [accessions].flatten())} \\
        --output tables \\
        --threads ${task.cpus} \\
        --at-once ${task.maxForks} \\
        ${args}
    """

    stub:
    facts = [:]
    """
    mkdir reads tables
    echo -n | gzip | tee reads/${quote(meta.id)}_1.fastq.gz > reads/${quote(meta.id)}_2.fastq.gz
    touch tables/metadata.tsv tables/success.log
    echo '{"single_end": false}'
    """
}

// The archives' IDs are added to your keys, and only the files say whether the reads are paired.
def withFacts(meta, facts, task) {
    facts.putAll(facts ? [:] : answerIn(task.workDir)) // A cached task has its variables, but no workDir.
    return meta + facts.findAll { key, _value -> key != 'lock' } + meta + facts.subMap('single_end')
}
