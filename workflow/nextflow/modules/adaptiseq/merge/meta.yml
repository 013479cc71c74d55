name: adaptiseq_merge
description: Merge delivered runs by experiment, sample or study
keywords:
  - merge
  - fastq
  - sample
tools:
  - adaptiseq-wf:
      description: Verified sequencing reads from ENA, SRA, DDBJ, GEO and GSA
      licence:
        - MIT
      doi: ''
      identifier: ''
input:
  - group:
      type: string
      description: The group to merge, or an empty string for all that are left
  - outdir:
      type: string
      description: Absolute path of the output folder, which all nodes share
  - config:
      type: file
      description: Settings of adaptiseq-wf, the same for every step
      pattern: '*.{json,yaml}'
output:
  reads:
    - reads.json:
        type: file
        description: The files that are ready, and the runs that wait for conversion
        pattern: reads.json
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
