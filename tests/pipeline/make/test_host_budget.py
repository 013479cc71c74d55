"""Calls that share a host, and the order in which runs finish."""

import asyncio
import signal

import pytest
from msgspec.structs import replace

from adaptiseq_wf.integrations.snakemake.settings import WrapperSettings
from adaptiseq_wf.model.events import ignore
from adaptiseq_wf.model.manifest import File, Run
from adaptiseq_wf.model.results import Delivery
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline import steps
from adaptiseq_wf.testing import Link


def listed(run):
    files = tuple(File(f.name, f.role, f.url, f.size, f.md5) for f in run.files)
    return Run(accession=run.accession, files=files)


@pytest.mark.parametrize(
    ("kind", "places", "peak"),
    [
        (Settings, [{"output": "a", "cache": "cache"}, {"output": "b", "cache": "cache"}], 4),
        (Settings, [{"output": "a"}, {"output": "a"}], 4),
        (WrapperSettings, [{"output": "a"}, {"output": "b"}], 4),
        (Settings, [{"output": "a"}, {"output": "b"}], 8),
    ],
)
def test_calls_with_a_place_in_common_keep_to_the_cap_together(
    archive, tmp_path, monkeypatch, kind, places, peak
):
    monkeypatch.chdir(tmp_path)
    runs = [listed(archive.add_run(f"SRR{n:07}", size=20_000)) for n in range(1, 9)]
    archive.link = Link(connection_rate=60_000)
    given = {"max_conns_per_host": 4, "max_segments": 1, **archive.settings}

    async def both():
        return await asyncio.gather(
            *(
                steps.download(runs[n::2], kind(**given, **place), ignore)
                for n, place in enumerate(places)
            )
        )

    assert [len(result.delivered) for result in asyncio.run(both())] == [4, 4]
    assert archive.peak == peak


def test_the_first_batch_overtakes_a_later_one_that_was_ready_a_moment_sooner(archive, out):
    runs = [listed(archive.add_run(f"SRR{n:07}", size=20_000)) for n in range(1, 25)]
    archive.link = Link(connection_rate=80_000)
    settings = Settings(output=str(out), max_conns_per_host=4, max_segments=1, **archive.settings)
    ended = []

    async def job(batch, ours):
        await steps.download([replace(run, batch=batch) for run in ours], settings, ignore)
        ended.append(batch)

    async def both():
        later = asyncio.create_task(job("b0002", runs[:16]))
        while not archive.peak:
            await asyncio.sleep(0.01)
        await asyncio.gather(later, job("b0001", runs[16:]))

    asyncio.run(both())
    assert ended == ["b0001", "b0002"]


def test_a_killed_calls_connections_come_free(archive, get, fetch, tmp_path, until):
    stuck, run = (archive.add_run(f"SRR000000{n}", size=20_000) for n in (1, 2))
    archive.link = Link(connection_rate=100)
    process = get.start(stuck, "--cache", "cache", "--max-conns-per-host", 2)
    until(lambda: archive.transfers == 2)
    process.send_signal(signal.SIGKILL)
    process.wait()
    archive.link = Link()
    assert fetch(run, cache=tmp_path / "cache", max_conns_per_host=2).ok
    assert not list(tmp_path.glob("cache/locks/call*"))


class InTurn(Settings, frozen=True):
    in_turn = True


def test_in_turn_the_first_run_is_done_long_before_the_last(archive, out):
    runs = [listed(archive.add_run(f"SRR{n:07}", size=3_500_000 - n * 9000)) for n in range(1, 5)]
    archive.link = Link(connection_rate=2e6, total_rate=16e6)
    sent = {}

    def listen(event):
        if isinstance(event, Delivery):
            sent[event.id] = archive.sent.total()

    settings = InTurn(output=str(out), max_conns_per_host=4, adaptive=False, **archive.settings)
    asyncio.run(steps.download(runs, settings, listen))
    assert [*sent] == [run.accession for run in runs]
    assert sent["SRR0000001"] < 0.55 * sum(run.size for run in runs)
    assert archive.peak >= 4
