"""Where jobs convert and merge, and what one start gets done."""

import gzip
import shlex
import shutil
import signal
import time

import pytest

COUNT = """
rule all:
    default_target: True
    input: reads.complete, lambda w: expand("counts/{name}", name=reads.names())

rule count:
    input: lambda w: reads.fastqs(w.name)
    output: "lines/{name}"
    localrule: True
    shell: "gzip -cd {input:q} | wc -l > {output}"

rule copy:
    input: "lines/{name}"
    output: "counts/{name}"
    localrule: True
    shell: "cp {input} {output}; echo {wildcards.name} >> trace"
"""
WAIT = """
rule wait:
    output: touch("w")
    shell: "until [ -e go ]; do sleep 0.1; done"
"""
FAIL = 'rule fail:\n    output: "f"\n    shell: "false"\n'
SUBMIT = '#!/bin/sh\necho "$1 $2" >> queued\nsh "$3" > /dev/null 2>&1 &\necho $!\n'
LIMITED = {"max_disk": "50MB", "release_after": "counts/{name}"}
LOCALLY, PARTITION = {"download_locally": True}, {"network_resources": ["queue=online"]}


def counts(project):
    return {path.name: int(path.read_text()) // 4 for path in project.folder.glob("counts/*")}


def reads_in(*runs):
    return sum(gzip.decompress(f.data).count(b"\n") for run in runs for f in run.files) // 4


def made_by(project, rule):
    """What the jobs of one rule have converted or merged, by their own logs."""
    logs = project.path(".work").glob(f"attempts/*/{rule}/*/success.log")
    lines = (line.split("\t") for log in logs for line in log.read_text().splitlines())
    return {id for _, id, detail in lines if "converted" in detail or "merged" in detail}


@pytest.mark.parametrize(
    ("config", "transferring", "making"),
    [
        (LOCALLY, "download", ["convert", "merge"]),
        (PARTITION, "download", ["convert", "merge"]),
        (LOCALLY | LIMITED, "transfer", ["fetch"]),
    ],
)
def test_conversion_and_merging_go_to_the_queue(
    project, archive, needs, config, transferring, making
):
    needs("fasterq-dump", "latf-load")
    kinds = [{"ena_qualities": "Q30"}, {"ena": "no-fastq"}, {}]
    runs = [
        archive.add_run(f"SRR000000{n}", size=5000, experiment="SRX0000001", **kind)
        for n, kind in enumerate(kinds, 1)
    ]
    submit = project.folder / "submit"
    submit.write_text(SUBMIT)
    submit.chmod(0o755)
    project.pipeline(COUNT)
    project.environ = {"CI": "true"}  # under which Snakemake asks after its jobs every second
    options = (
        *("--executor", "cluster-generic", "--jobs", "8", "--seconds-between-status-checks", "1"),
        *(
            "--cluster-generic-submit-cmd",
            f"{shlex.quote(str(submit))} {{rule}} {{resources.queue}}",
        ),
        *("--default-resources", "queue=offline"),
    )

    project.run(*options, accessions=[run.accession for run in runs], merge="ex", **config)

    assert counts(project) == {"SRX0000001": 2 * sum(run.spots for run in runs)}
    assert not made_by(project, transferring)
    made = set().union(*(made_by(project, rule) for rule in making))
    assert made == {"SRR0000001", "SRR0000002", "SRX0000001"}
    queued = (project.folder / "queued").read_text().splitlines()
    assert {job for job in queued if "offline" in job} == {f"reads_{r} offline" for r in making}
    assert not [*project.path(".work/files").glob("*.sra")]
    assert project.run(*options).did_nothing


@pytest.mark.parametrize("config", [{}, LIMITED])
def test_a_copy_that_is_converted_apart_reruns_nothing_later(
    project, archive, needs, config, each_snakemake
):
    needs("fasterq-dump", "latf-load")
    lost = archive.add_run("SRR0000001", size=5000, ena_qualities="Q30")
    sound, added = (archive.add_run(f"SRR000000{n}", size=5000) for n in (2, 3))
    project.pipeline(COUNT)

    project.run(accessions=[lost.accession, sound.accession], **LOCALLY, **config)
    assert counts(project) == {run.experiment: reads_in(run) for run in (lost, sound)}

    project.run(accessions=[run.accession for run in (lost, sound, added)])
    assert project.trace == [added.experiment]


@pytest.mark.parametrize("config", [{}, LIMITED, LOCALLY])
def test_one_start_is_enough_if_ncbi_splits_enas_one_file(project, archive, needs, config):
    needs("fasterq-dump", "latf-load")
    mates = archive.add_run("SRR0000009", size=5000)
    odd = {"library_layout": "PAIRED", "ena_qualities": "Q30", "sra": mates.sra.data}
    run = archive.add_run("SRR0000001", "single", 5000, **odd)
    run.spots = mates.spots
    project.pipeline(COUNT)

    project.run(accessions=[run.accession], **config)

    assert counts(project) == {run.experiment: reads_in(mates)}


@pytest.fixture
def surprise(archive, needs):
    """Nothing at ENA shows that NCBI's copy, which replaces the pair, has unpaired reads too."""
    needs("fasterq-dump", "latf-load")
    run = archive.add_run("SRR0000001", "three", 5000, ena_qualities="Q30")
    run.reads_in_all = reads_in(run)
    run.files = [file for file in run.files if file.role != "unpaired"]
    return run


@pytest.mark.parametrize(
    ("config", "each_snakemake"),
    [({}, "oldest"), (LIMITED, "newest"), (LOCALLY, "newest"), ({"merge": "name"}, "newest")],
    indirect=["each_snakemake"],
)
def test_one_start_is_enough_if_ncbis_copy_has_a_further_file(
    project, surprise, config, each_snakemake
):
    (project.folder / "sheet.csv").write_text("sample,accession\nliver,SRR0000001\n")
    project.pipeline(COUNT)

    ran = project.run(samples="sheet.csv", **config)

    assert counts(project) == {"liver": surprise.reads_in_all}
    assert (project.trace, ran.text.count("starting Snakemake once more")) == (["liver"], 1)
    assert project.run().did_nothing


def test_one_start_is_enough_if_ncbis_copy_outgrows_the_spare_room(project, archive, needs):
    needs("fasterq-dump", "latf-load")
    flat = archive.add_run("SRR0000001", size=5000, ena_qualities="Q30")
    runs = [flat, *(archive.add_run(f"SRR000000{n}", size=900_000) for n in range(2, 7))]
    project.pipeline(COUNT)

    ran = project.run(accessions=[run.accession for run in runs], **LIMITED | {"max_disk": "6MB"})

    assert "gets all of max_disk" in ran.text
    assert counts(project) == {run.experiment: reads_in(run) for run in runs}


def test_one_start_is_enough_if_the_copy_of_flagged_reads_outgrows_the_room(
    project, archive, needs
):
    needs("fasterq-dump", "latf-load")
    flat = archive.add_run("SRR0000001", size=5000, ena_qualities="Q30")
    runs = [flat, *(archive.add_run(f"SRR000000{n}", size=900_000) for n in range(2, 7))]
    config = LIMITED | {"accessions": [run.accession for run in runs], "max_disk": "6MB"}
    for service in ("eutils", "sdl", "trace"):
        archive.plan(service, 503, always=True)
    project.pipeline(COUNT)
    project.run(f"results/fastq/{flat.files[0].name}", **config)
    archive.lift()

    ran = project.run(**config)

    assert "gets all of max_disk" in ran.text
    assert counts(project) == {run.experiment: reads_in(run) for run in runs}


def test_a_job_that_has_failed_is_not_run_again_by_a_restart(project, surprise):
    project.pipeline(COUNT + FAIL)

    ran = project.run("all", "f", "--keep-going", accessions=[surprise.accession], status=1)

    assert ran.jobs["fail"] == 1
    assert "your next start also handles SRR0000001" in ran.text
    assert "SRR0000001 is flagged: from NCBI" in ran.text


def test_a_start_that_forces_jobs_is_not_repeated(project, surprise):
    project.pipeline(COUNT)

    ran = project.run("--forceall", accessions=[surprise.accession], status=1)

    assert "run Snakemake again" in ran.text
    assert not counts(project)


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_start_that_is_interrupted_is_not_repeated(project, surprise, number):
    project.pipeline(COUNT + WAIT)
    process = project.start("all", "w", accessions=[surprise.accession])

    assert any("Error in rule reads_deliver" in line for line in process.stdout)
    assert any("reads_verdict)" in line for line in process.stdout)
    time.sleep(1)  # Snakemake deadlocks on a SIGTERM that comes while it logs a job's end.
    process.send_signal(number)
    (project.folder / "go").touch()

    assert "starting Snakemake" not in process.stdout.read()
    assert process.wait() == 1


@pytest.mark.parametrize("config", [{}, LIMITED, LOCALLY | LIMITED])
def test_retries_fetch_a_run_again(project, archive, config):
    runs = [
        archive.add_run(f"SRR000000{n}", "single", 5000, ncbi="absent", experiment="SRX0000001")
        for n in (1, 2)
    ]
    archive.plan(runs[0].files[0].name, *["corrupt"] * 3)
    project.pipeline(COUNT)

    project.run("--retries", "1", accessions=[run.accession for run in runs], **config)

    assert counts(project) == {"SRX0000001": reads_in(*runs)}
    assert not project.log("fail.log")


def test_a_run_whose_better_copy_cannot_be_had_fails_the_start(project, archive, needs):
    needs("latf-load")
    run = archive.add_run("SRR0000001", size=5000, ena_qualities="Q30")
    archive.plan(run.sra.name, 404, always=True)

    project.run(accessions=[run.accession], status=1)

    assert "NCBI's copy" in project.log("fail.log")[run.accession]


def test_a_final_failure_is_told_once_and_is_no_crash(project, archive, each_snakemake):
    run = archive.add_run("SRR0000001", "single", 5000, ncbi="absent")
    archive.plan(run.files[0].name, "corrupt", always=True)
    project.pipeline(COUNT)

    ran = project.run("--retries", "2", accessions=[run.accession], status=1)

    assert "CalledProcessError" not in ran.text and "Trying to restart" not in ran.text
    assert ran.text.count("adaptiseq-wf: SRR0000001: arrived damaged") == 1


def test_both_archives_are_refused_on_the_login_node(project, archive):
    run = archive.add_run("SRR0000001")
    ran = project.run(accessions=[run.accession], database="any", **LOCALLY, status=1)
    assert "login node" in ran.text and not archive.requests


@pytest.mark.parametrize("merge", [{}, {"merge": "ex"}])
def test_deleted_reads_are_converted_and_merged_in_the_queue_again(
    project, archive, needs, merge, each_snakemake
):
    needs("fasterq-dump", "latf-load")
    runs = [
        archive.add_run("SRR0000001", size=5000, ena="no-fastq", experiment="SRX0000001"),
        archive.add_run("SRR0000002", size=5000, experiment="SRX0000001"),
        archive.add_run("SRR0000003", size=5000),
    ]
    project.pipeline(COUNT)
    project.run(accessions=[run.accession for run in runs], **LOCALLY, **merge)
    before = counts(project)
    for folder in (".cache", ".work/files"):
        shutil.rmtree(project.path(folder))
    for link in project.path("fastq").iterdir():
        link.unlink()
    project.run()
    assert not project.trace and not project.fetched

    for folder in ("lines", "counts"):
        (project.folder / folder / "SRX0000001").unlink()
    ran = project.run()

    assert (counts(project), project.trace) == (before, ["SRX0000001"])
    assert (ran.jobs["convert"], ran.jobs["merge"]) == (1, len(merge))
    assert not any(rule.startswith("restore") for rule in ran.jobs)
    project.run()
    assert not project.trace and not project.fetched
