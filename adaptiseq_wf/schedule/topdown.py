"""The default controller: start at the cap, and step down while that is no slower.

Explore by halving; hold the best level until the rate drops; when the work no longer fills the
level, take a new baseline. With `further`, it also steps down through a tie, looks between the
halvings for the knee, and tries the neighbouring levels while it holds.
"""

import math
from collections.abc import Generator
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
SHY = 1 / 3  # of the way up from a good level, since too many cost more than too few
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
        start, tried = self.level, [first]
        if not self._further:
            yield from self._halve(tried)
            self.baseline = None
            return
        # If all are far faster than the first two, those were not yet at their speed.
        alone = first.alone if 1.5 * first.alone * first.level > first.rate else 0
        self._each = alone or self._each
        best = first
        if not _uncrowded(first, self._each):
            # `alone` was a short look, so in the end only the readings count.
            yield from self._find_knee(tried, alone) if alone else self._halve(tried)
            best = yield from self._find_knee(tried)
        # If only the work or the breaker held the wire below `start`, it may rise again.
        self.level = start if best is first else best.level
        # Without a rate to expect, a collapse before the first reading would become the baseline.
        self.baseline = best

    def _halve(self, tried: list[Reading]) -> Steps[None]:
        """Step down while that gains, and by more than half where the host is known to be slow."""
        best, each = tried[0], self._each
        while (last := tried[-1]).level > 1:
            level = last.level // 2
            if each:
                level = min(level, _between(last.rate / each, last.level))
            lower = yield self._against(best, level, each)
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
            reading = yield Probe(self.level, period, "hold", alarm=alarm)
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
        least = UNCROWDED if self.level == self._cap else 1 - 2 * TIE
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
            if reading.level != level or reading.rate < best.rate * (1 + direction * TIE):
                break
            best, step = reading, 3 * step
            if direction > 0 and self._peak.rate > FALLEN * held.rate:
                step = max(step, self._peak.level - level)
            if direction < 0 and self._each > best.rate / level:  # no fewer than could keep up
                step = min(step, level - math.ceil(best.rate / self._each))
        return held if best is held else (yield from self._find_knee(tried))

    def _find_knee(self, tried: list[Reading], alone: float = 0) -> Steps[Reading]:
        """Bisect for the level where a connection stops adding its full rate."""
        asked, rises = set(), 0
        while True:
            each = self._each = max(alone, *(r.rate / r.level for r in tried))
            best = _politest(tried)
            free = max((r.level for r in tried if _uncrowded(r, each)), default=0)
            high = min((r.level for r in tried if r.level > free), default=free)
            low = max(free, best.rate * (1 + TIE) / each)  # fewer could not win at the full rate
            level = _between(low, high, SHY if free and rises < 2 else 0.5)
            if free:
                level = max(level, math.floor(low) + 1)
            if not low < level < high or high - low <= low / 8 or level in asked:
                return best
            asked.add(level)
            tried.append((yield self._against(best, level, each)))
            rises += bool(free) and _uncrowded(tried[-1], each)

    def _against(self, best: Reading, level: int, each: float) -> Probe:
        return Probe(level, self._window, rival=best, best=best.level, full=level * each)


def _uncrowded(reading: Reading, each: float) -> bool:
    return 0 < UNCROWDED * each * reading.level <= reading.rate


def _between(low: float, high: float, share: float = 0.5) -> int:
    """The level that is `share` of the way from `low` to `high`, by ratio."""
    return max(1, round(low * math.pow(high / low, share)))


def _politest(tried: list[Reading]) -> Reading:
    peak = max(reading.rate for reading in tried)
    return min((r for r in tried if r.rate >= peak * (1 - TIE)), key=lambda r: r.level)
