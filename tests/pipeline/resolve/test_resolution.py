"""Resolving only what is new, and histories that must end as a fresh request does."""

import asyncio
import random

import pytest
from histories import History

from adaptiseq_wf.model.accessions import Request
from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.model.events import ignore
from adaptiseq_wf.model.results import Failure
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.resolve.attributes import KnownAttributes
from adaptiseq_wf.pipeline.resolve.lookup import look_up
from adaptiseq_wf.pipeline.resolve.resolution import Resolution
from adaptiseq_wf.store.output_dir import OutputDir


@pytest.fixture
def folder(out):
    return OutputDir(out, print)


@pytest.fixture
def ask(archive, folder):
    def ask(earlier, *accessions, again=False, **options):
        settings = Settings(format="fastq.gz", retry_wait=0.001, **archive.settings | options)
        archive.requests.clear()
        request, attributes = Request(accessions), KnownAttributes(folder)
        work = look_up(request, earlier, folder, settings, ignore, attributes, again=again)
        return asyncio.run(work)

    return ask


def test_step_by_step_gives_what_asking_at_once_gives(archive, ask):
    runs = [archive.add_run(f"SRR000000{n}", project="PRJNA000001") for n in (1, 2)]
    archive.add_series("GSE0001", {"GSM0001": runs[:1]})
    found = Resolution()
    for accessions in (
        ["SRR0000001"],
        ["SRR0000001", "GSE0001"],
        ["GSE0001", "PRJNA000001"],
        ["PRJNA000001"],
    ):
        found, afresh = ask(found, *accessions), ask(Resolution(), *accessions)
        assert found.metadata == afresh.metadata
        assert [(run.files, run.asked, run.geo_samples) for run in found.runs] == [
            (run.files, run.asked, run.geo_samples) for run in afresh.runs
        ]
    assert [run.batch for run in found.runs] == ["b0001", "b0002"]
    assert ask(found, "PRJNA000001") == found
    assert not archive.requests


def test_an_outage_takes_no_known_run_away(archive, ask):
    archive.add_run("SRR0000001", project="PRJNA000001")
    known = ask(Resolution(), "PRJNA000001")
    archive.plan("ena", 500, always=True)

    found = ask(known, "PRJNA000001", again=True)

    assert found.runs == known.runs
    assert [(f.id, f.cause) for f in found.failures] == [("PRJNA000001", Cause.LOOKUP)]
    archive.lift()
    assert ask(found, "PRJNA000001").failures == []


def test_a_project_that_could_not_be_checked_is_asked_about_again(archive, ask):
    archive.add_run("SRR0000001")
    archive.add_run("SRR0000002", ena="absent")
    for service in ("eutils", "trace", "sdl"):
        archive.plan(service, 500, always=True)
    first = ask(Resolution(), "SRP000001")
    archive.lift()

    assert (len(first.runs), len(ask(first, "SRP000001").runs)) == (1, 2)


def test_a_run_that_failed_is_looked_up_again(archive, ask, folder):
    run = archive.add_run("SRR0000001", "single", project="PRJNA000001")
    known = ask(Resolution(), "PRJNA000001")
    run.files[0].change()
    assert ask(known, "PRJNA000001").runs == known.runs

    folder.log_failures([Failure(run.accession, Cause.TRANSFER, "")])

    assert ask(known, "PRJNA000001").runs[0].files[0].md5 == run.files[0].md5


def test_a_new_mirror_serves_what_is_not_yet_delivered(archive, ask):
    archive.add_run("SRR0000001", "single")
    found = ask(ask(Resolution(), "SRR0000001"), "SRR0000001", ena_files_url="http://127.0.0.1:1")
    assert found.runs[0].files[0].url.startswith("http://127.0.0.1:1/")


def test_a_name_that_comes_to_clash_changes_without_a_download(archive, fetch, out):
    for number in (1, 2):
        archive.add_run(f"ERR000000{number}", submitted={"reads.bam": bytes([number]) * 5000})
    fetch("ERR0000001", format="submitted", gzip=False)
    archive.sent.clear()

    assert fetch("ERR0000001", "ERR0000002", format="submitted", gzip=False).ok

    found = {path.name: path.read_bytes()[0] for path in out.glob("*.bam*")}
    assert found == {"ERR0000001_reads.bam": 1, "ERR0000002_reads.bam": 2}
    assert archive.sent["reads.bam"] < 10_000


@pytest.mark.parametrize("seed", range(6))
def test_any_history_of_the_command_ends_as_a_fresh_request(archive, fetch, logs, tmp_path, seed):
    """The command adds to its folder, so the final list is all that was ever asked for."""
    history = History(archive, random.Random(seed), settings=[{}, {"merge": "ex"}])
    asked = set()
    for _ in range(6):
        history.step(tmp_path / "out")
        asked.update(history.accessions)
        fetch(*history.accessions, **history.settings)
    archive.lift()

    def outcome(folder):
        result = fetch(*asked, output=tmp_path / folder, merge="ex")
        paths = (path for paths in result.paths.values() for path in paths)
        return {path.name: path.read_bytes() for path in paths}, logs(tmp_path / folder)

    assert outcome("out") == outcome("fresh")
