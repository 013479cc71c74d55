name: adaptiseq_sample
description: Download, convert and merge one run or group, where tasks share no folder
keywords:
  - download
  - convert
  - merge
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
  - - id:
        type: string
        description: The run or merge group
    - order:
        type: string
        description: Its files, as JSON
    - local_reads:
        type: file
        description: Your own reads that are merged in
  - state:
      type: string
      description: The folder, within the work folder, that holds the tuning
output:
  files:
    - - id:
          type: string
          description: The run or merge group
      - '*':
          type: file
          description: Its files; none if it has failed
  outcome:
    - stdout:
        type: string
        description: What was delivered, or why not, as JSON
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
