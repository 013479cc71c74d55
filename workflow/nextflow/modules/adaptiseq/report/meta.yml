name: adaptiseq_report
description: Write report.html into the output folder, and fail if anything was not delivered
keywords:
  - report
  - failure
  - html
tools:
  - adaptiseq-wf:
      description: Verified sequencing reads from ENA, SRA, DDBJ, GEO and GSA
      licence:
        - MIT
      doi: ''
      identifier: ''
input:
  - stopped:
      type: boolean
      description: Whether there was no room for some reads
  - - folder:
        type: map
        description: The paths of the shared folder, the settings and the folder through which tasks talk
    - mounts:
        type: file
        description: A name in each folder that a container must see
output:
  verdict:
    - stdout:
        type: string
        description: Whether all was delivered, as JSON
authors:
  - The adaptiseq-wf developers
