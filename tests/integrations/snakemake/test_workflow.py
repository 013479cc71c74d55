"""Our own Snakefile, as it runs from a clone."""

import csv
import json
import os
import re
import shutil
import signal
import socket
import sys
import zipfile

import pytest

from adaptiseq_wf.testing import Link


def sheet(project):
    with project.path("samplesheet.csv").open() as stream:
        return {row["run_accession"]: row for row in csv.DictReader(stream)}


def test_bad_accessions_cost_only_themselves(project, archive, files_of):
    good = [
        archive.add_run("SRR0000001", "single"),
        archive.add_run("SRR0000002", "paired"),
        archive.add_run("ERR0000003", "three"),
    ]
    spoilt = archive.add_run("SRR0000004", "single")
    archive.plan(spoilt.files[0].name, "corrupt", always=True)
    listed = "SRR0000001\nSRR0000002\nERR0000003\nSRR0000002\nSRR0000004\n"
    (project.folder / "my list.txt").write_text(f"{listed}SRR9999999\nSRR12x\n")
    project.environ = {
        "NCBI_API_KEY": "key-0123456789",
        "https_proxy": "http://u:pw-0123@127.0.0.1:1",
    }

    ran = project.run(accessions="my list.txt", outdir="./my reads/", status=1)

    assert project.fastqs == files_of(*good)
    failed = project.log("fail.log")
    assert failed.keys() == {"SRR0000004", "SRR9999999", "SRR12x"}
    assert "md5" in failed["SRR0000004"]
    assert failed["SRR9999999"].startswith("not found")
    assert "line 7" in failed["SRR12x"]
    assert project.log("success.log").keys() == sheet(project).keys() == {r.accession for r in good}
    assert "SRR9999999" in project.path("report.html").read_text()
    assert "my reads/fail.log" in ran.text
    assert "Warning" not in ran.text
    for path in (path for path in project.folder.rglob("*") if path.is_file()):
        assert b"key-0123456789" not in path.read_bytes(), path
        assert b"pw-0123" not in path.read_bytes(), path

    archive.lift()
    project.run(status=1)
    assert project.fetched == {spoilt.files[0].name}
    assert project.log("fail.log").keys() == {"SRR9999999", "SRR12x"}

    (project.folder / "my list.txt").write_text(listed)
    project.run()
    assert not archive.requests
    assert project.path("fail.log").read_text() == ""
    assert project.fastqs == files_of(*good, spoilt)
    assert project.run().did_nothing

    # A file in place is still a valid target, and a deleted log comes back.
    project.path("success.log").unlink()
    project.run("my reads/fastq/SRR0000001.fastq.gz", "my reads/success.log")
    assert len(project.log("success.log")) == 4

    project.run("--report", "all.zip")
    with zipfile.ZipFile(project.folder / "all.zip") as report:
        pages = [report.read(name) for name in report.namelist() if name.endswith("/report.html")]
    assert project.path("report.html").read_bytes() in pages


