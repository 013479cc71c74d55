"""When ENA is called slow, and when something else keeps the user waiting."""

import pytest

from adaptiseq_wf.model.manifest import File
from adaptiseq_wf.model.results import FileProgress, Traffic
from adaptiseq_wf.pipeline.make import slow_ena
from adaptiseq_wf.testing import Link
from adaptiseq_wf.transfer.attempts import DENIED


def said_at(held, size=1e11, name="at ENA", held_back=False, seconds=range(100)):
    """When slowness is first told, if the file `name` has `held(second)` bytes."""
    slow = slow_ena.SlowEna()
    readings = (Traffic(s, held(s), 0, (FileProgress(name, held(s), size),), ()) for s in seconds)
    with slow.watching([File("at ENA", "single", "", size)]):
        return next(
            (r.seconds for r in readings if slow.is_lasting(r, is_held_back=held_back)), None
        )


def crawl(second):
    return second * 1e6


def test_only_a_lasting_slowness_is_worth_a_word():
    assert said_at(crawl) == 30
    assert said_at(crawl, size=5e7) is None
    assert said_at(crawl, held_back=True) is None
    assert said_at(lambda second: second * 5e7) is None


def test_only_the_time_in_which_enas_bytes_arrive_counts():
    assert said_at(lambda second: 0) is None
    assert said_at(lambda second: max(0, second - 25) * 5e7) is None
    assert said_at(lambda second: crawl(max(0, second - 25))) == 55
    assert said_at(crawl, name="at NCBI") is None
    assert said_at(lambda second: min(second, 9) * 5e7, seconds=[*range(9), 3600]) is None


@pytest.mark.parametrize(("database", "times"), [("ena", 1), ("any", 0)])
def test_a_slow_default_run_says_once_that_there_is_another_way(
    archive, fetch, monkeypatch, database, times
):
    monkeypatch.setattr(slow_ena, "LONG", 0.1)
    run = archive.add_run("SRR0000001", size=100_000, ncbi="absent")
    archive.link = Link(total_rate=120_000)
    assert fetch(run, database=database).notices.count(slow_ena.ADVICE) == times


@pytest.mark.parametrize("status", [404, 429, 500, 503])
def test_waiting_to_ask_again_is_not_slowness(archive, fetch, monkeypatch, status):
    monkeypatch.setattr(slow_ena, "LONG", 0.1)
    run = archive.add_run("SRR0000001", "single", size=5_000, ncbi="absent")
    archive.plan(run.files[0].name, status, always=True)
    result = fetch(run, retry_wait=0.3 if status == 500 else 0.02, outage_timeout=1)
    assert [failure.id for failure in result.failed] == [run.accession]
    assert slow_ena.ADVICE not in result.notices
    assert sum(DENIED in notice for notice in result.notices) == (status == 404)
