"""What the Snakemake rules, the wrappers and the Nextflow modules call."""
