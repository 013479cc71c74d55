"""Attributes, --where and the user's own names, through the command and the API."""

import csv
import gzip
import json
from collections import Counter
from pathlib import Path

import pytest

import adaptiseq_wf
from adaptiseq_wf import InputError
from adaptiseq_wf.archives.metadata import METADATA_COLUMNS
from adaptiseq_wf.pipeline.resolve import attributes

TREATED = [f"SRR000000{n}" for n in range(1, 5)]


@pytest.fixture
def series(study, tmp_path):
    return study(tmp_path)


def table(path):
    with path.open() as stream:
        return list(csv.DictReader(stream, delimiter="\t" if path.suffix == ".tsv" else ","))


def lines(path):
    return gzip.decompress(Path(path).read_bytes()).splitlines()


def counts(out):
    found = Counter()
    for row in table(out / "samplesheet.csv"):
        found[row["sample"]] += sum(
            len(lines(row[c])) // 4 for c in ("fastq_1", "fastq_2") if row[c]
        )
    return found


def test_attributes_follow_the_fixed_columns_and_are_asked_for_once(fetch, archive, series, out):
    result = fetch("SRR0000001", "SRR0000005")
    rows = table(out / "metadata.tsv")
    assert list(rows[0]) == [*METADATA_COLUMNS, "tissue", "treatment"]
    assert [row["treatment"] for row in rows] == ["drug", "none"]
    assert result.metadata == rows
    assert "<button>treatment<" in (page := (out / "report.html").read_text())
    assert "<button>tissue<" not in page
    archive.requests.clear()
    assert fetch("SRR0000001", "SRR0000005").metadata == rows == table(out / "metadata.tsv")
    assert not archive.requests


@pytest.mark.parametrize("fault", ["hang", 503])
def test_no_download_depends_on_attributes(fetch, archive, series, arrived, monkeypatch, fault):
    monkeypatch.setattr(attributes, "PATIENCE", 0 if fault == "hang" else 60)
    for service in ("eutils", "ena/xml", "biosamples"):
        archive.plan(service, fault, always=True)
    result = fetch("SRR0000001")
    assert result.ok
    assert arrived(series.runs["multi"][0])
    assert len(result.notices) == 1
    assert "treatment" not in result.metadata[0]


def test_where_does_not_guess(fetch, archive, series):
    for service in ("eutils", "ena/xml", "biosamples"):
        archive.plan(service, 503, always=True)
    with pytest.raises(InputError, match="attributes of SRR0000001"):
        fetch("SRR0000001", where="treatment!=none")
    assert not archive.sent
    assert fetch("SRR0000001", where="layout=paired").ok


@pytest.mark.parametrize(
    ("test", "told"), [("treatmnt=drug", "did you mean treatment"), ("treatment=x", "'none'")]
)
def test_a_test_that_cannot_be_met_fetches_nothing(fetch, archive, series, test, told):
    with pytest.raises(InputError, match=told):
        fetch("GSE1", where=test)
    assert not archive.sent


def test_a_test_that_no_known_run_meets_names_what_went_unanswered(fetch, archive):
    archive.add_run("SRR0000001", size=100)
    archive.add_run("SRR0000002", "single", size=100, ena="absent")
    for service in ("eutils", "sdl", "trace"):
        archive.plan(service, 503, always=True)
    with pytest.raises(InputError, match=r"no run meets.*SRR0000002 could not be looked up"):
        fetch("SRR0000001", "SRR0000002", where="layout=single")
    assert not archive.sent


def test_the_latest_test_decides_and_needs_no_look_up(fetch, archive, series, out, logs):
    runs = [*TREATED, "SRR0000005"]
    fetch(*runs, where="treatment=DRUG")
    assert sorted(logs()[0]) == sorted({name[:10] for name in archive.sent}) == TREATED
    archive.requests.clear()
    fetch(*runs, where=["treatment=drug", "layout=single"])
    assert not archive.requests
    for name, column in (("manifest.tsv", "run"), ("samplesheet.csv", "run_accession")):
        assert [row[column] for row in table(out / name)] == ["SRR0000003"]
    assert (out / "SRR0000001_1.fastq.gz").exists()
    assert len(fetch(*runs).delivered) == 5
    assert {one.name[:10] for one in archive.requests if "files" in one.host} == {"SRR0000005"}


