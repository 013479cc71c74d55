name: adaptiseq_fetch
description: Download one sample's verified reads into the task's own folder
keywords:
  - download
  - fastq
  - sra
  - ena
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
        description: The sample, as in [ id:'liver' ]
    - accessions:
        type: list
        description: One accession, or a list of them
output:
  reads:
    - - meta:
          type: map
          description: Your meta, with single_end and the archives' IDs
      - reads/*:
          type: file
          description: R1 and R2 of each run in turn, or one file a run if meta.single_end
  unpaired:
    - - meta:
          type: map
          description: Your meta, with single_end and the archives' IDs
      - unpaired/*:
          type: file
          description: Reads with no mate, beside paired ones
  other:
    - - meta:
          type: map
          description: Your meta, with single_end and the archives' IDs
      - other/*:
          type: file
          description: Every other file
  metadata:
    - - meta:
          type: map
          description: The sample, as in [ id:'liver' ]
      - tables/metadata.tsv:
          type: file
          description: A row for each run
  success_log:
    - - meta:
          type: map
          description: The sample, as in [ id:'liver' ]
      - tables/success.log:
          type: file
          description: What was delivered, and the check made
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
