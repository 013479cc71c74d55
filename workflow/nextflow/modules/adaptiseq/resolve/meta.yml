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
      doi: ''
      identifier: ''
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
  - release_steps:
      type: list
      description: The names of the pipeline's release steps
  - task_name:
      type: string
      description: The name of the pipeline's work, whose finished samples are skipped; or empty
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
  plan:
    - plan.json:
        type: file
        description: The download tasks, and the reads that need none
        pattern: plan.json
  for_release:
    - - outdir:
          type: string
          description: Absolute path of the output folder, which all nodes share
      - plan.json:
          type: file
          description: The download tasks, and the reads that need none
          pattern: plan.json
      - config:
          type: file
          description: Settings of adaptiseq-wf, the same for every step
          pattern: '*.{json,yaml}'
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
