"""The file that holds a record: a heading, then a JSON object a line.

Appending keeps a change cheap however large the folder is, and other processes catch up by reading
only what is new. Writers hold the folder's lock.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from sys import intern
from typing import BinaryIO

import msgspec
from msgspec.structs import replace

from adaptiseq_wf.model.codes import coded, decoded
from adaptiseq_wf.model.flags import from_codes, to_codes
from adaptiseq_wf.model.interning import interned, with_interned
from adaptiseq_wf.store import disk
from adaptiseq_wf.store.entries import (
    Delivered,
    Entry,
    Failed,
    Made,
    Switched,
    Use,
    Waiting,
    subjects,
)
from adaptiseq_wf.store.lock_dir import LockDir
from adaptiseq_wf.store.outputs import VerifiedFile
from adaptiseq_wf.store.record import Record
from adaptiseq_wf.store.scope import Scope

FORMAT = 3

_HEADING = b'{"format":%d,' % FORMAT
_WRITTEN = "written"  # the type of the few lines on tables
_LOT = 5000  # lines in memory at once
_DECODER = msgspec.json.Decoder(Entry)
_ENCODER = msgspec.json.Encoder()


class Journal:
    def __init__(
        self,
        path: Path,
        convert: Callable[[Iterable[bytes]], Record],
        about: Iterable[str] | None = None,
    ) -> None:
        """`convert` reads the lines of an earlier format.

        If it is `about` some IDs and file names, the record lacks all that is not tied to them.
        """
        self.path, self._convert = path, convert
        self.scope = None if about is None else Scope([*about, _WRITTEN])
        self.record, self._heading, self._offset = Record(), b"", 0

    @property
    def is_current(self) -> bool:
        """False also if the file is absent, or was emptied by a power cut."""
        return self._heading.startswith(_HEADING) and self._heading.endswith(b"\n")

    def catch_up(self, own: Mapping[bytes, Entry] = {}, *, anew: bool = False) -> None:
        """`own` are the entries of lines that we have written, which need no second copy."""
        try:
            if self.is_current and not anew and self._is_read_to_end():
                return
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
            self._offset = len(heading) if anew else self._offset
            stream.seek(self._offset)
            lines = self._in_scope(stream, self.scope) if self.scope else self._all(stream)
            if lines is None:
                self.catch_up(own, anew=True)
                return
            record = Record() if anew else self.record  # Other threads never see half a new one.
            for line in lines:
                try:
                    record.apply(own.get(line) or _read(_DECODER.decode(line)))
                except (msgspec.DecodeError, UnicodeDecodeError):
                    continue  # A crash tore the line. What it said is found out again.
            self.record = record

    def _is_read_to_end(self) -> bool:
        """The file is opened, since NFS may answer a mere stat() from its cache."""
        descriptor = os.open(self.path, os.O_RDONLY)
        try:
            is_same = os.pread(descriptor, len(self._heading), 0) == self._heading
            return is_same and not os.pread(descriptor, 1, self._offset)
        finally:
            os.close(descriptor)

    def _all(self, stream: BinaryIO) -> Iterator[bytes]:
        for line in stream:
            if not line.endswith(b"\n"):
                break
            self._offset += len(line)
            yield line

    def _in_scope(self, stream: BinaryIO, scope: Scope) -> list[bytes] | None:
        """None if the scope has grown by words whose earlier lines were passed over."""
        data, words = stream.read(), len(scope.words)
        lines = scope.lines_in(data, _subjects)
        if len(scope.words) > words and self._offset > len(self._heading):
            return None
        self._offset += data.rfind(b"\n") + 1
        return lines

    def widen(self) -> None:
        """From now on, the record is that of the whole folder."""
        was_scoped, self.scope = self.scope is not None, None
        self.catch_up(anew=was_scoped)

    def include(self, entries: Sequence[Entry]) -> None:
        """Make sure that the record has all that these entries are about."""
        words = (word for entry in entries for word in subjects(entry))
        if self.scope and self.scope.add(words):
            self.catch_up(anew=True)

    def add(self, entries: Sequence[Entry]) -> None:
        for start in range(0, len(entries), _LOT):
            lot = entries[start : start + _LOT]
            lines = [*map(_line, lot)]
            is_torn = self.path.stat().st_size > self._offset
            text = b"".join(lines)
            end = disk.append(self.path, b"\n" * is_torn + text)
            if self.is_current and end == self._offset + len(text):
                self._offset = end
                for entry in lot:
                    self.record.apply(entry)
            else:  # Others' lines lie between ours if the lock failed.
                self.catch_up(dict(zip(lines, lot, strict=True)))

    def tidy(self, lock_dir: LockDir) -> None:
        """Write the journal anew once most of its lines are out of date."""
        if not self.scope and self.record.applied > 2 * self.record.size + 1000:
            self.rewrite(lock_dir)

    def rewrite(self, lock_dir: LockDir) -> None:
        if self.scope and self.is_current:
            self.widen()
        heading = _HEADING + b'"generation":"%s"}\n' % os.urandom(8).hex().encode()
        lines = map(_line, self.record.entries())
        lock_dir.write(self.path, chain([heading], lines), durable=bool(self.record.applied))
        past = self.record.past
        self.catch_up()
        self.record.past += past


def _subjects(line: bytes) -> list[str]:
    with suppress(msgspec.DecodeError, UnicodeDecodeError):
        return subjects(_DECODER.decode(line))
    return []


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
