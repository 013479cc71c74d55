"""Each command's output and exit status, against the stand-in archive."""

import csv
import gzip
import json
import re
from pathlib import Path

import pytest

from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.report.findings import NEXT_STEP


def rows(path):
    with path.open(newline="") as stream:
        return list(csv.DictReader(stream))


@pytest.fixture
def runs(archive):
    """Two runs of one experiment, and a third by itself."""
    return [
        archive.add_run("SRR0000001", size=20_000, experiment="SRX0000001", title='a, "b"'),
        archive.add_run("SRR0000002", size=20_000, experiment="SRX0000001"),
        archive.add_run("SRR0000003", "single", size=20_000, flat_qualities=True, ncbi="lite"),
    ]


@pytest.fixture
def listed(runs, tmp_path):
    (tmp_path / "list.txt").write_text("".join(f"{run.accession}\n" for run in runs))
    return ("-i", "list.txt", "-g", "-o", "out")


def test_a_partial_failure_is_explained_and_then_mended(command, archive, runs, listed, tmp_path):
    archive.plan(runs[1].files[0].name, "corrupt", always=True)
    done = command(*listed, "-i", "SRR0000009")
    assert (done.returncode, done.stdout) == (1, "")
    assert "Partly delivered: 2 runs in place, 2 failed\n" in done.stderr
    assert re.search(r"Arrived damaged \(1\)\n  SRR0000002: .*\n  Next: ", done.stderr)
    assert NEXT_STEP[Cause.NOT_FOUND] in done.stderr
    assert re.search(r"Flagged \(1\): .*qualit.*\n  SRR0000003", done.stderr)
    assert "\x1b" not in done.stderr
    sheet = rows(tmp_path / "out/samplesheet.csv")
    assert [row["run_accession"] for row in sheet] == ["SRR0000001", "SRR0000003"]
    assert sheet[0]["sample_title"] == 'a, "b"'
    assert sheet[0]["fastq_2"] == str(tmp_path / "out/SRR0000001_2.fastq.gz")
    assert "Partly delivered" in (tmp_path / "out/report.html").read_text()

    status = command("status", "-o", "out")
    assert re.search(r"done +2 .*\n +partial +0\n +waiting +0\n +failed +2 ", status.stdout)
    again = command("samplesheet", "-o", "out", "--for", "rnaseq")
    assert "No row for SRR0000002: not delivered" in again.stderr
    assert "No row for SRR0000001: SRX0000001 is not whole" in again.stderr
    [row] = rows(tmp_path / "out/samplesheet.csv")
    assert (Path(row["fastq_1"]).name, row["strandedness"]) == ("SRR0000003.fastq.gz", "auto")

    archive.lift()
    done = command(*listed)
    assert done.returncode == 0
    assert "All delivered: 3 runs" in done.stderr
    assert re.search(r"5 files, .*2 runs already in place", done.stderr)


def test_a_total_failure_is_called_one(command):
    done = command("-i", "SRR0000009")
    assert done.returncode == 1
    assert "Nothing delivered: 1 failed" in done.stderr
    assert command("-i", "SRR0000009", "--allow-failures").returncode == 0


def test_quiet_prints_only_failures_and_json_only_the_result(command, listed):
    done = command(*listed, "-i", "SRR0000009", "-Q", "--json")
    assert re.fullmatch(r"SRR0000009: not found: .*\n", done.stderr)
    result = json.loads(done.stdout)
    assert result["ok"] is False
    assert [failure["cause"] for failure in result["failed"]] == ["not found"]
    assert [len(delivery["files"]) for delivery in result["delivered"]] == [2, 2, 1]

    done = command(*listed, "-Q", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert all(line.startswith("import time:") for line in done.stderr.splitlines())
    assert not re.search(r"\| +(rich|snakemake|openpyxl|yaml|aioftp)$", done.stderr, re.MULTILINE)


def test_flags_win_over_variables_and_those_over_the_file(command, runs, tmp_path):
    (tmp_path / "a.yaml").write_text("input: SRR0000003\ngzip: true\noutput: file\n")
    assert command("--config", "a.yaml", env={"ASEQ_OUTPUT": "variable"}).returncode == 0
    assert command("--config", "a.yaml", "-o", "flag", env={"ASEQ_OUTPUT": "lost"}).returncode == 0
    assert {path.parent.name for path in tmp_path.glob("*/*.fastq.gz")} == {"variable", "flag"}


def test_a_folder_that_cannot_be_made_is_a_failure_not_a_usage_error(command, listed):
    done = command(*listed, "-o", "list.txt/out")
    assert done.returncode == 1
    assert re.fullmatch(r"Error: cannot write .*list\.txt.*\n", done.stderr)


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="this system has no /dev/full")
def test_a_result_that_cannot_be_written_is_a_failure(command, listed):
    with Path("/dev/full").open("w") as full:
        process = command.start(*listed, "--dry-run", "--json", stdout=full)
    assert process.communicate()[1].startswith("Error: cannot write standard output")
    assert process.returncode == 1


