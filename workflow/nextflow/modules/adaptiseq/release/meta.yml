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
        description: The runs that have been used, or else their sample or merge group
    - results:
        type: list
        description: What was made from them, with files by their paths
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
          description: The samples, runs or groups that now take no room
          pattern: reads.json
authors:
  - The adaptiseq-wf developers
