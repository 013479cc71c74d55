// A user's pipeline that releases reads. It looks into them in an operator, too.
include { FASTQ_DOWNLOAD_ADAPTISEQ } from './subworkflows/fastq_download_adaptiseq/main'
include { FASTQ_RELEASE_ADAPTISEQ  } from './subworkflows/fastq_release_adaptiseq/main'

process COUNT {
    tag "${meta.id}"
    errorStrategy 'ignore'

    input:
    tuple val(meta), path(reads)
    val label

    output:
    tuple val(meta), path('count.txt')

    script:
    """
    test ${meta.id} != '${params.failing}'
    echo ${meta.id} \$(gzip -cdf ${reads} | wc -l) > count.txt # ${label}
    """
}

def hasReads(meta, reads) {
    sleep(meta.id == params.slow ? 12000 : 0) // as long as countLines takes on a real run
    return meta.id != params.filtered && reads[0].countLines() > 0
}

workflow {
    def out = FASTQ_DOWNLOAD_ADAPTISEQ(channel.fromList(params.accessions), params.outdir, params.settings)
    COUNT(out.reads.filter { meta, reads -> hasReads(meta, reads) }, file('label.txt').text)
    FASTQ_RELEASE_ADAPTISEQ(COUNT.out)
    FASTQ_RELEASE_ADAPTISEQ.out.results
        .map { _meta, count -> count.text }
        .collectFile(name: 'summary.txt', storeDir: '.', cache: false)
}
