#!/usr/bin/env nextflow
// nextflow run workflow/nextflow --input list.txt --outdir results
// Every other parameter is a setting of adaptiseq-wf, as in --cache /data/cache.

include { FASTQ_DOWNLOAD_ADAPTISEQ } from './subworkflows/fastq_download_adaptiseq/main'

workflow {
    if (!(params.input || params.samples) || params.input instanceof Boolean) {
        error('Give a list, or accessions with commas between, with --input; or a sheet with --samples')
    }
    def inputs = [params.input ?: []].flatten().collectMany { given -> listOrAccessions(given.toString()) }
    def settings = params.findAll { key, _value -> !(key in ['input', 'outdir']) }

    FASTQ_DOWNLOAD_ADAPTISEQ(channel.fromList(inputs), params.outdir, settings)

    channel.topic('versions')
        .map { _process, tool, version -> "${tool}: \"${version}\"" }
        .unique()
        .collectFile(name: 'versions.yml', newLine: true, sort: true, storeDir: "${params.outdir}/pipeline_info")
}

def listOrAccessions(given) {
    def list = file(given, glob: false)
    if (list.exists()) {
        return [list]
    }
    if (given.contains('/') || given ==~ /[^,]*\.[A-Za-z]+/) {
        error("There is no list ${given}")
    }
    return given.tokenize(', ')
}
