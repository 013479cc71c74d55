"""What an output folder remembers, and how it treats files that are not ours."""

import asyncio
import os

import pytest
from msgspec.structs import replace

from adaptiseq_wf import Cause, FormatVersionError, InputError
from adaptiseq_wf.inputs.manifest_tsv import read_manifest
from adaptiseq_wf.model.events import ignore
from adaptiseq_wf.model.manifest import File, Run
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline import steps
from adaptiseq_wf.pipeline.folder.status import folder_status
from adaptiseq_wf.pipeline.folder.verify import verify_folder
from adaptiseq_wf.transfer.partfile import PartFile

DOCUMENTS = ["manifest.tsv", "metadata.tsv", "samplesheet.csv", "report.html"]


@pytest.fixture
def run(archive):
    return archive.add_run("SRR0000001", size=10_000)


def step(function, runs, out, **options):
    return asyncio.run(function(runs, Settings(output=str(out), **options), ignore))


def verify(out):
    return asyncio.run(verify_folder(Settings(output=str(out)), ignore))


def flip(path, *, keep_times=False):
    before, data = path.stat(), bytearray(path.read_bytes())
    data[len(data) // 2] ^= 1
    path.write_bytes(data)
    if keep_times:
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    return bytes(data)


def test_the_users_own_files_are_moved_aside_and_reported(run, get, arrived, out):
    names = [run.files[0].name, "success.log", "fail.log", *DOCUMENTS]
    out.mkdir()
    for name in names:
        (out / name).write_text(f"my own {name}\n")
    (out / "metadata.tsv.kept-1").write_text("older still")

    said = get(run).stderr
    assert arrived(run)
    assert (out / "metadata.tsv.kept-1").read_text() == "older still"
    for name in names:
        kept = f"{name}.kept-{2 if name == 'metadata.tsv' else 1}"
        assert (out / kept).read_text() == f"my own {name}\n"
        assert kept in said


def test_our_own_documents_are_replaced_but_not_once_edited(archive, run, fetch, out):
    fetch(run)
    fetch(archive.add_run("SRR0000002", size=5_000))
    assert not list(out.glob("*.kept-*"))
    for name in (*DOCUMENTS, "success.log"):
        (out / name).write_text((out / name).read_text().rstrip() + " my note\n")
    fetch(run)
    assert len([p for p in out.glob("*.kept-1") if p.read_text().endswith("my note\n")]) == 5


def test_a_right_file_that_is_already_there_is_adopted(archive, run, fetch, logs, out):
    out.mkdir()
    for file in run.files:
        (out / file.name).write_bytes(file.data)
    assert fetch(run).delivered[0].origin == "present"
    assert not archive.sent
    assert logs()[0] == {run.accession: "md5"}


def test_a_file_of_the_right_size_is_not_adopted_unhashed_under_skip_md5(run, fetch, arrived, out):
    out.mkdir()
    (out / run.files[0].name).write_bytes(bytes(run.files[0].size))  # another tool's, with holes
    fetch(run, skip_md5=True)
    assert arrived(run)


@pytest.mark.parametrize("harm", ["deleted", "truncated", "changed", "changed with its old time"])
def test_a_harmed_output_comes_back_and_what_was_there_is_kept(
    archive, run, fetch, arrived, out, harm
):
    fetch(run)
    path = out / run.files[0].name
    if harm == "deleted":
        path.unlink()
    elif harm == "truncated":
        os.truncate(path, 100)
    else:
        flip(path, keep_times="old" in harm)
    left = [path.read_bytes()] if path.exists() else []
    archive.sent.clear()
    assert fetch(run).ok
    assert arrived(run)
    assert archive.sent.keys() == {path.name}
    assert [kept.read_bytes() for kept in out.glob("*.kept-*")] == left


def test_a_touched_file_is_neither_fetched_again_nor_moved_aside(archive, run, fetch, out):
    fetch(run)
    os.utime(out / run.files[0].name, (1, 1))
    archive.sent.clear()
    assert fetch(run).ok
    assert not archive.sent
    assert not list(out.glob("*.kept-*"))


def test_a_line_goes_when_its_file_has_even_if_another_run_is_asked(archive, run, fetch, logs, out):
    fetch(run)
    (out / run.files[0].name).unlink()
    fetch(archive.add_run("SRR0000002", size=5_000))
    assert list(logs()[0]) == ["SRR0000002"]
    assert [pending.id for pending in folder_status(out).waiting] == [run.accession]


def test_files_taken_without_md5_are_checked_when_it_is_wanted(archive, run, fetch, logs, arrived):
    archive.plan(run.files[0].name, "corrupt")
    fetch(run, skip_md5=True)
    assert logs()[0] == {run.accession: "size"}
    assert not arrived(run)
    archive.sent.clear()
    fetch(run)
    assert logs()[0] == {run.accession: "md5"}
    assert arrived(run)
    assert archive.sent.keys() == {run.files[0].name}


def test_another_format_is_not_already_done(archive, run, fetch, arrived, out, needs):
    needs("fasterq-dump", "latf-load")
    fetch(run)
    assert [file.name for file in fetch(run, gzip=False).delivered[0].files] == ["SRR0000001.sra"]
    archive.sent.clear()
    assert fetch(run, gzip=False, fastq=True).delivered[0].origin == "converted"
    assert not archive.sent
    assert (out / "SRR0000001.sra").exists()  # it was asked for in its own right
    assert (out / "SRR0000001_1.fastq").exists()
    assert arrived(run)


def test_convert_keeps_the_reason_why_there_is_no_sra(archive, fetch, logs, out, needs):
    needs("fasterq-dump")
    run = archive.add_run("SRR0000001", ena="absent", sra=b"NCBI.sra")
    archive.plan(run.sra.name, 404, always=True)
    runs = fetch(run).runs
    assert step(steps.convert, runs, out).failed[0].cause is Cause.MISSING_FILE
    assert logs()[1][run.accession].startswith(Cause.MISSING_FILE)


def test_logs_of_iseq_are_read_and_their_claims_checked(archive, run, fetch, logs, arrived, out):
    out.mkdir()
    (out / run.files[0].name).write_bytes(run.files[0].data)
    (out / "SRR0000002.sra").write_text("theirs")
    when = "Tue Mar  4 10:11:12 CST 2025"
    old = "".join(f"{when}\tSRR000000{n}\n" for n in (1, 2, 3))
    (out / "success.log").write_text(old)
    (out / "fail.log").write_text(f"{when}\tSRR0000004\r\n")
    fetch(run)
    done, failed = logs()
    assert arrived(run)
    assert archive.sent.keys() == {run.files[1].name}
    assert done.keys() == {"SRR0000001", "SRR0000002"}
    assert done["SRR0000002"].startswith("not checked")
    assert list(failed) == ["SRR0000004"]
    assert (out / "success.log.kept-1").read_text() == old


def test_an_accession_that_resolves_later_clears_its_failure(archive, fetch, logs):
    fetch("PRJNA1", "SRR0000002", metadata=True)
    assert logs()[1].keys() == {"PRJNA1", "SRR0000002"}
    archive.add_run("SRR0000001", size=5_000, project="PRJNA1")
    archive.add_run("SRR0000002", size=5_000)
    fetch("SRR0000002", metadata=True)
    fetch("PRJNA1")
    assert logs() == [{"SRR0000001": "md5"}, {}]


def test_a_second_request_adds_to_the_tables_and_speaks_for_itself(archive, run, fetch, out):
    assert not fetch(run, "SRR0000099").ok
    batch = read_manifest(out / "manifest.tsv")[0].batch
    second = fetch(archive.add_run("SRR0000002", size=5_000))
    assert second.ok
    assert [delivery.id for delivery in second.delivered] == ["SRR0000002"]
    assert read_manifest(out / "manifest.tsv")[0].batch == batch
    for name in ("manifest.tsv", "metadata.tsv", "samplesheet.csv"):
        assert all(id in (out / name).read_text() for id in ("SRR0000001", "SRR0000002"))


def test_two_files_with_one_name_cannot_replace_each_other(archive, out):
    one, two = (archive.add_run(f"SRR000000{n}", "single", 5_000).files[0] for n in (1, 2))
    first, second = (
        Run(accession=id, files=(File("reads.fq.gz", "single", f.url, f.size, f.md5),))
        for id, f in (("A", one), ("B", two))
    )
    escaping = Run(accession="C", files=(replace(second.files[0], name="../reads.fq.gz"),))
    for runs in ([first, second, escaping], [second]):
        assert {f.cause for f in step(steps.download, runs, out).failed} == {Cause.NAME_CLASH}
        assert (out / "reads.fq.gz").read_bytes() == one.data
    assert two.name not in archive.sent


def test_verify_finds_damage_and_the_next_run_mends_it(archive, run, fetch, logs, arrived, out):
    other = archive.add_run("SRR0000002", size=5_000)
    # A linked file's ctime is not compared, so this is decay that no look at the times shows.
    fetch(run, other, cache=out.parent / "cache")
    assert verify(out).ok
    path = out / run.files[1].name
    path.chmod(0o644)
    flip(path, keep_times=True)
    for _ in range(2):
        assert [failure.id for failure in verify(out).damaged] == [run.accession]
    assert path.name in logs()[1][run.accession]
    assert fetch(run, other, cache=out.parent / "cache").ok
    assert arrived(run, other)
    assert verify(out).ok


def test_status_tells_done_failed_and_waiting_apart(archive, run, fetch, out):
    fetch(archive.add_run("SRR0000002", size=5_000), metadata=True)
    fetch(run, "SRR0000099")
    status = folder_status(out)
    groups = (status.done, status.partial, status.failed, status.waiting)
    assert [[one.id for one in group] for group in groups] == [
        ["SRR0000001"],
        [],
        ["SRR0000099"],
        ["SRR0000002"],
    ]


def test_a_dry_run_counts_and_writes_nothing(archive, run, fetch, out, tmp_path):
    other = archive.add_run("SRR0000002", size=5_000)
    fetch(run, output=tmp_path / "first", cache=tmp_path / "cache")
    before = sorted(tmp_path.rglob("*"))
    estimate = fetch(run, other, cache=tmp_path / "cache", dry_run=True).estimate
    assert (estimate.runs, estimate.files) == (2, 4)
    assert estimate.cached == sum(file.size for file in run.files)
    assert estimate.needed == sum(file.size for file in other.files)
    assert sorted(tmp_path.rglob("*")) == before


@pytest.mark.parametrize("marker", ["out/.adaptiseq-wf/format.json", "c/adaptiseq-wf-cache.json"])
def test_a_newer_format_is_refused_and_left_as_it_is(run, fetch, tmp_path, marker):
    path = tmp_path / marker
    path.parent.mkdir(parents=True)
    path.write_text('{"format": 4, "locks": {"new": true}}')
    with pytest.raises(FormatVersionError, match="version 4"):
        fetch(run, cache=tmp_path / "c")
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("changed", [True, False])
def test_an_earlier_runs_line_goes_if_its_file_changed_but_not_if_touched(
    archive, run, get, out, changed
):
    get("-i", run.accession)
    (flip if changed else os.utime)(out / run.files[0].name)
    get("-i", archive.add_run("SRR0000002", size=10_000).accession)
    assert (run.accession in (out / "success.log").read_text()) != changed


def test_a_partial_file_goes_when_its_file_comes_through_a_cache(run, get, out, tmp_path):
    out.mkdir()
    name = run.files[0].name
    begun = PartFile(out / f"{name}.part", File(name, "R1", run.files[0].url))
    begun.write(0, b"begun without the cache")
    begun.close()
    get("-i", run.accession, "--cache", tmp_path / "cache")
    assert not list(out.glob("*.part*"))


def test_a_workbook_that_arrives_later_clears_its_own_failure_only(archive, fetch, logs):
    run = archive.add_run("CRR000001", size=5_000, study="CRA000001")
    archive.plan("gsa/exportExcelFile", "html", always=True)
    assert not fetch(run, metadata=True).ok
    archive.lift()
    assert fetch(run, metadata=True).ok
    assert logs()[1] == {}

    archive.plan("gsa", 500, always=True)
    fetch("CRA000001")
    archive.lift()
    assert fetch(run, metadata=True).ok
    assert list(logs()[1]) == ["CRA000001"]


@pytest.mark.parametrize("name", ["samplesheet.csv", "metadata.tsv"])
def test_a_list_under_one_of_our_names_is_not_replaced(run, get, out, name):
    # Else the same command, run again, would read our table and miss what had failed.
    out.mkdir()
    (out / name).write_text("SRR0000001\nSRR0000099\n")
    assert name in get("-i", f"out/{name}", status=2).stderr
    assert [path.name for path in out.iterdir()] == [name]


def test_our_own_table_can_be_the_list(run, fetch, out):
    fetch(run, metadata=True)
    assert fetch(out / "metadata.tsv").ok


def test_a_later_fetch_keeps_the_columns_of_the_samplesheet(archive, run, fetch, command, out):
    fetch(run)
    assert command("samplesheet", "-o", "out", "--for", "sarek").returncode == 0
    single = archive.add_run("SRR0000003", "single", 5_000)
    result = fetch(archive.add_run("SRR0000002", size=5_000), single)
    header, *rows = (out / "samplesheet.csv").read_text().splitlines()
    assert (header, len(rows)) == ("patient,sample,lane,fastq_1,fastq_2", 2)
    assert any(single.accession in notice for notice in result.notices)


def test_a_samplesheet_can_be_planned_for_another_tools_folder(run, fetch, command, out, tmp_path):
    fetch(run, metadata=True, output=tmp_path / "plan")
    out.mkdir()
    (out / "success.log").write_text("Tue Mar  4 10:11:12 CST 2025\tSRR0000009\n")
    assert command("samplesheet", "--manifest", "plan/manifest.tsv", "-o", "out").returncode == 0
    assert run.files[0].name in (out / "samplesheet.csv").read_text()


def test_verify_counts_the_runs_that_it_found_damaged_before(run, fetch, out):
    fetch(run)
    flip(out / run.files[0].name)
    assert [verify(out).runs for _ in range(2)] == [1, 1]


def test_a_dry_run_counts_a_cached_conversion_as_cached(run, fetch, tmp_path, needs):
    needs("fasterq-dump", "latf-load")
    options = {"fastq": True, "cache": tmp_path / "cache"}
    fetch(run, output=tmp_path / "first", **options)
    estimate = fetch(run, dry_run=True, **options).estimate
    assert (estimate.present, estimate.cached) == (0, run.sra.size)


def test_verify_says_what_it_had_no_files_to_check_for(run, fetch, out):
    fetch(run, metadata=True)
    assert run.accession in " ".join(verify(out).notices)


@pytest.mark.parametrize("setting", ["output", "cache"])
def test_a_path_that_no_table_could_hold_is_refused(run, fetch, tmp_path, setting):
    with pytest.raises(InputError, match="UTF-8"):
        fetch(run, **{setting: tmp_path / os.fsdecode(b"caf\xe9")})
