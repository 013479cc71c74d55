"""The connections to one host: how many may work, and what each of them asks for."""

import asyncio
import math
import random
import statistics
import time
from collections import Counter, deque
from collections.abc import Callable, Iterable

from adaptiseq_wf.model.events import Listener, Notice
from adaptiseq_wf.model.results import HostLoad, Measured
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.net.budget import Claim, Grant
from adaptiseq_wf.net.faults import Refused
from adaptiseq_wf.net.host import Breaker, Host
from adaptiseq_wf.net.meter import Meter
from adaptiseq_wf.schedule import sizing
from adaptiseq_wf.schedule.connection_stats import RATE_MEMORY, ConnectionStats, RangeRequest
from adaptiseq_wf.schedule.controllers import controller_for
from adaptiseq_wf.schedule.governor import Governor
from adaptiseq_wf.schedule.work import Closable, Download

SLOW = 0.3  # of the median rate: such a connection is worth exchanging for a new one
COLD_TRIPS = 3  # TCP, TLS and the request
PACED_RATE = 2e6  # under -s, a host starts with one connection for each this many bytes a second
LONG_PAUSE = 10  # seconds of backing off that the user should hear of
RAMP_TRIPS = 8  # round trips for the handshakes and slow start


class HostPool:
    def __init__(
        self,
        host: Host,
        settings: Settings,
        meter: Meter,
        connect: Callable[[], Closable],
        listener: Listener,
        wake: Callable[[], None],
    ) -> None:
        self.host = host
        self.connections: Counter[Download] = Counter()
        self._grant = Grant(0)  # in transfers; nothing until the pool has asked
        self._step = settings.axel_connections if host.control == "fixed" else 1
        self._connect, self._listener, self._wake = connect, listener, wake
        self._meter = meter
        # What a connection has asked for arrives at the link's speed, whatever -s says. So under
        # a cap, connections are added only while the cap is not reached.
        adaptive = meter.rate and host.control == "adaptive"
        self._paced = math.ceil((meter.rate or 0) / PACED_RATE) if adaptive else host.cap
        self._paced_since = time.monotonic()
        self._silences: Counter[Download] = Counter()
        self._breaker = Breaker(host.cap, settings.retry_wait, random.random)
        self._governor = Governor(controller_for(host, settings), settings.topdown_settle)
        self._busy: dict[ConnectionStats, RangeRequest] = {}
        self._idle: list[ConnectionStats] = []
        self._hang_ups: set[asyncio.Task[None]] = set()
        self._latencies: deque[float] = deque(maxlen=15)
        self._fresh = 0  # bytes since the last tick
        self._rate = 0.0
        self._time_left = math.inf

    def room(self, now: float) -> int:
        return min(self._level(), self._breaker.cap(now), self._paced) - len(self._busy)

    def claim(self, starting: int, has_more: bool) -> Claim:
        """What to ask of the budget that is shared with other calls."""
        working, step = len(self._busy) + starting, self._step
        wanted = min(self.host.cap, self._paced if has_more else working + bool(working))
        held = max(self._grant.limit, len(self._busy))
        level = self._governor.level
        return Claim(self.host.cap * step, level * step, wanted * step, held * step, step)

    def allow(self, grant: Grant) -> bool:
        """Keep to `grant` from now on, and return whether that changes anything."""
        limit = min(grant.limit // self._step, self.host.cap)
        grant = Grant(limit, grant.others // self._step, grant.governs)
        while self._idle and len(self._busy) + len(self._idle) > grant.limit:
            self._hang_up(self._idle.pop(0))
        changed, self._grant = grant != self._grant, grant
        return changed

    def ranges_in(self, size: int) -> int:
        """About how many connections a file of `size` bytes can keep busy."""
        rate = self._typical_rate() or sizing.FIRST_RATE
        return max(1, size // sizing.range_length(rate, self._range_seconds(reconnects=False)))

    def load(self, now: float) -> HostLoad:
        busy = len(self._busy)
        return HostLoad(self.host.name, busy + min(0, self.room(now)), busy, self._breaker.refusals)

    def start(self, download: Download, now: float, *, spare: int = 0, length: int = 0) -> None:
        """Put a connection to work on the first bytes of `download` that nobody is fetching.

        `spare` connections have nothing else to do, and could help with this file.
        """
        stats = self._idle.pop() if self._idle else ConnectionStats(self._connect())
        seconds = self._range_seconds(download.reconnects)
        if seconds < self._time_left / 2:
            seconds *= random.uniform(0.75, 1.25)  # or all ranges would end in step
        rate = max(stats.rate, self._typical_rate())
        assumed = min(sizing.FIRST_RATE, self._meter.rate or math.inf)
        if download.reconnects and self._meter.rate:
            # FTP sends past the end of a range, and under a cap that fills the socket's buffers.
            length = length or sizing.shared_out(download.unclaimed(now), spare)
        length = length or sizing.range_length(rate or assumed, seconds)
        if rate and not download.reconnects:
            length = min(
                length, sizing.shared_out(download.unclaimed(now), spare, rate, self._latency())
            )
        segment = download.claim(length)
        task = asyncio.create_task(download.fetch(segment, stats.connection))
        task.add_done_callback(lambda _: self._ended(stats))
        due = now + (sizing.SHORTEST if download.reconnects else 1.25 * seconds)
        trips = 1 if stats.rate or download.reconnects else COLD_TRIPS
        self._busy[stats] = RangeRequest(download, segment, now, due, task, trips)
        self.connections[download] += 1

    def take_over(self, now: float, has_room: Callable[[Download], bool]) -> bool:
        """Give a free connection the end of the range that would finish last, if that pays."""
        if self._meter.is_limiting(now):
            return False
        warm = bool(self._idle and self._idle[-1].rate)
        rate = self._idle[-1].rate if warm else self._typical_rate() or sizing.FIRST_RATE
        most, found = sizing.LEAST_GAIN, None
        for stats, request in self._busy.items():
            download, segment = request.download, request.segment
            if download.splittable and has_room(download) and self._up_to_speed(stats, request):
                setup = self._latency() * (1 if warm or download.reconnects else RAMP_TRIPS / 2)
                saved, keep = sizing.take_over(segment.left, stats.rate, rate, setup)
                if saved > max(most, setup):
                    most, found = saved, (request, keep)
        if not found:
            return False
        request, keep = found
        if keep < sizing.SMALLEST_RANGE / 4:
            request.end()  # its range comes free as it ends
            return False
        handed = request.segment.left - keep
        request.download.shorten(request.segment, request.segment.position + keep)
        if not request.download.unclaimed(now):
            return False
        self.start(request.download, now, length=handed)
        return True

    def tick(self, now: float, seconds: float, remaining: int) -> None:
        fresh = self._fresh + sum(
            self._sample(stats, asked, now) for stats, asked in self._busy.items()
        )
        self._fresh = 0
        self._rate += (1 - math.exp(-seconds / RATE_MEMORY)) * (fresh / seconds - self._rate)
        # The sum over connections is right at once after a start, while the average still climbs.
        rate = max(self._rate, sum(stats.rate for stats in self._busy))
        self._time_left = remaining / rate if rate else math.inf
        if fresh:
            self._breaker.flowing(now, len(self._busy))
        self._end_silent(now)
        if self._meter.is_limiting(now) and self.host.control == "adaptive":
            self._paced_since = now
            return  # rates now tell nothing of the host
        if len(self._busy) >= self._paced and now - self._paced_since > max(self._ramp(), 1):
            self._paced, self._paced_since = min(2 * self._paced, self.host.cap), now
        if self._grant.governs:
            self._govern(seconds, fresh)
        self._end_overdue(now)
        self._replace_slow()

    async def stop(self, download: Download) -> None:
        """End the requests of `download`, and wait until they have let go of it."""
        del self._silences[download]
        requests = [request for request in self._busy.values() if request.download is download]
        for request in requests:
            if not request.ending:
                request.end()
        if requests:
            await asyncio.wait([request.task for request in requests])

    async def close(self) -> None:
        await asyncio.gather(*self._hang_ups, *(stats.connection.close() for stats in self._idle))

    def _level(self) -> int:
        grant = self._grant
        return min(self._governor.level, grant.limit) if grant.governs else grant.limit

    def _govern(self, seconds: float, fresh: int) -> None:
        """The controller sees the whole host: other calls' connections count as ours do."""
        busy, phase = len(self._busy), self._governor.probe.phase
        wire = busy and busy + self._grant.others
        received = fresh * wire // busy if busy else fresh
        reading = self._governor.tick(
            seconds, received, wire, ramp=self._ramp(), time_left=self._time_left
        )
        if reading:
            self._listener(Measured(self.host.name, reading.level, reading.rate, phase))

    def _range_seconds(self, reconnects: bool) -> float:
        exploring = self._governor.exploring and self._grant.governs
        return sizing.range_seconds(self._latency(), exploring, self._time_left, reconnects)

    def _hang_up(self, stats: ConnectionStats) -> None:
        """A host that counts connections would count an idle one too."""
        hang_up = asyncio.create_task(stats.connection.close())
        self._hang_ups.add(hang_up)
        hang_up.add_done_callback(self._hang_ups.discard)

    def _ended(self, stats: ConnectionStats) -> None:
        now, request = time.monotonic(), self._busy.pop(stats)
        download, segment, task = request.download, request.segment, request.task
        self._fresh += self._sample(stats, request, now)
        self.connections -= Counter([download])
        download.release(segment)
        refusal = None if task.cancelled() else task.exception()
        if isinstance(refusal, Refused):
            self._breaker.refused(now, len(self._busy), refusal.retry_after)
            if not self._breaker.cap(now + LONG_PAUSE):
                self._listener(Notice(f"{refusal}; waiting before it is asked again"))
            self._hang_up(stats)
        elif segment.left or request.ending:
            stats.forget()
            self._idle.insert(0, stats)  # warm ones go first
        else:
            self._idle.append(stats)
        self._wake()

    def _sample(self, stats: ConnectionStats, request: RangeRequest, now: float) -> int:
        answered = request.segment.answered
        if answered is not None and not request.sampled:
            self._latencies.append((answered - request.began) / request.trips)
        return stats.sample(request, now)

    def _end_silent(self, now: float) -> None:
        """Where others are answered promptly, a request need not wait out the stall limit."""
        for request in self._busy.values():
            download = request.download
            # Patience doubles each time, for the file may be slow to come off tape.
            patience = max(3 * self._ramp(), 2) * 2 ** min(self._silences[download], 20)
            silent = not request.segment.received and now - request.began > patience
            if silent and self._latencies and download.splittable and not request.ending:
                self._silences[download] += 1
                request.end()

    def _end_overdue(self, now: float) -> None:
        """Ranges sized for a faster host must not keep a lower level waiting for minutes."""
        working = [request for request in self._busy.values() if not request.ending]
        overdue = [
            r for r in working if now > r.due and r.download.resumable and r.segment.received
        ]
        for request in overdue[::-1][: max(0, len(working) - self._level())]:
            request.end()

    def _replace_slow(self) -> None:
        typical = self._typical_rate()
        for stats, request in self._busy.items():
            # Patience doubles each time, for the file may be what is slow.
            patience = max(self._ramp(), 2 * RATE_MEMORY) * 2**stats.replacements
            if stats.flowed_for < patience or not self._up_to_speed(stats, request):
                continue
            if stats.rate >= SLOW * typical:
                stats.replacements = 0
            elif request.download.splittable and request.segment.left > stats.rate * self._ramp():
                stats.replacements += 1
                request.end()

    def _up_to_speed(self, stats: ConnectionStats, request: RangeRequest) -> bool:
        """Whether the rate can be judged."""
        flowing = request.segment.received > 0 and not request.ending
        return flowing and stats.flowed_for >= max(self._ramp() / 2, RATE_MEMORY / 2)

    def _typical_rate(self) -> float:
        return _median(stats.rate for stats in self._busy if stats.rate)

    def _latency(self) -> float:
        return _median(self._latencies)

    def _ramp(self) -> float:
        """Seconds until a new connection is at its speed."""
        reconnects = any(download.reconnects for download in self.connections)
        return self._latency() * (1.5 if reconnects else RAMP_TRIPS)


def _median(values: Iterable[float]) -> float:
    return statistics.median_high(list(values) or [0.0])
