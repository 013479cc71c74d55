"""The pool: admits files, largest first, and hands each free connection its next piece of work."""

import asyncio
import heapq
import itertools
import math
import time
from collections import Counter
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field

from adaptiseq_wf.model.events import Listener
from adaptiseq_wf.model.results import FileProgress, Traffic
from adaptiseq_wf.model.settings import MB, Settings
from adaptiseq_wf.net.host import Host
from adaptiseq_wf.net.meter import Meter
from adaptiseq_wf.schedule.hostpool import HostPool
from adaptiseq_wf.schedule.work import Closable, Download

TICK = 0.1
REPORT_EVERY = 0.5
USUAL_SEGMENTS = 8


@dataclass(eq=False)
class Slot:
    """A file's place in the pool."""

    host: Host
    size: int
    admitted: asyncio.Future[None] = field(init=False)
    download: Download | None = None
    in_flight: bool = False  # one of the `-j`; not while the copy is being checked


class Pool:
    def __init__(
        self,
        settings: Settings,
        meter: Meter,
        connect: Callable[[], Closable],
        listener: Listener,
    ) -> None:
        self._settings, self._meter = settings, meter
        self._connect, self._listener = connect, listener
        self._hosts: dict[Host, HostPool] = {}
        self._queues: dict[Host, list[tuple[int, int, Slot]]] = {}
        self._queued_bytes: Counter[Host] = Counter()
        self._arrivals = itertools.count()
        self._slots: list[Slot] = []
        self._starting: set[Slot] = set()  # admitted, and about to need a connection
        self._finished = 0
        self._opened = self._ticked = self._reported = time.monotonic()
        self._assigning: asyncio.Handle | None = None
        self._ticking: asyncio.TimerHandle | None = None

    @asynccontextmanager
    async def slot(self, host: Host, size: int) -> AsyncIterator[Slot]:
        slot = Slot(host, size)
        try:
            await self._queue(slot)
            yield slot
        finally:
            self._leave(slot)

    async def serve(self, slot: Slot, download: Download) -> None:
        """Give `download` connections until it has all its bytes or has failed."""
        if not slot.in_flight:  # a further round
            self._leave(slot)
            await self._queue(slot)
        slot.download = download
        self._starting.discard(slot)
        self._wake()
        try:
            await download.finished()
        finally:
            for pool in list(self._hosts.values()):
                await pool.stop(download)
            slot.in_flight = False
            self._wake()

    def count_finished(self, slot: Slot) -> None:
        """Move a checked file from those in flight to the finished total."""
        self._finished += slot.download.size if slot.download else 0
        slot.download = None

    def files_at_once(self, host: Host) -> int:
        """How many files can be expected to be in flight at `host` together."""
        known = len(self._slots) + len(self._queues.get(host, ()))
        return max(1, min(known, self._settings.jobs, host.cap))

    async def close(self) -> None:
        for handle in (self._assigning, self._ticking):
            if handle:
                handle.cancel()
        self._report(time.monotonic())
        await asyncio.gather(*(pool.close() for pool in self._hosts.values()))

    async def _queue(self, slot: Slot) -> None:
        slot.admitted = asyncio.Future()
        self._pool_of(slot.host)
        heapq.heappush(self._queues[slot.host], (-slot.size, next(self._arrivals), slot))
        self._queued_bytes[slot.host] += slot.size
        self._wake()
        await slot.admitted

    def _leave(self, slot: Slot) -> None:
        self._starting.discard(slot)
        if slot in self._slots:
            self._slots.remove(slot)
        self._wake()

    def _pool_of(self, host: Host) -> HostPool:
        if host not in self._hosts:
            self._hosts[host] = HostPool(
                host, self._settings, self._meter, self._connect, self._listener, self._wake
            )
            self._queues[host] = []
        return self._hosts[host]

    def _wake(self) -> None:
        # Deferred, so that files which arrive together are ranked together.
        loop = asyncio.get_running_loop()
        self._assigning = self._assigning or loop.call_soon(self._assign)
        if not self._ticking:
            self._ticked = time.monotonic()
            self._ticking = loop.call_later(TICK, self._tick)

    def _jobs_by_host(self) -> dict[Host, list[Download]]:
        jobs: dict[Host, list[Download]] = {host: [] for host in self._hosts}
        for slot in self._slots:
            if slot.download and slot.in_flight:
                jobs.setdefault(slot.download.host, []).append(slot.download)
        return jobs

    def _assign(self) -> None:
        self._assigning, now = None, time.monotonic()
        # The host with the fewest files chooses first, so a slow one cannot take every place.
        for host, jobs in sorted(self._jobs_by_host().items(), key=lambda item: len(item[1])):
            pool = self._pool_of(host)
            while pool.room(now) > 0 and self._assign_one(pool, jobs, now):
                pass

    def _assign_one(self, pool: HostPool, jobs: list[Download], now: float) -> bool:
        held = pool.connections
        most = self._settings.max_segments or math.inf
        usual = self._settings.max_segments or USUAL_SEGMENTS
        spare = 0 if self._can_admit(pool.host) else pool.room(now) - len(self._starting)
        wanting = [
            download for download in jobs if held[download] < most and download.unclaimed(now)
        ]
        for download in wanting:
            share = min(usual, download.size // (self._settings.segment_size * MB))
            # A file that is refused again and again must not stand in the others' way.
            if held[download] < max(1, share) and download.refusals < 2:
                pool.start(download, now, spare=min(spare // 2, usual))
                return True
        if pool.room(now) <= sum(slot.host == pool.host for slot in self._starting):
            return False
        if self._admit(pool.host):
            return True
        if not wanting:
            return pool.take_over(
                now, lambda download: held[download] < most and download.host == pool.host
            )
        neediest = min(
            wanting, key=lambda j: (j.refusals, held[j] >= usual, -j.remaining / (held[j] + 1))
        )
        pool.start(neediest, now, spare=min(spare // 2, usual - held[neediest]))
        return True

    def _can_admit(self, host: Host) -> bool:
        jobs, in_flight = self._settings.jobs, sum(slot.in_flight for slot in self._slots)
        # The second bound keeps a link that outruns md5 from piling up open files.
        return bool(self._queues[host]) and in_flight < jobs and len(self._slots) < 2 * jobs

    def _admit(self, host: Host) -> bool:
        while self._can_admit(host):
            slot = heapq.heappop(self._queues[host])[2]
            self._queued_bytes[host] -= slot.size
            if not slot.admitted.cancelled():
                slot.admitted.set_result(None)
                slot.in_flight = True
                self._slots.append(slot)
                self._starting.add(slot)
                return True
        return False

    def _tick(self) -> None:
        now = time.monotonic()
        seconds, self._ticked = now - self._ticked, now
        working = self._slots or any(self._queues.values())
        self._ticking = asyncio.get_running_loop().call_later(TICK, self._tick) if working else None
        for host, jobs in self._jobs_by_host().items():
            remaining = self._queued_bytes[host] + sum(download.remaining for download in jobs)
            self._pool_of(host).tick(now, seconds, remaining)
            for download in jobs:
                download.tick(now)
        if now - self._reported >= REPORT_EVERY:
            self._report(now)
        if working:
            self._wake()  # a level, a cap or a pause may have changed with time

    def _report(self, now: float) -> None:
        self._reported = now
        jobs = [slot.download for slot in self._slots if slot.download]
        self._listener(
            Traffic(
                now - self._opened,
                self._meter.received,
                self._finished,
                tuple(
                    FileProgress(download.name, download.size - download.remaining, download.size)
                    for download in jobs
                ),
                tuple(pool.load(now) for pool in self._hosts.values()),
            )
        )
