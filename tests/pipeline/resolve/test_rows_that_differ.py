"""A sample whose rows differ: choosing among them, showing them and merging them."""

import json

import pytest

from adaptiseq_wf import InputError
from adaptiseq_wf.inputs.technical_columns import is_technical

A, B = "SRR1000001", "SRR1000002"


@pytest.fixture
def sheet(archive, tmp_path):
    for id in (A, B):
        archive.add_run(id, "single", size=200)

    def sheet(title, first, second):
        path = tmp_path / "units.csv"
        path.write_text(f"sample,{title},data\nwt,{first},{A}\nwt,{second},{B}\n")
        return str(path)

    return sheet


def test_lanes_are_merged_and_the_report_shows_each_runs_own(fetch, sheet, out):
    assert fetch(samples=sheet("unit_name", "laneA", "laneB"), merge="name").ok
    parts = b"".join((out / f"{id}.fastq.gz").read_bytes() for id in (A, B))
    assert (out / "wt.fastq.gz").read_bytes() == parts
    page = (out / "report.html").read_text()
    assert (page.count("laneA"), page.count("laneB")) == (1, 1)


def test_conditions_are_not_merged_unless_where_leaves_one(fetch, archive, sheet, out):
    path = sheet("Condition", "drug", "none")
    with pytest.raises(InputError, match=r"line 2: wt cannot be merged.*'Condition' \(drug, none"):
        fetch(samples=path, merge="name")
    assert not archive.sent
    result = fetch(samples=path, merge="name", where="condition=none")
    assert [run.accession for run in result.runs] == [B]
    assert (out / "wt.fastq.gz").read_bytes() == (out / f"{B}.fastq.gz").read_bytes()


def test_a_later_merge_blends_no_replicates(fetch, command, sheet, out):
    assert fetch(samples=sheet("replicate", 1, 2)).ok
    done = command("merge", "-e", "name", "-o", str(out))
    assert done.returncode == 1
    assert "'replicate'" in (out / "fail.log").read_text()
    assert not (out / "wt.fastq.gz").exists()


def test_where_chooses_among_local_rows_and_show_joins_the_rest(command, sheet, tmp_path):
    for name in ("a.fq", "b.fq"):
        (tmp_path / name).write_text("@r\nA\n+\nI\n")
    rows = [f"wt,1,{A},", f"wt,2,{B},", "mine,2,,a.fq", "mine,3,,b.fq"]
    (tmp_path / "s.csv").write_text("\n".join(["sample,lane,sra,fq1", *rows]))
    done = command("show", "--samples", str(tmp_path / "s.csv"), "--where", "lane<3", "--json")
    lanes = {one["sample"]: one["attributes"]["lane"] for one in json.loads(done.stdout)["samples"]}
    assert lanes == {"wt": "1; 2", "mine": "2"}


def test_which_titles_are_technical():
    technical = "unit_name Lane LibraryName flow_cell AvgSpotLen size_MB technical_replicate md5"
    biological = "replicate Rep1 diet tumor_size collection_date library_strategy experiment"
    titles = f"{technical} {biological}".split()
    assert [title for title in titles if is_technical(title, ["a", "b"])] == technical.split()
    assert is_technical("experiment", ["SRX1000001", "SRX1000002"])
