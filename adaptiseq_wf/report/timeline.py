"""Readings of the pool over time: joined across jobs, and turned into rates."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence

from adaptiseq_wf.model.results import HostLoad, Traffic

_JOINED_READINGS = 600


def received_at(timeline: Sequence[Traffic], seconds: float) -> float:
    """The bytes received by then, taking the rate between two readings as even."""
    index = bisect_left(timeline, seconds, key=lambda reading: reading.seconds)
    if index == len(timeline):
        return timeline[-1].received
    if seconds <= 0:
        return 0
    after = timeline[index]
    start, held = (timeline[index - 1].seconds, timeline[index - 1].received) if index else (0, 0)
    return held + (after.received - held) * (seconds - start) / (after.seconds - start)


def rates(timeline: Sequence[Traffic], steps: int) -> list[tuple[float, float]]:
    """The middle and the mean rate of each of `steps` equal parts of the timeline."""
    step = timeline[-1].seconds / steps
    totals = [received_at(timeline, step * index) for index in range(steps + 1)]
    return [(step * (i + 0.5), (totals[i + 1] - totals[i]) / step) for i in range(steps)]


def join(jobs: Sequence[tuple[float, Sequence[Traffic]]]) -> list[Traffic]:
    """Add up the timelines of several jobs, each given with the clock time at which it began."""
    jobs = [(start, timeline) for start, timeline in jobs if timeline]
    moments = sorted({start + reading.seconds for start, timeline in jobs for reading in timeline})
    origin = min((start for start, _ in jobs), default=0)
    stride = len(moments) // _JOINED_READINGS + 1
    return [_joined(jobs, moment, origin) for moment in moments[::-stride][::-1]]


def _joined(
    jobs: Sequence[tuple[float, Sequence[Traffic]]], moment: float, origin: float
) -> Traffic:
    received, finished = 0.0, 0
    loads: dict[str, list[int]] = defaultdict(lambda: [0, 0, 0])
    for start, timeline in jobs:
        if moment < start:
            continue
        index = bisect_left(timeline, moment, key=lambda reading: start + reading.seconds)
        running = index < len(timeline)
        reading = timeline[index if running else -1]
        received += received_at(timeline, moment - start)
        finished += reading.finished
        for host in reading.hosts:
            load = loads[host.host]
            load[0] += host.level * running
            load[1] += host.connections * running
            load[2] += host.refusals
    hosts = tuple(HostLoad(name, *load) for name, load in loads.items())
    return Traffic(moment - origin, round(received), finished, (), hosts)
