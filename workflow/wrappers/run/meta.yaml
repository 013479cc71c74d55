name: adaptiseq-wf run
description: Fetch one run as verified FASTQ, in place of the fasterq-dump wrapper.
authors:
  - The adaptiseq-wf contributors
output:
  - >-
    One, two or three files, all .fastq.gz or all .fastq. Their roles come from their endings
    (_1, _2, or neither), or from the names r1, r2, single and unpaired.
params:
  - accession: The run; it may be a wildcard instead.
  - any other setting, such as `cache` or `database`.
notes: >-
  adaptiseq-wf must be installed beside Snakemake. Plain .fastq, and a run that ENA has no FASTQ
  for, need sra-tools on PATH, and a 10x BAM needs pysam.
  Outputs that do not match the run's files are an error;
  a GSA run keeps the compression that it was submitted with.
