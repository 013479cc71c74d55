"""The default controller: start at the cap, and step down while that is no slower.

Explore by halving; hold the best level until the rate drops; when the work no longer fills the
level, take a new baseline. With `further`, it also steps down through a tie, looks for the knee,
and tries the neighbouring levels while it holds. Once it knows the rate of a connection that has
no others in its way, it leaves out the levels that could not win.
"""

import math
from collections.abc import Generator
from statistics import fmean
from typing import TypeVar

from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.schedule.probe import Controller, Probe, Reading

T = TypeVar("T")
Steps = Generator[Probe, Reading, T]

TIE = 0.03  # rates this close are equal, and the lower level is then the politer one
# Halving costs a healthy host half its rate. A change in this span is a tie seen through noise.
FLAT = (-0.33, 0.10)
BASELINE_WEIGHT = 0.8
UNCROWDED = 0.88  # of the best rate a connection: below this, connections get in each other's way
FREE = 0.94  # the same, where the aim is the knee itself and not just a sound level
SHY = 1 / 3  # of the way up from a good level, since too many cost more than too few
STEEPEST = 3  # past the knee, the rate seldom falls faster than this power of the level
SURPASSED = 1.33  # the first two connections were slow ones, if others are this much faster
SAME_LEVEL = 0.15
RESTLESS_TURNS = 8
FALLEN = 1.5  # a host that has been this much faster may be so again
MOST_HASTE = 4
PEAK_KEPT = 0.98  # at each reading, so that a host that stays slow is left in peace


