name: adaptiseq_download
description: Download and verify batches of runs; a failed run does not fail the task
keywords:
  - download
  - fastq
  - sra
tools:
  - adaptiseq-wf:
      description: Verified sequencing reads from ENA, SRA, DDBJ, GEO and GSA
      licence:
        - MIT
      doi: ''
      identifier: ''
input:
  - - meta:
        type: map
        description: The batches, as in [ id:'b0001', batches:['b0001'] ]
    - manifest:
        type: file
        description: The manifest that ADAPTISEQ_RESOLVE wrote
        pattern: manifest.tsv
  - outdir:
      type: string
      description: Absolute path of the output folder, which all nodes share
  - config:
      type: file
      description: Settings of adaptiseq-wf, the same for every step
      pattern: '*.{json,yaml}'
  - feed:
      type: string
      description: A shared folder, which gets a table whenever runs have arrived
output:
  reads:
    - - meta:
          type: map
          description: The batches, as in [ id:'b0001', batches:['b0001'] ]
      - reads.json:
          type: file
          description: The files that are ready, and the runs that wait for conversion
          pattern: reads.json
  result:
    - - meta:
          type: map
          description: The batches, as in [ id:'b0001', batches:['b0001'] ]
      - result.json:
          type: file
          description: What the download came to, for the report
          pattern: result.json
  versions_adaptiseq:
    - - ${task.process}:
          type: string
          description: The process
      - adaptiseq-wf:
          type: string
          description: The tool
      - version:
          type: eval
          description: Its version
authors:
  - The adaptiseq-wf developers
