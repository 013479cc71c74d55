name: adaptiseq-wf download
description: Download and verify the files of a manifest, or of one of its batches.
authors:
  - The adaptiseq-wf contributors
input:
  - manifest: As the resolve wrapper writes it.
output:
  - success: A line for each run that this job delivered.
  - fail: A line for each that it did not (optional; use it with `allow_failures`).
params:
  - outdir: The folder for the files, partial files and the logs of all jobs (`results`).
  - batch: Only this batch; it may be a wildcard instead (optional).
  - allow_failures: Succeed even if runs failed; Snakemake will then not retry them (optional).
  - exec: A command for each run as it arrives, converted if need be (optional).
  - max_disk: The most for this job to hold; with `exec`, used reads are deleted (optional).
  - any other setting, such as `cache` or `speed`.
notes: >-
  adaptiseq-wf must be installed beside Snakemake. Keep the outputs apart from `outdir`'s own
  success.log and fail.log, which survive a failed job. A run that needs conversion arrives as .sra.
