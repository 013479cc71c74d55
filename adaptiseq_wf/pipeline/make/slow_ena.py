"""Tells when ENA has been slow for long enough that -d any is worth a word."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from adaptiseq_wf.model.manifest import File
from adaptiseq_wf.model.results import Traffic
from adaptiseq_wf.schedule.archive_rates import CORE_RATE

LONG = 30.0  # seconds
_SUSPENDED = 5.0  # seconds between two readings, which come twice a second while a job runs
ADVICE = (
    "the download from ENA is slow. -d any (database: any) takes the same reads from NCBI as "
    "well, and needs sra-tools. You can stop and start again with it; what has arrived is kept"
)


class SlowEna:
    """Only the time in which ENA's bytes arrive counts.

    A wait to retry a fault, for another job or for a conversion says nothing of the link.
    """

    def __init__(self) -> None:
        self._left: dict[str, int] = {}  # bytes, by the name of a watched file
        self._last = Traffic(0, 0, 0, (), ())
        self._seconds = self._received = 0.0

    @contextmanager
    def watching(self, files: Sequence[File]) -> Iterator[None]:
        """For ENA's files of a run that NCBI could stand in for, while the run is under way."""
        self._left.update((file.name, file.size) for file in files)
        try:
            yield
        finally:
            for file in files:
                self._left.pop(file.name, None)

    def is_lasting(self, traffic: Traffic, *, is_held_back: bool) -> bool:
        """Slower than one core converts, for long, and with about as long again to go."""
        last, self._last = self._last, traffic
        left = {f.name: f.size - f.held for f in traffic.files if f.name in self._left}
        has_moved = any(size < self._left[name] for name, size in left.items())
        self._left |= left
        if is_held_back or not self._left:
            self._seconds = self._received = 0
        elif has_moved and traffic.seconds - last.seconds < _SUSPENDED:
            self._seconds += traffic.seconds - last.seconds
            self._received += traffic.received - last.received
        if self._seconds < LONG:
            return False
        is_slow = self._received < min(sum(self._left.values()), CORE_RATE * self._seconds)
        self._seconds = self._received = 0
        return is_slow
