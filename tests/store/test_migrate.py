"""What the releases with formats 1 and 2 stored opens whole. Those releases write it, here."""

import json
import os
import signal
import subprocess
from pathlib import Path

import loaded_run
import pytest
from chaos.launcher import HOOK

from adaptiseq_wf.testing import Link
from adaptiseq_wf.transfer.part_meta import held_bytes

PIPELINE = """
from adaptiseq_wf import snakefile

module reads:
    snakefile: snakefile()
    config: {"accessions": "list.txt", "merge": "ex"}

use rule * from reads as reads_*

rule all:
    input: reads.complete, "sheet", lambda w: expand("counted/{id}", id=reads.experiments())

rule sheet:
    input: reads.complete
    output: "sheet"
    shell: "echo sheet >> trace; cp results/samplesheet.csv {output}"

rule count:
    input: lambda w: reads.fastqs(w.id)
    output: "counted/{id}"
    shell: "echo {wildcards.id} >> trace; cat {input} | wc -c > {output}"
"""
RELEASING = """
from adaptiseq_wf import snakefile

module reads:
    snakefile: snakefile()
    config: {"accessions": "list.txt", "max_disk": "3.5MB", "release_after": "counted/{run}"}

use rule * from reads as reads_*

rule all:
    default_target: True
    input: reads.complete, lambda w: expand("counted/{id}", id=reads.runs())

rule count:
    input: lambda w: reads.fastqs(w.id)
    output: "counted/{id}"
    shell: "echo {wildcards.id} >> trace; cat {input} | wc -c > {output}"
"""
STEP = ("--exec", "echo {id} >> trace; cat {files} > /dev/null; test ! -e fail")
LIMIT = ("--max-disk", "5MB")
# The hook of the chaos campaign matches these against each change that is about to be made.
STARTING_THE_STEP, DELETING_A_MATE = "echo", r"(out|files)/SRR\d+_2\.fastq\.gz'\)?, -1\)$"


def unpacked(release, folder):
    """The variables under which Python imports that release."""
    git = ["git", "-C", Path(__file__).parents[2], "archive", release]
    archived = subprocess.run(git, capture_output=True)
    if archived.returncode:
        pytest.skip(f"this checkout's history does not reach {release}")
    subprocess.run(["tar", "-x", "-C", folder], input=archived.stdout, check=True)
    return {"PYTHONPATH": str(folder)}


@pytest.fixture(scope="module")
def old(tmp_path_factory, needs):
    needs("git")
    return unpacked("601b4a8", tmp_path_factory.mktemp("format-1"))


@pytest.fixture(scope="module")
def second(tmp_path_factory, needs):
    needs("git")
    return unpacked("c0cebcc", tmp_path_factory.mktemp("format-2"))


@pytest.fixture
def killed_at(second, tmp_path):
    """The variables under which that release, started in a session of its own, kills itself."""

    def variables(pattern):
        stop = [pattern, 0, signal.SIGKILL, True, str(tmp_path / "killed")]
        path = os.pathsep.join((second["PYTHONPATH"], str(HOOK)))
        return {"PYTHONPATH": path, "CHAOS_STOP": json.dumps(stop), "CHAOS_LEADER": "0"}

    return variables


@pytest.fixture
def get(command, archive, tmp_path):
    """Fetches FASTQ into ./out, and gives the IDs that the step ran on."""

    def run(*args, status=0, **options):
        (tmp_path / "trace").write_text("")
        archive.sent.clear()
        done = command("-g", "-o", "out", *args, **options)
        assert done.returncode == status, done.stderr
        return sorted((tmp_path / "trace").read_text().split())

    return run


def add_runs(archive, count, size=5_000, **more):
    runs = [archive.add_run(f"SRR000000{n + 1}", size=size, **more) for n in range(count)]
    return runs, [run.accession for run in runs]


def reads_in(folder):
    paths = (path for path in folder.iterdir() if path.name.endswith((".gz", ".fastq", ".sra")))
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in paths}


def logged(folder, name="success.log"):
    return dict(line.split("\t")[1:] for line in (folder / name).read_text().splitlines())


def format_of(folder):
    return json.loads((folder / ".adaptiseq-wf/format.json").read_text())["format"]


