name: adaptiseq_release
description: Delete reads that the pipeline has used, to make room under max_disk
keywords:
  - release
  - disk
  - fastq
tools:
  - adaptiseq-wf:
      description: Verified sequencing reads from ENA, SRA, DDBJ, GEO and GSA
      licence:
        - MIT
      doi: ''
      identifier: ''
input:
  - - units:
        type: list
        description: The named samples, runs or merge groups that the item belongs to
    - item:
        type: string
        description: What reached the release step, as JSON
    - outdir:
        type: string
        description: Absolute path of the output folder, which all nodes share
    - config:
        type: file
        description: Settings of adaptiseq-wf, the same for every step
        pattern: '*.{json,yaml}'
output:
  released:
    - - outdir:
          type: string
          description: Absolute path of the output folder, which all nodes share
      - reads.json:
          type: file
          description: The samples, runs or groups whose reads are gone
          pattern: reads.json
authors:
  - The adaptiseq-wf developers
