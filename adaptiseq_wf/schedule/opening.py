"""The first moments at a host, in which two connections go ahead. No clock and no I/O.

Their rate is that of a connection with no others in its way. If each is still as fast once all
are at work, fewer can only be slower, and the controller need not try that.
"""

from collections.abc import Sequence

AHEAD = 2  # one alone might be a slow one
LEAST_FLOW = 0.3  # seconds of data that make a rate
LONGEST_SILENCE = 2.0  # seconds that the others wait for the first answer


class Opening:
    def __init__(self) -> None:
        self.holds_back = True
        self._seconds = 0.0
        self._setup: float | None = None  # from a connection's start to its first byte
        self.alone = 0.0
        self._measuring = True

    def tick(self, seconds: float, answered: bool, rates: Sequence[float], ramp: float) -> None:
        """`rates` are of the connections that can be judged, which takes them `ramp` seconds."""
        self._seconds += seconds
        if answered and self._setup is None:
            self._setup = self._seconds - seconds / 2
        if self._setup is None:
            self.holds_back &= self._seconds < LONGEST_SILENCE
            self._measuring &= self.holds_back
        # The others are let go so that their bytes begin as the first two reach their speed.
        elif self._seconds + seconds / 2 >= max(ramp - self._setup, LEAST_FLOW):
            self.holds_back = False
        self._measuring &= len(rates) <= AHEAD
        if self._measuring:
            self.alone = max([self.alone, *rates])
