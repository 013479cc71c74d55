"""The real pool and segment engine against a modelled host, on a virtual clock.

No byte is stored and no second is waited for, so a test can say when something must happen.
"""

import asyncio
import math
import random
import selectors
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from types import SimpleNamespace
from unittest import mock

from adaptiseq_wf.model.manifest import File
from adaptiseq_wf.model.ranges import RangeSet
from adaptiseq_wf.model.results import Measured
from adaptiseq_wf.model.settings import MB, Settings
from adaptiseq_wf.net.faults import Refused
from adaptiseq_wf.net.meter import Meter
from adaptiseq_wf.schedule.pool import Pool
from adaptiseq_wf.transfer.attempts import Attempts
from adaptiseq_wf.transfer.routes import Routes
from adaptiseq_wf.transfer.segments import Transfer
from adaptiseq_wf.transfer.source import FileStream

STEP = 0.05  # seconds of data in a read
FIRST_WINDOW = 14_600


class Partial:
    """Stands for a file on disk, and keeps only which bytes it has."""

    def __init__(self, size, held):
        self.file = SimpleNamespace(size=size, held=held)

    @property
    def arrived(self):
        return self.file.held.size

    def write(self, offset, data):
        self.file.held.add(offset, offset + len(data))

    def flush(self, end):
        pass


@dataclass
class Model:
    each: float = 3.5 * MB  # bytes a second on a connection
    link: float = 100 * MB
    knee: int = 1000
    steepness: float = 2
    round_trip: float = 0.1
    refuse_above: int = 1000
    cut_share: float = 0
    slow_share: float = 0
    noise: float = 0  # each second, all rates move by up to this share
    backlog: int = 0  # bytes that wait unread on a sound connection, as when the client is slow

    def rate(self, connections):
        if connections > self.knee:
            return self.rate(self.knee) * max(0.15, (self.knee / connections) ** self.steepness)
        return min(connections * self.each, self.link)

    def best(self):
        return self.rate(min(self.knee, self.refuse_above, 32))


@dataclass
class Outcome:
    seconds: float = 0
    requests: list = field(default_factory=list)  # (time, file number, start, end)
    finished: dict = field(default_factory=dict)  # the time, by file number
    levels: list = field(default_factory=list)  # that were measured while exploring
    measured: list = field(default_factory=list)  # (time, event)
    wire: list = field(default_factory=list)  # (time, requests under way)
    connections: int = 0
    refusals: int = 0
    dropped: int = 0  # bytes that were asked for and not read
    most_files: int = 0
    share: float = 0

    @property
    def peak(self):
        return max(count for _, count in self.wire)


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self.now, selector = 0.0, selectors.SelectSelector()
        selector.select = self._skip
        super().__init__(selector)

    def time(self):
        return self.now

    def _skip(self, timeout):
        self.now += timeout
        assert self.now < 3600, "the run does not end"
        return []


class Host:
    def __init__(self, phases, sizes, faults, seed):
        self.phases, self.sizes, self.faults, self.seed = phases, sizes, iter(faults), seed
        self.rng, self.outcome = random.Random(seed), Outcome()
        self.sending, self.asked = 0, []
        self.weather = [self.rng.uniform(-1, 1) for _ in range(3600)]

    @property
    def model(self):
        return next(model for since, model in self.phases[::-1] if time.monotonic() >= since)

    def limit(self):
        """Seconds for all bytes at the best rate of each phase."""
        now, model, left = *self.phases[0], sum(self.sizes)
        for second, later in self.phases[1:]:
            if left <= model.best() * (second - now):
                break
            now, model, left = second, later, left - model.best() * (second - now)
        return now + left / model.best()


