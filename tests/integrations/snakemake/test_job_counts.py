"""Batches are small for the sake of rules that wait for them. With no such rule, jobs are few."""

import pytest

PIPELINE = """
rule all:
    default_target: True
    input: reads.complete, lambda w: expand("counts/{run}", run=reads.runs()[:1])

rule only_reads:
    input: reads.complete, "results/samplesheet.csv"

rule count:
    input: lambda w: reads.fastqs(w.run)
    output: "counts/{run}"
    shell: "wc -c {input} > {output}; echo {wildcards.run} >> trace"
"""


def add_runs(archive, count, megabytes=0):
    runs = [archive.add_run(f"SRR{n:07}", "single", 2000) for n in range(1, count + 1)]
    for run in runs if megabytes else ():
        run.files[0].mislist(size=megabytes * 10**6)
    return [run.accession for run in runs]


@pytest.mark.parametrize(
    ("targets", "config", "jobs"),
    [
        (["only_reads"], {}, 1),
        (["only_reads"], {"batch_runs": 2}, 3),
        (["only_reads"], {"batch_gb": 1.3}, 2),
        (["only_reads", "counts/SRR0000001"], {}, 6),
        (["all"], {}, 6),
    ],
)
def test_batches_are_joined_within_the_caps_unless_a_rule_waits(
    project, archive, targets, config, jobs
):
    project.pipeline(PIPELINE)

    ran = project.run(*targets, "--dry-run", accessions=add_runs(archive, 6, 400), **config)

    assert ran.jobs["download"] == jobs


def test_reads_that_came_in_one_job_serve_later_rules(project, archive, each_snakemake):
    project.pipeline(PIPELINE)
    accessions = add_runs(archive, 101)  # which make two batches

    assert project.run("only_reads", accessions=accessions).jobs["download"] == 1
    assert sorted(project.log("success.log")) == accessions

    later = project.run("all")
    assert (later.jobs["download"], project.fetched, project.trace) == (0, set(), accessions[:1])
    assert project.run("all").did_nothing
