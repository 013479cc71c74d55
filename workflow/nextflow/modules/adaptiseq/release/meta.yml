name: adaptiseq_release
description: Delete reads that the pipeline has used, to make room under max_disk
keywords:
  - release
  - disk
  - fastq
tools:
  - adaptiseq-wf:
      description: Verified sequencing reads from ENA, SRA, DDBJ, GEO and GSA
      licence:
        - MIT
      doi: ''
      identifier: ''
input:
  - - units:
        type: list
        description: The samples, runs or groups to release
    - item:
        type: string
        description: What reached the release step, as JSON
    - folder:
        type: map
        description: The paths of the shared folder, the settings and the folder through which tasks talk
    - mounts:
        type: file
        description: A name in each folder that a container must see
output:
  released:
    - - folder:
          type: map
          description: The paths of the shared folder, the settings and the folder through which tasks talk
      - table:
          type: map
          description: The IDs whose reads are gone
authors:
  - The adaptiseq-wf developers