def test_the_folder_is_mended_and_the_users_files_are_kept(project, archive, command, files_of):
    one, two = archive.add_run("SRR0000001"), archive.add_run("SRR0000002", "single")
    project.path("fastq").mkdir(parents=True)
    theirs = ["manifest.tsv", "samplesheet.csv", "fail.log", "fastq/SRR0000002.fastq.gz"]
    for name in theirs:
        project.path(name).write_text(f"my own {name}")

    ran = project.run(accessions=["SRR0000001", "SRR0000002"])

    for name in theirs:
        kept = project.path(f"{name}.kept-1")
        assert kept.read_text() == f"my own {name}"
        assert kept.name in ran.text
        kept.unlink()
    assert project.fastqs == files_of(one, two)
    status = json.loads(command("status", "-o", project.path(""), "--json").stdout)
    assert [run["id"] for run in status["done"]] == ["SRR0000001", "SRR0000002"]

    # Damage that keeps size and time, which only `verify` can see.
    cached = project.path("fastq/SRR0000002.fastq.gz").resolve()
    before = cached.stat()
    cached.chmod(0o644)
    cached.write_bytes(bytes(before.st_size))
    os.utime(cached, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert command("verify", "-o", project.path("")).returncode == 1
    trimmed = project.path("fastq/SRR0000001_1.fastq.gz")
    trimmed.unlink()
    trimmed.write_text("trimmed in place")
    project.run()
    assert project.fetched == {"SRR0000002.fastq.gz"}
    assert project.fastqs == files_of(one, two) | {f"{trimmed.name}.kept-1": b"trimmed in place"}
    assert command("verify", "-o", project.path("")).returncode == 0

    project.path("").rename(project.folder / "moved")
    shutil.rmtree(project.folder / ".snakemake")
    project.run(outdir="moved")
    assert not archive.requests
    assert sheet(project)["SRR0000001"]["fastq_2"] == str(
        project.path("fastq/SRR0000001_2.fastq.gz")
    )
    assert project.fastqs.items() >= files_of(one, two).items()


def test_a_killed_download_resumes(project, archive, until, files_of):
    run = archive.add_run("SRR0000001", "single", 12_000_000)
    archive.link = Link(total_rate=1_000_000)
    process = project.start(accessions=["SRR0000001"])

    def saved():
        from adaptiseq_wf.transfer.part_meta import held_bytes

        return sum(map(held_bytes, project.path(".cache").glob("parts/*.part")))

    until(lambda: saved() > 1_000_000)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    until(lambda: not archive.transfers)
    assert not project.fastqs
    archive.link = Link()

    project.run("--unlock")
    project.run()
    assert project.fastqs == files_of(run)
    assert archive.sent[run.files[0].name] < run.files[0].size - 900_000


def test_what_killed_jobs_had_begun_is_cleared_at_the_end(project, archive):
    runs = [archive.add_run(f"SRR000000{n}", size=2000) for n in (1, 2)]
    project.run(accessions=[runs[0].accession])
    (log,) = project.path(".work/attempts").glob("*/download/*/job.log")
    killed = log.parent.with_name("killed")
    killed.mkdir()
    (killed / "job.log").touch()
    name = f".0123456789abcdef.{2**30}@{socket.gethostname()}.draft"  # No process has this ID.
    drafts = [killed / name, project.path(".cache/parts") / name]
    for draft in drafts:
        draft.write_text("half")

    project.run(accessions=[run.accession for run in runs])

    assert not [draft for draft in drafts if draft.exists()]


def test_a_project_is_resolved_again_only_on_request(project, archive, files_of):
    first = archive.add_run("SRR0000001", project="PRJNA000001")
    other = archive.add_run("SRR0000003", project="PRJNA000002")
    (project.folder / "my venv").symlink_to(sys.prefix)
    project.python = project.folder / "my venv/bin/python3"
    project.environ = {"ASEQ_DRY_RUN": "1", "ASEQ_METADATA": "1"}  # meant for the command
    project.run("results/manifest.tsv", accessions=["PRJNA000001"])
    assert "SRR0000001" in project.path("manifest.tsv").read_text()
    assert not project.fetched

    gained = archive.add_run("SRR0000002", project="PRJNA000001")
    project.run(accessions=["PRJNA000001", "SRR0000003"])
    assert project.fastqs == files_of(first, other)

    project.run("--config", "resolve_again=true")
    assert project.fetched == files_of(gained).keys()
    assert project.fastqs == files_of(first, gained, other)


@pytest.mark.parametrize(
    ("config", "named"),
    [
        ({"accessions": ["SRR0000001"], "outdri": "x"}, "mean outdir? (config.yaml, line 3)"),
        ({"accessions": "absent.txt"}, "absent.txt: no such file"),
    ],
)
def test_a_bad_config_is_named_before_anything_is_written(project, config, named):
    assert named in project.run(status=1, **config).text
    assert not project.path("").exists()


def test_batches_start_in_order_and_claim_no_core(project, archive):
    runs = [archive.add_run(f"SRR000000{n}", "single", 9000 - 1000 * n) for n in range(5)]
    project.options += ["--cores", "1"]
    config = {"accessions": [run.accession for run in runs], "batch_runs": 1}

    ran = project.run("download_all", parallel_batches=1, **config)

    started = re.findall(r"wildcards: attempt=1, id=(\w+)\n(?:.*\n)??    threads: 0", ran.text)
    assert started == [f"b000{n}" for n in (1, 2, 3, 4, 5)]
    assert list(project.log("success.log")) == config["accessions"][::-1]
