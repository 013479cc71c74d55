// A user's pipeline that releases reads, with a step that collects from before the release.
include { FASTQ_DOWNLOAD_ADAPTISEQ } from './subworkflows/fastq_download_adaptiseq/main'
include { FASTQ_RELEASE_ADAPTISEQ  } from './subworkflows/fastq_release_adaptiseq/main'

// As a check of the reads does, it passes them on.
process CHECK {
    tag "${meta.id}"
    errorStrategy 'ignore'

    input:
    tuple val(meta), path(reads)

    output:
    tuple val(meta), path(reads)

    script:
    """
    test ${meta.id} != '${params.failing}'
    """
}

process COUNT {
    tag "${meta.id}"

    input:
    tuple val(meta), path(reads)

    output:
    tuple val(meta), path("${meta.id}.txt")

    script:
    """
    echo ${meta.id} \$(gzip -cdf ${reads} | wc -l) > ${meta.id}.txt
    """
}

process SUMMARY {
    publishDir '.', mode: 'copy', overwrite: true

    input:
    path counts

    output:
    path 'summary.txt'

    script:
    """
    cat ${counts} > summary.txt
    """
}

workflow {
    def out = FASTQ_DOWNLOAD_ADAPTISEQ(channel.fromList(params.accessions), params.outdir, params.settings)
    COUNT(CHECK(out.reads.filter { meta, _reads -> meta.id != params.filtered }))
    FASTQ_RELEASE_ADAPTISEQ(COUNT.out)
    SUMMARY(COUNT.out.map { _meta, count -> count }.collect(sort: true))
}
