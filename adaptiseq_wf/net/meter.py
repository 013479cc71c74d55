"""The one point where network bytes are counted and the speed cap is applied."""

import asyncio
import math
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

BURST_SECONDS = 0.5  # enough to make up for the pause between two requests
LARGEST_READ = 1 << 20


class TokenBucket:
    def __init__(self, rate: float) -> None:
        self.rate = rate
        self._paid_until: float | None = None

    def take(self, count: int, now: float) -> float:
        """Spend `count` bytes, and return the seconds to wait until they are earned."""
        since = now if self._paid_until is None else max(self._paid_until, now - BURST_SECONDS)
        self._paid_until = since + count / self.rate
        return max(0, self._paid_until - now)


class Meter:
    def __init__(self, rate: float | None) -> None:
        self.received = 0
        # Small reads under a cap keep every connection moving evenly.
        self.read_size = max(1024, min(int(rate / 200), LARGEST_READ)) if rate else LARGEST_READ
        self.rate = rate
        self._held_back = -math.inf
        self._bucket = TokenBucket(rate) if rate else None
        self._shares: list[float] = []
        self._share_returned = asyncio.Event()

    def set_rate(self, rate: float) -> None:
        """Change a cap, as other jobs take up their part of it or leave."""
        if self._bucket:
            self.rate = self._bucket.rate = rate

    def count(self, received: int) -> float:
        """Count bytes, and return the seconds that their connection must now wait."""
        self.received += received
        if not self._bucket:
            return 0
        now = time.monotonic()
        if wait := self._bucket.take(received, now):
            self._held_back = now + wait
        return wait

    def is_limiting(self, now: float) -> bool:
        """Whether the cap, and not the network, has lately set the pace."""
        return now < self._held_back + 2 * BURST_SECONDS

    @asynccontextmanager
    async def share(self, among: int) -> AsyncIterator[float | None]:
        """Set part of the cap aside for an outside program, whose rate is fixed when it starts."""
        if not self.rate:
            yield None
            return
        fair = self.rate / among
        while (spare := self.rate - sum(self._shares)) < fair / 2:
            self._share_returned.clear()
            await self._share_returned.wait()
        self._shares.append(share := min(fair, spare))
        try:
            yield share
        finally:
            self._shares.remove(share)
            self._share_returned.set()
