"""The API as a notebook uses it: DataFrames, printed results, and errors that name keywords."""

import csv
import sys
from pathlib import Path

import pandas
import pytest

import adaptiseq_wf
from adaptiseq_wf import InputError, Result
from adaptiseq_wf.pipeline.resolve import attributes


@pytest.fixture
def runs(archive):
    found = [archive.add_run(f"SRR000000{n}", "single", 2_000) for n in (1, 2, 3)]
    for run, age in zip(found, ("8", "12", ""), strict=True):
        run.attributes = {"tissue": "liver", "age": age} if age else {"tissue": "brain"}
    return found


@pytest.fixture
def loop(archive, out):
    return lambda *ids, **options: adaptiseq_wf.iter_reads(
        ids, output=out, **archive.settings, **options
    )


def sheet_of(out):
    with (out / "samplesheet.csv").open() as stream:
        return list(csv.DictReader(stream))


@pytest.mark.parametrize("drop", [True, False])
def test_a_frame_names_samples_and_keeps_its_cells(runs, fetch, out, drop):
    frame = pandas.DataFrame(
        {
            "sample": ["a", "b"],
            "accession": [["SRR0000001", "SRR0000002"], "SRR0000003"],
            "dose": [10, None],
            "day": pandas.to_datetime(["2020-03-01", None]),
            "note": ['"new", 5\tml', None],
        }
    )

    assert fetch(samples=frame.set_index("sample", drop=drop)).ok

    cells = [(row["sample"], row["dose"], row["note"].lstrip("'")) for row in sheet_of(out)]
    assert cells == [("a", "10", '"new", 5 ml')] * 2 + [("b", "", "")]
    assert [row["day"] for row in sheet_of(out)] == ["2020-03-01", "2020-03-01", ""]


def test_a_later_frame_adds_and_renames_samples(runs, fetch, out):
    for name, run in (("a", 1), ("b", 2), ("c", 2)):
        assert fetch(samples=pandas.DataFrame({"sample": [name], "run": [f"SRR000000{run}"]})).ok

    assert [row["sample"] for row in sheet_of(out)] == ["a", "c"]


def test_faults_in_a_frame_are_placed_in_the_frame(runs, fetch):
    frame = pandas.DataFrame({"sample": ["a", None], "run": ["SRR0000001", "SRR00000O2"]})
    with pytest.raises(InputError, match=r"^DataFrame \w+, line 3: the sample has no name"):
        fetch(samples=frame)
    with pytest.raises(InputError, match="give a DataFrame as `samples`"):
        adaptiseq_wf.fetch(frame)

    (failure,) = fetch(samples=frame.fillna("b"), dry_run=True).failed
    assert "DataFrame" in failure.message and "samples.tsv" not in failure.message


def test_a_sample_has_its_row_and_the_attributes_that_its_runs_share(
    runs, loop, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("own.fastq").write_text("@r\nA\n+\nI\n")
    frame = pandas.DataFrame(
        {
            "sample": ["a", "b", "own"],
            "accession": ["SRR0000001 SRR0000002", "SRR0000003", None],
            "fastq_1": [None, None, Path("own.fastq")],
            "Condition": ["treated", "control", "mine"],
        }
    )

    samples = set(loop(samples=frame))

    assert {one.id: (one.row, one.attributes.get("tissue")) for one in samples} == {
        "a": ({"Condition": "treated"}, "liver"),
        "b": ({"Condition": "control"}, "brain"),
        "own": ({"Condition": "mine"}, None),
    }
    (shared,) = (one.attributes for one in samples if one.id == "a")
    assert shared["platform"] == "ILLUMINA" and not {"age", "read_count"} & shared.keys()


def test_a_loop_has_attributes_after_an_earlier_one_was_left(runs, loop):
    for _ in range(2):
        samples = loop("SRR0000001")
        sample = next(samples)
        samples.close()
        assert (sample.row, sample.attributes["age"]) == ({}, "8")


def test_samples_come_although_the_attributes_never_do(archive, runs, loop, monkeypatch):
    monkeypatch.setattr(attributes, "PATIENCE", 0)
    for service in ("eutils", "ena/xml", "biosamples"):
        archive.plan(service, "hang", always=True)

    (sample,) = loop("SRR0000001")

    assert sample.attributes["platform"] == "ILLUMINA" and "tissue" not in sample.attributes


def test_the_table_has_numbers_as_numbers(archive, runs):
    result = adaptiseq_wf.get_metadata([run.accession for run in runs], **archive.settings)

    table = result.to_pandas()

    assert table.read_count.sum() == sum(run.spots for run in runs)
    assert list(table[table.age > 9].run) == ["SRR0000002"]
    assert list(table.age.isna()) == [False, False, True]


@pytest.mark.parametrize(
    ("title", "cells", "values"),
    [
        ("dose", ["0.5", "-2", "1e-3"], [0.5, -2, 0.001]),
        ("donor", ["007", "8"], ["007", "8"]),
        ("well", ["1E5", "2"], ["1E5", "2"]),
        ("barcode", ["1" * 20], ["1" * 20]),
        ("age", ["8 weeks", "9"], ["8 weeks", "9"]),
        ("given_name", ["1", "2"], ["1", "2"]),
    ],
)
def test_codes_and_names_stay_text(title, cells, values):
    result = Result(output=".", metadata=[{title: cell} for cell in cells])
    assert list(result.to_pandas()[title]) == values


def test_only_the_table_needs_pandas(runs, fetch, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    result = fetch(runs[0], dry_run=True)
    with pytest.raises(ImportError, match="pip install pandas"):
        result.to_pandas()


def test_a_result_prints_in_a_few_lines(runs, fetch, out):
    lines = repr(fetch(*runs, *(f"SRR00000{n}" for n in range(90, 95)))).splitlines()

    assert lines[0] == "Result: 3 runs, not ok" and len(lines) <= 4
    assert lines[1].startswith("  delivered: 3 (") and lines[1].endswith(f"kB) in {out}")
    assert lines[2].endswith("SRR0000092 (not found) and 2 more")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"max_segments": 0}, "`max_segments` must be a whole number"),
        ({"aspera": "a -g b"}, "`aspera` must be true or false, not 'a -g b'"),
        ({"parallel": 2}, '`parallel` needs engine="classic"; the default engine takes `max_seg'),
        ({"format": "sra"}, "`format` contradicts gzip=True"),
        ({"merge": "name"}, "a sheet of them with `samples`"),
        ({"where": "tissue=lung"}, "`where`"),
    ],
)
def test_errors_name_keywords(runs, fetch, options, message):
    with pytest.raises(InputError) as raised:
        fetch(runs[0], **options)
    assert message in str(raised.value) and "--" not in str(raised.value)


def test_errors_of_a_loop_and_a_look_up_name_keywords(archive, runs, loop):
    with pytest.raises(InputError, match="with `samples`"):
        next(loop("SRR0000001", merge="name"))
    with pytest.raises(InputError, match="`where`"):
        adaptiseq_wf.resolve("SRR0000001", where="tissue=lung", **archive.settings)
