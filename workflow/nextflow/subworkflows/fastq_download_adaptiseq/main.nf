// Accessions in, verified reads out.

include { answer } from '../../modules/adaptiseq/functions'
include { NO_FOLDER } from './no_folder'
include { SHARED_FOLDER } from './shared_folder'
include { indexOf ; isUri ; requestFiles ; withOwnKeys } from './request'

// Fails the run, after the logs and the report have been emitted.
process ADAPTISEQ_NOT_DELIVERED {
    executor 'local'
    cache false
    // 'ignore' lets every other task run, but fails the run only with workflow.failOnIgnore set.
    errorStrategy { workflow.failOnIgnore ? 'ignore' : 'finish' }

    input:
    val verdict

    exec:
    throw new IllegalStateException(verdict.lines.last()) // error() would end the run at once.
}

workflow FASTQ_DOWNLOAD_ADAPTISEQ {
    take:
    ch_accessions // channel: val(accession), [ val(meta), val(accessions) ] or path(list), in any mix; may be empty with settings.samples
    outdir        // value: a folder that all tasks share; or null or a URI, if they share none
    settings      // value: map of adaptiseq-wf's settings, and task, samplesheet_for and meta_columns

    main:
    def feed = workflow.workDir.resolve("tmp/adaptiseq-${UUID.randomUUID()}")
    ch_given = ch_accessions.toList()
    ch_request = ch_given.map { given -> requestFiles(given, feed) }
    ch_named = ch_given.map { given -> indexOf(given) }

    if (!outdir || isUri(outdir) || workflow.stubRun) {
        way = NO_FOLDER(ch_request, outdir, settings, feed)
    }
    else {
        way = SHARED_FOLDER(ch_request, outdir, settings, feed)
    }

    ch_items = way.items.combine(ch_named).map { item, named -> item + [meta: withOwnKeys(item.meta, named)] }
    if (!(settings.format in ['sra', 'submitted'])) {
        ch_items
            .filter { item -> !item.reads }
            .subscribe { item -> log.warn("${item.meta.id} is not one FASTQ file or a pair, so its files go to `other`, not to `reads`") }
    }
    ch_verdict = way.verdict.map { said -> answer(said) }
    ADAPTISEQ_NOT_DELIVERED(sayingLast(ch_verdict).filter { verdict -> !verdict.ok })

    reads = delivered(ch_items, 'reads')
    unpaired = delivered(ch_items, 'unpaired')
    other = delivered(ch_items, 'other')
    manifest = way.manifest
    metadata = way.metadata
    samplesheet = way.samplesheet
    success_log = way.success_log
    fail_log = way.fail_log
    report = way.report

    emit:
    reads       // channel: [ val(meta), [ path(R1), path(R2) ] ], or one path if meta.single_end
    unpaired    // channel: [ val(meta), [ path(reads) ] ]
    other       // channel: [ val(meta), [ path(file), ... ] ]
    manifest    // channel: path(manifest.tsv)
    metadata    // channel: path(metadata.tsv)
    samplesheet // channel: path(samplesheet.csv)
    success_log // channel: path(success.log)
    fail_log    // channel: path(fail.log)
    report      // channel: path(report.html)
}

def delivered(ch_items, kind) {
    return ch_items.filter { item -> item[kind] }.map { item -> [item.meta, item[kind]] }
}

// After Nextflow's own messages, where the eye is. On a terminal, only a warning comes after those.
def sayingLast(ch_verdict) {
    def lines = [].asSynchronized()
    def run = workflow
    run.onComplete {
        if (lines) {
            log.warn("adaptiseq-wf could not do all that was asked.\n${lines.join('\n')}")
        }
    }
    return ch_verdict.map { verdict ->
        lines.addAll(verdict.lines)
        verdict
    }
}
