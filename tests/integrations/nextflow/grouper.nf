// A user's pipeline that groups a sample's runs, and sends all kinds of values to two release steps.
include { FASTQ_DOWNLOAD_ADAPTISEQ } from './subworkflows/fastq_download_adaptiseq/main'
include { FASTQ_RELEASE_ADAPTISEQ ; FASTQ_RELEASE_ADAPTISEQ as DROP } from './subworkflows/fastq_release_adaptiseq/main'

process COUNT {
    tag "${meta.id}"

    input:
    tuple val(meta), path(reads)

    output:
    tuple val(meta), path('it is.txt'), path('part*')

    script:
    """
    gzip -cd ${reads} | wc -l | tee part1 part2 > 'it is.txt'
    """
}

def shape(value) {
    if (value instanceof Map) {
        return value.collect { key, one -> [shape(key), shape(one)] }.join(' ')
    }
    return value instanceof List ? value.collect { one -> shape(one) }.toString() : "${value?.getClass()?.simpleName}:${value}"
}

workflow {
    def reads = FASTQ_DOWNLOAD_ADAPTISEQ(channel.fromList(params.accessions), params.outdir, params.settings).reads
    def by = reads.branch { meta, _files ->
        dropped: meta.id == params.filtered
        used: true
    }
    def samples = by.used
        .map { meta, files -> [groupKey(meta.id, meta.size as Integer), meta.run, files] }
        .groupTuple()
        .map { id, runs, files -> [[id: id.toString(), run: runs.sort(false)], files.flatten()] }
    def values = [1, 2L, 0.10, 1e-3d, true, null, 'it\'s $(é)\n\\', "${1}", [(1): []], [3] as Set, groupKey('k', 2), 2.GB, 90.s]
    FASTQ_RELEASE_ADAPTISEQ(COUNT(samples).map { item -> item + [values] }).results
        .map { item -> "result ${shape(item)}" }
        .mix(DROP(by.dropped.map { meta, _files -> meta }).results.map { meta -> "dropped ${meta.id}" })
        .map { line -> line.toString().replace('\n', '|') }
        .collectFile(name: 'results.txt', storeDir: '.', newLine: true, sort: true, cache: false)
}
