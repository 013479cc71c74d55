"""The user's own FASTQ files: choosing, merging and changing them."""

import ast
import bz2
import csv
import gzip
import re
import subprocess
from pathlib import Path

import pytest

import adaptiseq_wf
from adaptiseq_wf import InputError


@pytest.fixture
def series(study, tmp_path):
    return study(tmp_path)


def listed(out):
    with (out / "samplesheet.csv").open() as stream:
        return {row["sample"]: row["fastq_1"] for row in csv.DictReader(stream)}


@pytest.mark.parametrize(
    ("test", "kept"),
    [
        ("batch=y", {"mine", "also-mine"}),
        ("sample=multi,mine", {"multi", "mine"}),
        ("sample=SAMN0000005", {"control"}),
    ],
)
def test_where_sees_the_sheets_names_and_local_rows(fetch, series, out, test, kept):
    assert fetch(samples=series.sheet, where=test).ok
    assert listed(out).keys() == kept


@pytest.mark.parametrize(("test", "told"), [("batch=z", "'x', 'y'"), ("tissue!=liver", "'liver'")])
def test_local_rows_hide_no_slip(fetch, series, test, told):
    with pytest.raises(InputError, match=told):
        fetch(samples=series.sheet, where=test)


def test_a_later_step_merges_an_edited_file_again(command, fetch, series, out, tmp_path):
    fetch(samples=series.sheet, merge="name")
    (tmp_path / "own/b.fq.gz").write_bytes(new := gzip.compress(b"@new\nA\n+\nF\n"))
    assert command("merge", "-e", "name", "-o", out).returncode == 0
    assert Path(listed(out)["also-mine"]).read_bytes() == new
    assert (out / "also-mine.fastq.gz").read_bytes() == new


def test_a_deleted_file_leaves_the_samplesheet_with_a_note(fetch, series, out, tmp_path):
    fetch(samples=series.sheet)
    (tmp_path / "own/b.fq.gz").unlink()
    assert "own/b.fq.gz" in "".join(fetch("SRR0000005").notices)
    assert listed(out).keys() & {"mine", "also-mine"} == {"mine"}


READ = b"@own\nACGT\n+\nFF:F\n"


def sheet_of(folder, files, rows):
    for name, data in files.items():
        (folder / name).write_bytes(data)
    (folder / "own.csv").write_text("\n".join(["sample,accession,fastq_1,fastq_2", *rows]))
    return folder / "own.csv"


def test_plain_and_bzip2_reads_are_merged_into_gzip(fetch, archive, out, tmp_path):
    run = archive.add_run("SRR0000001", "single", 500)
    files = {"a.fq": READ.rstrip(), "b.fq.bz2": bz2.compress(READ * 2), "c.fq": READ}
    rows = ["mixed,SRR0000001", "mixed,,a.fq", "mixed,,b.fq.bz2", "plain,,c.fq"]
    assert fetch(samples=sheet_of(tmp_path, files, rows), merge="name").ok
    merged = {name: gzip.decompress(Path(path).read_bytes()) for name, path in listed(out).items()}
    assert merged == {"mixed": gzip.decompress(run.files[0].data) + READ * 3, "plain": READ}
    assert {name: (tmp_path / name).read_bytes() for name in files} == files


@pytest.mark.parametrize(
    ("second", "told"),
    [
        (gzip.compress(READ * 3), "a.fq.gz has 2 reads, but its mate"),
        (gzip.compress(READ * 2)[:-6], "cannot read"),
    ],
    ids=["uneven", "cut"],
)
def test_broken_mates_are_not_merged(fetch, out, tmp_path, second, told):
    files = {"a.fq.gz": gzip.compress(READ * 2), "b.fq.gz": second}
    result = fetch(samples=sheet_of(tmp_path, files, ["x,,a.fq.gz,b.fq.gz"]), merge="name")
    assert [told in failure.detail for failure in result.failed] == [True]
    assert not list(out.glob("x_*"))


