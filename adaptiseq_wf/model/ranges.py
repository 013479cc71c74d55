"""Byte ranges of a file. All are half-open: the end is the first byte not included."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass


class RangeSet:
    """Merged ranges, kept as the sorted list of their edges."""

    def __init__(self, ranges: Iterable[tuple[int, int]] = ()) -> None:
        self._edges: list[int] = []
        for start, end in ranges:
            self.add(start, end)

    def __iter__(self) -> Iterator[tuple[int, int]]:
        return zip(self._edges[::2], self._edges[1::2], strict=True)

    @property
    def size(self) -> int:
        return sum(self._edges[1::2]) - sum(self._edges[::2])

    @property
    def front(self) -> int:
        """How many bytes are there from the start of the file without a gap."""
        return self._edges[1] if self._edges and self._edges[0] == 0 else 0

    def add(self, start: int, end: int) -> None:
        if start < end:
            first, last = bisect_left(self._edges, start), bisect_right(self._edges, end)
            # An odd index lies inside a range, whose own edge then stands.
            self._edges[first:last] = [start] * (1 - first % 2) + [end] * (1 - last % 2)

    def gaps(self, size: int) -> "RangeSet":
        """What is missing of a file of `size` bytes."""
        edges = [0, *(min(edge, size) for edge in self._edges), size]
        return RangeSet(zip(edges[::2], edges[1::2], strict=True))


@dataclass(eq=False, slots=True)
class Segment:
    """The range that one connection is fetching. A take-over lowers its end in mid-request."""

    start: int
    end: int
    received: int = 0
    answered: float | None = None  # when the host began to send it
    latest: float = 0.0  # when the last bytes came
    backlog: Callable[[], int] = lambda: 0  # bytes that have arrived, and wait to be read

    @property
    def position(self) -> int:
        return self.start + self.received

    @property
    def left(self) -> int:
        return self.end - self.position
