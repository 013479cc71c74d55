"""The user's own FASTQ files: choosing, merging and changing them."""

import csv
import gzip
from pathlib import Path

import pytest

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
