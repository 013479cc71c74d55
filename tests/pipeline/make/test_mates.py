"""Files that do not pair up are never passed on as mates: in sheets, steps, merges and trials."""

import csv
import gzip
import json

import pytest

from adaptiseq_wf.fastq import concatenate
from adaptiseq_wf.fastq.counts import uneven_mates
from adaptiseq_wf.integrations.nextflow.items import items_of
from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.model.file_names import roles_by_name
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.results import DeliveredFile


def fastq(spots, name=b"r"):
    return gzip.compress(b"".join(b"@%b.%d\nACGT\n+\nF:F:\n" % (name, n) for n in spots))


def sheet(out):
    return list(csv.DictReader((out / "samplesheet.csv").read_text().splitlines()))


def with_spots(archive, accession, *spots, **options):
    run = archive.add_run(accession, size=2000, **options)
    for file, some in zip(run.files, spots, strict=True):
        file.change(fastq(some))
    return run


@pytest.mark.parametrize("first_reads", [None, 10])
def test_mates_out_of_step_get_no_paired_row(archive, fetch, out, first_reads):
    run = with_spots(archive, "CRR000001", range(1, 21), range(2, 22))
    result = fetch(run, first_reads=first_reads)
    [delivery], [row] = result.delivered, sheet(out)
    assert Flag.NAMES_OUT_OF_STEP in delivery.flags
    assert (row["fastq_1"], row["fastq_2"], row["fastq_other"].count(".gz")) == ("", "", 2)
    [item] = items_of(result.runs, {delivery.id: delivery})
    assert (item.reads, len(item.other)) == ([], 2)
    [failure] = fetch(run, first_reads=first_reads, exec="cat {r1} {r2}").failed
    assert "needs {files}" in failure.message


@pytest.mark.parametrize("prefix", ["CR", "SR"])
def test_a_merge_refuses_a_run_whose_mates_are_uneven(archive, fetch, out, prefix):
    """The sums are even, and so are the first names."""
    group = f"{prefix}X000001"
    with_spots(archive, f"{prefix}R000001", range(22), range(20), experiment=group)
    with_spots(archive, f"{prefix}R000002", range(20), range(22), experiment=group)
    with_spots(archive, f"{prefix}R000003", range(20), range(20), experiment=group)
    [failure] = fetch(group, merge="ex").failed
    assert (failure.id, failure.cause) == (group, Cause.MERGE)
    assert "has 22 reads, but its mate" in failure.message
    assert not list(out.glob(f"{group}*"))
    assert [bool(row["fastq_2"]) for row in sheet(out)] == [False, False, True]
    assert fetch(group).ok
    assert [bool(row["fastq_2"]) for row in sheet(out)] == [False, False, True]


def test_each_lane_is_counted_by_itself():
    reads = {"a_L001_R1.fq": 5, "a_L001_R2.fq": 4, "a_L002_R1.fq": 4, "a_L002_R2.fq": 5}
    files = [DeliveredFile(name, role, 0) for name, role in roles_by_name(reads).items()]
    assert uneven_mates(files, reads) == "a_L001_R1.fq has 5 reads, but its mate a_L001_R2.fq has 4"


def test_a_merge_does_not_count_a_conversion_again(archive, fetch, needs, monkeypatch):
    needs("fasterq-dump", "latf-load")
    monkeypatch.setattr(concatenate, "count_reads", None)
    result = fetch(archive.add_run("SRR000001", size=2000), merge="ex", database="sra")
    assert [len(one.files) for one in result.delivered if one.parts] == [2]


def test_a_trial_takes_the_first_pairs_if_the_first_spots_are_unpaired(archive, fetch, out):
    run = archive.add_run("SRR000001", "three", 2000)
    for file in run.files:
        file.change(fastq(range(1, 21) if file.role == "unpaired" else range(21, 41), b"SRR000001"))
    assert fetch(run, first_reads=5).ok
    [row] = sheet(out)
    for column in ("fastq_1", "fastq_2"):
        with gzip.open(row[column]) as reads:
            assert reads.read().split()[::4] == [b"@SRR000001.%d" % n for n in range(21, 26)]


def test_a_trial_fails_if_the_archives_mate_is_empty(archive, fetch):
    [failure] = fetch(with_spots(archive, "CRR000001", range(9), ()), first_reads=5).failed
    assert "it has no read in CRR000001" in failure.message


def test_verify_counts_reads_against_mates_and_the_archive(archive, fetch, command, out):
    sound = archive.add_run("SRR000001", "three", 4000)
    assert fetch(sound, merge="ex").ok
    assert fetch(archive.add_run("SRR000002", size=4000), first_reads=3).ok
    done = command("verify", "-o", out, "--reads")
    assert (done.returncode, "No count disagrees" in done.stdout) == (0, True)

    short = with_spots(archive, "SRR000003", range(7), range(7))
    uneven = with_spots(archive, "CRR000004", range(7), range(6))
    assert fetch(short, uneven).ok
    done = command("verify", "-o", out, "--reads", "--json")
    found = json.loads(done.stdout)
    assert (done.returncode, found["ok"], found["damaged"]) == (1, False, [])
    assert found["reads"]["SRR000002_2.fastq.gz"] == 3
    first, second = (file.name for file in uneven.files)
    assert found["miscounted"] == {
        "CRR000004": f"{first} has 7 reads, but its mate {second} has 6",
        "SRR000003": f"its files hold 7 spots, but the archive lists {short.spots}",
    }
    fetch(uneven)
    assert [row["fastq_2"] for row in sheet(out) if row["run_accession"] == "CRR000004"] == [""]
