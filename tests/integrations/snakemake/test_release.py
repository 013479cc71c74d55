"""max_disk with release_after, through real Snakemake. test_disk_queue.py has the logic."""

import csv
import hashlib
import os
import shlex
import signal

import pytest

from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.pipeline.cleanup import collect
from adaptiseq_wf.pipeline.resolve.resolution import stored_resolution
from adaptiseq_wf.store.holds import WORKFLOW, Holds
from adaptiseq_wf.store.output_dir import OutputDir

MB = 10**6
PIPELINE = """
rule all:
    default_target: True
    input: COMPLETE, lambda w: expand("counts/{sample}", sample=reads.samples())

rule join:
    input: lambda w: reads.fastqs(w.sample)
    output: temp("results/joined/{sample}")
    params: version=VERSION
    shell: "[ ! -e fail-{wildcards.sample} ]; cat {input:q} | md5sum > {output}"

rule count:
    input: "results/joined/{sample}"
    output: "counts/{sample}"
    shell: "cut -c-32 {input} > {output}; echo {wildcards.sample} >> trace"
"""


def pipeline(project, version=1, complete=True):
    head = f"VERSION, COMPLETE = {version}, {'reads.complete' if complete else []}\n"
    project.pipeline(head + PIPELINE)
    project.config |= {"release_after": "counts/{sample}"}


def on_disk(project, disk):
    (project.folder / "results").symlink_to(disk.path)


def counted(project):
    return [line.split()[0] for line in project.trace]


def counts(project):
    return {path.name: path.read_text().strip() for path in project.folder.glob("counts/*")}


def md5s(*runs):
    found = {}
    for run in runs:
        for file in run.files:
            found.setdefault(run.biosample, hashlib.md5()).update(file.data)
    return {sample: md5.hexdigest() for sample, md5 in found.items()}


def held(project):
    """The reads on disk, by any name."""
    files = (path for path in project.path("").rglob("*") if path.is_file())
    return [path.name for path in files if path.stat().st_size > 300_000]