class Connection:
    def __init__(self, host):
        self.host, self.window = host, 0

    def source(self, url):
        return self

    async def close(self):
        self.window = 0

    @asynccontextmanager
    async def open(self, url, start, end):
        host, number = self.host, int(url.rpartition("/")[2])
        outcome, model, fault = host.outcome, host.model, next(host.faults, "ok")
        outcome.requests.append((time.monotonic(), number, start, end))
        host.asked.append(number)
        outcome.wire.append((time.monotonic(), len(host.asked)))
        outcome.most_files = max(outcome.most_files, len(set(host.asked)))
        self.left = end - start
        try:
            if not self.window:
                outcome.connections += 1
                self.window, self.slow = FIRST_WINDOW, host.rng.random() < model.slow_share
                await asyncio.sleep(2 * model.round_trip)
            await asyncio.sleep(1e6 if fault == "hang" else model.round_trip)
            if host.sending >= model.refuse_above:
                outcome.refusals += 1
                raise Refused("busy")
            self.slow |= fault == "slow"
            self.stalls, self.stop = fault == "stall", 0
            if self.stalls or host.rng.random() < model.cut_share:
                self.stop = int(self.left * host.rng.uniform(0.1, 0.9))
            host.sending += 1
            try:
                yield FileStream(
                    self.read, start, host.sizes[number], backlog=lambda: model.backlog
                )
            finally:
                host.sending -= 1
                outcome.dropped += self.left
        finally:
            host.asked.remove(number)
            outcome.wire.append((time.monotonic(), len(host.asked)))
            if self.left:
                self.window = 0

    async def read(self, most):
        host, model = self.host, self.host.model
        if self.left <= self.stop:
            await asyncio.sleep(1e6 * self.stalls)
            return b""
        rate = min(model.each / (10 if self.slow else 1), model.rate(host.sending) / host.sending)
        rate *= 1 + model.noise * host.weather[int(time.monotonic())]
        slow_start = self.window * math.expm1(min(STEP / model.round_trip, 10)) / STEP
        rate = min(rate, slow_start)
        count = min(most, self.left - self.stop, math.ceil(rate * STEP))
        await asyncio.sleep(count / rate)
        self.left, self.window = self.left - count, self.window + count
        return range(count)


def run(sizes, model, *, changes=(), faults=(), seed=0, in_turn=False, **settings):
    """Fetch files of `sizes`. `changes` are (second, model); `faults` go to requests in turn."""
    host = Host([(0, model), *changes], sizes, faults, seed)
    settings, outcome, loop = Settings(**settings), host.outcome, VirtualLoop()

    def listen(event):
        if isinstance(event, Measured) and event.phase == "explore":
            outcome.levels.append(event.level)
        if isinstance(event, Measured):
            outcome.measured.append((loop.now, event))

    async def fetch(number, size, pool, routes, meter):
        file = File(str(number), "single", f"{settings.ena_files_url}/{number}", size, "md5")
        async with pool.slot(routes.first_host(file, loop.now), size, file.name) as slot:
            held = RangeSet()
            attempts = Attempts(file, routes, settings.retry_wait, listen, loop.now)
            await pool.serve(slot, Transfer(file, Partial(size, held), attempts, meter, None, True))
            assert list(held) == [(0, size)]
            outcome.seconds = outcome.finished[number] = loop.now

    async def fetch_all():
        meter = Meter(settings.speed and settings.speed * MB)
        pool = Pool(settings, meter, lambda: Connection(host), listen, in_turn)
        shared = pool, Routes(settings, aspera=False), meter
        await asyncio.gather(*(fetch(*file, *shared) for file in enumerate(sizes)))
        await pool.close()

    with (
        mock.patch("time.monotonic", loop.time),
        mock.patch("random.uniform", host.rng.uniform),
        mock.patch("random.random", host.rng.random),
        asyncio.Runner(loop_factory=lambda: loop) as runner,
    ):
        runner.run(fetch_all())
    outcome.share = host.limit() / outcome.seconds
    return outcome


def skewed(count, megabytes, spread=0.8, seed=0):
    rng = random.Random(seed)
    weights = [rng.lognormvariate(0, spread) for _ in range(count)]
    return [int(weight / sum(weights) * megabytes * MB) for weight in weights]
