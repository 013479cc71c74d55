"""One connection to a host, and how fast it has been."""

import asyncio
import math
from dataclasses import dataclass

from adaptiseq_wf.model.ranges import Segment
from adaptiseq_wf.schedule.work import Closable, Download

RATE_MEMORY = 0.5  # seconds


@dataclass(eq=False, slots=True)
class RangeRequest:
    download: Download
    segment: Segment
    began: float
    due: float  # past this it is no longer "a few seconds"
    task: asyncio.Task[None]
    trips: int  # that its answer takes, handshakes included
    counted: int = 0
    sampled: float = 0.0
    ending: bool = False

    def end(self) -> None:
        self.ending = True
        self.task.cancel()


@dataclass(eq=False, slots=True)
class ConnectionStats:
    connection: Closable
    rate: float = 0.0  # 0 until measured
    flowed_for: float = 0.0  # seconds that the present connection has been sending
    replacements: int = 0  # in a row, for being slow

    def sample(self, request: RangeRequest, now: float) -> int:
        """Update the rate, and return the bytes that have come since the last sample."""
        segment = request.segment
        if segment.answered is None:
            return 0
        seconds = now - max(request.sampled, segment.answered)
        fresh = segment.received - request.counted
        request.counted, request.sampled = segment.received, now
        if seconds > 0:
            self.flowed_for += seconds
            # A young connection forgets faster, or its slow start would be taken for its speed.
            weight = 1 - math.exp(-seconds / min(RATE_MEMORY, self.flowed_for / 3))
            self.rate += weight * (fresh / seconds - self.rate)
        return fresh

    def forget(self) -> None:
        self.rate = self.flowed_for = 0
