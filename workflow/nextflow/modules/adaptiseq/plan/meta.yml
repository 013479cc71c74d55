name: adaptiseq_plan
description: Look a request up, where tasks share no folder
keywords:
  - accession
  - metadata
  - plan
tools:
  - adaptiseq-wf:
      description: Verified sequencing reads from ENA, SRA, DDBJ, GEO and GSA
      licence:
        - MIT
      doi: ''
      identifier: ''
input:
  - - lists:
        type: file
        description: Lists of accessions
    - named:
        type: file
        description: A sheet of the items that came as [ meta, accessions ]
  - - state:
        type: file
        description: The answers of the last start's look-up
    - memory:
        type: file
        description: The last start's orders, and what their tasks delivered
    - repeated_outcomes:
        type: file
        description: The outcomes of tasks since that look-up
  - - sheet_path:
        type: string
        description: Where the sheet of samples lies, or empty
    - sheet:
        type: file
        description: The sheet of samples
  - lock:
      type: file
      description: A copy of the lock, if there is to be one
  - config:
      type: string
      description: The settings, as YAML
  - meta_columns:
      type: string
      description: The columns of metadata.tsv to put into meta, with commas between
output:
  plan:
    - stdout:
        type: string
        description: The tasks to start, as JSON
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
