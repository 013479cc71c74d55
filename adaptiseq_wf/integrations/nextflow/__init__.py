"""The work of the Nextflow modules that no public command does. All is on one output folder."""
