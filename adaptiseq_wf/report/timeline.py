"""Readings of the pool over time: joined across jobs, and turned into rates."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from adaptiseq_wf.model.results import HostLoad, Result, Traffic

_JOINED_READINGS = 600

Stretch = tuple[float, float, int]  # two clock times, and the bytes that a job received between


def stretches_of(jobs: Iterable[tuple[float, Result]]) -> Iterator[Stretch]:
    """For jobs that share no folder. Each comes with the time of its end."""
    for end, job in jobs:
        start, before, held = end - job.seconds, 0.0, 0
        for reading in job.timeline[:: -(len(job.timeline) // 20 + 1)][::-1]:
            if reading.received > held:
                yield start + before, start + reading.seconds, reading.received - held
            before, held = reading.seconds, reading.received


def without_pauses(stretches: Sequence[Stretch]) -> list[Traffic]:
    """One timeline of all jobs and starts, on a clock that stops while nothing is downloading."""
    edges = []
    for start, end, received in stretches:
        end = max(end, start + 0.001)
        edges += [(start, 1, received / (end - start)), (end, -1, -received / (end - start))]
    edges.sort()
    timeline: list[Traffic] = []
    seconds = total = rate = before = 0.0
    running = 0
    for moment, step, change in edges:
        if running and moment > before:
            seconds, total = seconds + moment - before, total + rate * (moment - before)
            timeline.append(Traffic(seconds, round(total), 0, (), ()))
        running, before = running + step, moment
        rate = rate + change if running else 0
    return timeline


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
