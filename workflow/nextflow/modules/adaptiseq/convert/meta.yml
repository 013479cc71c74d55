name: adaptiseq_convert
description: Turn a downloaded .sra file into FASTQ; a failed run does not fail the task
keywords:
  - convert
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
        description: The run, as in [ id:'SRR7706354' ]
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
output:
  reads:
    - - meta:
          type: map
          description: The run, as in [ id:'SRR7706354' ]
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
