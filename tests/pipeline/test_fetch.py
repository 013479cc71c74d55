"""The main job through the installed command, with the faults that users meet."""

import gzip
import signal

import pytest

from adaptiseq_wf.inputs.manifest_tsv import read_manifest
from adaptiseq_wf.testing import Link
from adaptiseq_wf.transfer.part_meta import held_bytes

IMPORTS = {"PYTHONPROFILEIMPORTTIME": "1"}


def test_bad_accessions_cost_only_themselves_and_reruns_fetch_only_what_is_missing(
    archive, get, logs, arrived, out, tmp_path
):
    good = [
        archive.add_run(f"SRR000000{n}", layout, 20_000)
        for n, layout in enumerate(("single", "paired", "three"), 1)
    ]
    bad = archive.add_run("SRR0000004", size=20_000)
    archive.plan(bad.files[1].name, "corrupt", always=True)
    known = "SRR0000001\nSRR0000002\nSRR0000003\nSRR0000002\nSRR0000004\n"
    (tmp_path / "list.txt").write_text(known + "SRR0000099\n")

    get("-i", "list.txt", status=1)
    done, failed = logs()
    assert arrived(*good)
    assert done == {run.accession: "md5" for run in good}
    assert failed.keys() == {"SRR0000004", "SRR0000099"}
    assert "md5" in failed["SRR0000004"]
    assert failed["SRR0000099"].startswith("not found")
    assert not (out / bad.files[1].name).exists()

    archive.lift()
    archive.sent.clear()
    get("-i", "list.txt", status=1)
    assert archive.sent.keys() == {bad.files[1].name}
    assert arrived(bad)
    assert logs()[1].keys() == {"SRR0000099"}

    (tmp_path / "list.txt").write_text(known)
    archive.requests.clear()
    before = (out / "success.log").read_bytes(), (out / "manifest.tsv").read_bytes()
    again = get("-i", "list.txt", env=IMPORTS)
    assert archive.requests == []
    assert "filelock" in again.stderr and "aiohttp" not in again.stderr
    assert before == ((out / "success.log").read_bytes(), (out / "manifest.tsv").read_bytes())


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_an_interrupted_transfer_is_never_logged_and_resumes(
    archive, get, command, logs, arrived, out, until, number
):
    run = archive.add_run("SRR0000001", "single", 3_000_000)
    name, part = run.files[0].name, out / f"{run.files[0].name}.part"
    archive.link = Link(total_rate=200_000)
    process = get.start(run)
    until(lambda: held_bytes(part) if number == signal.SIGKILL else archive.sent[name] > 100_000)
    process.send_signal(number)
    process.communicate()

    held = held_bytes(part)
    assert held > 0
    assert logs() == [{}, {}]
    assert not (out / name).exists()
    assert '"partial":[{"id":"SRR0000001"' in "".join(
        command("status", "-o", "out", "--json").stdout.split()
    )

    archive.link = Link()
    until(lambda: not archive.transfers)
    archive.sent.clear()
    get(run, "--max-segments", "1")
    assert arrived(run)
    assert archive.sent[name] < run.files[0].size - held + 10_000
    assert not list(out.glob("*.part*"))


def test_a_run_with_one_mate_absent_is_not_done(archive, get, logs, out):
    run = archive.add_run("SRR0000001", size=20_000, ncbi="absent")
    archive.plan(run.files[1].name, 404, always=True)
    get(run, status=1)
    done, failed = logs()
    assert not done
    assert failed[run.accession].startswith("file missing at the archive")
    assert not (out / "samplesheet.csv").exists()


def test_with_no_checksum_size_and_gzip_are_checked_and_named(archive, get, logs, arrived, out):
    sound, corrupt, empty = (
        archive.add_run(f"SRR000000{n}", "single", 20_000, checksums=False) for n in (1, 2, 3)
    )
    archive.plan(corrupt.files[0].name, "corrupt", always=True)
    archive.plan(empty.files[0].name, "empty", always=True)
    get(sound, corrupt, empty, "--no-sra-fallback", status=1, env={"ASEQ_OUTAGE_TIMEOUT": "2"})
    done, failed = logs()
    assert done == {sound.accession: "size, gzip"}
    assert failed.keys() == {corrupt.accession, empty.accession}
    assert arrived(sound)
    assert [path.name for path in out.glob("*.gz")] == [sound.files[0].name]


def test_an_id_that_starts_another_is_not_mistaken_for_it(archive, get, logs, arrived):
    short, long = (archive.add_run(id, "single", 5_000) for id in ("SRR123456", "SRR1234567"))
    archive.plan(long.files[0].name, 404, always=True)
    get(long, "--no-sra-fallback", status=1)
    get(short)
    done, failed = logs()
    assert arrived(short)
    assert (list(done), list(failed)) == (["SRR123456"], ["SRR1234567"])


