"""The work of the Nextflow modules that no public command does."""
