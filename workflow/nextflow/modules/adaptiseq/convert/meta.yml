name: adaptiseq_convert
description: Turn a downloaded .sra or 10x BAM file into FASTQ; a failed run does not fail the task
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
  - meta:
      type: map
      description: The task, as in [ id:'SRR7706354' ]
  - - folder:
        type: map
        description: The paths of the shared folder, the settings and the folder through which tasks talk
    - mounts:
        type: file
        description: A name in each folder that a container must see
output:
  table:
    - stdout:
        type: string
        description: The files that are ready, and the work that can begin, as JSON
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