def test_a_project_ten_times_the_disk_is_killed_and_finishes(
    project, archive, small_disk, until, needs
):
    needs("fasterq-dump", "latf-load")
    disk = small_disk(9 * MB)
    on_disk(project, disk)
    pipeline(project)
    sizes = [MB, MB, 3 * MB // 2, 3 * MB // 2, *[39 * MB // 10] * 10]
    runs = [archive.add_run(f"SRR{n:07}", size=size) for n, size in enumerate(sizes, 10)]
    runs += [archive.add_run(f"SRR000000{n}", size=MB, sample="SRS0002") for n in (1, 2)]
    bad = archive.add_run("SRR0000003", size=MB, ncbi="absent")
    archive.plan(bad.files[1].name, "corrupt", always=True)
    converted = archive.add_run("SRR0000004", size=100_000, ena="no-fastq")
    assert sum(file.size for run in runs for file in run.files) > 10 * disk.size
    config = {"accessions": [run.accession for run in (*runs, bad, converted)], "max_disk": "8MB"}

    process = project.start("--rerun-incomplete", **config)
    until(lambda: process.poll() is not None or len(counts(project)) > 6, 200)
    until(lambda: process.poll() is not None or disk.used > 3 * MB)
    assert process.poll() is None, process.stdout.read()
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    done = counted(project)
    project.run("--rerun-incomplete", "--nolock", status=1)

    found = counts(project)
    assert len(found.pop(converted.biosample)) == 32
    assert found == md5s(*runs)
    # Snakemake may not have seen the last job on each of its two cores end.
    assert len(set(done) & set(counted(project))) <= 2 < len(done)
    assert project.log("fail.log").keys() == {bad.accession}
    assert project.log("fail.log")[bad.accession].startswith(Cause.DAMAGED)
    lines = project.log("success.log")
    assert lines.keys() == {run.accession for run in (*runs, converted)}
    assert all("released" in line for line in lines.values())
    assert not held(project)


def test_each_change_costs_only_what_it_must(project, archive, small_disk, each_snakemake):
    disk = small_disk(5 * MB)
    on_disk(project, disk)
    pipeline(project, complete=each_snakemake == "newest")
    runs = [archive.add_run(f"SRR000000{n}", "single", 3 * MB // 2) for n in (1, 2, 3, 4)]
    samples = [run.biosample for run in runs]
    project.run(accessions=[run.accession for run in runs[:3]], max_disk="3.5MB")
    assert counted(project) == samples[:3]

    (project.folder / "counts" / samples[1]).unlink()
    (disk.path / "joined" / samples[1]).unlink(missing_ok=True)  # Snakemake 8 has kept it
    project.run(accessions=[run.accession for run in runs])
    assert counted(project) == samples[1::2]
    assert project.fetched == {run.files[0].name for run in runs[1::2]}

    pipeline(project, version=2, complete=each_snakemake == "newest")
    project.run()
    assert counted(project) == samples
    assert counts(project) == md5s(*runs)
    assert disk.peak < 4.2 * MB
    assert not held(project)
    assert project.run().did_nothing


def test_results_of_earlier_reads_are_made_again(project, archive):
    runs = [archive.add_run(f"SRR000000{n}", "single", MB) for n in (1, 2)]
    pipeline(project, complete=False)
    project.run(accessions=[run.accession for run in runs], max_disk="1GB", first_reads=10)
    del project.config["first_reads"]
    project.run("--until", "reads_fetch")
    assert len(held(project)) >= 2
    assert not project.fastqs
    # One stays on disk and one goes, though no rule has seen either.
    folder = OutputDir(project.path(""), print, "workflow")
    Holds(folder, None, WORKFLOW).release([folder.output_for(stored_resolution(folder).runs[0])])
    collect(folder, None)

    project.run()
    assert counts(project) == md5s(*runs)
    assert not held(project)


def test_a_failed_rule_ends_the_start_and_the_next_goes_on(project, archive, md5sum):
    runs = [archive.add_run(f"SRR000000{n}", "single", MB) for n in (1, 2, 3, 4)]
    pipeline(project)
    failing = project.folder / f"fail-{runs[0].biosample}"
    failing.touch()
    submit = project.folder / "submit"
    submit.write_text('#!/bin/sh\nsh "$1" > /dev/null 2>&1 &\necho $!\n')
    submit.chmod(0o755)
    project.environ = {"CI": "true"}  # under which Snakemake asks after its jobs every second
    project.config |= {"accessions": [run.accession for run in runs], "max_disk": "2.5MB"}

    project.options += ["--cores", "1"]
    project.run("--keep-going", status=1)
    assert counted(project) == [runs[1].biosample]
    assert md5sum(project.path("")) == {f"fastq/{runs[0].files[0].name}"}
    project.run(
        *("--executor", "cluster-generic", "--jobs", "4", "--seconds-between-status-checks", "1"),
        *("--cluster-generic-submit-cmd", shlex.quote(str(submit))),
        status=1,
    )
    failing.unlink()
    project.run()
    assert counts(project) == md5s(*runs)
    assert runs[0].files[0].name not in project.fetched
    assert not project.path("checksums.md5").exists()


@pytest.mark.parametrize("each_snakemake", ["oldest"], indirect=True)
def test_samples_that_fail_can_be_dropped(project, archive, each_snakemake):
    runs = [archive.add_run(f"SRR000000{n}", "single", MB) for n in (1, 2, 3, 4)]
    pipeline(project, complete=False)
    for run in runs[:3]:
        (project.folder / f"fail-{run.biosample}").touch()
    targets, ids = [f"counts/{run.biosample}" for run in runs], [run.accession for run in runs]
    project.run(*targets[:3], "--keep-going", accessions=ids, max_disk="3.5MB", status=1)
    assert len(project.fastqs) == 3

    # The first leaves the config and the second the targets. The third is mended.
    (project.folder / f"fail-{runs[2].biosample}").unlink()
    project.run(targets[3], targets[2], accessions=ids[1:], max_disk="1.5MB")
    assert counts(project) == md5s(*runs[2:])
    assert project.fetched == {runs[3].files[0].name}
    assert not held(project)


def test_ncbis_copy_stands_in_at_the_first_start(project, archive, needs):
    needs("fasterq-dump", "latf-load")
    runs = [archive.add_run(f"SRR000000{n}", "single", 400_000) for n in (1, 2, 3)]
    for run in runs[:2]:
        archive.plan(run.files[0].name, 404, always=True)
    pipeline(project)
    project.run(accessions=[run.accession for run in runs], max_disk="8MB")
    assert counts(project).keys() == md5s(*runs).keys() and not held(project)


def test_reads_that_wait_in_a_former_cache_are_released_from_it(project, archive):
    run = archive.add_run("SRR0000001", "single", MB)
    pipeline(project)
    (failing := project.folder / f"fail-{run.biosample}").touch()
    project.run(accessions=[run.accession], max_disk="5MB", status=1)
    assert held(project)
    failing.unlink()
    project.run(cache=str(project.folder / "new"))
    assert counts(project) == md5s(run) and not held(project)


def test_without_release_after_conversions_keep_the_limit_together(project, archive, needs):
    needs("fasterq-dump", "latf-load")
    made = {"ena": "no-fastq", "flat_qualities": True}  # which grow the most
    runs = [archive.add_run(f"SRR000000{n}", "single", 400_000, **made) for n in (1, 2)]
    limit = 4 * sum(run.sra.size for run in runs)
    accessions = [run.accession for run in runs]
    refused = project.run(accessions=accessions, format="fastq", max_disk=f"{limit}B", status=1)
    assert "does not fit" in refused.text and not project.fetched

    project.run(max_disk=f"{2 * limit}B")
    files = (path for path in project.path(".cache").rglob("*") if path.is_file())
    assert limit < sum(path.stat().st_size for path in files) <= 2 * limit
    assert len(project.fastqs) == 2

    # What they came to is known now, and a rule may bring deleted reads back.
    for link in project.path("fastq").iterdir():
        link.resolve().unlink()
    assert "does not fit" in project.run(max_disk=f"{limit}B", status=1).text


@pytest.mark.parametrize("each_snakemake", ["oldest"], indirect=True)  # its checkpoints differ
def test_with_allow_failures_the_rest_is_processed(project, archive, each_snakemake):
    runs = [
        archive.add_run(f"SRR000000{n}", "single", MB, sample=f"SRS000{n // 2}") for n in range(6)
    ]
    archive.plan(runs[0].files[0].name, "corrupt", always=True)
    pipeline(project)
    text = project.snakefile.read_text().replace(
        "reads.fastqs(w.sample)", "[f for r in reads.runs(w.sample) for f in reads.fastqs(r)]"
    )
    project.snakefile.write_text(text)

    large = archive.add_run("SRR0000009", "single", 3 * MB)
    accessions = [run.accession for run in (large, *runs)]
    project.run(accessions=accessions, max_disk="2.5MB", allow_failures=True, no_sra_fallback=True)

    assert counts(project) == md5s(*runs[2:])
    assert project.log("fail.log").keys() == set(accessions[:3])
    assert project.log("fail.log")[large.accession].startswith(Cause.NO_ROOM)
    assert not held(project)


def test_a_wrong_pattern_is_refused_before_any_download(project, archive):
    archive.add_run("SRR0000001", "single")
    (project.folder / "sheet.csv").write_text("sample,accession\nliver,SRR0000001\n")
    pipeline(project)
    project.snakefile.write_text(project.snakefile.read_text().replace(".samples(", ".names("))
    config = {"samples": "sheet.csv", "max_disk": "1GB", "status": 1, "traceback": True}

    assert "For the names of a sheet write {name}" in project.run(**config).text
    ran = project.run(**config, release_after="count/{name}")
    assert "count/liver, which no rule makes" in ran.text
    ran = project.run(**config, release_after="results/joined/{name}")
    assert "results/joined/liver, which is temp()" in ran.text
    assert not project.fetched


BY_NAME = """
rule all:
    default_target: True
    input: reads.complete, lambda w: expand("counts/{name}", name=reads.names())

rule count:
    input: lambda w: reads.fastqs(w.name)
    output: "counts/{name}"
    shell: "cat {input:q} | md5sum | cut -c-32 > {output}"
"""


def name_samples(project, **runs_by_name):
    rows = (f"{name},{run.accession}\n" for name, runs in runs_by_name.items() for run in runs)
    (project.folder / "sheet.csv").write_text("sample,accession\n" + "".join(rows))
    project.config["samples"] = "sheet.csv"


@pytest.mark.parametrize("merge", [None, "name"])
def test_a_sample_that_fails_after_one_run_has_come_costs_only_itself(
    project, archive, merge, each_snakemake
):
    first, other = (archive.add_run(f"SRR000000{n}", size=100_000) for n in (1, 2))
    second = archive.add_run("SRR0000003", "single", 100_000, ncbi="absent")
    if not merge:  # A merge of two layouts is refused as it is.
        archive.plan(second.files[0].name, "corrupt", always=True)
    name_samples(project, a=[first, second], b=[other])
    project.pipeline(BY_NAME)
    project.config |= {"merge": merge} if merge else {}

    for _ in range(2):
        project.run(max_disk="1GB", release_after="counts/{name}", allow_failures=True)

        assert counts(project).keys() == {"b"}
        assert project.path("samplesheet.csv").exists()


@pytest.mark.parametrize("merge", [None, "name", "ex"])
def test_a_named_run_is_not_also_in_the_sample_of_its_experiment(project, archive, merge):
    named, other = (
        archive.add_run(f"SRR000000{n}", "single", 100_000, experiment="SRX0000001") for n in (1, 2)
    )
    name_samples(project, a=[named])
    project.pipeline(BY_NAME)
    project.config |= {"merge": merge} if merge else {}

    project.run(accessions=[other.accession], max_disk="1GB", release_after="counts/{name}")

    runs = {"a": named, "SRX0000001_unnamed": other}
    assert counts(project) == {name: run.files[0].md5 for name, run in runs.items()}


def test_a_start_that_ends_early_leaves_no_row_under_an_old_name(project, archive):
    one, two = (archive.add_run(f"SRR000000{n}", "single", 100_000) for n in (1, 2))
    name_samples(project, a=[one], b=[two])
    project.pipeline(BY_NAME)
    project.run()
    name_samples(project, a=[two], b=[one])

    project.run("--until", "reads_resolve")

    rows = csv.DictReader(project.path("samplesheet.csv").read_text().splitlines())
    files = {row["sample"]: row["fastq_1"].rpartition("/")[2] for row in rows}
    assert files == {"a": two.files[0].name, "b": one.files[0].name}


def test_a_named_run_that_is_not_found_blocks_no_other_run_of_its_experiment(project, archive):
    shared = {"experiment": "SRX0000001"}
    named = archive.add_run("SRR0000001", "single", ena="no-fastq", ncbi="lite", **shared)
    other = archive.add_run("SRR0000002", "single", 100_000, **shared)
    name_samples(project, a=[named])
    project.pipeline(BY_NAME)

    project.run(accessions=[other.accession], status=1)

    assert counts(project) == {"SRX0000001_unnamed": other.files[0].md5}


def test_a_users_file_under_the_name_of_a_run_that_is_not_fetched_is_kept(
    project, archive, each_snakemake
):
    one = archive.add_run("SRR0000001", "paired", sample="SAMN01")
    archive.add_run("SRR0000002", "paired", sample="SAMN01", ena="no-fastq", ncbi="controlled")
    pipeline(project)
    mine = project.path(f"fastq/{one.files[0].name}")
    mine.parent.mkdir(parents=True)
    mine.write_text("mine")
    project.run("--dry-run", accessions=["SAMN01"], max_disk="10MB")
    assert mine.read_text() == "mine"
    ran = project.run(status=1)
    assert "not fetched, as its results also need SRR0000002" in ran.text
    assert project.fastqs == {f"{mine.name}.kept-1": b"mine"}