def test_a_folder_a_cache_and_a_partial_file(old, command, archive, tmp_path, until, needs):
    needs("fasterq-dump", "latf-load")
    archive.add_run("SRR0000001", size=5_000, library_layout="SINGLE")
    archive.add_run("SRR0000002", size=5_000, ena="absent")
    large = archive.add_run("SRR0000003", "single", 8_000_000).files[0]
    small = ("-i", "SRR0000001,SRR0000002", "-g", "--cache", "cache")
    assert command(*small, "-i", "SRR9999999", "-e", "ex", "-o", "out", env=old).returncode == 1
    archive.link = Link(total_rate=2_000_000)
    killed = command.start("-i", "SRR0000003", "-g", "-o", "out", env=old)
    until(lambda: sum(archive.sent.values()) > 2_000_000)
    killed.send_signal(signal.SIGTERM)
    command.finish(killed)
    held = held_bytes(tmp_path / "out" / f"{large.name}.part")
    assert held and '"format":1' in (tmp_path / "out/.adaptiseq-wf/format.json").read_text()
    lines = (tmp_path / "out/success.log").read_text()
    archive.link = Link()
    archive.requests.clear()
    archive.sent.clear()

    assert command(*small, "-e", "ex", "-o", "out").returncode == 0
    assert not archive.requests
    assert (tmp_path / "out/success.log").read_text() == lines
    assert "SRR9999999\tnot found" in (tmp_path / "out/fail.log").read_text()
    assert "2 runs from the cache" in command(*small, "-o", "other").stderr
    assert not archive.sent
    assert command("-i", "SRR0000003", "-g", "-o", "out", "--max-segments", "1").returncode == 0
    assert archive.sent[large.name] <= large.size - held + 10
    assert command("verify", "-o", "out").returncode == 0
    assert not list(tmp_path.rglob("*.kept-*"))
    record = (tmp_path / "out/.adaptiseq-wf/record.jsonl").read_text()
    assert '"not_found"' in record and '"ncbi_for_record"' in record
    assert "format version 3" in command("status", "-o", "out", env=old).stderr


def test_a_finished_pipeline(old, archive, launcher, tmp_path):
    for number in (1, 2, 3):
        archive.add_run(f"SRR000000{number}", size=1_300_000, experiment=f"SRX00000{number // 2}")
    archive.add_run("SRR0000004", experiment="SRX000004")
    (tmp_path / "Snakefile").write_text(PIPELINE)

    def snakemake(count, release=None, *options):
        (tmp_path / "list.txt").write_text("".join(f"SRR000000{n + 1}\n" for n in range(count)))
        (tmp_path / "trace").write_text("")
        archive.requests.clear()
        archive.sent.clear()
        environ = os.environ | archive.environ | (release or {})
        command = ["snakemake", "-c2", "--scheduler", "greedy", *options]
        if release:
            done = subprocess.run(command, cwd=tmp_path, env=environ, capture_output=True)
        else:
            done = launcher.run(command, environ, tmp_path, 280)
        assert done.returncode == 0, done.stderr
        return sorted((tmp_path / "trace").read_text().split())

    assert snakemake(3, old) == ["SRX000000", "SRX000001", "sheet"]
    snakemake(3, None, "--dry-run")
    assert '"format":1' in (tmp_path / "results/.adaptiseq-wf/format.json").read_text()
    assert (snakemake(3), archive.requests) == ([], [])

    used = tmp_path / "results/fastq/SRX000000_1.fastq.gz"
    used.resolve().unlink()
    used.unlink()
    assert snakemake(4) == ["SRX000004", "sheet"]
    assert {name[:10] for name in archive.sent} == {"SRR0000004"}
    assert not list(tmp_path.rglob("*.kept-*"))


def test_format_2_becomes_format_3(second, get, archive, tmp_path):
    add_runs(archive, 1)
    get("-i", "SRR0000001", env=second)
    assert format_of(tmp_path / "out") == 2
    get("-i", "SRR0000001")
    assert format_of(tmp_path / "out") == 3