def test_a_run_that_is_left_out_does_not_fail(fetch, archive, out, logs):
    usual = {"size": 100, "project": "PRJNA1"}
    archive.add_run("SRR0000001", "single", **usual)
    archive.add_run("SRR0000002", ena="no-fastq", ncbi="controlled", **usual)
    assert not fetch("PRJNA1").ok
    assert fetch("PRJNA1", where="layout=single").ok
    assert not logs()[1]


def test_names_and_local_reads_and_renaming(fetch, archive, series, out):
    fetch(samples=series.sheet, where="treatment=drug")
    assert counts(out) == series.counts
    rows = table(out / "samplesheet.csv")
    assert {row["sample"]: row["Batch"] for row in rows}.items() >= {("multi", "x"), ("mine", "y")}
    assert '"multi"' in (out / "report.html").read_text()

    archive.sent.clear()
    series.edit("multi", "several")
    fetch(samples=series.sheet, where="treatment=drug")
    assert not archive.sent
    assert counts(out)["several"] == series.counts["multi"]
    fetch("SRR0000005")  # a later request takes no name away
    assert counts(out).keys() == {"several", "SRX0000005", *series.counts} - {"multi"}
    assert series.is_untouched


def test_the_sheets_own_columns_can_be_tested(fetch, series, out):
    series.edit("GSM2,,,x", "GSM2,,,y")
    series.edit("b.fq.gz,,y", "b.fq.gz,,z")
    fetch(samples=series.sheet, where="batch=y")
    assert counts(out).keys() == {"lone_1", "mine"}


def test_merging_by_name_takes_local_reads_too(fetch, series, out, logs):
    series.edit("\nmine,", "\nmulti,")
    series.edit("a2.fq.gz,y", "a2.fq.gz,")
    assert fetch(samples=series.sheet, merge="name").ok
    own = next(iter(series.local))
    parts = [out / "SRR0000001_1.fastq.gz", out / "SRR0000002_1.fastq.gz", own]
    assert lines(out / "multi_1.fastq.gz") == [line for part in parts for line in lines(part)]
    assert [Path(row["fastq_1"]).name for row in table(out / "samplesheet.csv")] == [
        *("also-mine.fastq.gz", "control_1.fastq.gz", "lone_1.fastq.gz"),
        *("multi_1.fastq.gz", "ncbi1_1.fastq.gz"),
    ]
    assert series.is_untouched

    own.write_bytes(gzip.compress(b"@new\nA\n+\nF\n" * 3))
    series.edit("control", "plain")
    fetch(samples=series.sheet, merge="name")
    assert lines(out / "multi_1.fastq.gz")[-4] == b"@new"
    assert {"plain", "control"} & logs()[0].keys() == {"plain"}


@pytest.mark.parametrize("lost", ["SRR0000099", "SRR12x"])
def test_a_sample_that_lacks_an_accession_is_not_merged(fetch, series, out, lost):
    series.edit("multi,GSM1,,,x\n", f"multi,GSM1,,,x\nmulti,{lost},,,x\n")
    result = fetch(samples=series.sheet, merge="name")
    assert {failure.id.upper() for failure in result.failed} == {lost.upper(), "MULTI"}
    assert not (out / "multi_1.fastq.gz").exists()
    assert (out / "control_1.fastq.gz").exists()


@pytest.mark.parametrize(
    ("row", "told"),
    [
        ("other,SRR0000002", "line 8: SRR0000002 gives the run SRR0000002 to other, but line 2"),
        ("SRX0000001,,own/c.fq", "line 8: the name SRX0000001 is also an accession"),
        ("multi_1,,own/c.fq", "line 8: the merged files of multi_1"),
    ],
)
def test_names_that_clash_are_told_with_their_line(fetch, archive, series, tmp_path, row, told):
    (tmp_path / "own/c.fq").touch()
    series.sheet.write_text(f"{series.sheet.read_text()}{row}\n")
    with pytest.raises(InputError, match=told):
        fetch(samples=series.sheet, merge="name")
    assert not archive.sent


def test_local_reads_are_not_moved_aside_for_a_merged_file(fetch, series, out):
    out.mkdir()
    own = out / "also-mine.fastq.gz"
    own.write_bytes(b"mine")
    series.edit("own/b.fq.gz", str(own))
    with pytest.raises(InputError, match=r"line 7: .* lies where a file of ours"):
        fetch(samples=series.sheet, merge="name")
    assert own.read_bytes() == b"mine"


