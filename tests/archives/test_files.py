"""Roles, names and addresses of the files that an archive lists."""

import random
from urllib.parse import unquote

import pytest
from msgspec.structs import replace

from adaptiseq_wf.inputs.manifest_tsv import read_manifest
from adaptiseq_wf.model.file_names import is_safe_name

RUN = "SRR000001"


@pytest.mark.parametrize(
    "roles",
    [
        {f"{RUN}.fastq.gz": "unpaired", f"{RUN}_2.fastq.gz": "R2", f"{RUN}_1.fastq.gz": "R1"},
        {f"{RUN}_1.fastq.gz": "single"},
        {f"{RUN}_subreads.fastq.gz": "single"},
        {f"{RUN}_subreads.fastq.gz": "single", f"{RUN}_consensus.fastq.gz": "other"},
        {f"{RUN}_1.fastq.gz": "R1", f"{RUN}_3.fastq.gz": "R3", f"{RUN}_4.fastq.gz": "R4"},
        {"s_2_R1_trimmed.fq.gz": "R1", "s_2_R2_trimmed.fq.gz": "R2", "s_I1_001.fq.gz": "index"},
        {f"s_L{lane}_R{mate}.fq.gz": f"R{mate}" for lane in "12" for mate in "12"},
        {"a.cram": "bam", "a.cram.crai": "index", "a.tar.gz": "other"},
    ],
)
def test_roles_come_from_names(replies, ena_table, ena_row, roles):
    replies.to["search"] = ena_table(ena_row(RUN, *roles, kind="submitted"))
    assert replies.ask(RUN, format="submitted").roles(RUN) == roles


def test_one_name_in_two_folders_makes_no_mates(replies, ena_table, ena_row):
    names = [f"{lane}/s_R{mate}.fq.gz" for lane in "ab" for mate in "12"]
    replies.to["search"] = ena_table(ena_row(RUN, *names, kind="submitted"))
    assert list(replies.ask(RUN, format="submitted").roles(RUN).values()) == ["other"] * 4


def test_a_paired_run_with_one_file_is_flagged_and_gets_no_mate(archive, ask):
    archive.add_run(RUN, "single", size=100, library_layout="PAIRED")
    result = ask(RUN)
    assert result.roles(RUN) == {f"{RUN}.fastq.gz": "single"}
    assert "no pair of mates" in result.runs[RUN].flags[0]
    assert "no_mates" in result.manifest


@pytest.mark.parametrize("listed", ["47994_1#1 a?.cram", "47994_1%231 a?.cram"])
def test_names_are_escaped_in_addresses(replies, ena_table, ena_row, listed):
    replies.to["search"] = ena_table(ena_row(RUN, listed, kind="submitted"))
    (file,) = replies.ask(RUN, format="submitted").runs[RUN].files
    assert file.archive_name == "47994_1#1 a?.cram"
    assert file.url == f"{replies.url}/ena_files_url/vol1/{RUN}/47994_1%231%20a%3F.cram"


def test_only_names_that_clash_are_changed(replies, ena_table, ena_row):
    listed = {"SRR000001": ["reads.bam", "own.bam"], "SRR000002": ["READS.bam", "fail.log"]}
    rows = [ena_row(run, *names, kind="submitted") for run, names in listed.items()]
    replies.to["search"] = ena_table(*rows)
    result = replies.ask(*listed, format="submitted")
    assert set(result.roles("SRR000001")) == {"SRR000001_reads.bam", "own.bam"}
    assert set(result.roles("SRR000002")) == {"SRR000002_READS.bam", "SRR000002_fail.log"}
    assert "renamed" in result.runs["SRR000002"].flags[0]


HOSTILE = [
    *("..", ".", "", "../../x.bam", "..\\x.bam", ".cache", "-rf", "=1+1", "~", "x.bam", "X.BAM"),
    *("manifest.tsv", "x.bam.part", "x.bam.part.meta", "a\x00b", "a\x1b[2Jb", "a\nb", " x.bam "),
    *("é" * 300, "e\u0301.bam", "\u00e9.bam", "100%25.bam", "lane/x.bam"),
    *("SRR000001_x.bam", "SRR000002_x.bam", "SRR000001.2_x.bam", "srr000001_x.bam"),
]


@pytest.mark.parametrize("seed", range(15))
def test_hostile_names_stay_inside_and_apart(replies, ena_row, tmp_path, seed):
    chance = random.Random(seed)
    listed = {f"SRR00000{n}": chance.sample(HOSTILE, chance.choice([1, 2, 9])) for n in range(1, 7)}
    rows = [ena_row(run, *names, kind="submitted") for run, names in listed.items()]
    replies.to["search"] = lambda form: chance.sample(rows, len(rows))
    result = replies.ask(*listed, format="submitted")
    files = [file for run in result.runs.values() for file in run.files]
    assert all(is_safe_name(file.name) for file in files)
    assert len({file.name.casefold() for file in files}) == sum(map(len, listed.values()))
    base = f"{replies.url}/ena_files_url/vol1/"
    assert {unquote(file.url.removeprefix(base)) for file in files} == {
        f"{run}/{name}" for run, names in listed.items() for name in names
    }
    assert replies.ask(*reversed(listed), format="submitted").manifest == result.manifest
    (tmp_path / "manifest.tsv").write_text(result.manifest, encoding="utf-8")
    again = read_manifest(tmp_path / "manifest.tsv")
    assert {file for run in again for file in run.files} == {
        replace(f, archive_name="") for f in files
    }