def test_every_kind_of_delivery_in_format_2(second, get, command, archive, tmp_path, needs):
    needs("fasterq-dump", "latf-load")
    out = tmp_path / "out"
    add_runs(archive, 2, experiment="SRX000001")
    archive.add_run("SRR0000003", size=5_000, ena="absent")
    archive.add_run("SRR0000004", size=20_000, ena_qualities="Q30")
    for number in (5, 6, 7):
        archive.add_run(f"SRR000000{number}", size=5_000)
    requests = [
        ("-i", "SRX000001", "-e", "ex"),
        ("-i", "SRR0000003,SRR0000004,SRR0000006,SRR0000007"),
        ("-i", "SRR0000005", "-k"),
        ("-i", "SRR0000006", "--first-reads", "5"),
    ]
    for request in requests:
        get(*request, env=second)
    other_format = ("-o", "out", "-i", "SRR0000007", "--format", "sra")
    assert command(*other_format, "-i", "SRR9999999", env=second).returncode == 1
    files, lines, sheet = reads_in(out), logged(out), (out / "samplesheet.csv").read_text()
    assert "NCBI" in lines["SRR0000004"] and "SRR0000007.sra" in files

    def all_files():
        return {path: path.lstat().st_mtime_ns for path in out.rglob("*")}

    before = all_files()
    assert (
        command("status", "-o", "out").stdout == command("status", "-o", "out", env=second).stdout
    )
    assert all_files() == before

    archive.sent.clear()
    assert command(*other_format).returncode == 0
    assert (logged(out), archive.sent) == (lines, {})
    assert (out / "samplesheet.csv").read_text() == sheet
    for request in (requests[3], requests[2], requests[0]):
        get(*request)
        assert (logged(out), reads_in(out), archive.sent) == (lines, files, {}), request
    get(*requests[1])  # which asks for the whole of the trial's run, so the trial's files go
    whole = reads_in(out)
    assert not archive.sent and whole.items() < files.items()
    assert all(name.startswith("partial_") for name in files.keys() - whole.keys())
    assert logged(out, "fail.log").keys() == {"SRR9999999"}
    assert command("verify", "-o", "out").returncode == 0
    assert not list(tmp_path.rglob("*.kept-*"))


def test_a_cache_and_its_links_in_format_2(second, get, command, archive, tmp_path, needs):
    needs("fasterq-dump", "latf-load")
    add_runs(archive, 1)
    archive.add_run("SRR0000002", size=5_000, ena="absent")
    request = ("-i", "SRR0000001,SRR0000002", "--cache", "cache", "--link", "symlink")
    get(*request, env=second)
    files = reads_in(tmp_path / "out")
    assert command("cache", "prune", "--cache", "cache", "--max-size", "0").returncode == 0
    get(*request)
    assert "2 runs from the cache" in command(*request, "-g", "-o", "other").stderr
    assert not archive.sent and reads_in(tmp_path / "out") == files


@pytest.mark.parametrize("limit", [(), LIMIT], ids=["kept", "released"])
@pytest.mark.parametrize(
    ("options", "units"),
    [
        (("-i", "SRX000001"), ["SRR0000001", "SRR0000002"]),
        (("-i", "SRX000001", "-e", "ex"), ["SRX000001"]),
        (("--samples", "names.csv"), ["liver", "mine"]),
        (("--samples", "names.csv", "-e", "name"), ["liver", "mine"]),
    ],
    ids=["runs", "groups", "names", "merged-names"],
)
def test_a_finished_command_in_format_2(second, get, archive, tmp_path, options, units, limit):
    runs, _ = add_runs(archive, 2, experiment="SRX000001")
    (tmp_path / "own.fastq.gz").write_bytes(runs[0].files[0].data)
    (tmp_path / "names.csv").write_text(
        "sample,accession,fastq_1\nliver,SRX000001,\nmine,,own.fastq.gz\n"
    )
    out = tmp_path / "out"
    assert get(*options, *STEP, *limit, env=second) == units
    files, lines = reads_in(out), logged(out)
    assert bool(files) != bool(limit)

    assert get(*options, *STEP, *limit) == []
    assert (reads_in(out), logged(out), archive.sent) == (files, lines, {})
    assert get(*options, "--exec", STEP[1] + "; true", *limit) == units
    assert reads_in(out) == files


def test_a_release_that_was_killed_in_format_2(killed_at, get, archive, tmp_path):
    add_runs(archive, 1)
    out, request = tmp_path / "out", ("-i", "SRR0000001", *STEP, *LIMIT)
    assert get(*request, env=killed_at(DELETING_A_MATE), status=-9) == ["SRR0000001"]
    assert "SRR0000001_2.fastq.gz" in reads_in(out) and "released" in logged(out)["SRR0000001"]

    assert get(*request) == []
    assert not (reads_in(out) or archive.sent) and "released" in logged(out)["SRR0000001"]


