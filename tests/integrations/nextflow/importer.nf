// A user's pipeline: two steps below the reads, and a record of what each channel held.
include { FASTQ_DOWNLOAD_ADAPTISEQ } from '../../../workflow/nextflow/subworkflows/fastq_download_adaptiseq/main'

process ALIGN {
    tag "${meta.id}"

    input:
    tuple val(meta), path(reads)

    output:
    tuple val(meta), path('sums.txt')

    script:
    """
    cksum ${reads} > sums.txt
    """
}

process COUNT {
    tag "${meta.id}"

    input:
    tuple val(meta), path(sums)

    output:
    stdout

    script:
    """
    wc -l < ${sums}
    """
}

process DESIGN {
    tag "${table.name}"

    input:
    path table

    script:
    """
    wc -l ${table}
    """
}

workflow {
    def given = params.accessions.collect { item -> item instanceof Map ? [item.meta, item.accessions] : item } + params.lists.collect { name -> file(name) }
    def out = FASTQ_DOWNLOAD_ADAPTISEQ(channel.fromList(given), params.outdir, params.settings)
    COUNT(ALIGN(out.reads))
    DESIGN(out.metadata)
    channel.topic('versions').view { _process, tool, version -> "${tool} is <${version}>" }

    out.reads.map { meta, files -> ['reads', meta, files] }
        .mix(out.unpaired.map { meta, files -> ['unpaired', meta, files] })
        .mix(out.other.map { meta, files -> ['other', meta, files] })
        .mix(out.manifest.mix(out.metadata, out.samplesheet, out.success_log, out.fail_log, out.report).map { table -> ['tables', [id: table.name], [table]] })
        .map { kind, meta, files -> groovy.json.JsonOutput.toJson([kind, meta, files.collect { one -> one.toString() }]) }
        .collectFile(name: 'emitted.jsonl', newLine: true, storeDir: '.', cache: false)
}
