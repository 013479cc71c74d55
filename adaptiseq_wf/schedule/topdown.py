"""The default controller: start at the cap, and step down while that is no slower.

Explore by halving; hold the best level until the rate drops; when the work no longer fills the
level, take a new baseline. With `further`, it also steps down through a tie, looks between the
halvings for the knee, and tries the neighbouring levels while it holds.
"""

import itertools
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

    def probes(self) -> Controller:
        while True:
            explored = yield from self._explore()
            yield from self._hold(explored)
            if not self._further:
                self.level = self._cap

    def _explore(self) -> Steps[int]:
        """Choose a level, and return the highest one that could be measured."""
        start = self.level
        first = best = yield Probe(start, self._window)
        tried = [first]
        while (last := tried[-1]).level > 1:
            lower = yield self._against(best, last.level // 2)
            tried.append(lower)
            if lower.rate > best.rate:
                best, self.level = lower, lower.level
            gain = lower.rate / last.rate - 1
            flat = self._further and FLAT[0] <= gain <= FLAT[1]
            if not (gain > self._settings.topdown_threshold or flat):
                break
        if self._further:
            best = yield from self._find_knee(tried)
            # If only the work or the breaker held the wire below `start`, it may rise again.
            self.level = start if best is first else best.level
        # Without a rate to expect, a collapse before the first reading would become the baseline.
        self.baseline = best if self._further else None
        return first.level

    def _hold(self, explored: int) -> Steps[None]:
        """Keep the level until it needs exploring again."""
        lows = 0
        for turn in itertools.count(1):
            self._update_peak()
            restless = self._further and self.level < self._cap and turn <= RESTLESS_TURNS
            period = self._settings.exploit_reprobe_s / self._haste(restless)
            alarm = self.baseline.rate * (1 - self._settings.exploit_redo) if self.baseline else 0
            reading = yield Probe(self.level, period, "hold", alarm=alarm)
            if reading.level > 1.5 * explored:
                return  # more work or a lifted ceiling has opened levels that were never tried
            if not self.baseline or abs(reading.level / self.baseline.level - 1) > SAME_LEVEL:
                self.baseline, lows = reading, 0
            elif reading.rate < alarm:
                lows += 1
                if lows == 2:
                    return
                continue
            else:
                weight = BASELINE_WEIGHT if turn > 1 else 0
                rate = weight * self.baseline.rate + (1 - weight) * reading.rate
                self.baseline, lows = Reading(self.baseline.level, rate), 0
            if self._further:
                best = reading
                if reading.level == self.level:
                    best = yield from self._try_neighbours(reading, +1)
                if best is reading and turn % (2 if restless else 4) == 0:
                    best = yield from self._try_neighbours(reading, -1)
                if best is not reading:
                    self.level, self.baseline = best.level, best
                    explored = max(explored, best.level)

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
            reading = yield self._against(best, level)
            tried.append(reading)
            if reading.level != level or reading.rate < best.rate * (1 + direction * TIE):
                break
            best, step = reading, 3 * step
            if direction > 0 and self._peak.rate > FALLEN * held.rate:
                step = max(step, self._peak.level - level)
        return held if best is held else (yield from self._find_knee(tried))

    def _find_knee(self, tried: list[Reading]) -> Steps[Reading]:
        """Bisect for the level where a connection stops adding its full rate."""
        each = max(reading.rate / reading.level for reading in tried)
        low = max(r.level for r in tried if r.rate >= UNCROWDED * each * r.level)
        high = min((r.level for r in tried if r.level > low), default=low)
        while high - low > max(1, low / 6):
            level, best = (low + high) // 2, _politest(tried)
            if level * each <= best.rate * (1 + TIE):
                low = level  # it could not win even at the full rate
                continue
            reading = yield self._against(best, level)
            tried.append(reading)
            low, high = (level, high) if reading.rate >= UNCROWDED * each * level else (low, level)
        return _politest(tried)

    def _against(self, best: Reading, level: int) -> Probe:
        return Probe(level, self._window, rival=best, best=best.level)


def _politest(tried: list[Reading]) -> Reading:
    peak = max(reading.rate for reading in tried)
    return min((r for r in tried if r.rate >= peak * (1 - TIE)), key=lambda r: r.level)
