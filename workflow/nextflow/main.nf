#!/usr/bin/env nextflow
// nextflow run workflow/nextflow --input list.txt --outdir results

include { FASTQ_DOWNLOAD_ADAPTISEQ } from './subworkflows/fastq_download_adaptiseq/main'
include { helpText ; ownParameters } from './parameters'

workflow {
    if (params.help) {
        log.info(helpText())
        return
    }
    def given = ownParameters()
    if (!(given.input || given.samples) || given.input instanceof Boolean) {
        error('Give a list, or accessions with commas between, with --input; or a sheet with --samples')
    }
    def inputs = [given.input ?: []].flatten().collectMany { one -> listOrAccessions(one.toString()) }
    def settings = given.findAll { key, _value -> !(key in ['input', 'outdir', 'adaptiseq_container']) }

    FASTQ_DOWNLOAD_ADAPTISEQ(channel.fromList(inputs), given.outdir, settings)

    channel.topic('versions')
        .map { _process, tool, version -> "${tool}: \"${version}\"" }
        .unique()
        .collectFile(name: 'versions.yml', newLine: true, sort: true, storeDir: "${given.outdir}/pipeline_info")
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
