"""--first-runs: which runs it takes, and the samples that it cuts."""

import csv

import pytest

from adaptiseq_wf.model.flags import Flag


def ids(result):
    return [run.accession for run in result.runs]


def partial(out):
    rows = csv.DictReader((out / "samplesheet.csv").read_text().splitlines())
    return {row["sample"]: row.get("partial") for row in rows}


def test_the_order_is_the_lists_and_then_the_numbers_after_where(archive, fetch):
    def add(accession, tissue, study="SRP000001"):
        return archive.add_run(accession, "single", 900, study=study, attributes={"tissue": tissue})

    runs = [add("SRR10000000", "liver"), add("SRR9999999", "liver"), add("SRR0000001", "gut")]
    last = add("SRR20000000", "liver", "SRP000002")
    result = fetch(last, "SRP000001", first_runs=2, where="tissue=liver")
    assert set(ids(result)) == {last.accession, runs[1].accession}
    assert archive.sent.keys() & {r.files[0].name for r in (*runs, last)} == {
        last.files[0].name,
        runs[1].files[0].name,
    }
    assert ids(fetch("SRP000001", last, first_runs=1)) == [runs[2].accession]
    result = fetch(last, "SRP000001")
    assert len(result.delivered) == 4
    assert not any(one.flags for one in result.delivered)


def test_a_merge_that_it_cuts_passes_for_no_whole_one(archive, fetch, out, logs):
    runs = [
        archive.add_run(f"SRR000000{n}", "single", 900, experiment=f"SRX000000{(n + 1) // 2}")
        for n in (1, 2, 3, 4)
    ]
    data, merged = [run.files[0].data for run in runs], out / "SRX0000002.fastq.gz"
    fetch(*runs, first_runs=3, merge="ex")
    assert merged.read_bytes() == data[2]
    assert partial(out) == {"SRX0000001": "false", "SRX0000002": "true"}
    assert Flag.SAMPLE_CUT in logs()[0]["SRX0000002"]

    fetch(*runs, merge="ex")
    files, lines = set(out.iterdir()), logs()
    assert merged.read_bytes() == data[2] + data[3]
    assert partial(out) == {"SRX0000001": None, "SRX0000002": None}
    assert not any("--first-runs" in line for line in lines[0].values())

    fetch(*runs, first_runs=3, merge="ex")
    assert merged.read_bytes() == data[2] + data[3]
    assert (out / f"partial_{merged.name}").read_bytes() == data[2]
    assert not fetch(*runs, merge="ex").received
    assert (set(out.iterdir()), logs()) == (files, lines)
    assert len(files) == 4 + 2 + 8


@pytest.mark.parametrize("database", ["ena", "sra"])
def test_a_merge_of_runs_that_were_in_place_is_partial_just_while_it_is_cut(
    archive, fetch, out, needs, database
):
    needs("fasterq-dump", "latf-load")
    runs = [
        archive.add_run(f"SRR000000{n}", "single", 900, experiment="SRX0000001") for n in (1, 2)
    ]

    def is_cut(**options):
        result = fetch(*runs, database=database, merge="ex", **options)
        return [Flag.SAMPLE_CUT in one.flags for one in result.delivered if one.parts]

    fetch(*runs, database=database)
    assert (is_cut(first_runs=1), is_cut()) == ([True], [False])
    assert sorted(path.name for path in out.glob("*SRX*")) == ["SRX0000001.fastq.gz"]


def test_a_study_that_it_cuts_is_partial(archive, fetch, out):
    runs = [archive.add_run(f"SRR000000{n}", "single", 900) for n in (1, 2)]
    fetch(*runs, first_runs=1, merge="st")
    assert list(partial(out).values()) == ["true"]


def test_named_samples_go_in_the_order_of_the_sheet(study, fetch, out, tmp_path):
    mine = study(tmp_path)
    result = fetch(samples=mine.sheet, first_runs=1, first_reads=2)
    assert ids(result) == [mine.runs["multi"][0].accession]
    assert partial(out) == {"multi": "true", "mine": "false", "also-mine": "false"}
    fetch(samples=mine.sheet, first_runs=3)
    assert partial(out) == dict.fromkeys(["multi", "lone_1", "mine", "also-mine"])
    assert mine.is_untouched


def test_the_rows_of_a_sample_need_not_be_next_to_each_other(archive, fetch, tmp_path):
    for number in (1, 2, 3):
        archive.add_run(f"SRR000000{number}", "single", 3000)
    sheet = tmp_path / "samples.csv"
    sheet.write_text("sample,accession\na,SRR0000001\nb,SRR0000003\na,SRR0000002\n")
    assert ids(fetch(samples=sheet, first_runs=2)) == ["SRR0000001", "SRR0000003"]
