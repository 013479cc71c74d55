"""The connections to one host: how many may work, and what each of them asks for."""

import asyncio
import math
import random
import time
from bisect import insort
from collections.abc import Callable

from adaptiseq_wf.model.events import Listener, Notice
from adaptiseq_wf.model.results import HostLoad, Measured
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.net.budget import Demand, Grant
from adaptiseq_wf.net.faults import Refused
from adaptiseq_wf.net.host import Breaker, Host
from adaptiseq_wf.net.meter import Meter
from adaptiseq_wf.schedule import sizing
from adaptiseq_wf.schedule.active import ActiveRequests
from adaptiseq_wf.schedule.connection_stats import RATE_MEMORY, ConnectionStats, RangeRequest
from adaptiseq_wf.schedule.controllers import controller_for, explores_from_the_cap
from adaptiseq_wf.schedule.governor import Governor
from adaptiseq_wf.schedule.opening import AHEAD, LEAST_FLOW, Opening
from adaptiseq_wf.schedule.topdown import UNCROWDED
from adaptiseq_wf.schedule.work import Closable, Download

COLD_TRIPS = 3  # TCP, TLS and the request
PACED_RATE = 2e6  # under -s, a host starts with one connection for each this many bytes a second
LONG_PAUSE = 10  # seconds of backing off that the user should hear of