class TopDown:
    def __init__(self, cap: int, settings: Settings, further: bool = True) -> None:
        self._cap = cap
        self._settings = settings
        self._window = settings.probe_window or 8
        self._further = further
        self.level = cap
        self.baseline: Reading | None = None
        self._peak = Reading(cap, 0)
        self._each = 0.0  # the rate of a connection with no others in its way, as last seen

    def probes(self) -> Controller:
        last = None
        while True:
            first = last if last and self._further else (yield Probe(self.level, self._window))
            yield from self._explore(first)
            last = yield from self._hold(first.level)
            if not self._further:
                self.level = self._cap

    def _explore(self, first: Reading) -> Steps[None]:
        """Choose a level, given a reading of the present one."""
        start = self.level
        if not self._further:
            yield from self._halve([first])
            self.baseline = None
            return
        alone = first.alone if first.rate < SURPASSED * first.alone * first.level else 0
        if _uncrowded(first, alone / 2) and not _uncrowded(first, alone):
            # Noise alone could do that much, and a longer look shows how noisy the host is.
            first = yield Probe(start, self._window / 2, "hold")
            alone *= 1 - 1.5 * first.gusts
        self._each = alone or self._each
        best, tried = first, [first]
        if not _uncrowded(first, self._each):
            if alone:
                yield from self._find_knee(tried, alone)
                tried.sort(key=lambda reading: -reading.level)
                if tried[-1].rate > SURPASSED * alone * tried[-1].level:
                    alone = self._each = 0
            if not alone:
                yield from self._halve(tried)
            # `alone` was a short look, so in the end only the readings count.
            best = yield from self._find_knee(tried)
        # If only the work or the breaker held the wire below `start`, it may rise again.
        self.level = start if best is first else best.level
        # Without a rate to expect, a collapse before the first reading would become the baseline.
        self.baseline = best

    def _halve(self, tried: list[Reading]) -> Steps[None]:
        """Step down while that gains, and by more than half where the host is known to be slow."""
        best, each = max(tried, key=lambda reading: reading.rate), self._each
        while (last := tried[-1]).level > 1:
            level = last.level // 2
            if each:
                level = min(level, _between(last.rate / each, last.level))
            lower = yield self._against(best, level, each, may_fall=True)
            tried.append(lower)
            if lower.rate > best.rate:
                best, self.level = lower, lower.level
            gain = lower.rate / last.rate - 1
            flat = self._further and FLAT[0] <= gain <= FLAT[1]
            if not (gain > self._settings.topdown_threshold or flat) or _uncrowded(lower, each):
                break

    def _hold(self, explored: int) -> Steps[Reading]:
        """Keep the level until it needs exploring again, and return the reading that says so."""
        lows = turn = 0
        while True:
            turn += 1
            self._update_peak()
            restless = self._further and self.level < self._cap and turn <= RESTLESS_TURNS
            period = self._settings.exploit_reprobe_s / self._haste(restless)
            alarm = self.baseline.rate * (1 - self._settings.exploit_redo) if self.baseline else 0
            # A level just past the knee can pass a short look, and need not wait out a period.
            doubt = FREE * self._each * self.level if restless and turn == 1 else 0
            reading = yield Probe(self.level, period, "hold", alarm=max(alarm, doubt))
            if self._each:
                self._each = max(self._each, reading.rate / reading.level)
            if reading.level > 1.5 * explored:
                return reading  # more work or a lifted ceiling has opened untried levels
            if not self.baseline or abs(reading.level / self.baseline.level - 1) > SAME_LEVEL:
                self.baseline, lows = reading, 0
            elif reading.rate < alarm:
                lows += 1
                if lows == 2:
                    return reading
                continue
            else:
                weight = BASELINE_WEIGHT if turn > 1 else 0
                rate = weight * self.baseline.rate + (1 - weight) * reading.rate
                self.baseline, lows = Reading(self.baseline.level, rate), 0
            if self._further:
                best = yield from self._try_around(reading, turn)
                if best is not reading:
                    self.level, self.baseline = best.level, best
                    explored = max(explored, best.level)

    def _try_around(self, held: Reading, turn: int) -> Steps[Reading]:
        """Try more after each reading. Try fewer now and then, and first if there is crowding."""
        up = [+1] * (held.level == self.level)
        least = UNCROWDED if self.level == self._cap else FREE
        if turn <= RESTLESS_TURNS and held.rate < least * self._each * held.level:
            directions = [-1] * (turn % 2) + up
        else:
            directions = up + [-1] * (turn % 4 == 0)
        for direction in directions:
            if (best := (yield from self._try_neighbours(held, direction))) is not held:
                return best
        return held

    def _update_peak(self) -> None:
        if self._further and self.baseline:
            faded = Reading(self._peak.level, PEAK_KEPT * self._peak.rate)
            self._peak = max(faded, self.baseline, key=lambda reading: reading.rate)

    def _haste(self, restless: bool) -> float:
        """Only a try can show that the host has recovered.

        That is likeliest early on, and worth the more the faster the host has been.
        """
        if not (self._further and self.baseline):
            return 1
        fall = self._peak.rate / self.baseline.rate if self.level < self._cap else 1
        return min(MOST_HASTE, max(fall, 2 if restless else 1))

    def _try_neighbours(self, held: Reading, direction: int) -> Steps[Reading]:
        """Walk away from the held level in growing steps, for as long as that pays."""
        tried, best = [held], held
        step = max(1, round(held.level / (6 if direction > 0 else 10)))
        while (level := min(max(1, best.level + direction * step), self._cap)) != best.level:
            reading = yield self._against(best, level, max(self._each, best.rate / best.level))
            tried.append(reading)
            # Too few cost their full share, so a step down gets no benefit of the doubt.
            least = 1 + TIE if direction > 0 else 1 - TIE + max(0, reading.noise - TIE)
            if reading.level != level or reading.rate < least * best.rate:
                if direction < 0:  # so nothing was in the way
                    self._each = min(self._each, _full_rate(tried))
                break
            best, step = (
                reading,
                (3 if direction > 0 else 2) * step if reading.noise <= 2 * TIE else step,
            )
            if direction > 0 and self._peak.rate > FALLEN * held.rate:
                step = max(step, self._peak.level - level)
            if direction < 0 and self._each > FREE * best.rate / level:
                step = min(step, max(0, level - math.ceil(best.rate / self._each)))  # could keep up
        return held if best is held else (yield from self._find_knee(tried))

    def _find_knee(self, tried: list[Reading], alone: float = 0) -> Steps[Reading]:
        """Bisect for the level where a connection stops adding its full rate."""
        asked, rises = set(), 0
        while True:
            each = self._each = _full_rate([*tried, *[Reading(1, alone)] * bool(alone)])
            free = max((r.level for r in tried if _uncrowded(r, each, FREE)), default=0)
            best = _politest([r for r in tried if r.level >= free])
            crowded = [r for r in tried if r.level > free]
            high: float = min((r.level for r in crowded), default=free)
            low = max(free, best.rate * (1 + TIE) / each)  # fewer could not win at the full rate
            level = _between(low, high)
            if free and crowded:
                highest = min(_highest_knee(r, each) for r in crowded)
                one_more = free + (free * self._settings.topdown_threshold < 1)  # may gain that
                high = min(high, 0.5 + max(highest, one_more))
                level = max(_between(low, high, SHY if rises < 2 else 0.5), math.floor(low) + 1)
            if not low < level < high or high - low <= low / 32 or level in asked:
                return best
            asked.add(level)
            tried.append((yield self._against(best, level, each, may_fall=not free)))
            rises += bool(free) and _uncrowded(tried[-1], each, FREE)

    def _against(self, best: Reading, level: int, each: float, may_fall: bool = False) -> Probe:
        return Probe(
            level, self._window, rival=best, best=best.level, may_fall=may_fall, full=level * each
        )


def _full_rate(readings: list[Reading]) -> float:
    """Of one connection. Below the level where it was highest, only noise made it less."""
    top = max(readings, key=lambda reading: reading.rate / reading.level)
    return fmean(r.rate / r.level for r in readings if r.level <= top.level)


def _highest_knee(crowded: Reading, each: float) -> float:
    """A steeper host is first held too low, and the tries for more then find its knee."""
    return crowded.level * math.pow(crowded.rate / crowded.level / each, 1 / (1 + STEEPEST))


def _uncrowded(reading: Reading, each: float, least: float = UNCROWDED) -> bool:
    least = max(UNCROWDED, least - 2 * reading.noise)
    return 0 < least * each * reading.level <= reading.rate


def _between(low: float, high: float, share: float = 0.5) -> int:
    """The level that is `share` of the way from `low` to `high`, by ratio."""
    return max(1, round(low * math.pow(high / low, share)))


def _politest(tried: list[Reading]) -> Reading:
    peak = max(reading.rate for reading in tried)
    return min((r for r in tried if r.rate >= peak * (1 - TIE)), key=lambda r: r.level)
