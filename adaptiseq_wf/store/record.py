"""The record of an output folder: a journal of what we put there, a JSON object a line.

Later lines replace earlier ones. Appending keeps a change cheap however large the folder is, and
other processes catch up by reading only what is new. Writers hold the folder's lock.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from sys import intern
from typing import TypeVar

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from adaptiseq_wf.model.flags import from_codes, is_partial, to_codes
from adaptiseq_wf.model.interning import interned, with_interned
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Delivery, Failure
from adaptiseq_wf.store import disk
from adaptiseq_wf.store.disk import FileStat
from adaptiseq_wf.store.lock_dir import LockDir

_STORED_NAMES = {"file_stat": "stamp", "output_key": "recipe", "resolve_key": "question"}


class _Entry(
    Struct, frozen=True, omit_defaults=True, tag=str.lower, rename=_STORED_NAMES, gc=False
):
    pass


class VerifiedFile(_Entry, frozen=True, tag="known"):
    """A data file that was checked."""

    name: str
    key: str
    owner: str  # the run or merge group
    md5: str  # what its bytes should hash to; `checks` says whether they were seen to
    checks: tuple[str, ...]
    file_stat: FileStat
    link: str = ""  # the target, if it is a symbolic link of our making
    temporary: bool = False  # it goes once it is converted, or replaced by a better copy
    copied: bool = False  # from a cache, by a workflow, in place of a link


class Dropped(_Entry, frozen=True):
    name: str


class Made(_Entry, frozen=True):
    """The files that a conversion or a merge came to."""

    output_key: str
    delivery: Delivery


class Written(_Entry, frozen=True):
    """A table or report. Noted before it is replaced, so the old digest is there as well."""

    name: str
    digests: tuple[str, ...]


class Done(_Entry, frozen=True):
    time: str
    outcome: Delivery
    output_key: str = ""
    resolve_key: str = ""  # only version 1 kept it here
    released: bool = False  # delivered and used, and its files have gone since


class Failed(_Entry, frozen=True):
    time: str
    outcome: Failure


class Waiting(_Entry, frozen=True):
    id: str
    size: int = 0
    # For `status`: each file's name and key, and its .part if that is in a cache.
    files: tuple[tuple[str, str, str], ...] = ()
    removable: bool = False  # it comes only to be used, so it may have to make room again


class Forgotten(_Entry, frozen=True):
    id: str
    given_up: bool = False  # so it no longer counts as a run of its group


class Switched(_Entry, frozen=True):
    """NCBI's copy of a run is to stand in for ENA's files of these names."""

    names: tuple[str, ...]
    run: Run


class Arrived(_Entry, frozen=True):
    """An output of the Snakemake job that first delivered this content; "" if it is not known."""

    id: str
    output_key: str
    marker: str


class Used(_Entry, frozen=True):
    """The user's step has finished with a run or group. The key names the step and the reads."""

    id: str
    key: str  # "" while a step is at work


Entry = (
    VerifiedFile
    | Dropped
    | Made
    | Written
    | Done
    | Failed
    | Waiting
    | Forgotten
    | Arrived
    | Switched
    | Used
)
State = Done | Failed | Waiting
T = TypeVar("T", bound=Struct)
Flagged = TypeVar("Flagged", Delivery, Run)
_LOT = 5000  # lines in memory at once
_DECODER = msgspec.json.Decoder(Entry)
_ENCODER = msgspec.json.Encoder()


def coded(value: T) -> T:
    """An outcome, or an entry that holds one, with codes in place of the words for people."""
    match value:
        case Failure():
            return replace(value, cause=value.cause.code)
        case Delivery() | Run() if value.flags:
            return replace(value, flags=to_codes(value.flags))
        case Done() | Failed():
            return replace(value, outcome=coded(value.outcome))
        case Made():
            return replace(value, delivery=coded(value.delivery))
        case Switched():
            return replace(value, run=coded(value.run))
    return value


def decoded(value: Flagged) -> Flagged:
    return replace(value, flags=from_codes(value.flags)) if value.flags else value


def _interned(entry: Entry) -> Entry:
    """The entries that a folder has for each of its runs."""
    match entry:
        case VerifiedFile():
            return with_interned(replace(entry, owner=intern(entry.owner)), "name", "md5", "checks")
        case Done(outcome=one):
            files = tuple(with_interned(file, "name", "role", "md5") for file in one.files)
            one = replace(one, id=intern(one.id), files=files, check=interned(one.check))
            return replace(entry, time=interned(entry.time), outcome=one)
        case Waiting():
            return replace(entry, id=intern(entry.id))
    return entry


def id_of(entry: State | Forgotten) -> str:
    return entry.outcome.id if isinstance(entry, Done | Failed) else entry.id


