"""How many bytes a run may lose by ending requests early. No clock and no I/O.

The bytes that the host has sent and we have not read are lost with the connection. Where we are
slower than the link, they fill the buffers at both ends: many MB for each connection.
"""

import math

SHARE = 0.015  # of all bytes, which may be lost in this way
TRIFLE = 16_000  # bytes; a connection that has all but stopped can always be ended
MEMORY = 5.0  # seconds in which a backlog is forgotten


class WasteBudget:
    def __init__(self) -> None:
        self._received = self._remaining = 0
        self._spent = 0.0
        self.backlog = 0.0  # the most that has lately waited unread on one connection

    def tick(self, seconds: float, received: int, remaining: int, backlog: int) -> None:
        self._received += received
        self._remaining = remaining
        self.backlog = max(backlog, self.backlog * math.exp(-seconds / MEMORY))

    def affords(self, cost: float) -> bool:
        return cost <= TRIFLE or self._spent + cost <= SHARE * (self._received + self._remaining)

    def spend(self, cost: float) -> None:
        self._spent += cost
