"""What a controller asks for and gets back. A controller is a generator of probes."""

from collections.abc import Generator
from typing import Literal, Never

from msgspec import Struct


class Reading(Struct, frozen=True):
    level: int  # the connections that were really at work
    rate: float  # with the pauses between requests left out
    noise: float = 0.0  # the standard error, as a share of the rate
    arrived: float = 0.0  # the rate with those pauses
    gusts: float = 0.0  # how far, as a share, a short look at this host is apt to be off
    alone: float = 0.0  # the rate of one connection with no others in its way, if that was seen


class Probe(Struct, frozen=True):
    """Allow `level` connections, and measure them for at most `seconds`."""

    level: int
    seconds: float
    phase: Literal["explore", "hold"] = "explore"
    rival: Reading | None = None  # exploring ends as soon as it is clear which of the two is faster
    alarm: float = 0.0  # holding ends as soon as the rate is clearly below this
    best: int | None = None  # the level to keep if too little work is left to repay this probe
    may_fall: bool = True  # whether far fewer connections may be next, so that ranges must be short
    full: float = 0.0  # the rate if no connection is in another's way; there is no more to wait for


Controller = Generator[Probe, Reading, Never]
