name: adaptiseq_tables
description: Write the logs, tables and report, where tasks share no folder
keywords:
  - samplesheet
  - report
  - logs
tools:
  - adaptiseq-wf:
      description: Verified sequencing reads from ENA, SRA, DDBJ, GEO and GSA
      licence:
        - MIT
      doi: ''
      identifier: ''
input:
  - - answers:
        type: file
        description: The answers of the look-up
    - outcomes:
        type: file
        description: A line of JSON for each task
  - state:
      type: string
      description: The folder, within the work folder, that holds the tuning
  - options:
      type: list
      description: The options that shape the tables
output:
  manifest:
    - manifest.tsv:
        type: file
        description: A row for each file
  metadata:
    - metadata.tsv:
        type: file
        description: A row for each run
  samplesheet:
    - samplesheet.csv:
        type: file
        description: A row for each delivered run or merge group
  success_log:
    - success.log:
        type: file
        description: What was delivered, and the check made
  fail_log:
    - fail.log:
        type: file
        description: What was not delivered, and why
  report:
    - report.html:
        type: file
        description: The report
  checksums:
    - checksums.md5:
        type: file
        description: The md5 of each delivered file, if there is any
  verdict:
    - stdout:
        type: string
        description: Whether all was delivered, as JSON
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
