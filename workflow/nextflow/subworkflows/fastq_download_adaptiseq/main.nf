// Accessions in, verified reads out. Every task works on one lasting folder, not on Nextflow's
// work folder: partial files outlive a task, and a file keeps the path and time that -resume hashes.

include { ADAPTISEQ_RESOLVE     } from '../../modules/adaptiseq/resolve/main'
include { ADAPTISEQ_DESCRIBE    } from '../../modules/adaptiseq/describe/main'
include { ADAPTISEQ_DOWNLOAD    } from '../../modules/adaptiseq/download/main'
include { ADAPTISEQ_CONVERT     } from '../../modules/adaptiseq/convert/main'
include { ADAPTISEQ_MERGE       } from '../../modules/adaptiseq/merge/main'
include { ADAPTISEQ_SAMPLESHEET } from '../../modules/adaptiseq/samplesheet/main'
include { ADAPTISEQ_REPORT      } from '../../modules/adaptiseq/report/main'

workflow FASTQ_DOWNLOAD_ADAPTISEQ {
    take:
    ch_accessions // channel: val(accession) or path(list), in any mix; may be empty with settings.samples
    outdir        // value: a folder that all nodes can write to
    settings      // value: map of adaptiseq-wf's settings, and samplesheet_for

    main:
    folder = stageable(absolute(outdir))
    ch_config = channel.of(configText(settings)).collectFile(name: 'settings.yaml').first()

    ch_given = ch_accessions.branch { given ->
        list: given instanceof Path
        text: true
    }
    ch_lists = ch_given.text
        .map { accession -> accession.toString() }
        .collectFile(name: 'accessions.txt', newLine: true, sort: true)
        .mix(ch_given.list.map { list -> stageable(list) })
        .toList()

    ADAPTISEQ_RESOLVE(ch_lists, folder, ch_config)
    manifest = lasting(ADAPTISEQ_RESOLVE.out.manifest)

    ADAPTISEQ_DESCRIBE(manifest, folder, ch_config)
    metadata = lasting(ADAPTISEQ_DESCRIBE.out.metadata)

    ch_batches = manifest
        .splitCsv(header: true, sep: '\t')
        .map { row -> [id: row.batch] }
        .unique()
    ADAPTISEQ_DOWNLOAD(ch_batches.combine(manifest), folder, ch_config)

    ch_to_convert = ADAPTISEQ_DOWNLOAD.out.reads
        .flatMap { _meta, table -> readJson(table).to_convert }
        .map { run -> [id: run] }
    ADAPTISEQ_CONVERT(ch_to_convert.combine(manifest), folder, ch_config)

    ch_tables = ADAPTISEQ_DOWNLOAD.out.reads
        .mix(ADAPTISEQ_CONVERT.out.reads)
        .map { _meta, table -> table }
        .mix(ADAPTISEQ_RESOLVE.out.reads)
    if (settings.merge) {
        ADAPTISEQ_MERGE(after(ch_tables, manifest), folder, ch_config)
        ch_tables = ADAPTISEQ_MERGE.out.reads
    }

    ADAPTISEQ_SAMPLESHEET(after(ch_tables, manifest), folder, ch_config, settings.samplesheet_for ?: '')
    samplesheet = lasting(ADAPTISEQ_SAMPLESHEET.out.samplesheet)
    success_log = lasting(ADAPTISEQ_SAMPLESHEET.out.success_log)
    fail_log = lasting(ADAPTISEQ_SAMPLESHEET.out.fail_log)
    fail_log.subscribe { failures -> warnOfFailures(failures) }

    ch_results = ADAPTISEQ_DOWNLOAD.out.result.map { _meta, result -> result }.toList()
    ADAPTISEQ_REPORT(after(metadata, fail_log), ch_results, folder, ch_config)

    reads = delivered(ch_tables, 'reads')
    unpaired = delivered(ch_tables, 'unpaired')
    other = delivered(ch_tables, 'other')
    if (!(settings.format in ['sra', 'submitted'])) {
        ch_tables
            .flatMap { table -> readJson(table).ready.findAll { item -> !item.reads } }
            .subscribe { item -> log.warn("${item.meta.id} is not one FASTQ file or a pair, so its files go to `other`, not to `reads`") }
    }

    emit:
    reads       // channel: [ val(meta), [ path(R1), path(R2) ] ], or one path if meta.single_end
    unpaired    // channel: [ val(meta), [ path(reads) ] ]
    other       // channel: [ val(meta), [ path(file), ... ] ]
    manifest    // channel: path(manifest.tsv)
    metadata    // channel: path(metadata.tsv)
    samplesheet // channel: path(samplesheet.csv)
    success_log // channel: path(success.log)
    fail_log    // channel: path(fail.log)
}

// The file that a task's link leads to. Its path stays the same when the task runs again.
def lasting(ch_link) {
    return ch_link.map { link -> link.toRealPath() }
}

// Tasks run in folders of their own, where a relative path would lead somewhere else.
def absolute(path) {
    if (path.toString() == '-') {
        error('adaptiseq-wf needs the path of a folder or file, and - is none')
    }
    def found = file(path.toString(), glob: false)
    if (found.scheme != 'file') {
        error("adaptiseq-wf needs a local or shared folder, not ${path}")
    }
    return found.toString()
}

// Nextflow links a task's inputs with a shell command in which these characters stay active.
def stageable(path) {
    if (path.toString() =~ /[\x24*?\[\]{}\p{Cntrl}]/) {
        error("Nextflow cannot pass on files whose path holds any of \$ * ? [ ] { } or a line break: ${path}")
    }
    return path
}

def configText(settings) {
    def program = "${settings.ascp}".contains('/') ? ['ascp'] : [] // a bare name is for PATH to find
    def paths = ['samples', 'cache', 'scratch', 'aspera_key', 'gsa_aspera_key'] + program
    def given = settings
        .findAll { key, value -> key != 'samplesheet_for' && value != null }
        .collectEntries { key, value -> [key, key in paths ? absolute(value) : text(value)] }
    return new org.yaml.snakeyaml.Yaml().dumpAsMap(given)
}

def text(value) {
    return value instanceof Collection ? value.collect { one -> one.toString() } : value.toString()
}

def readJson(table) {
    return new groovy.json.JsonSlurperClassic().parseText(table.text)
}

// The value of ch_value, once ch_first has ended.
def after(ch_first, ch_value) {
    return ch_first.count().combine(ch_value).map { _count, value -> value }.first()
}

def delivered(ch_tables, kind) {
    return ch_tables.flatMap { table ->
        readJson(table).ready
            .findAll { item -> item[kind] }
            .collect { item -> [item.meta, item[kind].collect { name -> table.resolveSibling(name) }] }
    }
}

def warnOfFailures(fail_log) {
    def lines = fail_log.readLines()
    if (lines) {
        def first = lines.take(10).collect { line -> '  ' + line.tokenize('\t').drop(1).join(': ') }
        log.warn((["${lines.size()} not delivered; -resume tries again. See ${fail_log}"] + first).join('\n'))
    }
}
