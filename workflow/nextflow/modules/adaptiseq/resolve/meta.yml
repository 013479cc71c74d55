name: adaptiseq_resolve
description: Look accessions up at ENA, NCBI, GEO and GSA, and list their files
keywords:
  - accession
  - manifest
  - metadata
tools:
  - adaptiseq-wf:
      description: Verified sequencing reads from ENA, SRA, DDBJ, GEO and GSA
      licence:
        - MIT
input:
  - lists:
      type: file
      description: One or more lists of accessions
  - outdir:
      type: string
      description: Absolute path of the output folder, which all nodes share
  - config:
      type: file
      description: Settings of adaptiseq-wf, the same for every step
      pattern: '*.{json,yaml}'
output:
  manifest:
    - manifest.tsv:
        type: file
        description: A row for each file, with its batch
        pattern: manifest.tsv
  metadata:
    - metadata.tsv:
        type: file
        description: A row for each run
        pattern: metadata.tsv
  reads:
    - reads.json:
        type: file
        description: The local reads that the sheet of samples names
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
