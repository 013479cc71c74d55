"""The requests under way at one host: how fast they are, and which of them to end early."""

import statistics
from collections import Counter, deque
from collections.abc import Callable, Iterable

from adaptiseq_wf.schedule import sizing
from adaptiseq_wf.schedule.connection_stats import RATE_MEMORY, ConnectionStats, RangeRequest
from adaptiseq_wf.schedule.waste import WasteBudget
from adaptiseq_wf.schedule.work import Download

SLOW = 0.3  # of the median rate: such a connection is worth exchanging for a new one
RAMP_TRIPS = 8  # round trips for the handshakes and slow start


class ActiveRequests:
    def __init__(self) -> None:
        self.connections: Counter[Download] = Counter()
        self._busy: dict[ConnectionStats, RangeRequest] = {}
        self._silences: Counter[Download] = Counter()
        self._latencies: deque[float] = deque(maxlen=15)
        self._latency = 0.0
        self._reconnects = False  # whether each request needs a new connection
        self._waste = WasteBudget()
        self._fresh = 0  # bytes since the last tick
        self._pausing = self.paused = 0.0  # seconds between requests: since, and in, the last tick

    def __len__(self) -> int:
        return len(self._busy)

    def add(self, stats: ConnectionStats, request: RangeRequest) -> None:
        self._busy[stats] = request
        self.connections[request.download] += 1

    def remove(self, stats: ConnectionStats, now: float) -> RangeRequest:
        request = self._busy.pop(stats)
        self._fresh += self._sample(stats, request, now)
        self.connections[request.download] -= 1
        if not self.connections[request.download]:
            del self.connections[request.download]
        return request

    def tick(self, now: float, seconds: float, remaining: int) -> int:
        """Return the bytes that have come since the last tick."""
        fresh = self._fresh + sum(self._sample(*busy, now) for busy in self._busy.items())
        self._fresh, self.paused, self._pausing = 0, self._pausing, 0
        backlog = max((request.segment.backlog() for request in self._busy.values()), default=0)
        self._reconnects = any(download.reconnects for download in self.connections)
        self._waste.tick(seconds, fresh, remaining, backlog)
        return fresh

    def total_rate(self) -> float:
        return sum(stats.rate for stats in self._busy)

    def typical_rate(self) -> float:
        return _median(stats.rate for stats in self._busy if stats.rate)

    def settled_rates(self) -> list[float]:
        """Of the connections that have been sending for long enough to be judged."""
        least = self._judged_after()
        return [stats.rate for stats in self._busy if stats.flowed_for >= least]

    def latency(self) -> float:
        return self._latency

    def ramp(self) -> float:
        """Seconds until a new connection is at its speed."""
        return self._latency * (1.5 if self._reconnects else RAMP_TRIPS)

    def end_all_of(self, download: Download) -> list[RangeRequest]:
        del self._silences[download]
        requests = [request for request in self._busy.values() if request.download is download]
        for request in requests:
            if not request.ending:
                request.end()
        return requests

    def cut_last(
        self, rate: float, warm: bool, has_room: Callable[[Download], bool]
    ) -> tuple[Download, int] | None:
        """Free the end of the range that would finish last, if a helper at `rate` makes that pay.

        Returns its file and the bytes that are free now.
        """
        latency, most, found = self.latency(), sizing.LEAST_GAIN, None
        for stats, request in self._judged():
            download, left = request.download, request.segment.left
            if download.splittable and has_room(download):
                setup = latency * (1 if warm or download.reconnects else RAMP_TRIPS / 2)
                saved, keep = sizing.take_over(left, stats.rate, rate, setup)
                keep *= keep >= sizing.SMALLEST_RANGE / 4
                if saved > max(most, setup):
                    cost = self._cost(stats, request, keep)
                    if self._waste.affords(cost, gain=saved * stats.rate):
                        most, found = saved, (request, keep, cost)
        if not found:
            return None
        request, keep, cost = found
        self._waste.spend(cost)
        if not keep:
            request.end()  # its range comes free as it ends
            return None
        handed = request.segment.left - keep
        request.download.shorten(request.segment, request.segment.position + keep)
        return request.download, handed

    def end_silent(self, now: float) -> None:
        """Where others are answered promptly, a request need not wait out the stall limit."""
        least = max(3 * self.ramp(), 2)
        for request in self._busy.values():
            download = request.download
            # Patience doubles each time, for the file may be slow to come off tape.
            patience = least * 2 ** min(self._silences[download], 20)
            silent = not request.segment.received and now - request.began > patience
            if silent and self._latencies and download.splittable and not request.ending:
                self._silences[download] += 1
                request.end()

    def end_overdue(self, now: float, level: int) -> None:
        """Ranges sized for a faster host must not keep a lower level waiting for minutes."""
        working = [busy for busy in self._busy.items() if not busy[1].ending]
        surplus = len(working) - level
        for stats, request in reversed(working):
            overdue = now > request.due and request.download.resumable and request.segment.received
            if surplus > 0 and overdue:
                surplus -= self._end_if_afforded(stats, request)

    def replace_slow(self) -> None:
        typical, ramp = self.typical_rate(), self.ramp()
        for stats, request in self._judged():
            # Patience doubles each time, for the file may be what is slow.
            if stats.flowed_for < max(ramp, 2 * RATE_MEMORY) * 2**stats.replacements:
                continue
            if stats.rate >= SLOW * typical:
                stats.replacements = 0
            elif request.download.splittable and request.segment.left > stats.rate * ramp:
                stats.replacements += self._end_if_afforded(stats, request)

    def _end_if_afforded(self, stats: ConnectionStats, request: RangeRequest) -> bool:
        if afforded := self._waste.affords(cost := self._cost(stats, request, keep=0)):
            self._waste.spend(cost)
            request.end()
        return afforded

    def _cost(self, stats: ConnectionStats, request: RangeRequest, keep: int) -> float:
        """The bytes that are lost if `request` ends after `keep` more."""
        segment = request.segment
        drained = not keep and not segment.backlog()
        # FTP loses this much at the end of any range, and ascp nothing.
        in_flight = 0 if request.download.reconnects else stats.rate * self._latency
        return self._waste.cost(segment.left - keep, in_flight, drained)

    def _sample(self, stats: ConnectionStats, request: RangeRequest, now: float) -> int:
        answered = request.segment.answered
        if answered is not None and not request.sampled:
            self._latencies.append((answered - request.began) / request.trips)
            self._latency = _median(self._latencies)
        self._pausing += request.wait(now)
        return stats.sample(request, now)

    def _judged(self) -> list[tuple[ConnectionStats, RangeRequest]]:
        least = self._judged_after()
        return [
            (stats, request)
            for stats, request in self._busy.items()
            if request.segment.received and not request.ending and stats.flowed_for >= least
        ]

    def _judged_after(self) -> float:
        return max(self.ramp() / 2, RATE_MEMORY / 2)


def _median(values: Iterable[float]) -> float:
    return statistics.median_high(list(values) or [0.0])