def test_a_refusal_names_the_local_file(fetch, archive, tmp_path):
    archive.add_run("SRR0000001", "paired", 500)
    sheet = sheet_of(tmp_path, {"a.fq": READ}, ["x,SRR0000001", "x,,a.fq"])
    assert f"single: {tmp_path / 'a.fq'}" in fetch(samples=sheet, merge="name").failed[0].detail


def test_cell_rangers_links_follow_the_names_after_another_sheet(command, fetch, series, out):
    fetch(samples=series.sheet)
    for target in ("cellranger", "scrnaseq"):
        assert command("samplesheet", "-o", out, "--for", target).returncode == 0
    series.edit("\nmine,", "\nyours,")
    series.edit("control", "mine")
    fetch(samples=series.sheet)
    links = {link.name.split("_")[0]: link.resolve().name for link in out.glob("cellranger/*_R1_*")}
    assert (links["mine"], links["yours"]) == ("SRR0000005_1.fastq.gz", "a1.fq.gz")
    assert "control" not in links


@pytest.mark.parametrize("name", ["a.bam", "a.fq.xz", "a.tar.gz"])
def test_other_formats_are_refused_with_their_line(fetch, tmp_path, name):
    with pytest.raises(InputError, match=f"line 2: {name} is not FASTQ"):
        fetch(samples=sheet_of(tmp_path, {name: b"x"}, [f"x,,{name}"]))


def test_the_template_counts_reads_however_they_are_packed(needs, tmp_path):
    needs("bzip2")
    files = {"a.fq": READ, "b.fq.gz": gzip.compress(READ), "c.fq.bz2": bz2.compress(READ * 9)}
    sheet_of(tmp_path, files, [])
    template = (Path(adaptiseq_wf.snakefile()).parent / "template/Snakefile").read_text()
    shell = ast.literal_eval(f"({re.search(r'(?s)shell:(.*?)rule ', template)[1]})")
    values = {"input:q": " ".join(files), "output:q": "n", "wildcards.name": "x"}
    shell = re.sub(r"{([\w.:]+)}", lambda match: values[match[1]], shell).format()
    subprocess.run(["bash", "-c", shell], cwd=tmp_path, check=True)
    assert (tmp_path / "n").read_text() == "x\t11\n"


def test_renaming_tells_which_merged_files_are_left_over(fetch, series):
    fetch(samples=series.sheet, merge="name")
    series.edit("multi", "several")
    (notice,) = fetch(samples=series.sheet, merge="name").notices
    assert "multi_1.fastq.gz, multi_2.fastq.gz" in notice


def test_a_sample_that_lacks_a_run_has_no_row(archive, command, fetch, series, out):
    lost = series.runs["multi"][1].files[0].name
    archive.plan(lost, "corrupt", always=True)
    result = fetch(samples=series.sheet, no_sra_fallback=True)
    assert "multi is not whole: it lacks the FASTQ of SRR0000002" in "".join(result.notices)
    assert "multi" not in listed(out) and "control" in listed(out)
    assert "multi is not whole" in command("samplesheet", "-o", out, "--for", "rnaseq").stderr
    assert "multi" not in listed(out)
    archive.plan(lost, "ok")
    assert fetch(samples=series.sheet).ok and "multi" in listed(out)


def test_a_sample_with_a_mistyped_accession_has_no_row(fetch, series, out):
    series.edit("control,", "lone_1,SRR9999999,,,x\ncontrol,")
    assert not fetch(samples=series.sheet).ok
    assert "lone_1" not in listed(out) and "multi" in listed(out)


def test_a_pipeline_gets_no_part_of_an_experiment(command, fetch, series, out):
    fetch("GSE1")
    (out / series.runs["multi"][1].files[0].name).unlink()
    fetch("SRR0000005")
    assert "SRX0000001" in listed(out)
    command("samplesheet", "-o", out, "--for", "rnaseq")
    assert listed(out).keys() == {"SRX0000003", "SRX0000004", "SRX0000005"}
