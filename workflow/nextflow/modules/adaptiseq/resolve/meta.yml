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
  - - folder:
        type: map
        description: The paths of the shared folder, the settings and the folder through which tasks talk
    - mounts:
        type: file
        description: A name in each folder that a container must see
  - - lists:
        type: file
        description: Lists of accessions
    - named:
        type: file
        description: A sheet of the items that came as [ meta, accessions ]
  - release_steps:
      type: list
      description: The names of the pipeline's release steps
  - task_name:
      type: string
      description: The name under which finished samples are skipped
  - meta_columns:
      type: string
      description: The columns of metadata.tsv to put into meta, with commas between
output:
  plan:
    - stdout:
        type: string
        description: The tasks to start, as JSON
  for_release:
    - - folder:
          type: map
          description: The paths of the shared folder, the settings and the folder through which tasks talk
      - plan:
          type: map
          description: What there is to release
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
