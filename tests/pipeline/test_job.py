import asyncio
from itertools import pairwise

from adaptiseq_wf.model.events import ignore
from adaptiseq_wf.model.results import Traffic
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.job import Job


def test_a_long_runs_timeline_stays_short_and_even_and_ends_on_the_last_reading():
    async def watch():
        async with Job(Settings(), ignore) as job:
            for tick in range(20_000):
                job.emit(Traffic(tick, tick, 0, (), ()))
            return await job.finish()

    result = asyncio.run(watch())
    times = [reading.seconds for reading in result.timeline]
    assert 300 <= len(times) <= 601
    assert (times[0], times[-1], result.received) == (0, 19_999, 19_999)
    assert len({later - earlier for earlier, later in pairwise(times[:-1])}) == 1