def test_mistyped_fileless_and_controlled_ids_do_not_stop_the_rest(
    archive, get, logs, arrived, tmp_path
):
    good = archive.add_run("SRR0000001", size=5_000)
    archive.add_run("ERR0000002", ena="no-fastq", ncbi="absent", sra=b"x")
    archive.add_run("SRR0000003", ena="absent", ncbi="controlled", sra=b"x")
    (tmp_path / "list.txt").write_text("SRR0000001\nERR0000002\nSRR00x4\nSRR0000003\n")
    assert "Partly" in get("-i", "list.txt", status=1).stderr
    get("-i", "list.txt", "--allow-failures")
    failed = logs()[1]
    assert arrived(good)
    assert {id.upper(): detail.split(":")[0] for id, detail in failed.items()} == {
        "ERR0000002": "no files",
        "SRR00X4": "not an accession",
        "SRR0000003": "controlled access",
    }


@pytest.mark.usefixtures("exact_bytes")
def test_overlapping_lists_in_one_folder_fetch_and_log_each_run_once(
    archive, get, logs, arrived, out
):
    runs = [archive.add_run(f"SRR00000{n:02}", size=30_000) for n in range(12)]
    archive.link = Link(connection_rate=100_000)
    for process in [get.start(*runs[:8]), get.start(*runs[4:]), get.start(*runs[2:10])]:
        assert process.wait() == 0, process.stderr.read()
    ids = [run.accession for run in runs]
    assert arrived(*runs)
    assert sorted(logs()[0]) == ids
    assert [run.accession for run in read_manifest(out / "manifest.tsv")] == ids
    for table in ("metadata.tsv", "samplesheet.csv"):
        assert len((out / table).read_text().splitlines()) == 13
    assert all(archive.sent[f.name] < f.size + 100 for run in runs for f in run.files)
    assert not list(out.glob("*.kept-*"))


def test_a_checksum_mismatch_or_orphaned_resume_notes_leave_no_bad_bytes(
    archive, get, arrived, out, until
):
    run = archive.add_run("SRR0000001", "single", 1_000_000)
    name = run.files[0].name
    archive.link = Link(total_rate=200_000)
    process = get.start(run)
    until(lambda: archive.sent[name] > 100_000)
    process.terminate()
    process.communicate()
    part = out / f"{name}.part"
    assert held_bytes(part)
    part.write_bytes(bytes(part.stat().st_size))

    archive.link = Link()
    archive.plan(name, "corrupt")
    get(run)
    assert arrived(run)
    # Data that its record does not describe may be another program's.
    assert [path.name for path in out.glob("*.part*")] == [f"{part.name}.kept-1"]


def test_a_file_that_changed_since_the_look_up_is_resolved_again(archive, fetch, arrived, out):
    run = archive.add_run("SRR0000001", "single", 20_000)
    file = run.files[0]
    file.change(announce=False)

    def announce(event):
        if "again" in getattr(event, "text", ""):
            file.change(file.data)

    assert fetch(run, progress=announce).ok
    assert arrived(run)
    assert read_manifest(out / "manifest.tsv")[0].files[0].md5 == file.md5


def test_a_stale_checksum_is_looked_up_once_more_and_no_oftener(archive, fetch, logs):
    run = archive.add_run("SRR0000001", "single", 20_000)
    archive.plan(run.files[0].name, "rotten", always=True)
    assert len(fetch(run, no_sra_fallback=True).failed) == 1
    assert logs()[1][run.accession].startswith("manifest may be stale")
    assert [one.name for one in archive.lookups].count("search") == 2


def test_a_mixed_list_is_converted_and_merged(archive, get, logs, arrived, out, needs):
    needs("fasterq-dump", "latf-load")
    ena = archive.add_run("SRR0000001", size=20_000, experiment="SRX000001")
    ncbi = archive.add_run("SRR0000002", size=20_000, experiment="SRX000001", ena="absent")
    gsa = archive.add_run("CRR000003", size=20_000, experiment="CRX000003")
    flat = archive.add_run("DRR000004", "single", 20_000, flat_qualities=True, ncbi="lite")
    archive.add_series("GSE1", {"GSM1": [flat]})
    asked = (ena, ncbi, gsa, "-i", "GSE1", "-e", "ex")
    get(*asked)

    done, failed = logs()
    assert not failed
    assert arrived(ena, gsa, flat)
    assert "converted" in done[ncbi.accession]
    assert "flat base qualities" in done[flat.accession]
    assert "merged from SRR0000001, SRR0000002" in done["SRX000001"]
    assert not list(out.glob("*.sra"))
    for mate in (0, 1):
        merged = gzip.decompress((out / f"SRX000001_{mate + 1}.fastq.gz").read_bytes())
        parts = b"".join(gzip.decompress(run.files[mate].data) for run in (ena, ncbi))
        assert merged.splitlines()[1::4] == parts.splitlines()[1::4]
    assert "SRX000001_1.fastq.gz" in (out / "samplesheet.csv").read_text()

    archive.sent.clear()
    stamps = {path: path.stat().st_mtime_ns for path in out.glob("*.gz")}
    get(*asked)
    assert not archive.sent
    assert stamps == {path: path.stat().st_mtime_ns for path in out.glob("*.gz")}


