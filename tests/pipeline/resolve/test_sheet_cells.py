"""The cells that go into a user's sheet and out of it, and the archive's words in --where."""

import csv

import pytest


@pytest.fixture(autouse=True)
def quick_lookups(monkeypatch):
    monkeypatch.setenv("NCBI_API_KEY", "made-up")  # which allows more look-ups a second


def table(path):
    with path.open() as stream:
        return list(csv.DictReader(stream))


def test_only_formulas_are_changed_and_a_note_names_them(fetch, archive, out, tmp_path):
    archive.add_run("SRR0000001", size=500)
    sheet = tmp_path / "s.csv"
    sheet.write_text(
        'sample,accession,adapters,+/- dox,said,=1+1\na,SRR0000001,-a ACGT,+dox,"""hi""",-f(x)\n'
    )
    (note,) = fetch(samples=sheet).notices
    (row,) = table(out / "samplesheet.csv")
    own = {"adapters": "-a ACGT", "+/- dox": "+dox", "said": '"hi"', "'=1+1": "'-f(x)"}
    assert row.items() >= own.items()
    assert "apostrophe before '-f(x)', '=1+1'," in note


def test_where_takes_the_archives_words_and_judges_an_exclusion_by_all_runs(fetch, archive):
    for n, (layout, gender, group) in enumerate(
        [("paired", "male", "case a"), ("paired", "female", "case a"), ("single", "male", "case b")]
    ):
        attributes = {"gender": gender, "group": group}
        archive.add_run(f"SRR000000{n}", layout, 500, attributes=attributes, project="PRJNA1")
    result = fetch("PRJNA1", where=["layout=paired", "gender=male", "group!=case b,pilot"])
    assert [one.id for one in result.delivered] == ["SRR0000000"]
    assert result.notices[0].startswith("no run has 'pilot', which")


def test_the_sheet_from_show_is_one_that_samples_takes(command, fetch, archive, out, tmp_path):
    titles = ["CD4+ cells, Zürich", "liver", "Liver", "lung", "lung 1", "SRR0000001", "../=x"]
    for n, title in enumerate(titles, 1):
        attributes = {"tissue": "any", "dose": f"+{n} mg", "fastq": f"{n}.fq"}
        ids = {"project": "PRJNA1", "sample": f"SAMN0000000{n}"}
        for run in {1: (1, 8)}.get(n, (n,)):
            archive.add_run(f"SRR000000{run}", size=500, title=title, attributes=attributes, **ids)
    shown = command("show", "PRJNA1", "--csv")
    assert shown.stdout.splitlines()[:2] == [
        "sample,accession,dose,fastq_attribute,sample_title",
        'CD4_plus_cells_Zurich,SRR0000001,+1 mg,1.fq,"CD4+ cells, Zürich"',
    ]
    (tmp_path / "s.csv").write_text(shown.stdout)

    assert fetch(samples=tmp_path / "s.csv", merge="name").ok

    rows = table(out / "samplesheet.csv")
    assert {row["sample"]: (row["run_accession"], row["dose"]) for row in rows} == {
        "CD4_plus_cells_Zurich": ("SRR0000001;SRR0000008", "+1 mg"),
        "liver_SAMN00000002": ("SRR0000002", "+2 mg"),
        "Liver_SAMN00000003": ("SRR0000003", "+3 mg"),
        "lung": ("SRR0000004", "+4 mg"),
        "lung_1_SAMN00000005": ("SRR0000005", "+5 mg"),
        "SRR0000001_SAMN00000006": ("SRR0000006", "+6 mg"),
        "x": ("SRR0000007", "+7 mg"),
    }


def test_init_lists_the_chosen_runs_and_keeps_strategies_apart(command, archive, tmp_path):
    ids = {"project": "PRJNA1", "sample": "SAMN00000001"}
    for n, strategy in enumerate(("RNA-Seq", "ATAC-seq", "WGS"), 1):
        run = archive.add_run(f"SRR000000{n}", size=500, title="liver", **ids)
        run.library_strategy = strategy
    assert command("init", "p", "-i", "PRJNA1", "-i", "SRR0000009").returncode == 1
    assert not (tmp_path / "p").exists()

    assert command("init", "p", "-i", "PRJNA1", "--where", "library_strategy!=WGS").returncode == 0

    assert (tmp_path / "p/Snakefile").exists()
    assert (tmp_path / "p/samples.csv").read_text().splitlines() == [
        "sample,accession,library_strategy",
        "liver_ATAC_seq,SRR0000002,ATAC-seq",
        "liver_RNA_Seq,SRR0000001,RNA-Seq",
    ]