@pytest.mark.parametrize("id", ["SRR0000001", "SRR0000002"], ids=["used", "unused"])
def test_reads_that_waited_for_a_step_in_format_2(killed_at, get, archive, tmp_path, id):
    add_runs(archive, 2)
    assert get("-i", "SRR0000001", *STEP, *LIMIT, env=killed_at(STARTING_THE_STEP), status=-9) == []
    assert len(reads_in(tmp_path / "out")) == 2

    assert get("-i", id, *STEP, *LIMIT) == [id]
    # Format 2 does not say whether they were the user's own, so only a step on them takes them.
    assert len(reads_in(tmp_path / "out")) == (0 if id == "SRR0000001" else 2)
    assert not any(name.startswith("SRR0000001") for name in archive.sent)


def test_own_files_that_a_command_failed_on_in_format_2(second, get, archive, tmp_path):
    runs, ids = add_runs(archive, 4, size=500_000)
    (out := tmp_path / "out").mkdir()
    for file in runs[0].files:
        (out / file.name).write_bytes(file.data)
    own = reads_in(out)
    (tmp_path / "fail").touch()
    assert get("-i", ids[0], *STEP, *LIMIT, env=second, status=1) == ids[:1]

    assert get("-i", ids[0], *STEP, *LIMIT, status=1) == ids[:1]
    assert reads_in(out) == own and not archive.sent
    get("-i", ids[1], *STEP, *LIMIT, status=1)
    assert own.items() <= reads_in(out).items()
    get("-i", ",".join(ids), *STEP, "--max-disk", "2.2MB", status=1)  # which needs their room
    assert own.items() <= reads_in(out).items()


@pytest.mark.parametrize("is_killed", [False, True], ids=["finished", "killed"])
def test_a_pipeline_that_releases_in_format_2(
    second, killed_at, archive, launcher, tmp_path, is_killed
):
    runs, ids = add_runs(archive, 3, size=600_000)
    (tmp_path / "Snakefile").write_text(RELEASING)
    (tmp_path / "list.txt").write_text("\n".join(ids[:2]))
    command = ["snakemake", "-c1", "--scheduler", "greedy", "--nolock", "--rerun-incomplete"]
    environ = os.environ | archive.environ
    release = killed_at(DELETING_A_MATE) if is_killed else second
    done = subprocess.run(
        command, cwd=tmp_path, env=environ | release, capture_output=True, start_new_session=True
    )
    assert done.returncode == -9 * is_killed, done.stderr
    out = tmp_path / "results"
    assert bool(reads_in(out / ".work/files")) == is_killed

    def go_on():
        arrived = logged(out)
        archive.sent.clear()
        done = launcher.run(command, environ, tmp_path, 280)
        assert done.returncode == 0, done.stderr
        assert not arrived.keys() & {name[:10] for name in archive.sent}
        assert all("released" in line for line in logged(out).values())
        assert not list(out.rglob("*.fastq.gz"))
        return sorted((tmp_path / "trace").read_text().split())

    assert go_on() == ids[:2]
    (tmp_path / "list.txt").write_text("\n".join(ids))
    assert go_on() == ids
    counts = [int((tmp_path / "counted" / id).read_text()) for id in ids]
    assert counts == [sum(file.size for file in run.files) for run in runs]


@pytest.mark.parametrize(
    ("kinds", "lengths"), [("TBTB", (8, 50, 16, 50)), ("BTTT", (61, 8, 8, 14))]
)
def test_files_that_lack_a_barcode_stay_and_the_next_start_says_so(
    second, get, command, archive, needs, tmp_path, kinds, lengths
):
    needs(*loaded_run.LOADERS)
    run = loaded_run.add(archive, tmp_path, "SRR0000001", kinds, lengths)
    get("-i", run.accession, env=second)
    before = reads_in(out := tmp_path / "out")
    assert len(before) < 3

    said = command("-g", "-o", "out", run.accession).stderr
    archive.requests.clear()
    get(run.accession)

    assert "lack a read that NCBI has, such as a barcode (--include-technical)" in said
    assert (reads_in(out), archive.requests) == (before, [])
    get(run.accession, "--include-technical")
    assert tuple(loaded_run.lengths_in(out, "SRR*_?.fastq.gz").values()) == lengths
