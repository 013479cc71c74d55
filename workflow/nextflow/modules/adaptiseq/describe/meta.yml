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
  - - folder:
        type: map
        description: The paths of the shared folder, the settings and the folder through which tasks talk
    - mounts:
        type: file
        description: A name in each folder that a container must see
output:
  done:
    - done:
        type: boolean
        description: Says that the folder's tables are written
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
