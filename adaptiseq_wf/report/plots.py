"""The geometry of the report's plots. Places are percentages, so text keeps its size on a phone."""

import math
from collections.abc import Iterable, Sequence

from msgspec import Struct

from adaptiseq_wf.model.results import Traffic
from adaptiseq_wf.report.comparison import Depths
from adaptiseq_wf.report.quantities import count_text
from adaptiseq_wf.report.study import StudySample, natural
from adaptiseq_wf.report.timeline import rates

_MOST_BARS = 30
_MOST_POINTS = 300
_MOST_DOTS = 200
_SPEED_STEPS = 100

Ticks = list[tuple[float, str]]


class Bars(Struct, frozen=True):
    """A bar for each of a few samples, on a linear scale."""

    lengths: list[tuple[StudySample, float]]
    median: float


class Curve(Struct, frozen=True):
    points: str
    x: Ticks
    y: Ticks
    dots: Sequence[tuple[StudySample, float, float]] = ()
    band: tuple[float, float] | None = None  # its top and its height


def reads_plot(depths: Depths) -> Bars | Curve:
    samples = depths.samples
    if len(samples) > _MOST_BARS:
        return _ranked(depths)
    most = samples[-1].reads
    lengths = [
        (one, _percent(one.reads / most))
        for one in sorted(samples, key=lambda one: natural(one.name))
    ]
    return Bars(lengths, _percent(depths.median / most))


def _ranked(depths: Depths) -> Curve:
    """The samples in order of their reads, on a logarithmic scale."""
    samples, last = depths.samples, len(depths.samples) - 1
    bottom = math.log10(min(samples[0].reads, depths.median / 3)) - 0.15
    top = math.log10(max(samples[-1].reads, depths.median * 3)) + 0.15

    def y(reads: float) -> float:
        return _percent((top - math.log10(reads)) / (top - bottom))

    def place(rank: int) -> tuple[float, float]:
        return _percent(0.02 + 0.96 * rank / last), y(samples[rank].reads)

    shown = {one.name for one in depths.outliers[:_MOST_DOTS]}
    if last < 100:
        shown = {one.name for one in samples}
    dots = [(one, *place(rank)) for rank, one in enumerate(samples) if one.name in shown]
    ranks = {*range(0, last, last // _MOST_POINTS + 1), *range(30), *range(last - 30, last + 1)}
    factors = (1, 3) if top - bottom < 3.5 else (1,)
    values = (f * 10.0**power for power in range(math.ceil(top) + 1) for f in factors)
    low, high = depths.usual or (depths.median, depths.median)
    return Curve(
        _points(map(place, sorted(ranks))),
        x=[],
        y=[(y(value), count_text(value)) for value in values if bottom < math.log10(value) < top],
        dots=dots,
        band=(y(high), round(y(low) - y(high), 2)),
    )


def speed_plot(timeline: Sequence[Traffic]) -> Curve:
    end = timeline[-1].seconds
    unit, name = (3600, "h") if end > 10800 else (60, "min") if end > 180 else (1, "s")
    speeds = rates(timeline, _SPEED_STEPS)
    fastest = max(rate for _, rate in speeds) / 1e6 or 1
    across, up = _round_step(end / unit / 5), _round_step(fastest / 2)
    steps = math.ceil(fastest / up)
    return Curve(
        _points((_percent(at / end), _percent(1 - rate / 1e6 / up / steps)) for at, rate in speeds),
        x=[
            (_percent(n * across * unit / end), f"{n * across:g} {name}")
            for n in range(math.ceil(0.95 * end / unit / across))
        ],
        y=[(_percent(1 - n / steps), f"{n * up:g}") for n in range(steps + 1)],
    )


def _percent(share: float) -> float:
    return round(100 * min(max(share, 0), 1), 2)


def _round_step(least: float) -> float:
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)


def _points(places: Iterable[tuple[float, float]]) -> str:
    return " ".join(f"{x},{y}" for x, y in places)
