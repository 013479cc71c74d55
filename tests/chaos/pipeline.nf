// A user's pipeline. Each result that reaches its end is copied to results/.
include { FASTQ_DOWNLOAD_ADAPTISEQ } from './subworkflows/fastq_download_adaptiseq/main'
include { FASTQ_RELEASE_ADAPTISEQ  } from './subworkflows/fastq_release_adaptiseq/main'

process USE {
    errorStrategy 'ignore'

    input:
    tuple val(meta), path(reads)
    val version

    output:
    tuple val(meta), path('result')

    script:
    """
    CHAOS_RESULT=result bash \$HOME/use.sh ${version} ${nameOf(meta)} ${reads}
    """
}

def nameOf(meta) {
    return params.settings.merge || meta.id == meta.run ? meta.id : "${meta.id}+${meta.run}"
}

workflow {
    FASTQ_DOWNLOAD_ADAPTISEQ(channel.of(file('list.csv')), 'out', params.settings)
    USE(FASTQ_DOWNLOAD_ADAPTISEQ.out.reads, params.task)
    def release = params.settings.max_disk ? FASTQ_RELEASE_ADAPTISEQ(USE.out) : null
    def results = params.settings.task ? release.results : USE.out
    results.subscribe { meta, result -> result.copyTo("results/${params.task}/${nameOf(meta)}") }
}