class Record:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._start(b"")

    def catch_up(self, own: Mapping[bytes, Entry] = {}) -> None:
        """`own` are the entries of lines that we have written, and need no second copy."""
        try:
            stream = self.path.open("rb")
        except (FileNotFoundError, NotADirectoryError):
            return
        with stream:
            heading = stream.readline()
            if heading != self._heading:  # it was rewritten
                self._start(heading)
            stream.seek(self._offset)
            for line in stream:
                if not line.endswith(b"\n"):
                    break
                self._offset += len(line)
                try:
                    self._apply(own.get(line) or _interned(_DECODER.decode(line)))
                except (msgspec.DecodeError, UnicodeDecodeError):
                    continue  # torn by a crash; what it said is found out again

    def add(self, entries: Sequence[Entry]) -> None:
        for start in range(0, len(entries), _LOT):
            self._add(entries[start : start + _LOT])

    def _add(self, entries: Sequence[Entry]) -> None:
        lines = [_ENCODER.encode(coded(entry)) + b"\n" for entry in entries]
        data = b"".join(lines)
        torn = self.path.stat().st_size > self._offset
        disk.append(self.path, b"\n" + data if torn else data)
        # Read back, not applied directly: if the lock failed, others' lines lie between.
        self.catch_up(dict(zip(lines, entries, strict=True)))

    def begin(self, lock_dir: LockDir) -> None:
        if not self._heading.endswith(b"\n"):  # absent, or emptied by a power cut
            self.rewrite(lock_dir)

    def tidy(self, lock_dir: LockDir) -> None:
        """Write the journal anew once most of its lines are out of date."""
        live = len(self.files) + len(self.made) + len(self.written) + len(self.states)
        if (
            self._lines
            > 2 * (live + len(self.arrived) + len(self.used) + len(self.removable)) + 1000
        ):
            self.rewrite(lock_dir)

    def rewrite(self, lock_dir: LockDir) -> None:
        heading = _ENCODER.encode({"generation": os.urandom(8).hex()}) + b"\n"
        live = _ENCODER.encode_lines(map(coded, self._live()))
        lock_dir.write(self.path, heading + live, durable=bool(live))
        self.catch_up()

    def _live(self) -> Iterator[Entry]:
        yield from self.written.values()
        yield from self.files.values()
        for output_key, delivery in self.made.items():
            if all(file.name in self.files for file in delivery.files):
                yield Made(output_key, delivery)
        for lines in self.former.values():
            yield from (line for line in lines.values() if line.outcome.files[0].name in self.files)
        yield from (line for id, line in self.released.items() if self.states.get(id) != line)
        yield from (Waiting(id, removable=True) for id in self.removable)
        yield from self.states.values()
        yield from self.switched.values()
        yield from (Forgotten(id, given_up=True) for id in self.given_up)
        yield from self.arrived.values()
        yield from (Used(id, key) for id, key in self.used.items() if key)

    def _start(self, heading: bytes) -> None:
        self._heading, self._offset, self._lines = heading, len(heading), 0
        self.files: dict[str, VerifiedFile] = {}
        self.made: dict[str, Delivery] = {}
        self.partial: dict[str, set[str]] = {}  # by run or group: such keys in `made`
        self.written: dict[str, Written] = {}
        self.states: dict[str, State] = {}
        self.arrived: dict[str, Arrived] = {}
        self.switched: dict[str, Switched] = {}
        self.released: dict[str, Done] = {}  # the last such line, whatever has followed
        self.removable: set[str] = set()
        self.used: dict[str, str] = {}
        self.given_up: set[str] = set()
        self.former: dict[str, dict[str, Done]] = {}  # a run's earlier lines, by output key
        self.past: list[Done | Failed] = []  # lines that a log may still show after a crash

    def _apply(self, entry: Entry) -> None:
        self._lines += 1
        if isinstance(entry, VerifiedFile):
            self.files[entry.name] = entry
        elif isinstance(entry, Dropped):
            self.files.pop(entry.name, None)
        elif isinstance(entry, Made):
            self.made[entry.output_key] = made = decoded(entry.delivery)
            if is_partial(made):
                self.partial.setdefault(made.id, set()).add(entry.output_key)
        elif isinstance(entry, Written):
            self.written[entry.name] = entry
        elif isinstance(entry, Arrived):
            self.arrived[entry.id] = entry
        elif isinstance(entry, Used):
            self.used[entry.id] = entry.key
        elif isinstance(entry, Switched):
            self.switched[entry.run.accession] = replace(entry, run=decoded(entry.run))
        else:
            self._change_state(id_of(entry), entry)

    def _change_state(self, id: str, entry: State | Forgotten) -> None:
        earlier = self.states.pop(id, None)
        self.given_up.discard(id)
        if isinstance(earlier, Done | Failed):
            self.past.append(earlier)
        if isinstance(earlier, Done) and earlier.outcome.files and not earlier.outcome.parts:
            self.former.setdefault(id, {})[earlier.output_key] = earlier
        if isinstance(entry, Waiting) and entry.removable:
            self.removable.add(id)
        elif isinstance(entry, Waiting | Forgotten) or (isinstance(entry, Done) and entry.released):
            self.removable.discard(id)
        if isinstance(entry, Forgotten):
            for known in (self.arrived, self.former, self.switched, self.used, self.released):
                known.pop(id, None)
            if entry.given_up:
                self.given_up.add(id)
            return
        if isinstance(entry, Done):
            self.former.get(id, {}).pop(entry.output_key, None)
            if entry.outcome.flags:
                entry = replace(entry, outcome=decoded(entry.outcome))
            if entry.released:
                self.released[id] = entry
        self.states[id] = entry
