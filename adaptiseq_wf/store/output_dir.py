"""An output folder, open for writing. Every call blocks, and any thread may make it.

The record is changed first and the logs follow it. A line is withdrawn before its files are
touched and added after they are in place, so a kill at any moment leaves no false line.
"""

import hashlib
import os
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import SpooledTemporaryFile

from msgspec.structs import replace

from adaptiseq_wf.model.errors import writing
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.store import disk, keys, logs
from adaptiseq_wf.store.cache import Cache
from adaptiseq_wf.store.lock_dir import Layout, LockDir, Marker, read_marker
from adaptiseq_wf.store.locks import Lock
from adaptiseq_wf.store.output_reader import FORMAT, OutputDirReader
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
from adaptiseq_wf.system.threads import BLOCK, blocks


class OutputDir(OutputDirReader):
    def __init__(
        self, root: Path, notify: Callable[[str], None], layout: Layout = "flat", tidy: bool = True
    ) -> None:
        """One job of many need not `tidy`, which takes a look at every file."""
        super().__init__(root, layout)
        self.notify = notify
        self._threads = threading.RLock()
        self._inside = False
        with writing(root):
            self.data.mkdir(parents=True, exist_ok=True)
            self.state.mkdir(exist_ok=True)
        self.real_root = root.resolve()
        self._lock_dir = LockDir(self.marker_path, FORMAT)
        self._lock = self._lock_dir.lock("record", lasting=True)
        with self.locked():
            self.record.begin(self._lock_dir)
            deleted = self._deleted_failures()
            self._update_marker()
            self.give_up(deleted)
            sweep(self.state)
            if tidy:
                for folder in {root, self.data}:
                    sweep(folder)
                self._withdraw_missing()
                self.write_logs()
                self.record.tidy(self._lock_dir)

    @property
    def lock_dir(self) -> LockDir:
        return self._lock_dir

    def _update_marker(self) -> None:
        found = read_marker(self.marker_path, FORMAT) or self._lock_dir.marker
        if found.format < FORMAT:
            self.write_logs()  # while the record still knows the lines that they may show
            self.record.rewrite(self._lock_dir)
        if found.path != str(self.real_root):  # or pruning would take our files for unused
            for known in filter(self.is_our_link, self.record.files.values()):
                Cache.register(self.data / known.name)
        marker = Marker(FORMAT, found.locks, self.layout, str(self.real_root))
        if marker != found:
            self._lock_dir.mark(marker)

    def _deleted_failures(self) -> list[str]:
        """The lines that the user took out of fail.log. After a crash, the log is the older."""
        log = self.root / logs.FAIL
        failed = [state for state in self.record.states.values() if isinstance(state, Failed)]
        if self.layout != "flat" or not failed or not log.is_file():
            return []
        if log.stat().st_mtime_ns <= self.record.path.stat().st_mtime_ns:
            return []
        # Not the reasons, as that of a group names the run that it lacks.
        lines = log.read_text(errors="replace").splitlines()
        words = {word for line in lines for word in line.split()[:3]}
        return [one.outcome.id for one in failed if logs.line_of(one).split()[1] not in words]

    def give_up(self, ids: Sequence[str]) -> None:
        """Forget failures. A run that is here in another format stays a run of its group."""
        if ids:
            former = {line.outcome.id: line for line in self.superseded()}
            self.commit([former.get(id) or Forgotten(id, given_up=True) for id in ids])
            self.notify(f"no longer asked for, so taken off {logs.FAIL}: {first_few(ids)}")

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

    def catch_up(self) -> None:
        with self.locked():
            pass

    def lock(self, name: str) -> Lock:
        """The lock for work on one file, conversion or merge."""
        return self._lock_dir.lock(keys.digest(name))

    def commit(self, entries: Sequence[Entry]) -> None:
        """Change the record and the logs. Only the loss of a line costs a rewrite."""
        if not entries:
            return
        with self.locked():
            added = dict.fromkeys(logs.NAMES.values(), "")
            lost, released = False, {}
            changes = {
                id_of(entry): entry
                for entry in entries
                if isinstance(entry, Done | Failed | Waiting | Forgotten)
            }
            for id, entry in changes.items():
                state = self.record.states.get(id)
                old, new = logs.line_of(state), logs.line_of(entry)
                if isinstance(state, Done) and entry == replace(state, released=True):
                    released[old] = new
                else:
                    lost |= bool(old) and old != new
                if isinstance(entry, Done | Failed) and not old:
                    added[logs.NAMES[type(entry)]] += new
            self.record.add(entries)
            if lost or (released and not logs.replace_lines(self.root / logs.SUCCESS, released)):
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
        copied = linked and not link and self.layout == "workflow"
        known = VerifiedFile(name, key, owner, md5, checks, file_stat, link, temporary, copied)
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
                self.notify(f"{known.name} has changed, so {known.owner} is no longer delivered")

    def clear(self, name: str) -> None:
        """Free a data file's name. Only what we can bring back, and nobody changed, is deleted."""
        path = self.data / name
        if not os.path.lexists(path):
            return
        with self.locked():
            known = self.record.files.get(name)
            is_spare = (
                known
                and (known.temporary or known.copied or self._is_substitute(known))
                and self.unchanged(name, [known.key])
            )
            self.unlink_reads([name])
            if known:
                done = self.done(known.owner)
                listed = done and any(file.name == name for file in done.outcome.files)
                self.commit([Dropped(name), *([Waiting(known.owner)] if listed else [])])
            if known and (is_spare or self.is_our_link(known)):
                path.unlink()
            elif os.path.lexists(path):
                self._move_aside(path, "is not the file that was asked for")

    def _is_substitute(self, known: VerifiedFile) -> bool:
        """Whether we converted it from NCBI's copy, although ENA's file was asked for."""
        switch = self.record.switched.get(known.owner)
        made = keys.derived_file_key(keys.conversion_key(switch.run), known.name) if switch else ""
        return known.key == made and not self.done(known.owner)

    def rename(self, name: str, new_name: str, key: str) -> None:
        """Give a data file another name, unless it has been touched."""
        known = self.record.files.get(name)
        if not (known and self.unchanged(name, [known.key])):
            return
        self.clear(new_name)
        self.unlink_reads([name])
        self.commit([Dropped(name), Waiting(known.owner)])
        path = (self.data / name).rename(self.data / new_name)
        key = key if keys.plain(known.key) == known.key else keys.unchecked(key)
        self.record_file(
            new_name, key, known.owner, known.md5, known.checks, linked=bool(known.link)
        )
        if known.link:
            Cache.register(path)
        self.notify(f"{name} is now called {new_name}, so that each run's name is its own")

    def unlink_reads(self, names: Iterable[str]) -> None:
        """Remove a workflow's links to these data files. What a user put there stays."""
        for name in names if self.layout == "workflow" else ():
            link = self.reads / name
            if link.is_symlink() and (self.is_linked(name) or not link.exists()):
                link.unlink(missing_ok=True)

    def write_state(self, name: str, data: bytes | Iterable[bytes]) -> None:
        with writing(self.state):
            self._lock_dir.write(self.state / name, data, durable=True)

    def is_our_link(self, known: VerifiedFile) -> bool:
        path = self.data / known.name
        return path.is_symlink() and str(path.readlink()) == known.link

    def remove_temporary(self, name: str) -> None:
        with self.locked():
            known = self.record.files.get(name)
            if not (known and known.temporary):
                return
            if self.unchanged(name, [known.key]) or not os.path.lexists(self.data / name):
                self.unlink_reads([name])
                (self.data / name).unlink(missing_ok=True)
                self.commit([Dropped(name)])  # last, so that after a kill it is found again

    def write(self, name: str, pieces: Iterable[bytes]) -> None:
        """Write a table or report. One not as we left it is moved aside."""
        sha = hashlib.sha256()
        with writing(self.state), SpooledTemporaryFile(BLOCK, dir=str(self.state)) as text:
            for piece in pieces:
                sha.update(piece)
                text.write(piece)
            text.seek(0)
            self._write(name, sha.hexdigest(), blocks(text))

    def _write(self, name: str, digest: str, data: Iterable[bytes]) -> None:
        path = self.root / name
        with self.locked():
            written = self.record.written.get(name, Written(name, ()))
            found = self.digest(name)
            if found == digest:
                self.commit([] if digest in written.digests else [Written(name, (digest,))])
                return
            earlier = (found,) if found and found in written.digests else ()
            is_empty = found == hashlib.sha256().hexdigest() and not path.is_symlink()
            if not (earlier or is_empty) and os.path.lexists(path):
                self._move_aside(path, "was written or changed by someone else")
            self.commit([Written(name, (*earlier, digest))])
            replace_file(path, data)

    def write_logs(self) -> None:
        """Make both logs say what the record says."""
        with self.locked():
            for kind, name in logs.NAMES.items():
                path = self.root / name
                found = path.read_bytes() if path.is_file() else None
                if found == logs.contents(self.record, kind):
                    continue
                if os.path.lexists(path):
                    self._take_over(kind, path, found)
                if text := logs.contents(self.record, kind):
                    replace_file(path, text)
                else:
                    self._lock_dir.write(path, b"")  # nothing to lose, so nothing to sync

    def _take_over(self, kind: logs.Log, path: Path, found: bytes | None) -> None:
        """Keep a log that holds lines which are not ours, and carry over iSeq's."""
        foreign = logs.foreign_lines(self.record, found or b"")
        if found is not None and not foreign:
            return
        logged = {pair[1]: pair[0] for pair in map(logs.two_columns, foreign) if pair}
        new = {id: time for id, time in logged.items() if id not in self.record.states}
        self.record.add(logs.inherited(kind, new, self.data))
        why = "is iSeq's or adaptiSeq's, and was read" if logged else "holds someone else's lines"
        self._move_aside(path, why)

    def _withdraw_missing(self) -> None:
        gone = [
            replace(state, released=True)
            if self.is_released(state)
            else Waiting(id, sum(file.size for file in state.outcome.files))
            for id, state in self.record.states.items()
            if isinstance(state, Done) and not (state.released or self.is_whole(state.outcome))
        ]
        self.commit(gone)

    def _move_aside(self, path: Path, why: str) -> None:
        self.notify(f"{path} {why}; it is kept as {disk.move_aside(path).name}")