def test_missing_sra_tools_are_named_before_anything_that_needs_them_is_fetched(
    archive, get, logs, arrived, tmp_path
):
    ena = archive.add_run("SRR0000001", size=5_000)
    ncbi = archive.add_run("SRR0000002", ena="absent", sra=b"NCBI.sra")
    get(ena, ncbi, status=1, env={"PATH": tmp_path})
    assert arrived(ena)
    assert logs()[1][ncbi.accession].startswith("program missing")
    assert "install sra-tools" in logs()[1][ncbi.accession]
    assert archive.sent.keys() == {file.name for file in ena.files}


def test_offline_nodes_need_no_connection_once_the_cache_is_filled(
    archive, command, logs, out, needs
):
    needs("fasterq-dump", "latf-load")
    archive.add_run("SRR0000001", size=10_000, experiment="SRX000001")
    archive.add_run("SRR0000002", size=10_000, experiment="SRX000001", ena="absent")
    assert (
        command("resolve", "-i", "SRX000001", "-i", "SRR0000002", "-g", "-o", "plan").returncode
        == 0
    )
    steps = ("--manifest", "plan/manifest.tsv", "--cache", "cache")
    assert command("download", *steps, "-o", "login").returncode == 0

    archive.requests.clear()
    for step in (["download"], ["convert"], ["merge", "-e", "ex"], ["download"]):
        done = command(*step, *steps, "-o", "out", env=IMPORTS)
        assert done.returncode == 0, done.stderr
        assert "aiohttp" not in done.stderr
    assert archive.requests == []
    assert "converted" in logs()[0]["SRR0000002"]
    assert (out / "SRX000001_2.fastq.gz").exists()


def test_an_outage_fails_what_it_must_and_forgets_no_run(
    archive, fetch, command, logs, arrived, out
):
    kept, lost = (archive.add_run(f"SRR000000{n}", size=5_000, project="PRJNA1") for n in (1, 2))
    fetch("PRJNA1")
    manifest = (out / "manifest.tsv").read_bytes()
    (out / lost.files[0].name).unlink()
    archive.plan("ena", 500, always=True)
    assert not fetch("PRJNA1").ok  # it may have grown
    assert fetch(kept, lost).ok  # what is known of a run still leads to its files
    done, failed = logs()
    assert done.keys() == {kept.accession, lost.accession}
    assert {id: why.split(":")[0] for id, why in failed.items()} == {"PRJNA1": "could not ask"}

    assert len((out / "manifest.tsv").read_bytes().splitlines()) == len(manifest.splitlines())
    assert command("download", "-o", "out").returncode == 0
    assert arrived(kept, lost)


def test_a_run_in_place_gets_its_line_back_once_a_look_up_succeeds(archive, fetch, logs):
    run = archive.add_run("SRR0000001", size=5_000)
    fetch(run)
    for service in ("ena", "eutils", "sdl"):
        archive.plan(service, 503, always=True)
    assert not fetch(run, gzip=False, format="submitted").ok
    assert logs()[1].keys() == {run.accession}
    archive.lift()
    fetch(run, metadata=True)
    assert logs() == [{run.accession: "md5"}, {}]


def test_a_run_larger_than_a_batch_is_not_skipped(archive, fetch, arrived):
    run = archive.add_run("SRR0000001", size=5_000)
    assert fetch(run, batch_gb=1e-6).ok
    assert arrived(run)


def test_the_ncbi_key_is_in_nothing_that_a_failing_request_prints_or_leaves(archive, get, out):
    key = "0123456789abcdef-key"
    good = archive.add_run("SRR0000001", size=5_000)
    other = archive.add_run("SRR0000002", ena="absent", sra=b"x")
    archive.plan("eutils", 400, always=True)
    done = get(good, other, "--json", status=1, env={"NCBI_API_KEY": key})
    assert key in repr(archive.lookups)
    assert key not in done.stdout + done.stderr
    assert not [p for p in out.rglob("*") if p.is_file() and key.encode() in p.read_bytes()]


def test_a_tilde_that_names_no_user_is_part_of_a_folders_name(archive, command, arrived, tmp_path):
    run = archive.add_run("SRR0000001", size=5_000)
    done = command("-i", run.accession, "-g", "-o", "~reads", "--cache", "~shared")
    assert done.returncode == 0, done.stderr
    assert arrived(run, folder=tmp_path / "~reads")
