"""Batches as cluster jobs, through the cluster-generic executor."""

import shlex

import yaml

from adaptiseq_wf.integrations.snakemake import WORKFLOW
from adaptiseq_wf.testing import Link

# Notes what it was asked for, and runs the job in the background as a queue would.
SUBMIT = """#!/bin/sh
echo "$1 $2 $3 $4 $5" >> trace
sh "$6" > /dev/null 2>&1 &
echo $!
"""


def test_jobs_are_sized_pinned_and_share_one_budget(project, archive, files_of):
    runs = [archive.add_run(f"SRR000000{n}", "three", 1_500_000) for n in (1, 2, 3)]
    archive.link = Link(connection_rate=1_500_000)
    submit = project.folder / "submit"
    submit.write_text(SUBMIT)
    submit.chmod(0o755)
    project.pipeline("""
rule all:
    default_target: True
    input: reads.complete, "counted"

rule count:
    input: lambda w: reads.fastqs("SRR0000001")
    output: "counted"
    shell: "cat {input} | wc -c > {output}"
""")
    asked = "{rule} {resources.queue} {resources.mem_mb} {resources.disk_mb} {resources.runtime}"
    project.environ = {"CI": "true"}  # under which Snakemake asks after its jobs every second

    project.run(
        *("--executor", "cluster-generic", "--jobs", "8", "--seconds-between-status-checks", "1"),
        *("--cluster-generic-submit-cmd", f"{shlex.quote(str(submit))} {asked}"),
        *("--default-resources", "queue=offline", "runtime=5"),
        accessions=[run.accession for run in runs],
        batch_runs=1,
        parallel_batches=2,
        max_conns_per_host=4,
        network_resources=["queue=online"],
    )

    assert project.fastqs == files_of(*runs)
    assert int((project.folder / "counted").read_text()) == sum(f.size for f in runs[0].files)
    jobs = [line.split() for line in project.trace]
    assert [job[:2] for job in jobs] == [
        ["count", "offline"],
        ["reads_describe", "online"],
        *[["reads_download", "online"]] * 3,
        ["reads_resolve", "online"],
    ]
    megabytes = -(-sum(file.size for file in runs[0].files) // 10**6)
    assert jobs[2][2:] == ["1000", str(megabytes), "31"]
    assert 2 <= archive.peak <= 4


def test_the_slurm_profile_is_accepted(project, archive):
    """Slurm's plugin is not installed, so the profile is tried with another executor."""
    profile = yaml.safe_load((WORKFLOW / "profiles/slurm/config.yaml").read_text())
    assert profile.pop("executor") == "slurm"
    (project.folder / "profile").mkdir()
    (project.folder / "profile/config.yaml").write_text(yaml.safe_dump(profile))

    run = archive.add_run("SRR0000001")
    ran = project.run("--profile", "profile", "--dry-run", accessions=[run.accession])

    assert "runtime=120" in ran.text
    assert not project.fetched
    assert [path.name for path in project.path("").iterdir()] == [".work"]
