"""The user's own FASTQ files: choosing, merging and changing them."""

import csv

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
