"""Rate limits, on a virtual clock."""

import asyncio
import random

import pytest

from adaptiseq_wf.net.rate import WINDOW, RateLimit


class Clock:
    now = 0.0

    def __call__(self):
        return self.now

    async def sleep(self, seconds):
        await asyncio.sleep(0)
        self.now += seconds


async def send(limit, clock):
    await limit.wait()
    return clock.now


@pytest.fixture
def _no_rate_limits():
    """Takes the place of the fixture that lifts the limits for all other tests."""


@pytest.mark.parametrize("per_second", [3, 10, 25])
def test_no_second_holds_more_than_the_limit(per_second):
    async def bursts():
        clock, chance, times = Clock(), random.Random(per_second), []
        limit = RateLimit(per_second, clock, clock.sleep)
        for _ in range(50):
            times += await asyncio.gather(
                *(send(limit, clock) for _ in range(chance.randrange(40)))
            )
            clock.now += chance.choice([0, 0.3, 5])
        return times

    times = asyncio.run(bursts())
    assert times == sorted(times)
    assert min(later - one for one, later in zip(times, times[per_second:], strict=False)) > 1


def test_the_allowance_is_used():
    async def burst():
        clock = Clock()
        limit = RateLimit(3, clock, clock.sleep)
        return await asyncio.gather(*(send(limit, clock) for _ in range(7)))

    assert asyncio.run(burst()) == pytest.approx([0] * 3 + [WINDOW] * 3 + [2 * WINDOW])


def test_a_pause_also_holds_those_who_already_wait():
    async def paused():
        clock = Clock()
        limit = RateLimit(1, clock, clock.sleep)
        await limit.wait()
        waiting = asyncio.create_task(send(limit, clock))
        await asyncio.sleep(0)
        limit.pause(30)
        limit.pause(2)
        return await waiting

    assert asyncio.run(paused()) == pytest.approx(30)
