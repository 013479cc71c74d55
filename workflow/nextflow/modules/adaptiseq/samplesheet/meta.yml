name: adaptiseq_samplesheet
description: Write the samplesheet of the delivered files, and pass on both logs
keywords:
  - samplesheet
  - fastq
  - log
tools:
  - adaptiseq-wf:
      description: Verified sequencing reads from ENA, SRA, DDBJ, GEO and GSA
      licence:
        - MIT
      doi: ''
      identifier: ''
input:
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
  - pipeline:
      type: string
      description: The nf-core pipeline whose columns to use, or ''
output:
  samplesheet:
    - samplesheet.csv:
        type: file
        description: A row for each delivered run or merge group
        pattern: samplesheet.csv
  success_log:
    - success.log:
        type: file
        description: What was delivered, and the check made
        pattern: success.log
  fail_log:
    - fail.log:
        type: file
        description: What was not delivered, and why
        pattern: fail.log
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
