name: fastq_release_adaptiseq
description: Delete each sample's reads once the pipeline has used them, so that a project can be larger than max_disk
keywords:
  - release
  - disk
  - fastq
components:
  - adaptiseq/release
input:
  - ch_results:
      type: list
      description: '[ meta, results... ], once for each run or sample, when every process that reads it has finished'
output:
  - results:
      type: list
      description: The items of ch_results, and the stored items of the samples that task skips
  - released:
      type: string
      description: The ID of each named sample, run or merge group whose reads were deleted
authors:
  - The adaptiseq-wf developers
