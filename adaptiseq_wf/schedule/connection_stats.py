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
    waited: float = 0.0  # for the answer, as far as that has been counted

    def wait(self, now: float) -> float:
        """The seconds spent waiting for the answer since the last call."""
        before, self.waited = self.waited, (self.segment.answered or now) - self.began
        return self.waited - before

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
        fresh, since = segment.received - request.counted, max(request.sampled, segment.answered)
        # Bytes come in lumps, so a sample that ends with one is the truer.
        until = segment.latest if fresh and segment.latest > since else now
        seconds = until - since
        request.counted, request.sampled = segment.received, until
        if seconds > 0:
            self.flowed_for += seconds
            # A young connection forgets faster, or its slow start would be taken for its speed.
            weight = 1 - math.exp(-seconds / min(RATE_MEMORY, self.flowed_for / 5))
            self.rate += weight * (fresh / seconds - self.rate)
        return fresh

    def forget(self) -> None:
        self.rate = self.flowed_for = 0
