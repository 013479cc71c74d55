"""The file that holds a record: a heading, then a JSON object a line.

Appending keeps a change cheap however large the folder is, and other processes catch up by reading
only what is new. Writers hold the folder's lock.
"""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from sys import intern

import msgspec
from msgspec.structs import replace

from adaptiseq_wf.model.codes import coded, decoded
from adaptiseq_wf.model.flags import from_codes, to_codes
from adaptiseq_wf.model.interning import interned, with_interned
from adaptiseq_wf.store import disk
from adaptiseq_wf.store.entries import Delivered, Entry, Failed, Made, Switched, Use, Waiting
from adaptiseq_wf.store.lock_dir import LockDir
from adaptiseq_wf.store.outputs import VerifiedFile
from adaptiseq_wf.store.record import Record

FORMAT = 3

_HEADING = b'{"format":%d,' % FORMAT
_LOT = 5000  # lines in memory at once
_DECODER = msgspec.json.Decoder(Entry)
_ENCODER = msgspec.json.Encoder()


class Journal:
    def __init__(self, path: Path, convert: Callable[[Iterable[bytes]], Record]) -> None:
        """`convert` reads the lines of an earlier format."""
        self.path, self._convert = path, convert
        self.record, self._heading, self._offset = Record(), b"", 0

    @property
    def is_current(self) -> bool:
        """False also if the file is absent, or was emptied by a power cut."""
        return self._heading.startswith(_HEADING) and self._heading.endswith(b"\n")

    def catch_up(self, own: Mapping[bytes, Entry] = {}) -> None:
        """`own` are the entries of lines that we have written, which need no second copy."""
        try:
            stream = self.path.open("rb")
        except (FileNotFoundError, NotADirectoryError):
            return
        with stream:
            if (heading := stream.readline()) != self._heading:  # The file was written anew.
                self.record, self._heading, self._offset = Record(), heading, len(heading)
            if not self.is_current:
                if os.fstat(stream.fileno()).st_size != self._offset:
                    self.record, self._offset = self._convert(stream), stream.tell()
                return
            stream.seek(self._offset)
            for line in stream:
                if not line.endswith(b"\n"):
                    break
                self._offset += len(line)
                try:
                    self.record.apply(own.get(line) or _read(_DECODER.decode(line)))
                except (msgspec.DecodeError, UnicodeDecodeError):
                    continue  # A crash tore the line. What it said is found out again.

    def add(self, entries: Sequence[Entry]) -> None:
        for start in range(0, len(entries), _LOT):
            lot = entries[start : start + _LOT]
            lines = [*map(_line, lot)]
            is_torn = self.path.stat().st_size > self._offset
            disk.append(self.path, b"\n" * is_torn + b"".join(lines))
            # The lines are read back, since others' lines lie between them if the lock failed.
            self.catch_up(dict(zip(lines, lot, strict=True)))

    def tidy(self, lock_dir: LockDir) -> None:
        """Write the journal anew once most of its lines are out of date."""
        if self.record.applied > 2 * self.record.size + 1000:
            self.rewrite(lock_dir)

    def rewrite(self, lock_dir: LockDir) -> None:
        heading = _HEADING + b'"generation":"%s"}\n' % os.urandom(8).hex().encode()
        lines = map(_line, self.record.entries())
        lock_dir.write(self.path, chain([heading], lines), durable=bool(self.record.applied))
        past = self.record.past
        self.catch_up()
        self.record.past += past


def _line(entry: Entry) -> bytes:
    return _ENCODER.encode(_coded(entry)) + b"\n"


def _coded(entry: Entry) -> Entry:
    match entry:
        case Made():
            return replace(entry, delivery=coded(entry.delivery))
        case Delivered() if entry.flags:
            return replace(entry, flags=to_codes(entry.flags))
        case Failed():
            return replace(entry, outcome=coded(entry.outcome))
        case Use() if entry.failure:
            return replace(entry, failure=_coded(entry.failure))
        case Switched():
            return replace(entry, run=coded(entry.run))
    return entry


def _read(entry: Entry) -> Entry:
    """Turn codes into words, and share the strings that a folder has for each of its runs."""
    match entry:
        case VerifiedFile():
            entry = replace(entry, owner=intern(entry.owner))
            return with_interned(entry, "name", "key", "md5", "checks")
        case Made(delivery=one):
            files = tuple(with_interned(file, "name", "role", "md5") for file in one.files)
            one = replace(decoded(one), id=intern(one.id), files=files, check=interned(one.check))
            one = with_interned(one, "provenance")
            named = tuple((interned(name), interned(key)) for name, key in entry.files)
            return replace(entry, delivery=one, files=named)
        case Delivered():
            flags = from_codes(entry.flags)
            return replace(entry, id=intern(entry.id), time=interned(entry.time), flags=flags)
        case Waiting():
            return replace(entry, id=intern(entry.id))
        case Switched():
            return replace(entry, run=decoded(entry.run))
    return entry
