"""A folder remembers what it delivered, keeps its merges true, and can get clean of failures."""

import csv
import gzip
import os
from typing import Annotated

import pytest

from adaptiseq_wf.model.manifest import File, Run
from adaptiseq_wf.model.settings import WHAT, Settings, about
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.collect import clear
from adaptiseq_wf.store.holds import Holds
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.outputs import output_of

GROUP = "SRX000001"


@pytest.fixture
def runs(archive):
    return [
        archive.add_run(f"SRR000000{n}", "single", 3_000, experiment=GROUP, ncbi="absent")
        for n in (1, 2, 3)
    ]


def column(path, name):
    with path.open() as stream:
        rows = csv.DictReader(stream, delimiter="," if path.suffix == ".csv" else "\t")
        return [row[name].rpartition("/")[2] for row in rows]


def test_a_merge_has_the_runs_of_a_call_that_was_killed_amid_its_look_ups(runs, fetch, out):
    fetch(GROUP)
    for name in (".adaptiseq-wf/resolution.json", "manifest.tsv", "metadata.tsv"):
        (out / name).unlink()  # which are written once the last answer has come

    for _ in range(2):
        assert fetch(runs[1], merge="ex").ok
        whole = b"".join(run.files[0].data for run in runs)
        assert (out / f"{GROUP}.fastq.gz").read_bytes() == whole
        assert column(out / "samplesheet.csv", "fastq_1") == [f"{GROUP}.fastq.gz"]


def test_fetching_the_missing_run_completes_the_merge(archive, runs, fetch, out):
    archive.plan(runs[2].files[0].name, 404, always=True)
    fetch(GROUP, merge="ex")
    assert not fetch(runs[0], merge="ex").ok
    archive.lift()

    assert fetch(runs[2], merge="ex").ok

    whole = b"".join(run.files[0].data for run in runs)
    assert (out / f"{GROUP}.fastq.gz").read_bytes() == whole


def test_a_merge_that_has_grown_replaces_the_old_one(runs, fetch, out):
    fetch(*runs[:2], merge="ex")
    assert fetch(runs[2], merge="ex").delivered[-1].parts == tuple(run.accession for run in runs)
    assert not list(out.glob("*.kept-*"))


def test_nextflow_deletes_no_merge_of_the_commands(runs, fetch, command, out):
    fetch(runs[0], merge="ex")
    assert command("nextflow", "resolve", "-i", "SRR0000099", "-o", "out").returncode == 0
    assert (out / f"{GROUP}.fastq.gz").read_bytes() == runs[0].files[0].data


@pytest.mark.parametrize("change", ["gains a run", "a part changes", "a part goes"])
def test_a_merge_that_is_out_of_date_is_withdrawn(archive, runs, fetch, logs, out, change):
    fetch(*runs[:2], merge="ex")
    if change == "a part changes":
        runs[0].files[0].change()
    if change == "a part goes":
        (out / runs[1].files[0].name).unlink()

    fetch({"gains a run": runs[2], "a part changes": GROUP, "a part goes": runs[0]}[change])

    assert GROUP not in logs()[0]
    assert f"{GROUP}.fastq.gz" not in column(out / "samplesheet.csv", "fastq_1")
    assert (out / f"{GROUP}.fastq.gz").exists()


@pytest.mark.parametrize("step", ["-m", "download"])
def test_a_step_that_writes_no_sheet_takes_lost_files_out_of_it(runs, fetch, command, out, step):
    fetch(GROUP, merge="ex")
    (out / runs[2].files[0].name).unlink()

    if step == "-m":
        fetch(runs[0], metadata=True)
    else:
        assert command("download", "-o", "out", "--run", runs[0].accession).returncode == 0

    assert column(out / "samplesheet.csv", "fastq_1") == [run.files[0].name for run in runs[:2]]


@pytest.mark.parametrize("change", ["chmod", "touch", "edit"])
def test_an_earlier_format_keeps_its_row_just_while_its_content_is_right(
    archive, fetch, out, logs, needs, change
):
    needs("latf-load")
    run = archive.add_run("SRR0000001", "single", 3_000)
    fetch(run)
    fetch(run, gzip=False)
    before = (path := out / run.files[0].name).stat()
    if change == "edit":
        path.write_bytes(bytes(before.st_size))
    os.utime(path, ns=(0, before.st_mtime_ns + (change == "touch")))

    fetch(run, gzip=False)

    assert column(out / "samplesheet.csv", "fastq_1") == [path.name] * (change != "edit")
    assert logs()[0].keys() == {run.accession}


