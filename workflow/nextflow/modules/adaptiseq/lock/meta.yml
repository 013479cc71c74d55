name: adaptiseq_lock
description: Add what was delivered to a lock, where tasks share no folder
keywords:
  - accession
  - lock
  - reproducibility
tools:
  - adaptiseq-wf:
      description: Verified sequencing reads from ENA, SRA, DDBJ, GEO and GSA
      licence:
        - MIT
      doi: ''
      identifier: ''
input:
  - - memory:
        type: file
        description: The answers of the look-up
    - outcomes:
        type: file
        description: A line for each task
    - lock:
        type: file
        description: A copy of the lock as it is now
  - config:
      type: string
      description: The settings, as YAML
output:
  lock:
    - stdout:
        type: string
        description: The new text and what to say of it, as JSON
authors:
  - The adaptiseq-wf developers
