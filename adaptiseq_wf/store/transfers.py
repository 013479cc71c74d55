"""What all starts have downloaded into a folder, and when. Only the report depends on it.

A spell is a time for which one job downloads without a pause. Each line of the file gives a
spell's beginning, its seconds so far and its bytes so far. A later line thus makes up for a lost
one, and so jobs append without a lock.
"""

import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import msgspec

from adaptiseq_wf.model.results import Traffic
from adaptiseq_wf.store import disk

TRANSFERS = "transfers.jsonl"
_PAUSE = 5  # seconds without a reading that end a spell
_LONGEST_UNSAVED = 60  # seconds

_Line = tuple[float, float, int]
_LINE = msgspec.json.Decoder(_Line)


class TransferLog:
    """One job's lines. They are saved as it goes, since it may be killed."""

    def __init__(self, state_dir: Path) -> None:
        self._path = state_dir / TRANSFERS
        self._last = self._base = Traffic(0, 0, 0, (), ())
        self._began = 0.0
        self._queued: _Line = (0, 0, 0)
        self._unsaved: deque[_Line] = deque()
        self._saving = threading.Lock()

    def note(self, reading: Traffic) -> bool:
        """Take a reading, and say whether it is time to `save`."""
        if not self._began or reading.seconds - self._last.seconds > _PAUSE:
            self._queue()
            seconds = min(reading.seconds - self._last.seconds, 0.5)
            self._began = time.time() - seconds
            self._base = Traffic(reading.seconds - seconds, self._last.received, 0, (), ())
            self._queued = (self._began, 0, 0)
        self._last = reading
        seconds = reading.seconds - self._base.seconds
        # Lines get rarer as a spell goes on, which keeps the file small.
        if not reading.files or seconds - self._queued[1] >= min(seconds / 5, _LONGEST_UNSAVED):
            self._queue()
        return bool(self._unsaved)

    def _queue(self) -> None:
        last, base = self._last, self._base
        line = (self._began, round(last.seconds - base.seconds, 3), last.received - base.received)
        if line[2] > self._queued[2]:
            self._queued = line
            self._unsaved.append(line)

    def save(self, *, is_last: bool = False) -> None:
        """Blocks. A disk that refuses these lines is no reason to stop a download."""
        with self._saving, suppress(OSError):
            if is_last:
                self._queue()
            if lines := [self._unsaved.popleft() for _ in range(len(self._unsaved))]:
                disk.append(self._path, msgspec.json.Encoder().encode_lines(lines))


def read_transfers(state_dir: Path) -> Iterator[tuple[float, float, int]]:
    """Stretches of time, each with its beginning, its end and the bytes that came in it."""
    reached: dict[float, tuple[float, int]] = {}
    with suppress(OSError), (state_dir / TRANSFERS).open("rb") as stream:
        for line in stream:
            with suppress(msgspec.DecodeError):  # A crash may leave half a line.
                began, seconds, received = _LINE.decode(line)
                before, held = reached.get(began, (0, 0))
                if received > held and 0 < began <= began + seconds < 1e10:
                    reached[began] = seconds, received
                    yield began + min(before, seconds), began + seconds, received - held
