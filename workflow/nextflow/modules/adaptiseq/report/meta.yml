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
  - fail_log:
      type: file
      description: The finished fail.log, which makes this task the last
      pattern: fail.log
  - results:
      type: file
      description: The result of each download task
      pattern: result.json
  - outdir:
      type: string
      description: Absolute path of the output folder, which all nodes share
  - config:
      type: file
      description: Settings of adaptiseq-wf, the same for every step
      pattern: '*.{json,yaml}'
  - stopped:
      type: boolean
      description: Whether the run ended early, because unreleased reads filled max_disk
  - verdict:
      type: string
      description: The path that gets the last lines of a run that had failures
output:
  report:
    - report.html:
        type: file
        description: What was delivered, and how fast
        pattern: report.html
authors:
  - The adaptiseq-wf developers
