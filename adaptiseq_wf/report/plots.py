"""The geometry of the report's two plots. The template draws them as SVG."""

import math
from collections import defaultdict
from collections.abc import Sequence

from msgspec import Struct

from adaptiseq_wf.model.results import Traffic
from adaptiseq_wf.report.timeline import rates

WIDTH, HEIGHT = 460, 150  # of the area inside the axes; the template has the same
_MOST_STEPS = 150


class Axis(Struct, frozen=True):
    step: float
    top: float
    unit: float  # what a label of 1 stands for
    name: str
    upright: bool = False

    def place(self, value: float) -> float:
        share = value / self.top
        return round(HEIGHT * (1 - share) if self.upright else WIDTH * share, 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        values = [self.step * n for n in range(int(self.top / self.step + 1e-9) + 1)]
        return [(self.place(value), f"{value / self.unit:g}") for value in values]


class Plot(Struct, frozen=True):
    title: str
    x: Axis
    y: Axis
    lines: dict[str, str]  # SVG points, by name
    area: str = ""
    refusals: Sequence[tuple[int, int]] = ()  # where on the time axis, and how many


def plots(timeline: Sequence[Traffic]) -> list[Plot]:
    """Speed and connections; neither if nothing went over the network."""
    if not timeline or timeline[-1].seconds <= 0 or not any(r.hosts for r in timeline):
        return []
    end = timeline[-1].seconds
    unit, name = (
        (3600, "hours") if end > 10800 else (60, "minutes") if end > 180 else (1, "seconds")
    )
    time = Axis(_round_step(end / unit / 6) * unit, end, unit, name)
    refusals = _refusals(timeline)

    speeds = rates(timeline, min(_MOST_STEPS, max(1, len(timeline) - 1)))
    speeds = [(0, speeds[0][1]), *speeds, (end, speeds[-1][1])]
    speed = _upright(max(rate for _, rate in speeds) or 1e6, 1e6, "MB/s")
    line = _points(speeds, time, speed)

    steps: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for reading in timeline:
        for load in reading.hosts:
            held = steps[load.host]
            if not held:
                held.append((reading.seconds, load.level))
            elif held[-1][1] != load.level:
                held += [(reading.seconds, held[-1][1]), (reading.seconds, load.level)]
    level = _upright(max(4, *(n for held in steps.values() for _, n in held)), 1, "to each host")
    levels = {
        host: _points([*held, (end, held[-1][1])], time, level) for host, held in steps.items()
    }
    area = f"0,{HEIGHT} {line} {WIDTH},{HEIGHT}"
    return [
        Plot("Speed", time, speed, {"all hosts": line}, area, refusals),
        Plot("Connections", time, level, levels, refusals=refusals),
    ]


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)


def _upright(highest: float, unit: float, name: str) -> Axis:
    step = _round_step(highest / 5)
    return Axis(step, step * (math.floor(highest / step) + 1), unit, name, upright=True)


def _points(values: Sequence[tuple[float, float]], x: Axis, y: Axis) -> str:
    return " ".join(f"{x.place(a)},{y.place(b)}" for a, b in values)


def _refusals(timeline: Sequence[Traffic]) -> list[tuple[int, int]]:
    """New refusals, gathered into marks far enough apart to tell from each other."""
    marks: dict[int, int] = defaultdict(int)
    seen: dict[str, int] = defaultdict(int)
    for reading in timeline:
        for load in reading.hosts:
            if load.refusals > seen[load.host]:
                place = 5 * round(WIDTH * reading.seconds / timeline[-1].seconds / 5)
                marks[place] += load.refusals - seen[load.host]
                seen[load.host] = load.refusals
    return list(marks.items())
