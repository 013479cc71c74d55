"""The pool: admits files, largest first or in turn, and hands each free connection its work."""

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
from adaptiseq_wf.net.budget import Demand, Grant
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
    rank: int  # the lowest goes first
    admitted: asyncio.Future[None] = field(init=False)
    download: Download | None = None


class Pool:
    def __init__(
        self,
        settings: Settings,
        meter: Meter,
        connect: Callable[[], Closable],
        listener: Listener,
        in_turn: bool = False,
    ) -> None:
        """`in_turn` finishes the runs in the order in which they asked for a place."""
        self._in_turn = in_turn
        self._ranks: dict[str, int] = {}
        self.ask_for_grants: Callable[[], None] | None = None  # if hosts are shared; see `allow`
        self._settings, self._meter = settings, meter
        self._connect, self._listener = connect, listener
        self._hosts: dict[Host, HostPool] = {}
        self._queues: dict[Host, list[tuple[int, int, Slot]]] = {}
        self._queued_bytes: Counter[Host] = Counter()
        self._arrivals = itertools.count()
        self._slots: list[Slot] = []
        self._in_flight: set[Slot] = set()  # the `-j`; not those whose copy is being checked
        self._starting: set[Slot] = set()  # admitted, and about to need a connection
        self._finished = 0
        self._opened = self._ticked = self._reported = time.monotonic()
        self._assigning: asyncio.Handle | None = None
        self._ticking: asyncio.TimerHandle | None = None

    @asynccontextmanager
    async def slot(self, host: Host, size: int, run: str) -> AsyncIterator[Slot]:
        rank = self._ranks.setdefault(run, next(self._arrivals)) if self._in_turn else -size
        slot = Slot(host, size, rank)
        try:
            await self._queue(slot)
            yield slot
        finally:
            self._leave(slot)

    async def serve(self, slot: Slot, download: Download) -> None:
        """Give `download` connections until it has all its bytes or has failed."""
        if slot not in self._in_flight:  # a further round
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
            self._in_flight.discard(slot)
            self._wake()

    def forget_turn(self, run: str) -> None:
        """Its next files go to the end of the line."""
        self._ranks.pop(run, None)

    def count_finished(self, slot: Slot) -> None:
        """Move a checked file from those in flight to the finished total."""
        self._finished += slot.download.size if slot.download else 0
        slot.download = None

    def files_at_once(self, host: Host) -> int:
        """How many files can be expected to be in flight at `host` together."""
        known = len(self._slots) + len(self._queues.get(host, ()))
        return max(1, min(known, self._settings.files_at_once, host.cap))

    def demands(self) -> dict[str, Demand]:
        now, demands = time.monotonic(), {}
        for host, jobs in self._jobs_by_host().items():
            pool = self._pool_of(host)
            has_more = self._can_admit(host) or bool(self._wanting(pool, jobs, now))
            demands[host.name] = pool.demand(sum(s.host == host for s in self._starting), has_more)
        return demands

    def allow(self, grants: dict[str, Grant]) -> None:
        """Take the answer to `demands`."""
        for host, pool in self._hosts.items():
            if host.name in grants and pool.allow(grants[host.name]):
                self._wake()

    async def close(self) -> None:
        for handle in (self._assigning, self._ticking):
            if handle:
                handle.cancel()
        self._report(time.monotonic())
        await asyncio.gather(*(pool.close() for pool in self._hosts.values()))

    async def _queue(self, slot: Slot) -> None:
        slot.admitted = asyncio.Future()
        self._pool_of(slot.host)
        heapq.heappush(self._queues[slot.host], (slot.rank, next(self._arrivals), slot))
        self._queued_bytes[slot.host] += slot.size
        self._hosts[slot.host].expect(self._queued_bytes[slot.host])
        self._wake()
        await slot.admitted

    def _leave(self, slot: Slot) -> None:
        self._starting.discard(slot)
        self._in_flight.discard(slot)
        if slot in self._slots:
            self._slots.remove(slot)
        self._wake()

    def _pool_of(self, host: Host) -> HostPool:
        if host not in self._hosts:
            self._hosts[host] = HostPool(
                host,
                self._settings,
                self._meter,
                self._connect,
                self._listener,
                self._wake,
                self._in_turn,
            )
            self._queues[host] = []
            if self.ask_for_grants:
                self.ask_for_grants()
            else:
                self._hosts[host].allow(Grant(host.cap * self._settings.axel_connections))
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
            if slot.download and slot in self._in_flight:
                jobs.setdefault(slot.download.host, []).append(slot.download)
        return jobs

    def _assign(self) -> None:
        self._assigning, now = None, time.monotonic()
        # The host with the fewest files chooses first, so a slow one cannot take every place.
        for host, jobs in sorted(self._jobs_by_host().items(), key=lambda item: len(item[1])):
            pool = self._pool_of(host)
            assign = self._assign_in_turn if self._in_turn else self._assign_one
            while pool.room(now) > 0 and assign(pool, jobs, now):
                pass

    def _wanting(self, pool: HostPool, jobs: list[Download], now: float) -> list[Download]:
        most = self._settings.max_segments or math.inf
        return [job for job in jobs if pool.connections[job] < most and job.unclaimed(now)]

    def _take_over(self, pool: HostPool, now: float) -> bool:
        most = self._settings.max_segments or math.inf
        return pool.take_over(
            now, lambda download: pool.connections[download] < most and download.host == pool.host
        )

    def _assign_in_turn(self, pool: HostPool, jobs: list[Download], now: float) -> bool:
        """Ranges keep their length, so the order costs no further requests."""
        host, most = pool.host, self._settings.max_segments or pool.host.cap
        # A file that is refused again and again must not stand in the others' way.
        ranks = {
            slot.download: slot.rank if slot.download.refusals < 2 else math.inf
            for slot in self._slots
            if slot.download
        }
        first = min(self._wanting(pool, jobs, now), key=ranks.__getitem__, default=None)
        rank = ranks[first] if first else math.inf
        earlier = (slot for slot in self._starting if slot.host == host and slot.rank < rank)
        room = pool.room(now)
        for slot in earlier:
            if (room := room - min(most, pool.ranges_in(slot.size))) <= 0:
                return False
        if self._can_admit(host) and self._queues[host][0][0] < rank and self._admit(host):
            return True
        if not first:
            return self._take_over(pool, now)
        spare = 0 if self._can_admit(host) else room - len(self._starting)
        pool.start(first, now, spare=min(spare // 2, most, USUAL_SEGMENTS))
        return True

    def _assign_one(self, pool: HostPool, jobs: list[Download], now: float) -> bool:
        held = pool.connections
        usual = self._settings.max_segments or USUAL_SEGMENTS
        spare = 0 if self._can_admit(pool.host) else pool.room(now) - len(self._starting)
        segment = self._settings.segment_size * MB
        for download in jobs:
            working = held.get(download, 0)
            below_share = not working or working < min(usual, download.size // segment)
            # A file that is refused again and again must not stand in the others' way.
            if below_share and download.refusals < 2 and download.unclaimed(now):
                pool.start(download, now, spare=min(spare // 2, usual))
                return True
        if pool.room(now) <= sum(slot.host == pool.host for slot in self._starting):
            return False
        if self._admit(pool.host):
            return True
        if not (wanting := self._wanting(pool, jobs, now)):
            return self._take_over(pool, now)
        neediest = min(
            wanting, key=lambda j: (j.refusals, held[j] >= usual, -j.remaining / (held[j] + 1))
        )
        pool.start(neediest, now, spare=min(spare // 2, usual - held[neediest]))
        return True

    def _can_admit(self, host: Host) -> bool:
        if not (queue := self._queues[host]):
            return False
        most = usual = self._settings.files_at_once
        slots, in_flight = self._slots, len(self._in_flight)
        if self._settings.database == "any" and not self._settings.jobs:
            slots = [slot for slot in slots if slot.host == host]  # or a slow ENA keeps NCBI out
            in_flight = len(self._in_flight.intersection(slots))
        # Files that are too small to share would leave the host's other connections idle.
        may_add = not self._settings.jobs and host.control == "adaptive" and in_flight >= usual
        if may_add and self._hosts[host].ranges_in(queue[0][2].size) == 1:
            most = min(host.cap, 2 * usual)
        # The second bound keeps a link that outruns md5 from piling up open files.
        return in_flight < most and len(slots) < most + usual

    def _admit(self, host: Host) -> bool:
        while self._can_admit(host):
            slot = heapq.heappop(self._queues[host])[2]
            self._queued_bytes[host] -= slot.size
            if not slot.admitted.cancelled():
                slot.admitted.set_result(None)
                self._in_flight.add(slot)
                self._slots.append(slot)
                self._starting.add(slot)
                self._hosts[host] = self._hosts.pop(host)  # among equals, it now chooses last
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
        if now - self._reported >= REPORT_EVERY or not working:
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
