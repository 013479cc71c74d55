# Needs snakemake-executor-plugin-slurm. Our rules bring their own memory, disk and runtime.
executor: slurm
jobs: 50
latency-wait: 60
# A job that fails gets twice the memory and time. A download's time stays within max_runtime.
retries: 1
keep-going: true
rerun-incomplete: true
default-resources:
  mem_mb: 2000
  runtime: 60
  # slurm_account: my-account
  # slurm_partition: compute
