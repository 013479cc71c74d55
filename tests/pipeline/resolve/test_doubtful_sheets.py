"""What a sheet tells apart is not taken for one thing."""

import pytest

from adaptiseq_wf import InputError

ONE, TWO = "SRR0000001", "SRR0000002"


@pytest.fixture
def sheet(archive, tmp_path):
    for id in (ONE, TWO):
        archive.add_run(id, size=1000, experiment="SRX0000001")

    def write(*lines):
        (path := tmp_path / "samples.csv").write_text("".join(f"{line}\n" for line in lines))
        return path

    return write


def test_a_controls_run_is_not_taken_for_the_samples(sheet, fetch):
    with pytest.raises(InputError, match="both 'input' and 'chip' could hold the reads"):
        fetch(samples=sheet("sample,chip,input", f"a,GSM1,{ONE}"))


@pytest.mark.parametrize("merge", [None, "ex"])
def test_a_merge_of_two_conditions_gets_no_row(sheet, fetch, out, merge):
    fetch(samples=sheet("sample,condition,run", f"wt,a,{ONE}", f"wt,a,{TWO}"), merge="name")

    fetch(samples=sheet("sample,condition,run", f"wt,a,{ONE}", f"wt,b,{TWO}"), merge=merge)

    rows = (out / "samplesheet.csv").read_text().splitlines()[1:]
    assert [(ONE in row, row[-1]) for row in rows] == [(True, "a"), (False, "b")]


def test_a_title_is_not_taken_for_its_twin(sheet, fetch):
    samples = sheet("sample,CD4+,CD4-,run", f"a,y,n,{ONE}", f"b,n,y,{TWO}")
    with pytest.raises(InputError, match="write 'CD4-_2'"):
        fetch(samples=samples, where=["CD4-=y"])
    assert [run.name for run in fetch(samples=samples, where=["CD4-_2=y"]).runs] == ["b"]
