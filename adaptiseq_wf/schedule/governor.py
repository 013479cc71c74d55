"""Runs a controller's probes on the ticks of a host's traffic. No clock and no I/O."""

import math
from typing import NamedTuple

from msgspec.structs import replace

from adaptiseq_wf.schedule.probe import Controller, Probe, Reading

BIN = 0.25  # seconds to a sample; the scatter of the samples tells the noise
FEWEST_BINS, ALARM_BINS, RETREAT_BINS, OVERLOAD_BINS = 4, 6, 3, 2
PRECISE = 0.04  # a standard error this small ends a measurement
CLEAR = 3.5  # standard errors between two rates that make one clearly the faster
OVERLOADED = 3  # connections that are this many times slower than at first need no closer look
GUST = 1.0  # seconds for which the rate may stray to one side, so that samples agree by chance
COLLAPSE = 0.3  # a rate that varies more than this has changed, and is not just noisy
MOST_PAUSED = 0.25  # of the time; longer pauses come of small files or a slow host, and so count


class Bin(NamedTuple):
    rate: float  # as if no connection had paused between two requests
    connections: float
    arrived: float  # the rate as it was
    alone: float


class Governor:
    def __init__(self, controller: Controller, settle: float) -> None:
        self._controller = controller
        self._settle = settle
        self.probe: Probe = next(controller)
        self.level = self.probe.level
        self._steady_for = 0.0  # seconds since the level changed
        self._previous = 0  # the level before this one
        self._gusts = 0.0  # how much the rate has lately varied at a steady level
        self._settling: list[Bin] = []
        self._bins: list[Bin] = []
        self._measured = self._seconds = self._bytes = self._connection_seconds = self._paused = 0.0

    def tick(
        self,
        seconds: float,
        received: int,
        wire: int,
        *,
        ramp: float,
        time_left: float,
        paused: float = 0,
        alone: float = 0,
    ) -> Reading | None:
        """Take the last `seconds` of traffic on `wire` connections; return a finished reading.

        `ramp` is how long a new connection takes to reach its speed, and `time_left` how long
        the remaining work would take at the present rate. Connections have `paused` for so many
        seconds between two requests, which depends on the ranges and would blur the comparison of
        levels. `alone` is the rate of a connection with no others in its way, if that was seen.
        """
        if self.level != self.probe.level:
            self._begin(self.probe, time_left)
            return None
        if not wire:
            return None
        self._steady_for += seconds
        if wire > self.level:
            return None
        self._seconds += seconds
        self._bytes += received
        self._connection_seconds += wire * seconds
        self._paused += paused
        if self._seconds < BIN:
            return None
        rate, sending = self._bytes / self._seconds, 1 - self._paused / self._connection_seconds
        counted = max(sending, 1 - MOST_PAUSED)
        connections = self._connection_seconds / self._seconds
        sample = Bin(rate / counted, connections, rate, alone * sending / counted)
        if self._steady_for - self._seconds / 2 < max(
            self._settle, ramp * (self.level > self._previous)
        ):
            if self._steady_for - self._seconds / 2 >= ramp or self.probe.rival:
                self._settling.append(sample)
            reading = self._early() if self._steady_for > ramp / 2 else None
        else:
            self._bins.append(sample)
            self._measured += self._seconds
            reading = self._conclude()
        self._seconds = self._bytes = self._connection_seconds = self._paused = 0
        if not reading:
            return None
        if self.probe.phase == "hold" and (gusts := _scatter(self._bins)) < COLLAPSE:
            self._gusts = gusts
        reading = replace(reading, gusts=self._gusts)
        self._settling, self._bins, self._measured = [], [], 0
        if not reading.rate:
            return None  # an outage says nothing about the level
        self._begin(self._controller.send(reading), time_left)
        return reading

    @property
    def may_fall(self) -> bool:
        return self.probe.phase == "explore" and self.probe.may_fall

    def repays(self, time_left: float) -> bool:
        """Whether enough work is left to gain by a measurement."""
        return time_left > 2 * (self._settle + FEWEST_BINS * BIN)

    def may_retreat(self, ramp: float) -> bool:
        """Whether connections that start now are being added for a try."""
        rising = self.probe.rival and self._previous < self.level
        return bool(rising) and self._steady_for < max(ramp / 4, BIN)

    def _begin(self, probe: Probe, time_left: float) -> None:
        self.probe = probe
        level = probe.level if self.repays(time_left) or probe.best is None else probe.best
        if level != self.level:
            self._previous, self.level, self._steady_for = self.level, level, 0

    def _early(self) -> Reading | None:
        """A reading that settling would not change.

        Connections only add while they gather speed, and none can do more than its full rate.
        """
        if len(self._settling) < (RETREAT_BINS if self.probe.rival else OVERLOAD_BINS):
            return None
        recent, rival = self._summary(self._settling[-RETREAT_BINS:]), self.probe.rival
        if not rival:
            return recent if _overloaded(recent) else None
        rising = rival.level <= self._previous < self.level
        falling_back = rival.level < self.level < self._previous
        fallen = (rising or falling_back) and recent.rate < rival.rate * (1 - 2 * PRECISE)
        full = recent.rate > self.probe.full * (1 - 2 * PRECISE) > 0 and recent.noise <= PRECISE
        return recent if (fallen or full) and _clear(recent, rival) else None

    def _conclude(self) -> Reading | None:
        probe = self.probe
        if self._measured >= probe.seconds:
            return self._summary(self._bins)
        if probe.phase == "hold":
            if len(self._bins) < ALARM_BINS:
                return None
            recent = self._summary(self._bins[-ALARM_BINS:])
            return recent if recent.rate * (1 + CLEAR * recent.noise) < probe.alarm else None
        if len(self._bins) < FEWEST_BINS:
            return None
        reading = self._summary(self._bins)
        if reading.noise <= PRECISE or not (rival := probe.rival):
            return reading if reading.noise <= PRECISE or _overloaded(reading) else None
        # More connections for no gain: the loss need not be clear, if the full rate is missed.
        in_vain = probe.full and reading.level > rival.level and reading.rate < rival.rate
        missed = in_vain and _clear(reading, Reading(probe.level, probe.full))
        return reading if missed or _clear(reading, rival) else None

    def _summary(self, bins: list[Bin]) -> Reading:
        count = len(bins)
        rate, connections, arrived, alone = (
            sum(values) / count for values in zip(*bins, strict=True)
        )
        noise = max(
            _scatter(bins) / math.sqrt(count), self._gusts / math.sqrt(max(1, count * BIN / GUST))
        )
        return Reading(round(connections), rate, noise, arrived, alone=alone)


def _scatter(bins: list[Bin]) -> float:
    """The standard deviation of their rates, as a share of the mean."""
    rate = sum(one.rate for one in bins) / len(bins)
    variance = sum((one.rate - rate) ** 2 for one in bins) / max(1, len(bins) - 1)
    return math.sqrt(variance) / rate if rate else 0


def _overloaded(reading: Reading) -> bool:
    return reading.alone * reading.level > OVERLOADED * reading.rate


def _clear(one: Reading, other: Reading) -> bool:
    error = math.hypot(one.noise * one.rate, other.noise * other.rate)
    return abs(one.rate - other.rate) > CLEAR * error