def test_a_request_in_another_format_hides_nothing(archive, fetch, command, out, needs):
    needs("latf-load")
    run = archive.add_run("SRR0000001", "single", 3_000, experiment=GROUP)
    fetch(run)
    manifest = (out / "manifest.tsv").read_text()
    fetch(run, gzip=False, metadata=True)
    assert (out / "manifest.tsv").read_text() == manifest

    fetch(run, gzip=False)

    assert column(out / "manifest.tsv", "file") == ["SRR0000001.sra", "SRR0000001.fastq.gz"]
    assert column(out / "samplesheet.csv", "fastq_1") == ["SRR0000001.fastq.gz"]
    assert command("merge", "-o", "out", "-e", "ex").returncode == 0
    (out / "SRR0000001.fastq.gz").write_bytes(gzip.compress(b"other reads"))
    assert "SRR0000001.fastq.gz has" in command("verify", "-o", "out").stdout


def test_a_conversion_clears_the_download_that_it_replaces(archive, fetch, out, needs):
    needs("latf-load")
    run = archive.add_run("SRR0000001", "single", 3_000)
    archive.plan(run.files[0].name, "cut", *[404] * 20)
    assert not fetch(run, no_sra_fallback=True).ok
    assert list(out.glob("*.part*"))

    assert fetch(run, fastq=True).ok

    assert not list(out.glob("*.part*"))


def test_no_step_needs_a_setting_to_be_repeated(archive, command, out, shared, needs):
    needs("fasterq-dump")
    sra = (shared / "archives/recorded/sra/SRR053325.sra").read_bytes()
    archive.add_run("SRR053325", sra=sra).spots = 1
    command("resolve", "-i", "SRR053325", "-g", "--include-technical", "-o", "out")
    assert command("download", "-o", "out").returncode == 0
    assert command("convert", "-o", "out").returncode == 0
    assert len(list(out.glob("*.fastq.gz"))) == 3


def test_a_new_setting_that_changes_content_changes_every_key():
    class Later(Settings, frozen=True, kw_only=True):
        trim: Annotated[int, about(WHAT, "Trim reads.", content=True)] = 0

    def all_keys(settings):
        run = Run(accession="SRR1", files=(File("a.sra", "sra", "u"),), convert="fastq")
        output = output_of(keys.with_options(run, settings))
        return [keys.resolve_key(settings), *(one.key for one in output.related())]

    assert all_keys(Later()) == all_keys(Settings(jobs=3))
    assert set(all_keys(Later(trim=5))).isdisjoint(all_keys(Later()))


def test_a_corrected_list_leaves_no_failure_and_blocks_no_merge(
    archive, runs, fetch, logs, tmp_path
):
    archive.plan(runs[2].files[0].name, 404, always=True)
    listed = tmp_path / "list.txt"
    listed.write_text("SRR0000001\nSRR000000O2\nSRR0000092\nSRR0000003\n")
    fetch("SRR0000077")
    assert len(fetch(listed, merge="ex").failed) == 4

    listed.write_text("SRR0000001\nSRR0000002\n")

    assert fetch(listed, merge="ex").ok
    assert logs()[1].keys() == {"SRR0000077"}  # which another request asked for


@pytest.mark.parametrize("sheet_comes", [True, False])
def test_a_list_can_be_corrected_as_a_sheet_comes_or_goes(runs, fetch, logs, tmp_path, sheet_comes):
    listed, sheet = tmp_path / "list.txt", tmp_path / "sheet.csv"
    listed.write_text("SRR0000001\nSRR0000092\n")
    sheet.write_text("sample,accession\nliver,SRR0000077\n")
    fetch(listed, samples=None if sheet_comes else sheet)
    listed.write_text("SRR0000001\n")

    fetch(listed, samples=sheet if sheet_comes else None)
    assert logs()[1].keys() == {"SRR0000077"}

    if sheet_comes:  # What a list held two requests ago counts for nothing.
        fetch("SRR0000092")
        fetch(listed, samples=sheet)
        assert "SRR0000092" in logs()[1]


def test_an_outage_in_an_earlier_request_keeps_a_group_back(archive, runs, fetch, logs):
    archive.plan("ena", 503, always=True)
    assert len(fetch(*runs[:2], merge="ex", no_sra_fallback=True).failed) == 2
    archive.lift()

    assert not fetch(runs[0], merge="ex").ok
    assert "SRR0000002 could not be looked up" in logs()[1][GROUP]
    assert fetch(runs[1], merge="ex").ok
    assert logs()[0][GROUP].endswith("SRR0000001, SRR0000002")


