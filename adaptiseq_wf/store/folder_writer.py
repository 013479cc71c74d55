"""An output folder, open for writing. Every call blocks, and any thread may make it.

The record is changed first and the logs follow it. A line is withdrawn before its files are
touched and added after they are in place, so a kill at any moment leaves no false line.
"""

import hashlib
import os
import threading
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import SpooledTemporaryFile

from adaptiseq_wf.model.errors import writing
from adaptiseq_wf.store import disk, keys, logs
from adaptiseq_wf.store.cache import Cache
from adaptiseq_wf.store.entries import Entry, Written, logged_id
from adaptiseq_wf.store.journal import FORMAT
from adaptiseq_wf.store.lock_dir import Layout, LockDir, Marker, read_marker
from adaptiseq_wf.store.locks import Lock
from adaptiseq_wf.store.output_reader import OutputDirReader
from adaptiseq_wf.store.record import Line
from adaptiseq_wf.system.drafts import replace_file
from adaptiseq_wf.system.threads import BLOCK, blocks


class FolderWriter(OutputDirReader):
    """The lock, the record, the logs and the tables. `OutputDir` adds what callers change."""

    def __init__(
        self,
        root: Path,
        notify: Callable[[str], None],
        layout: Layout,
        about: Collection[str] | None,
    ) -> None:
        super().__init__(root, layout, about)
        self.notify = notify
        self._threads = threading.RLock()
        self._inside = False
        with writing(root):
            self.data.mkdir(parents=True, exist_ok=True)
            self.state_dir.mkdir(exist_ok=True)
        self.real_root = root.resolve()
        self.lock_dir = LockDir(self.marker_path, FORMAT)
        self._lock = self.lock_dir.lock("record", lasting=True)

    def _bring_up_to_date(self) -> None:
        """Upgrade an earlier format, and tell the cache of a move. The lock is held."""
        found = read_marker(self.marker_path, FORMAT) or self.lock_dir.marker
        if not self._journal.is_current:
            if self.record.applied:  # Only the old journal knows all lines that the logs may show.
                self.write_logs()
            self._journal.rewrite(self.lock_dir)
        if found.path != str(self.real_root):  # Pruning would take our files for unused.
            self.widen()
            for known in filter(self.is_our_link, self.files.values()):
                Cache.register(self.data / known.name)
        marker = Marker(FORMAT, found.locks, self.layout, str(self.real_root))
        if marker != found:
            self.lock_dir.mark(marker)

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
                    self._journal.catch_up()
                    yield
                finally:
                    self._inside = False

    def catch_up(self) -> None:
        with self.locked():
            pass

    def widen(self) -> None:
        with self.locked():
            super().widen()

    def lock(self, name: str) -> Lock:
        """The lock for work on one file, conversion or merge."""
        return self.lock_dir.lock(keys.digest(name))

    def commit(self, entries: Sequence[Entry]) -> None:
        """Change the record and the logs. Only the loss of a line costs a rewrite."""
        if not entries:
            return
        with self.locked():
            self._journal.include(entries)
            ids = (id for id in map(logged_id, entries) if id is not None)
            before = {id: self.record.line(id) for id in ids}
            self._journal.add(entries)
            if before:
                self._follow_in_logs(before)

    def _follow_in_logs(self, before: Mapping[str, Line | None]) -> None:
        changes = [(old, new) for id, old in before.items() if (new := self.record.line(id)) != old]
        for log in (logs.SUCCESS, logs.FAIL):
            lost = [logs.line(*old) for old, _ in changes if old and logs.log_of(old) == log]
            added = [logs.line(*new) for _, new in changes if new and logs.log_of(new) == log]
            if lost and not logs.replace_lines(self.root / log, lost, added):
                self.write_logs()
                return
            if added and not lost:
                disk.append(self.root / log, "".join(added).encode())

    def write_logs(self) -> None:
        """Make both logs say what the record says."""
        with self.locked():
            self.widen()
            for log in (logs.SUCCESS, logs.FAIL):
                path = self.root / log
                found = path.read_bytes() if path.is_file() else None
                if found == logs.contents(self.record, log):
                    continue
                if os.path.lexists(path):
                    self._take_over(log, found)
                if text := logs.contents(self.record, log):
                    replace_file(path, text)
                else:
                    self.lock_dir.write(path, b"")  # There is nothing to lose, so no sync.

    def _take_over(self, log: str, found: bytes | None) -> None:
        """Keep a log that holds lines which are not ours, and carry over iSeq's."""
        foreign = logs.foreign_lines(self.record, found or b"")
        if found is not None and not foreign:
            return
        logged = {pair[1]: pair[0] for pair in map(logs.two_columns, foreign) if pair}
        new = {id: time for id, time in logged.items() if id not in self.ids}
        if entries := logs.inherited(log, new, self.data):
            if not self._journal.is_current:
                self._journal.rewrite(self.lock_dir)
            self._journal.add(entries)
        why = "is iSeq's or adaptiSeq's, and was read" if logged else "holds someone else's lines"
        self.move_aside(self.root / log, why)

    def write_state(self, name: str, data: bytes | Iterable[bytes]) -> None:
        with writing(self.state_dir):
            self.lock_dir.write(self.state_dir / name, data, durable=True)

    def write(self, name: str, pieces: Iterable[bytes]) -> None:
        """Write a table or report. One not as we left it is moved aside."""
        assert not self.is_scoped  # A table is about the whole folder.
        sha = hashlib.sha256()
        with writing(self.state_dir), SpooledTemporaryFile(BLOCK, dir=str(self.state_dir)) as text:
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
                self.move_aside(path, "was written or changed by someone else")
            self.commit([Written(name, (*earlier, digest))])
            replace_file(path, data)

    def move_aside(self, path: Path, why: str) -> None:
        self.notify(f"{path} {why}; it is kept as {disk.move_aside(path).name}")
