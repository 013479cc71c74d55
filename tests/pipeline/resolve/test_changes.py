"""Without a lock, a start names what the archive has changed, and keeps what it has withdrawn."""

import pytest

from adaptiseq_wf import Cause
from adaptiseq_wf.model.flags import Flag

LOOKUPS = ("ena", "eutils", "sdl")


@pytest.fixture
def runs(archive):
    samples = ("SAMN01", "SAMN01", "SAMN02")
    return [
        archive.add_run(f"SRR000000{n}", "single", 3000, sample=sample, project="PRJNA1")
        for n, sample in enumerate(samples, 1)
    ]


def withdraw(run):
    run.ena = run.ncbi = "absent"


def kinds(result):
    return {change.id: change.kind for change in result.changes}


def test_the_summary_names_each_change_once(archive, runs, get, out, logs, arrived):
    get("PRJNA1")
    runs[0].files[0].change()
    withdraw(runs[2])
    new = archive.add_run("SRR0000004", "single", 3000, sample="SAMN01", project="PRJNA1")

    said = get("PRJNA1").stderr

    assert "SRR0000001: ENA has replaced SRR0000001.fastq.gz" in said
    assert "SRR0000003 is no longer listed under PRJNA1" in said
    assert "SRR0000004 was added: the sample SAMN01 has gained a run" in said
    assert arrived(*runs, new)
    assert Flag.WITHDRAWN in logs()[0]["SRR0000003"]
    again = get("PRJNA1").stderr
    assert "Changed at the archives" not in again and Flag.WITHDRAWN in again


def test_a_run_that_is_listed_again_loses_its_flag(runs, fetch, logs):
    fetch("PRJNA1")
    withdraw(runs[2])
    assert kinds(fetch("PRJNA1")) == {"SRR0000003": "withdrawn"}
    runs[2].ena, runs[2].ncbi = "fastq", "full"
    assert not fetch("PRJNA1").changes
    assert logs()[0]["SRR0000003"] == "md5"


def test_a_withdrawn_run_stays_in_its_merge(runs, fetch, out):
    fetch("PRJNA1", merge="sa")
    withdraw(runs[1])
    result = fetch("PRJNA1", merge="sa")
    assert result.ok and kinds(result) == {"SRR0000002": "withdrawn"}
    assert (out / "SAMN01.fastq.gz").read_bytes() == runs[0].files[0].data + runs[1].files[0].data


def test_a_withdrawn_run_that_never_came_leaves_the_tables(archive, runs, fetch, out, logs):
    archive.plan(runs[1].files[0].name, 404, always=True)
    assert not fetch("PRJNA1", merge="sa", no_sra_fallback=True).ok
    withdraw(runs[1])

    result = fetch("PRJNA1", merge="sa", no_sra_fallback=True)

    assert result.ok and kinds(result) == {"SRR0000002": "withdrawn"}
    assert "SRR0000002" not in (out / "manifest.tsv").read_text() and not logs()[1]


def test_a_whole_project_that_is_withdrawn_keeps_its_reads(runs, fetch, arrived):
    fetch("PRJNA1")
    for run in runs:
        withdraw(run)
    result = fetch("PRJNA1")
    assert result.ok and set(kinds(result).values()) == {"withdrawn"} and arrived(*runs)


@pytest.mark.parametrize("down", [LOOKUPS, LOOKUPS[:1], LOOKUPS[1:]])
def test_an_outage_is_no_withdrawal_and_its_end_is_no_gain(archive, runs, fetch, needs, logs, down):
    needs("fasterq-dump", "latf-load")
    archive.add_run("SRR0000004", "single", 3000, project="PRJNA1", ena="absent")
    assert len(fetch("PRJNA1").delivered) == 4
    for service in down:
        archive.plan(service, 503, always=True)
    assert not fetch("PRJNA1").changes
    assert not any(Flag.WITHDRAWN in line for line in logs()[0].values())
    archive.lift()
    result = fetch("PRJNA1")
    assert len(result.delivered) == 4 and not result.changes


def test_an_empty_answer_of_ena_alone_is_no_withdrawal(runs, fetch):
    fetch("PRJNA1", no_sra_fallback=True)
    for run in runs:
        run.ena = "absent"
    result = fetch("PRJNA1", no_sra_fallback=True)
    assert not result.changes and [one.cause for one in result.failed] == [Cause.NOT_FOUND]


def test_another_selection_or_format_is_no_change(runs, fetch):
    fetch("PRJNA1", where="sample=SAMN02")
    assert not fetch("PRJNA1").changes
    assert not fetch("PRJNA1", where="sample=SAMN01").changes
    assert not fetch("PRJNA1", gzip=False, format="sra", metadata=True).changes


def test_where_takes_a_withdrawn_run_out_at_every_start(runs, fetch):
    fetch("PRJNA1")
    withdraw(runs[2])
    for _ in range(3):
        assert len(fetch("PRJNA1", where="run!=SRR0000003").delivered) == 2