@pytest.mark.parametrize("has_sheet", [True, False])
def test_the_merge_step_needs_a_sheet_but_no_name_that_where_leaves(
    command, fetch, archive, out, tmp_path, has_sheet
):
    archive.add_run("SRR0000001", "single", 300, project="PRJNA1")
    archive.add_run("SRR0000002", size=300, project="PRJNA1")
    (sheet := tmp_path / "samples.csv").write_text("sample,accession\nmine,SRR0000002\n")
    fetch("PRJNA1", where="layout=single", **{"samples": sheet} if has_sheet else {})
    done = command("merge", "-e", "name", "-o", out)
    assert done.returncode == (0 if has_sheet else 2), done.stderr
    assert len(list(out.glob("SRX*.fastq.gz"))) == has_sheet


def test_later_steps_take_names_and_tests_from_the_folder(command, archive, series, out):
    given = {"samples": series.sheet, "where": "treatment=drug", "gzip": True}
    adaptiseq_wf.resolve(output=out, **given, **archive.settings)
    for step in (["download"], ["merge", "-e", "name"], ["samplesheet", "--for", "rnaseq"]):
        done = command(*step, "-o", out)
        assert done.returncode == 0, done.stderr
    rows = table(out / "samplesheet.csv")
    assert list(rows[0]) == ["sample", "fastq_1", "fastq_2", "strandedness", "Batch"]
    assert (len(rows), counts(out)) == (5, series.counts)


def test_cell_ranger_gets_barcode_and_cdna_under_its_names(
    command, fetch, archive, needs, out, tmp_path
):
    needs("fasterq-dump", "sharq")
    archive.add_run("SRR0000001", "10x", 3000)
    archive.add_run("SRR0000002", "10x", 3000, ena="one-file")
    sheet = tmp_path / "cells.csv"
    sheet.write_text("sample,accession\npbmc,SRR0000001\npbmc,SRR0000002\n")
    assert fetch(samples=sheet).ok
    assert command("samplesheet", "-o", out, "--for", "cellranger").returncode == 0

    def lengths():
        return {link.name: len(lines(link)[1]) for link in (out / "cellranger").iterdir()}

    expected = {
        f"pbmc_S1_L00{lane}_R{read}_001.fastq.gz": length
        for lane in (1, 2)
        for read, length in ((1, 28), (2, 91))
    }
    assert lengths() == expected
    sheet.write_text(sheet.read_text().replace("pbmc", "blood"))
    fetch(samples=sheet)
    assert lengths() == {name.replace("pbmc", "blood"): n for name, n in expected.items()}


@pytest.mark.parametrize(
    ("target", "header", "listed"),
    [
        ("scrnaseq", "sample,fastq_1,fastq_2", ["control", "mine", "multi", "multi", "ncbi1"]),
        ("ampliseq", "sampleID,forwardReads,reverseReads", ["control", "mine", "ncbi1"]),
    ],
)
def test_further_pipelines(command, fetch, series, out, target, header, listed):
    fetch(samples=series.sheet)
    assert command("samplesheet", "-o", out, "--for", target).returncode == 0
    fetch(samples=series.sheet)  # which keeps the columns
    first, *rows = (out / "samplesheet.csv").read_text().splitlines()
    assert (first, [row.split(",")[0] for row in rows]) == (f"{header},Batch", listed)


def test_show(command, series, tmp_path):
    before = set(tmp_path.rglob("*"))
    text = command("show", "-i", "GSE1", env={"COLUMNS": 64}).stdout.splitlines()
    assert max(map(len, text)) <= 64
    header = next(line.split() for line in text if line.startswith("sample "))
    assert ("treatment" in header, "tissue" in header) == (True, False)
    assert sum(line.startswith("GSM") for line in text) == 4
    found = json.loads(command("show", "-i", "GSE1", "--where", "treatment=drug", "--json").stdout)
    assert [run for sample in found["samples"] for run in sample["runs"]] == TREATED
    assert found["samples"][0]["bytes"] == sum(
        f.size for r in series.runs["multi"] for f in r.files
    )
    assert set(tmp_path.rglob("*")) == before
