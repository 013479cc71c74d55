"""What the pool needs to know of a file's transfer. It knows no protocol."""

from typing import Any, Protocol

from adaptiseq_wf.model.ranges import Segment
from adaptiseq_wf.net.host import Host


class Closable(Protocol):
    async def close(self) -> None:
        """Hang up. The next request connects afresh."""


class Download(Protocol):
    @property
    def refusals(self) -> int:
        """How many have come in a row, with no byte between them."""

    @property
    def name(self) -> str: ...

    @property
    def host(self) -> Host:
        """Where the next request goes. It can change in mid-file."""

    @property
    def size(self) -> int: ...

    @property
    def remaining(self) -> int: ...

    @property
    def splittable(self) -> bool:
        """Whether several connections can work on the file."""

    @property
    def resumable(self) -> bool:
        """Whether a request can be ended early without losing its work."""

    @property
    def reconnects(self) -> bool:
        """Whether each request needs a connection of its own."""

    def tick(self, now: float) -> None:
        """Look again at where the next request should go."""

    def unclaimed(self, now: float) -> int:
        """The bytes that could be asked for now."""

    def claim(self, length: int) -> Segment: ...

    def shorten(self, segment: Segment, end: int) -> None:
        """Give back the part of `segment` from `end` on."""

    def release(self, segment: Segment) -> None:
        """Give back whatever of `segment` did not arrive."""

    async def fetch(self, segment: Segment, connection: Any) -> None:
        """Make one request. Only Refused comes out: the download deals with every other fault."""

    async def finished(self) -> None:
        """Wait until every byte is there, or raise why that cannot be."""
