"""Resolving only what is new, without Snakemake."""

import asyncio

import pytest

from adaptiseq_wf.integrations.snakemake.answers import Answers, answer, still_answered
from adaptiseq_wf.model.accessions import Request
from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.model.events import ignore
from adaptiseq_wf.model.results import Failure
from adaptiseq_wf.model.settings import Settings


@pytest.fixture
def ask(archive):
    def ask(earlier, *accessions, again=False, failed=(), format="fastq.gz"):
        settings = Settings(format=format, retry_wait=0.001, **archive.settings)
        request = Request(accessions)
        answered = frozenset() if again else still_answered(earlier, request, settings, failed)
        archive.requests.clear()
        return asyncio.run(answer(earlier, request, answered, settings, ignore))

    return ask


def test_step_by_step_gives_what_asking_at_once_gives(archive, ask):
    runs = [archive.add_run(f"SRR000000{n}", project="PRJNA000001") for n in (1, 2)]
    archive.add_series("GSE0001", {"GSM0001": runs[:1]})
    found = Answers()
    for accessions in (
        ["SRR0000001"],
        ["SRR0000001", "GSE0001"],
        ["GSE0001", "PRJNA000001"],
        ["PRJNA000001"],
    ):
        found, afresh = ask(found, *accessions), ask(Answers(), *accessions)
        assert found.metadata == afresh.metadata
        assert [(run.files, run.asked, run.geo_samples) for run in found.runs] == [
            (run.files, run.asked, run.geo_samples) for run in afresh.runs
        ]
    assert [run.batch for run in found.runs] == ["b0001", "b0002"]


def test_an_outage_takes_no_known_run_away(archive, ask):
    archive.add_run("SRR0000001", project="PRJNA000001")
    known = ask(Answers(), "PRJNA000001")
    archive.plan("ena", 500, always=True)

    found = ask(known, "PRJNA000001", again=True)

    assert found.runs == known.runs
    assert [(f.id, f.cause) for f in found.failures] == [("PRJNA000001", Cause.LOOKUP)]
    archive.lift()
    assert ask(found, "PRJNA000001").failures == []


def test_a_file_that_changed_at_the_archive_is_looked_up_again(archive, ask):
    run = archive.add_run("SRR0000001", "single", project="PRJNA000001")
    known = ask(Answers(), "PRJNA000001")
    run.files[0].change()
    assert ask(known, "PRJNA000001").runs == known.runs

    found = ask(known, "PRJNA000001", failed=[Failure(run.accession, Cause.STALE, "")])

    assert found.runs[0].files[0].md5 == run.files[0].md5


def test_a_later_run_does_not_take_an_earlier_ones_file_name(archive, ask):
    for number in (1, 2):
        archive.add_run(f"ERR000000{number}", submitted={"reads.bam": bytes([number]) * 9})
    first = ask(Answers(), "ERR0000001", format="submitted")

    both = ask(first, "ERR0000001", "ERR0000002", format="submitted")

    assert [run.files[0].name for run in both.runs] == ["reads.bam", "ERR0000002_reads.bam"]
