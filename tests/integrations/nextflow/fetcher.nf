// A user's pipeline with the plain module, and a record of what each channel held.
include { ADAPTISEQ_FETCH } from '../../../workflow/nextflow/modules/adaptiseq/fetch/main'

workflow {
    def out = ADAPTISEQ_FETCH(channel.fromList(params.samples).map { item -> [item.meta, item.accessions] })

    out.reads.map { meta, files -> ['reads', meta, files] }
        .mix(out.unpaired.map { meta, files -> ['unpaired', meta, files] })
        .mix(out.other.map { meta, files -> ['other', meta, files] })
        .map { kind, meta, files -> groovy.json.JsonOutput.toJson([kind, meta, files.collect { one -> one.toString() }]) }
        .collectFile(name: 'emitted.jsonl', newLine: true, storeDir: '.', cache: false)
}
