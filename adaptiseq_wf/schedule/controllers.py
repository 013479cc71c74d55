"""The choice of controller for a host, and the three simple ones."""

import math

from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.net.host import Host
from adaptiseq_wf.schedule.opening import AHEAD
from adaptiseq_wf.schedule.probe import Controller, Probe
from adaptiseq_wf.schedule.topdown import TopDown

LONGEST_STEP = 5


def controller_for(host: Host, settings: Settings) -> Controller:
    if host.control == "fixed" or not settings.adaptive:
        return fixed(host.cap, settings.exploit_reprobe_s)
    if host.control == "aspera":
        return aspera(host.cap, settings)
    if settings.adaptive_mode == "bottomup":
        return bottom_up(host.cap, settings)
    return TopDown(host.cap, settings).probes()


def explores_from_the_cap(host: Host, settings: Settings) -> bool:
    by_topdown = settings.adaptive and settings.adaptive_mode != "bottomup"
    return by_topdown and host.control == "adaptive" and host.cap > 2 * AHEAD


def fixed(level: int, period: float) -> Controller:
    while True:
        yield Probe(level, period, "hold")


def bottom_up(cap: int, settings: Settings) -> Controller:
    """Start at one, and follow the slope of a score that charges for each connection."""
    window = settings.probe_window or 5
    last = yield Probe(1, window)
    level = min(2, cap)
    while True:
        reading = yield Probe(level, window, rival=last)
        added = reading.level - last.level
        if added:
            change = reading.rate / last.rate / settings.cc_penalty**added - 1
            slope = reading.level * change / added
        else:  # pressed against a bound, from where there is only one way
            slope = 1 if reading.level == 1 else -1
        step = math.copysign(min(max(1, round(abs(slope))), LONGEST_STEP), slope)
        level, last = min(max(1, reading.level + int(step)), cap), reading


def aspera(cap: int, settings: Settings) -> Controller:
    """Add one ascp at a time, for as long as each pulls its weight."""
    window = settings.probe_window or 8
    first = yield Probe(1, window)
    workers = 1
    while workers < cap:
        reading = yield Probe(workers + 1, window)
        if reading.level <= workers:
            continue  # no file was there for the new worker
        if reading.rate < settings.aspera_efficiency * (workers + 1) * first.rate:
            break
        workers += 1
    yield from fixed(workers, settings.exploit_reprobe_s)
    raise AssertionError("holding never ends")