class HostPool:
    def __init__(
        self,
        host: Host,
        settings: Settings,
        meter: Meter,
        connect: Callable[[], Closable],
        listener: Listener,
        wake: Callable[[], None],
        in_turn: bool = False,
    ) -> None:
        self.host = host
        self._busy = ActiveRequests()
        self.connections = self._busy.connections
        self._grant = Grant(0)  # in transfers; nothing until the pool has asked
        self._step = settings.axel_connections if host.control == "fixed" else 1
        self._connect, self._listener, self._wake = connect, listener, wake
        self._meter, self._in_turn = meter, in_turn
        # What a connection has asked for arrives at the link's speed, whatever -s says. So under
        # a cap, connections are added only while the cap is not reached.
        adaptive = meter.rate and host.control == "adaptive"
        self._paced = math.ceil((meter.rate or 0) / PACED_RATE) if adaptive else host.cap
        self._paced_since = time.monotonic()
        self._breaker = Breaker(host.cap, settings.retry_wait, random.random)
        self._governor = Governor(controller_for(host, settings), settings.topdown_settle)
        self._opens = explores_from_the_cap(host, settings) and not meter.rate
        self._opening: Opening | None = None
        self._alone = 0.0  # for the calls that follow, and from those before
        self._has_read = False
        self._started: float | None = None
        self._idle: list[ConnectionStats] = []
        self._hang_ups: set[asyncio.Task[None]] = set()
        self._rate = 0.0
        self._time_left = math.inf

    def expect(self, queued: int) -> None:
        """Two connections go ahead only of work that is long enough to be explored."""
        repays = self._governor.repays(queued / sizing.FIRST_RATE / self.host.cap)
        alone = self._grant.governs and not self._grant.others
        if repays and alone and self._opens and self._started is None:
            self._opening = Opening()

    def room(self, now: float) -> int:
        most = AHEAD if self._holds_back() else self._paced
        return min(self._level(), self._breaker.cap(now), most) - len(self._busy)

    def demand(self, starting: int, has_more: bool) -> Demand:
        """What to ask of the budget that is shared with other calls."""
        working, step = len(self._busy) + starting, self._step
        wanted = min(self.host.cap, self._paced if has_more else working + bool(working))
        held = max(self._grant.limit, len(self._busy))
        level = self._governor.level
        return Demand(
            self.host.cap * step, level * step, wanted * step, held * step, step, self._alone
        )

    def allow(self, grant: Grant) -> bool:
        """Keep to `grant` from now on, and return whether that changes anything."""
        limit = min(grant.limit // self._step, self.host.cap)
        self._alone = self._alone or grant.alone
        grant = Grant(limit, grant.others // self._step, grant.governs)
        while self._idle and len(self._busy) + len(self._idle) > grant.limit:
            self._hang_up(self._idle.pop(0))
        if grant.others or not grant.governs:
            self._opening = None  # the first two connections would not be alone
        changed, self._grant = grant != self._grant, grant
        return changed

    def ranges_in(self, size: int) -> int:
        """About how many connections a file of `size` bytes can keep busy."""
        rate = self._busy.typical_rate() or sizing.FIRST_RATE
        return max(1, size // sizing.range_length(rate, self._range_seconds(reconnects=False)))

    def load(self, now: float) -> HostLoad:
        busy = len(self._busy)
        return HostLoad(self.host.name, busy + min(0, self.room(now)), busy, self._breaker.refusals)

    def start(self, download: Download, now: float, *, spare: int = 0, length: int = 0) -> None:
        """Put a connection to work on the first bytes of `download` that nobody is fetching.

        `spare` connections have nothing else to do, and could help with this file.
        """
        stats = self._idle.pop() if self._idle else ConnectionStats(self._connect())
        self._started = now if self._started is None else self._started
        seconds = self._range_seconds(download.reconnects)
        if seconds < self._time_left / 2:
            seconds *= random.uniform(0.75, 1.25)  # or all ranges would end in step
        rate = max(stats.rate, self._busy.typical_rate())
        assumed = min(sizing.FIRST_RATE, self._meter.rate or math.inf)
        if self._opening and len(self._busy.settled_rates()) <= AHEAD:
            rate = stats.rate  # that of the first two says nothing of how all will fare
            if rate and not download.reconnects:
                seconds = min(seconds, max(self._busy.ramp(), LEAST_FLOW))
        if self._grant.governs and (probe := self._governor.probe).level == self._governor.level:
            # Rates from a crowded level would make ranges too short for a lower one.
            rate = max(rate, probe.full / probe.level)
        if download.reconnects and self._meter.rate:
            # FTP sends past the end of a range, and under a cap that fills the socket's buffers.
            length = length or sizing.shared_out(download.unclaimed(now), spare)
        length = length or sizing.range_length(rate or assumed, seconds)
        if rate and not download.reconnects:
            length = min(
                length,
                sizing.shared_out(download.unclaimed(now), spare, rate, self._busy.latency()),
            )
        segment = download.claim(length)
        task = asyncio.create_task(download.fetch(segment, stats.connection))
        task.add_done_callback(lambda _: self._ended(stats))
        due = now + (sizing.SHORTEST if download.reconnects else 1.25 * seconds)
        trips = 1 if stats.rate or download.reconnects else COLD_TRIPS
        self._busy.add(stats, RangeRequest(download, segment, now, due, task, trips))

    def take_over(self, now: float, has_room: Callable[[Download], bool]) -> bool:
        """Give a free connection the end of the range that would finish last, if that pays."""
        if self._meter.is_limiting(now):
            return False
        warm = bool(self._idle and self._idle[-1].rate)
        rate = self._idle[-1].rate if warm else self._busy.typical_rate() or sizing.FIRST_RATE
        freed = self._busy.cut_last(rate, warm, has_room)
        if not freed or not freed[0].unclaimed(now):
            return False
        self.start(freed[0], now, length=freed[1])
        return True

    def tick(self, now: float, seconds: float, remaining: int) -> None:
        busy = self._busy
        fresh = busy.tick(now, seconds, remaining)
        self._rate += (1 - math.exp(-seconds / RATE_MEMORY)) * (fresh / seconds - self._rate)
        # The sum over connections is right at once after a start, while the average still climbs.
        rate = max(self._rate, busy.total_rate())
        self._time_left = remaining / rate if rate else math.inf
        if fresh:
            self._breaker.flowing(now, len(busy))
        busy.end_silent(now)
        if self._meter.is_limiting(now) and self.host.control == "adaptive":
            self._paced_since = now
            return  # rates now tell nothing of the host
        if len(busy) >= self._paced and now - self._paced_since > max(busy.ramp(), 1):
            self._paced, self._paced_since = min(2 * self._paced, self.host.cap), now
        if self._grant.governs and not self._holds_back():
            self._govern(seconds, fresh)
        if self._opening and self._started is not None:
            self._opening.tick(seconds, bool(fresh), busy.settled_rates(), busy.ramp())
        busy.end_overdue(now, self._level())
        busy.replace_slow()

    async def stop(self, download: Download) -> None:
        """End the requests of `download`, and wait until they have let go of it."""
        if requests := self._busy.end_all_of(download):
            await asyncio.wait([request.task for request in requests])

    async def close(self) -> None:
        await asyncio.gather(*self._hang_ups, *(stats.connection.close() for stats in self._idle))

    def _level(self) -> int:
        grant = self._grant
        return min(self._governor.level, grant.limit) if grant.governs else grant.limit

    def _holds_back(self) -> bool:
        return bool(self._opening and self._opening.holds_back)

    def _govern(self, seconds: float, fresh: int) -> None:
        """The controller sees the whole host: other calls' connections count as ours do."""
        busy, phase = len(self._busy), self._governor.probe.phase
        if busy <= AHEAD and self._grant.others > 4 * busy:
            return  # too few to speak for the rest, as when we wait for an earlier job to end
        wire = busy and busy + self._grant.others
        received = fresh * wire // busy if busy else fresh
        reading = self._governor.tick(
            seconds,
            received,
            wire,
            ramp=self._busy.ramp(),
            time_left=self._time_left,
            paused=self._busy.paused * wire / (busy or 1),
            alone=self._opening.alone if self._opening else self._alone * (not self._has_read),
        )
        if reading:
            if self._opening:
                self._alone = self._opening.alone
            elif 2 * reading.level <= self.host.cap and phase == "explore":
                self._alone = max(self._alone, reading.rate / reading.level)
            self._opening, self._has_read = None, True
            self._listener(Measured(self.host.name, reading.level, reading.arrived, phase))

    def _range_seconds(self, reconnects: bool) -> float:
        governor, ramp = self._governor, self._busy.ramp()
        if self._grant.governs and governor.may_retreat(ramp) and not reconnects:
            return max(ramp, sizing.SHORTEST) / 2  # so that a try that fails is soon undone
        exploring = governor.may_fall and self._grant.governs
        if exploring and self._opening and self._opening.alone:
            exploring = self._busy.typical_rate() < UNCROWDED * self._opening.alone
        seconds = sizing.range_seconds(self._busy.latency(), exploring, self._time_left, reconnects)
        if self._in_turn and not reconnects and self._started is not None:
            # A file ends a range later than it could, which must be little beside the wait so far.
            return min(seconds, max(sizing.SHORTEST, (time.monotonic() - self._started) / 4))
        return seconds

    def _hang_up(self, stats: ConnectionStats) -> None:
        """A host that counts connections would count an idle one too."""
        hang_up = asyncio.create_task(stats.connection.close())
        self._hang_ups.add(hang_up)
        hang_up.add_done_callback(self._hang_ups.discard)

    def _ended(self, stats: ConnectionStats) -> None:
        now = time.monotonic()
        request = self._busy.remove(stats, now)
        download, segment, task = request.download, request.segment, request.task
        download.release(segment)
        refusal = None if task.cancelled() else task.exception()
        if isinstance(refusal, Refused):
            self._breaker.refused(now, len(self._busy), refusal.retry_after)
            if not self._breaker.cap(now + LONG_PAUSE):
                self._listener(Notice(f"{refusal}; waiting before it is asked again"))
            self._hang_up(stats)
        else:
            if segment.left or request.ending:
                stats.forget()
            insort(self._idle, stats, key=lambda idle: idle.rate)  # the fastest is used first
        self._wake()
