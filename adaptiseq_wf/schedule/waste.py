"""How many bytes a run may lose by ending requests early. No clock and no I/O.

The bytes that the host has sent and we have not read are lost with the connection. Where we are
slower than the link, they fill the buffers at both ends: many MB for each connection.
"""

import math

SHARE = 0.015  # of all bytes, which may be lost in this way
TRIFLE = 16_000  # bytes; a connection that has all but stopped can always be ended
REPAID = 0.05  # of the bytes that the time saved is worth; such a cut needs no budget
BEHIND = 512 * 1024  # more bytes than one turn of the event loop reads from a connection
MEMORY = 5.0  # seconds in which a backlog is forgotten


class WasteBudget:
    def __init__(self) -> None:
        self._received = self._remaining = 0
        self._spent = 0.0
        self._backlog = 0.0  # the most that has lately waited unread on one connection

    def tick(self, seconds: float, received: int, remaining: int, backlog: int) -> None:
        self._received += received
        self._remaining = remaining
        self._backlog = max(backlog, self._backlog * math.exp(-seconds / MEMORY))

    def cost(self, dropped: int, in_flight: float, drained: bool) -> float:
        """Of giving up a reply's last `dropped` bytes. It is `drained` if nothing waits unread."""
        if drained or self._backlog < BEHIND:
            return min(dropped, in_flight + (0 if drained else 2 * self._backlog))
        return dropped  # nobody knows how much the host's buffer holds

    def affords(self, cost: float, gain: float = 0) -> bool:
        """`gain` is what one connection would bring in the time that the cut saves."""
        is_cheap = cost <= max(TRIFLE, REPAID * gain)
        return is_cheap or self._spent + cost <= SHARE * (self._received + self._remaining)

    def spend(self, cost: float) -> None:
        self._spent += cost
