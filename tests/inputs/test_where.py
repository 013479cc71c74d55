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
