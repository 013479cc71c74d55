name: fastq_download_adaptiseq
description: Accessions in, verified reads out
keywords:
  - download
  - fastq
  - sra
  - ena
  - geo
  - gsa
components:
  - adaptiseq/resolve
  - adaptiseq/describe
  - adaptiseq/download
  - adaptiseq/deliver
  - adaptiseq/convert
  - adaptiseq/merge
  - adaptiseq/samplesheet
  - adaptiseq/report
  - adaptiseq/plan
  - adaptiseq/sample
  - adaptiseq/tables
  - adaptiseq/lock
input:
  - ch_accessions:
      type: string
      description: A channel of accessions, of [ meta, accessions ] and of list files, in any mix
  - outdir:
      type: directory
      description: The output folder, which all tasks share; or null or a URI, if they share none
  - settings:
      type: map
      description: Settings of adaptiseq-wf, and task, samplesheet_for and meta_columns
output:
  - reads:
      type: file
      description: '[ meta, [ R1, R2 ] ], or one file if meta.single_end'
  - unpaired:
      type: file
      description: '[ meta, [ reads ] ], for the reads of a paired run that have no mate'
  - other:
      type: file
      description: '[ meta, [ files ] ], for every other delivered file'
  - manifest:
      type: file
      description: A row for each file
      pattern: manifest.tsv
  - metadata:
      type: file
      description: A row for each run
      pattern: metadata.tsv
  - samplesheet:
      type: file
      description: A row for each delivered run or merge group
      pattern: samplesheet.csv
  - success_log:
      type: file
      description: What was delivered, and the check made
      pattern: success.log
  - fail_log:
      type: file
      description: What was not delivered, and why
      pattern: fail.log
  - report:
      type: file
      description: The report
      pattern: report.html
authors:
  - The adaptiseq-wf developers