def test_an_earlier_run_with_no_answer_can_be_given_up(archive, runs, fetch, logs, out):
    archive.plan("ena", 503, always=True)
    fetch("SRR0000092", merge="ex", no_sra_fallback=True)
    archive.lift()
    fetch(runs[0], merge="ex")
    assert logs()[1][GROUP].endswith("ask for it again, or delete its line in fail.log")

    lines = (out / "fail.log").read_text().splitlines(keepends=True)
    (out / "fail.log").write_text("".join(line for line in lines if GROUP in line))

    assert fetch(runs[0], merge="ex").ok


def test_a_run_that_leaves_the_list_before_it_arrives_blocks_no_merge(runs, fetch, logs, tmp_path):
    listed = tmp_path / "list.txt"
    listed.write_text("SRR0000001\nSRR0000002\nSRR0000003\n")
    fetch(listed, metadata=True)  # which, like a stopped download, gives the runs no line
    listed.write_text("SRR0000001\nSRR0000002\n")

    assert fetch(listed, merge="ex").ok
    assert logs()[0][GROUP].endswith("SRR0000001, SRR0000002")


def test_a_merged_run_is_not_given_up_with_its_file(runs, fetch, out, tmp_path):
    listed = tmp_path / "list.txt"
    listed.write_text("SRR0000001\n")
    fetch(listed, merge="ex")
    (out / runs[0].files[0].name).unlink()
    listed.write_text("SRR0000002\n")

    assert [failure.id for failure in fetch(listed, merge="ex").failed] == [GROUP]
    assert (out / f"{GROUP}.fastq.gz").read_bytes() == runs[0].files[0].data


def test_a_line_that_the_user_deletes_is_given_up(archive, runs, get, logs, out):
    archive.plan(runs[2].files[0].name, 404, always=True)
    get(*runs, "-i", "SRR0000077", "-e", "ex", status=1)
    lines = (out / "fail.log").read_text().splitlines(keepends=True)
    (out / "fail.log").write_text("".join(line for line in lines if "SRR0000077\t" in line))

    get(runs[0], "-e", "ex")

    assert logs()[1].keys() == {"SRR0000077"}
    assert logs()[0][GROUP].endswith("SRR0000001, SRR0000002")
    archive.lift()
    get(runs[2], "-e", "ex")
    assert logs()[0][GROUP].endswith("SRR0000002, SRR0000003")


def test_a_run_is_given_up_though_its_groups_line_names_it(archive, runs, get, logs, out):
    archive.plan(runs[2].files[0].name, 404, always=True)
    get(*runs, "-e", "ex", status=1)
    lines = (out / "fail.log").read_text().splitlines(keepends=True)
    (out / "fail.log").write_text("".join(line for line in lines if f"{GROUP}\t" in line))
    assert runs[2].accession in logs()[1][GROUP]

    get(runs[0], "-e", "ex")

    assert logs()[1] == {} and logs()[0][GROUP].endswith("SRR0000001, SRR0000002")


def test_no_row_leads_to_a_file_that_a_killed_request_moved_aside(runs, fetch, out):
    fetch(*runs[:2])
    clear(Holds(OutputDir(out, print), None), runs[0].files[0].name)
    fetch(runs[1], metadata=True)
    sheet = (out / "samplesheet.csv").read_text()
    assert [run.files[0].name in sheet for run in runs[:2]] == [False, True]


def test_a_line_that_a_crash_kept_out_of_the_log_is_not_given_up(runs, fetch, logs, out):
    failure = fetch("SRR0000077").failed[0]
    (out / "fail.log").write_text("")
    os.utime(out / "fail.log", (0, 0))
    OutputDir(out, print)
    assert logs()[1] == {failure.id: failure.detail}


def test_writing_to_one_projects_file_changes_no_others(runs, fetch, tmp_path):
    name = runs[0].files[0].name
    for project in "ab":
        fetch(runs[0], output=tmp_path / project, cache=tmp_path / "cache")
    if os.access(tmp_path / "a" / name, os.W_OK):
        (tmp_path / "a" / name).write_bytes(b"trimmed")
    assert (tmp_path / "b" / name).read_bytes() == runs[0].files[0].data
