"""Batches as cluster jobs, through the cluster-generic executor."""

import re
import shlex

import pytest
import yaml

from adaptiseq_wf.integrations.snakemake import WORKFLOW
from adaptiseq_wf.integrations.snakemake.settings import read_config
from adaptiseq_wf.model.errors import InputError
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
    """This needs no Slurm, as the profile is tried with another executor."""
    profile = yaml.safe_load((WORKFLOW / "profiles/slurm/config.yaml").read_text())
    assert profile.pop("executor") == "slurm"
    (project.folder / "profile").mkdir()
    (project.folder / "profile/config.yaml").write_text(yaml.safe_dump(profile))

    run = archive.add_run("SRR0000001")
    ran = project.run("--profile", "profile", "--dry-run", accessions=[run.accession])

    assert "runtime=120" in ran.text
    assert not project.fetched
    assert [path.name for path in project.path("").iterdir()] == [".work"]


def runtimes(ran, rule):
    jobs = re.findall(rf"(?m)^(?:local)?(?:rule|checkpoint) {rule}:\n(?: .*\n)+", ran.text)
    return [int(re.search(r"runtime=(\d+)", job)[1]) for job in jobs]


def add_large_runs(archive, count, gigabytes):
    runs = [archive.add_run(f"SRR{n:07}", "single", 1000) for n in range(1, count + 1)]
    for run in runs:
        run.files[0].mislist(size=gigabytes * 10**9)
    return [run.accession for run in runs]


@pytest.mark.parametrize(
    ("config", "limit", "runs_in_a_job"),
    [({}, 480, 10), ({"max_runtime": 180}, 180, 3), ({"speed": 1}, 480, 5)],
)
def test_batches_are_cut_to_fit_max_runtime(project, archive, config, limit, runs_in_a_job):
    accessions = add_large_runs(archive, 60, gigabytes=5)

    ran = project.run("--dry-run", "download_all", accessions=accessions, **config)

    minutes_a_run = 5000 / config.get("speed", 2) / 60
    longest = max(runtimes(ran, "download"))
    assert longest == pytest.approx(30 + runs_in_a_job * minutes_a_run, abs=1)
    assert longest <= limit < longest + minutes_a_run


def test_no_attempt_at_a_large_run_asks_for_more_than_max_runtime(project, archive):
    accessions = add_large_runs(archive, 1, gigabytes=30)

    asked = [
        runtimes(
            project.run("-n", "download_all", "--attempt", n, accessions=accessions), "download"
        )
        for n in (1, 2)
    ]

    assert asked == [[280], [480]]


def test_a_change_of_max_runtime_reruns_nothing(project, archive):
    project.run(accessions=[archive.add_run(f"SRR000000{n}").accession for n in (1, 2)])

    assert project.run(max_runtime="1min").did_nothing
    assert not archive.requests


@pytest.mark.parametrize(
    ("given", "minutes"),
    [(90, 90), ("90min", 90), ("1.5 h", 90), ("2d", 2880), (4320, 4320), ("1-04:30:00", 1710)],
)
def test_the_forms_of_max_runtime(given, minutes):
    assert read_config({"accessions": "SRR0000001", "max_runtime": given}).max_minutes == minutes


@pytest.mark.parametrize(
    ("line", "advice"),
    [("0", "90min"), ("30s", "90min"), ("-5", "90min"), ("1-0", "2d"), ("8:00:00", "write 8h")],
)
def test_an_unclear_max_runtime_is_refused(line, advice):
    with pytest.raises(InputError, match=f"max_runtime .*{advice}"):
        read_config({"accessions": "SRR0000001", "max_runtime": yaml.safe_load(line)})


@pytest.mark.parametrize("config", [{}, {"max_disk": "9MB", "release_after": "{run}.done"}])
def test_a_download_has_one_cpu_when_submitted_and_on_its_node(
    project, archive, each_snakemake, config
):
    submit = project.folder / "submit"
    submit.write_text('#!/bin/sh\necho "$1 $2" >> trace\nsh "$3" > "$1.log" 2>&1 &\necho $!\n')
    submit.chmod(0o755)
    project.pipeline("""
rule use:
    input: lambda w: reads.fastqs(w.run)
    output: touch("{run}.done")
    localrule: True
""")

    project.run(
        *("SRR0000001.done", "--executor", "cluster-generic", "--jobs", "8"),
        *("--seconds-between-status-checks", "1"),
        *("--cluster-generic-submit-cmd", "./submit {rule} {threads}"),
        accessions=[archive.add_run("SRR0000001").accession],
        **config,
    )

    rule = "reads_fetch" if config else "reads_download"
    assert project.trace == [f"{rule} 1"]
    on_node = (project.folder / f"{rule}.log").read_text()
    assert f" {rule}:" in on_node and "    threads:" not in on_node  # shown only if it is not 1


@pytest.mark.parametrize("gigabytes, minutes", [(3, 40), (300, 1030)])
def test_a_conversion_gets_a_sixth_of_the_measured_rate(
    project, archive, needs, gigabytes, minutes
):
    needs("fastq-dump")
    run = archive.add_run("SRR0000001", ena="no-fastq", size=1000)
    run.sra.mislist(size=gigabytes * 10**9)

    ran = project.run("--dry-run", accessions=[run.accession])

    assert runtimes(ran, "convert") == [minutes]
