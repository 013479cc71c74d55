name: adaptiseq_merge
description: Merge delivered runs by experiment, sample or study
keywords:
  - merge
  - fastq
  - sample
tools:
  - adaptiseq-wf:
      description: Verified sequencing reads from ENA, SRA, DDBJ, GEO and GSA
      licence:
        - MIT
      doi: ''
      identifier: ''
input:
  - group:
      type: string
      description: A merge group, or empty for all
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
authors:
  - The adaptiseq-wf developers
