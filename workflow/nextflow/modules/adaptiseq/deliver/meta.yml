name: adaptiseq_deliver
description: Download, convert and merge within max_disk; a failed run does not fail the task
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
  - sra-tools:
      description: NCBI's programs for .sra files
      homepage: https://github.com/ncbi/sra-tools
      licence:
        - Public Domain
input:
  - - meta:
        type: map
        description: The task's name, as in [ id:'turn 1' ]; with stop:true it only logs that no room is left
    - plan:
        type: file
        description: The plan that ADAPTISEQ_RESOLVE wrote
        pattern: plan.json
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
          description: The task's name, as in [ id:'turn 1' ]; with stop:true it only logs that no room is left
      - reads.json:
          type: file
          description: The files that are ready, and when the next such task is due
          pattern: reads.json
  result:
    - - meta:
          type: map
          description: The task's name, as in [ id:'turn 1' ]; with stop:true it only logs that no room is left
      - result.json:
          type: file
          description: What the download came to, for the report
          pattern: result.json
  progress:
    - - outdir:
          type: string
          description: Absolute path of the output folder, which all nodes share
      - reads.json:
          type: file
          description: The files that are ready, and when the next such task is due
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
  versions_sratools:
    - - ${task.process}:
          type: string
          description: The process
      - sra-tools:
          type: string
          description: The tool
      - version:
          type: eval
          description: Its version
authors:
  - The adaptiseq-wf developers
