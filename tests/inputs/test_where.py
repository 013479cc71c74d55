import pytest

from adaptiseq_wf.inputs.where import parse_where, select
from adaptiseq_wf.model.errors import InputError

COLUMNS = ("run", "library_strategy", "Cell type", "read_count", "first_public", "age", "asked")
ROWS = [
    dict(zip(COLUMNS, cells, strict=True))
    for cells in (
        ("a", "RNA-Seq", "liver, left lobe", "2000000", "2023-05-01", "3 weeks", "GSE1;GSM1"),
        ("b", "RNA-Seq", "Liver", "900", "2024-01-31 10:00", "2 days", "GSE1"),
        ("c", "WGS", "CD4+ T", "1000000", "2024-06-01", "", "GSE2"),
        ("d", "ATAC-seq", "", "", "", "", "GSE2"),
    )
]


def kept(*tests):
    return "".join(row["run"] for row in select(ROWS, parse_where(tests)))


@pytest.mark.parametrize(
    ("test", "runs"),
    [
        ("library_strategy=rna-seq", "ab"),
        ("Library Strategy == 'RNA-Seq'", "ab"),
        ("library_strategy=WGS, atac-seq", "cd"),
        ("library_strategy!=WGS|ATAC-seq", "ab"),
        ("cell_type=liver", "b"),
        ("cell_type=liver, left lobe", "a"),
        ('cell_type="liver, left lobe",CD4+ T', "ac"),
        ("cell_type!=liver", "acd"),
        ("cell_type~LIVER", "ab"),
        ("cell_type~cd4+,lobe", "ac"),
        ("cell_type!~liver", "cd"),
        ("cell_type=", "d"),
        ("cell_type!=", "abc"),
        ("asked=GSE1", "ab"),
        ("read_count>1e6", "a"),
        ("read_count>=1,000,000", "ac"),
        ("read_count<1M", "b"),
        ("first_public<=2024-01-31", "ab"),
        ("first_public>2023", "bc"),
        ("first_public=2024", "bc"),
        ("first_public!=2024-01", "acd"),
        ("LibraryStrategy=WGS", "c"),
        ("Assay Type=WGS", "c"),
        ("spots>1M", "a"),
    ],
)
def test_a_test_keeps_the_runs_that_meet_it(test, runs):
    assert kept(test) == runs


def test_a_run_must_meet_every_test():
    assert kept("library_strategy=RNA-Seq", "read_count<1e6") == "b"
    assert kept() == "abcd"


@pytest.mark.parametrize(
    ("tests", "said"),
    [
        (["read_count"], "is not a test.*in quotes"),
        (["=liver"], "is not a test"),
        (["read_count=>5"], "is not a test"),
        (["read_count>many"], "needs a number"),
        (["cell_type~"], "needs some text"),
        (["strategy=WGS"], "no column strategy; did you mean library_strategy"),
        (["cell_typ=x"], "did you mean Cell type"),
        (["library_strategy=RNAseq"], "no run meets .* has 'RNA-Seq', 'ATAC-seq', 'WGS'"),
        (["library_strategy=WGS,RNAseq"], "no run has 'rnaseq'"),
        (["run=c", "cell_type=liver"], r"tests before it; Cell type has 'CD4\+ T'$"),
        (["age>2"], "cannot be compared with '2 days', '3 weeks'"),
    ],
)
def test_a_test_that_cannot_be_meant_is_refused(tests, said):
    with pytest.raises(InputError, match=said):
        kept(*tests)


def kept_cells(test, cells, notes=None):
    rows = [{"x": cell} for cell in cells]
    chosen = select(rows, parse_where([test]), notify=([] if notes is None else notes).append)
    return [row["x"] for row in chosen]


def test_a_column_of_the_very_name_wins_over_an_archives_spelling():
    rows = [
        {"sex": "f", "gender": "m", "cd4": "1", "cd4_plus": "2", "dox": "y"},
        {"sex": "m", "gender": "f", "cd4": "2", "cd4_plus": "1", "dox": "n"},
    ]
    for test in ("gender=m", "CD4+=2", "CD4=1", "+dox=y"):
        assert select(rows, parse_where([test])) == rows[:1]


@pytest.mark.parametrize(
    ("test", "meeting", "others"),
    [
        ("x>6", ["8 weeks", "12wk", "7-week-old"], ["1 week", "6 Weeks", "0", "missing"]),
        ("x<=6 weeks", ["6w", "0"], ["10 weeks"]),
        ("x>20g", ["25 g"], ["19.5g"]),
        ("x>3", ["day 10", "D4"], ["day 3"]),
        ("x>=2019-06-01", ["2020", "2019-06", "Jul-2019", "02-Jun-2019"], ["2018", "2019-05"]),
        ("x<=2020-02-29", ["2019", "2020-02"], ["2020-03", "2021"]),
        ("x>2019", ["2020", "2020-01"], ["2019", "2019-12-31"]),
    ],
)
def test_amounts_and_partial_dates_are_compared(test, meeting, others):
    notes = []
    assert kept_cells(test, meeting + others, notes) == meeting
    assert not notes


@pytest.mark.parametrize("test", ["x>2019-06-15", "x<2019-06-15"])
def test_a_date_that_may_lie_on_either_side_is_left_out_with_a_note(test):
    notes = []
    assert len(kept_cells(test, ["2018", "2019", "2019-06", "2020"], notes)) == 1
    (note,) = notes
    assert "leaves out the runs with '2019', '2019-06'" in note


@pytest.mark.parametrize(
    ("test", "cells"),
    [
        ("x>6", ["8 weeks", "9"]),
        ("x>6", ["6-8 weeks", "9 weeks"]),
        ("x>6 days", ["8 weeks"]),
        ("x>6 days", ["8"]),
        ("x>2018-01", ["2019-2020"]),
    ],
)
def test_what_has_no_one_unit_is_not_compared(test, cells):
    with pytest.raises(InputError, match="cannot be compared"):
        kept_cells(test, cells)


@pytest.mark.parametrize(
    ("test", "meant"),
    [
        ("x!=drug,untraeted", "untreated"),
        ("x!=drgu", "drug"),
        ("x!=8", "8 weeks"),
        ("x!~pilto", "pilot"),
        ("x!~pilto study", "pilot study"),
    ],
)
def test_a_mistyped_exclusion_is_refused(test, meant):
    with pytest.raises(InputError, match=f"did you mean '{meant}'"):
        kept_cells(test, ["drug", "untreated", "8 weeks", "liver of the pilot study"])


@pytest.mark.parametrize("values", ["placebo", "mouse 2", "male", "tumour,tumor"])
def test_an_exclusion_with_nothing_near_is_a_note(values):
    notes = []
    left = kept_cells(f"x!={values}", ["mouse 1", "female", "tumor"], notes)
    assert left == ["mouse 1", "female", *["tumor"] * ("tumor" not in values)]
    (note,) = notes
    assert note.startswith(f"no run has '{values.split(',')[0]}'")