def test_the_steps_run_one_by_one(command, archive, runs, listed, tmp_path):
    out = tmp_path / "out"
    assert "Resolved 3 runs (5 files" in command("resolve", *listed, "--batch-runs", "1").stderr
    assert "as the manifest expects" in command("samplesheet", "-o", "out").stderr
    assert len(rows(out / "samplesheet.csv")) == 3
    assert not archive.sent.keys() & {file.name for run in runs for file in run.files}

    wrong = command("download", "-o", "out", "--batch", "nine")
    assert wrong.returncode == 2
    assert "has no batch nine" in wrong.stderr
    with (out / "manifest.tsv").open() as stream:
        batches = {row["run"]: row["batch"] for row in csv.DictReader(stream, delimiter="\t")}
    command(
        "download", "-o", "out", "--batch", batches["SRR0000001"], "--batch", batches["SRR0000002"]
    )
    status = command("status", "-o", "out").stdout
    assert re.search(r"waiting +1 .* SRR0000003", status)
    assert "run your command again" in status

    command("merge", "-o", "out", "-e", "ex")
    assert command("samplesheet", "-o", "out").returncode == 0
    (row,) = rows(out / "samplesheet.csv")
    assert row["run_accession"] == "SRR0000001;SRR0000002"
    with gzip.open(row["fastq_1"]) as merged:
        assert merged.read() == gzip.decompress(runs[0].files[0].data + runs[1].files[0].data)


def test_convert_finishes_what_download_left_as_sra(command, archive, needs, tmp_path):
    needs("fasterq-dump", "latf-load")
    archive.add_run("SRR0000001", size=5_000, ena="no-fastq")
    archive.add_run("SRR0000002", "single", size=5_000)
    command("resolve", "SRR0000001", "SRR0000002", "-g")
    said = command("download").stderr
    assert "All downloaded: 2 runs (1 still to be converted)\n" in said
    assert "1 run came as .sra" in said
    status = command("status").stdout
    assert re.search(r"done +1 .* SRR0000002\n +unconverted +1 .* SRR0000001\n", status)
    assert "`convert`" in status
    state = json.loads(command("status", "--json").stdout)
    assert [len(state[name]) for name in ("done", "unconverted")] == [1, 1]

    assert "All delivered: 1 run\n" in command("convert").stderr
    assert "convert" not in command("status").stdout.partition("\n")[2]
    assert "All delivered: 2 runs\n" in command("download").stderr


def test_an_sra_that_was_asked_for_is_delivered(command, archive):
    archive.add_run("SRR0000001", size=5_000)
    assert "All delivered: 1 run\n" in command("SRR0000001").stderr
    assert re.search(r"done +1 ", command("status").stdout)


def test_an_sra_gets_no_row_until_it_is_converted(command, archive, needs, tmp_path):
    needs("fasterq-dump", "latf-load")
    archive.add_run("SRR0000001", size=5_000, ena="no-fastq")
    command("resolve", "-i", "SRR0000001", "-g")
    command("download")
    refused = command("samplesheet")
    assert refused.returncode == 1
    assert "no FASTQ files" in refused.stderr
    assert not (tmp_path / "samplesheet.csv").exists()
    assert "(1 run converted)" in command("convert", "--run", "SRR0000001").stderr


def test_a_users_own_samplesheet_is_kept(command, listed, tmp_path):
    command("resolve", *listed)
    (tmp_path / "out/samplesheet.csv").write_text("mine\n")
    assert "Note: " in command("samplesheet", "-o", "out").stderr
    assert [path.read_text() for path in tmp_path.glob("out/samplesheet*")].count("mine\n") == 1


def test_a_dry_run_counts_the_cache_and_writes_nothing(command, runs, listed, tmp_path):
    command("-i", "SRR0000003", "-g", "-o", "first", "--cache", "cache")
    done = command(*listed, "--cache", "cache", "--dry-run")
    assert done.returncode == 0
    assert re.search(r"Runs +3\n +Files +5\n", done.stdout)
    assert re.search(rf"In the cache +{len(runs[2].files[0].data) / 1000:.1f} kB", done.stdout)
    assert "Free space" in done.stdout
    assert not (tmp_path / "out").exists()


def test_verify_finds_damage(command, runs, listed, tmp_path):
    command(*listed)
    assert command("verify", "-o", "out").stdout.startswith("No damage in 3 runs (5 files")
    file = runs[0].files[1]
    (tmp_path / "out" / file.name).write_bytes(file.data[::-1])
    found = command("verify", "-o", "out")
    assert found.returncode == 1
    assert file.name in found.stdout
    assert "Damage in 1 of 3 runs" in found.stdout


def test_prune_keeps_what_a_project_links_to(command, runs, listed, tmp_path):
    command(*listed, "--cache", "cache", "--link", "hardlink")
    (tmp_path / "out" / runs[2].files[0].name).unlink()
    prune = ("cache", "prune", "--cache", "cache", "--max-size", "1kB")
    assert "Would remove 1 file" in command(*prune, "--dry-run").stdout
    pruned = command(*prune).stdout
    assert "Removed 1 file" in pruned
    assert "Kept 4 files that projects link to" in pruned
    info = command("cache", "info", env={"ASEQ_CACHE": "cache"}).stdout
    assert re.search(r"Verified +4 files.*\n +Linked by projects +4 files", info)


def test_doctor_names_the_archive_that_is_down(command, archive):
    archive.plan("ena", 500, always=True)
    done = command("doctor")
    assert done.returncode == 1
    assert re.search(r"^FAILED +ENA", done.stdout, re.MULTILINE)
    assert re.search(r"^ok +GSA look-up", done.stdout, re.MULTILINE)
    assert f"{done.stdout.count('FAILED')} of {done.stdout.count(chr(10))} checks" in done.stderr
