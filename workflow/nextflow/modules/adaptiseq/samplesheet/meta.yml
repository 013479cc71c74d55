name: adaptiseq_samplesheet
description: Write the samplesheet of the delivered files, and pass on both logs
keywords:
  - samplesheet
  - fastq
  - log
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
  - pipeline:
      type: string
      description: The pipeline that the samplesheet is for, or empty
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
