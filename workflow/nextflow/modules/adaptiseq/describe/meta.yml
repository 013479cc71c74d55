name: adaptiseq_describe
description: Add the attributes of each run's sample to metadata.tsv
keywords:
  - sample
  - attributes
  - metadata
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
      description: The manifest of the output folder
  - outdir:
      type: string
      description: Absolute path of the output folder, which all nodes share
  - config:
      type: file
      description: Settings of adaptiseq-wf, the same for every step
      pattern: '*.{json,yaml}'
output:
  metadata:
    - metadata.tsv:
        type: file
        description: A row for each run, with its sample's attributes
        pattern: metadata.tsv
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
