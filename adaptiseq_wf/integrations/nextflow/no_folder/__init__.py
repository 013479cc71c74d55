"""The subworkflow where tasks share no folder: one look-up, a task for each unit, and a summary.

Tasks pass JSON on standard output. Nextflow's own cache is what makes -resume skip a unit.
"""
