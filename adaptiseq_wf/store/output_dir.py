"""An output folder, open for writing. Every call blocks, and any thread may make it.

The record is changed first and the logs follow it. A line is withdrawn before its files are
touched and added after they are in place, so a kill at any moment leaves no false line.
"""

import hashlib
import os
import re
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from adaptiseq_wf.model.errors import Cause, writing
from adaptiseq_wf.model.results import Delivery, Failure
from adaptiseq_wf.store import disk, keys, logs
from adaptiseq_wf.store.lock_dir import LockDir
from adaptiseq_wf.store.locks import Lock
from adaptiseq_wf.store.output_reader import OutputDirReader
from adaptiseq_wf.store.record import (
    Done,
    Dropped,
    Entry,
    Failed,
    Forgotten,
    VerifiedFile,
    Waiting,
    Written,
    id_of,
)
from adaptiseq_wf.system.drafts import replace_file, sweep

_LOGS: dict[type[Done | Failed], str] = {Done: logs.SUCCESS, Failed: logs.FAIL}
_INHERITED = "logged by iSeq or adaptiSeq"


class OutputDir(OutputDirReader):
    def __init__(self, root: Path, notify: Callable[[str], None]) -> None:
        super().__init__(root)
        self._notify = notify
        self._threads = threading.RLock()
        self._inside = False
        with writing(root):
            root.mkdir(parents=True, exist_ok=True)
            disk.make_folder(self.state)
        self.real_root = root.resolve()
        self._lock_dir = LockDir(self.marker_path)
        self._lock = self._lock_dir.lock("record", lasting=True)
        with self.locked():
            self.record.begin(self._lock_dir)
            for folder in {root, self.data, self.state}:
                sweep(folder)
            self._withdraw_missing()
            self.write_logs()
            self.record.tidy(self._lock_dir)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Have the folder to ourselves, with the record up to date. It may be nested."""
        with self._threads:
            if self._inside:
                yield
                return
            with writing(self.root), self._lock.held():
                self._inside = True
                try:
                    self.record.catch_up()
                    yield
                finally:
                    self._inside = False

    def lock(self, name: str) -> Lock:
        """The lock for work on one file, conversion or merge."""
        return self._lock_dir.lock(keys.digest(name))

    def commit(self, entries: Sequence[Entry]) -> None:
        """Change the record and the logs. Only the loss of a line costs a rewrite."""
        if not entries:
            return
        with self.locked():
            added = dict.fromkeys(_LOGS.values(), "")
            lost = False
            changes = {
                id_of(entry): entry
                for entry in entries
                if isinstance(entry, Done | Failed | Waiting | Forgotten)
            }
            for id, entry in changes.items():
                old, new = _line(self.record.states.get(id)), _line(entry)
                lost |= bool(old) and old != new
                if isinstance(entry, Done | Failed) and not old:
                    added[_LOGS[type(entry)]] += new
            self.record.add(entries)
            if lost:
                self.write_logs()
                return
            for name, text in added.items():
                if text:
                    disk.append(self.root / name, text.encode())

    def record_file(
        self,
        name: str,
        key: str,
        owner: str,
        md5: str,
        checks: tuple[str, ...],
        *,
        linked: bool = False,
        temporary: bool = False,
    ) -> VerifiedFile:
        """Record a file that has just been checked. `linked`: a link there is of our making."""
        path = self.data / name
        with writing(path):
            file_stat = self.file_stat(name) or disk.stat_of(path.stat())  # which raises the reason
            link = str(path.readlink()) if linked and path.is_symlink() else ""
        known = VerifiedFile(name, key, owner, md5, checks, file_stat, link, temporary)
        self.commit([known])
        return known

    def adopt(
        self, name: str, key: str, owner: str, size: int, md5: str, checks: tuple[str, ...]
    ) -> VerifiedFile | None:
        """Hash what lies under `name`, and record it if it is the file described."""
        file_stat = self.file_stat(name)
        if file_stat is None or size not in (0, file_stat.size):
            return None
        try:
            if disk.md5_of(self.data / name) != md5:
                return None
        except (FileNotFoundError, PermissionError):
            return None
        known = self.record.files.get(name)
        linked = bool(known and self.is_our_link(known))
        temporary = bool(known and known.temporary)
        return self.record_file(name, key, owner, md5, checks, linked=linked, temporary=temporary)

    def touched(self) -> list[VerifiedFile]:
        """The files in success.log that no longer look as they did when they were checked."""
        with self.locked():
            names = [file.name for done in self.deliveries().values() for file in done.files]
            known = [self.record.files[name] for name in names if name in self.record.files]
        return [file for file in known if file.file_stat != self.file_stat(file.name)]

    def recheck(self, known: VerifiedFile) -> None:
        """Hash a touched file, and withdraw its line if it has changed."""
        if known.md5 and self.adopt(known.name, known.key, known.owner, 0, known.md5, known.checks):
            return
        with self.locked():
            if self.record.files.get(known.name) == known and self.done(known.owner):
                self.commit([Waiting(known.owner)])
                self._notify(f"{known.name} has changed, so {known.owner} has left success.log")

    def clear(self, name: str) -> None:
        """Free a data file's name. Only a link of our making is deleted."""
        path = self.data / name
        if not os.path.lexists(path):
            return
        with self.locked():
            known = self.record.files.get(name)
            if known:
                done = self.done(known.owner)
                listed = done and any(file.name == name for file in done.outcome.files)
                self.commit([Dropped(name), *([Waiting(known.owner)] if listed else [])])
            if known and self.is_our_link(known):
                path.unlink()
            elif os.path.lexists(path):
                self._move_aside(path, "is not the file that was asked for")

    def is_our_link(self, known: VerifiedFile) -> bool:
        path = self.data / known.name
        return path.is_symlink() and str(path.readlink()) == known.link

    def remove_temporary(self, name: str) -> None:
        with self.locked():
            known = self.record.files.get(name)
            if known and known.temporary and self.unchanged(name, [known.key]):
                self.commit([Dropped(name)])
                (self.data / name).unlink(missing_ok=True)

    def write(self, name: str, data: bytes) -> str:
        """Write a table or report and give its digest. One not as we left it is moved aside."""
        digest = hashlib.sha256(data).hexdigest()
        path = self.root / name
        with self.locked():
            written = self.record.written.get(name, Written(name, ()))
            found = self.digest(name)
            if found == digest:
                self.commit([] if digest in written.digests else [Written(name, (digest,))])
                return digest
            earlier = (found,) if found and found in written.digests else ()
            if not earlier and os.path.lexists(path):
                self._move_aside(path, "was written or changed by someone else")
            self.commit([Written(name, (*earlier, digest))])
            replace_file(path, data)
        return digest

    def write_logs(self) -> None:
        """Make both logs say what the record says."""
        with self.locked():
            for kind, name in _LOGS.items():
                path = self.root / name
                found = path.read_bytes() if path.is_file() else None
                if found == self._log(kind):
                    continue
                if os.path.lexists(path):
                    self._take_over(kind, path, found)
                if text := self._log(kind):
                    replace_file(path, text)
                else:
                    self._lock_dir.write(path, b"")  # nothing to lose, so nothing to sync

    def _log(self, kind: type[Done | Failed]) -> bytes:
        states = self.record.states.values()
        return "".join([_line(state) for state in states if isinstance(state, kind)]).encode()

    def _take_over(self, kind: type[Done | Failed], path: Path, found: bytes | None) -> None:
        """Keep a log that holds lines which are not ours, and carry over iSeq's."""
        ours = set(map(_line, [*self.record.states.values(), *self.record.past]))
        lines = (found or b"").decode("utf-8-sig", "replace").splitlines()
        foreign = [text for text in lines if text.strip() and f"{text}\n" not in ours]
        if found is not None and not foreign:
            return
        logged = {pair[1]: pair[0] for pair in map(logs.two_columns, foreign) if pair}
        new = {id: time for id, time in logged.items() if id not in self.record.states}
        if kind is Done:
            names = [entry.name for entry in self.data.iterdir()] if new else []
            there = {re.split(r"[._]", name)[0] for name in names}.union(names)
            check = f"not checked: {_INHERITED}"
            self.record.add([Done(t, Delivery(i, (), check)) for i, t in new.items() if i in there])
        else:
            self.record.add(
                [Failed(t, Failure(i, Cause.OTHER, _INHERITED)) for i, t in new.items()]
            )
        why = "is iSeq's or adaptiSeq's, and was read" if logged else "holds someone else's lines"
        self._move_aside(path, why)

    def _withdraw_missing(self) -> None:
        gone = [
            Waiting(id, sum(file.size for file in state.outcome.files))
            for id, state in self.record.states.items()
            if isinstance(state, Done) and not self.is_whole(state.outcome)
        ]
        self.commit(gone)

    def _move_aside(self, path: Path, why: str) -> None:
        self._notify(f"{path} {why}; it is kept as {disk.move_aside(path).name}")


def _line(entry: Entry | None) -> str:
    return logs.line(entry.time, entry.outcome) if isinstance(entry, Done | Failed) else ""
