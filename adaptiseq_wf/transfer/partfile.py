"""NAME.part on disk. Every call here blocks, and all but `write` belong in a thread.

No two processes ever write to one inode, even if the lock around the name has failed: a writer
that finds another's file takes a copy, and each one publishes what it has checked itself.
"""

import os
import shutil
from contextlib import suppress
from pathlib import Path

import msgspec

from adaptiseq_wf.model.manifest import File
from adaptiseq_wf.model.ranges import RangeSet
from adaptiseq_wf.model.settings import MB
from adaptiseq_wf.system.drafts import draft_beside, may_be_writing, replacing, this_writer
from adaptiseq_wf.transfer.part_meta import (
    FORMAT_VERSION,
    LABEL,
    PartMeta,
    claim_path,
    fingerprint,
    identity,
    program_dir_of,
    read_record,
    record_path,
)

COPY_BYTES = 1 << 20
WORTH_CACHING = 100 * MB  # a file up to this size may well be read again at once


class PartFile:
    def __init__(self, path: Path, file: File) -> None:
        """Open `path`, keeping whatever an earlier attempt at the same file recorded."""
        self.path, self._file = path, file
        self.program_dir = program_dir_of(path)
        self.size, self.held, self.validator = file.size, RangeSet(), ""
        self._record = record_path(path)
        if not self._resume():
            self._start_afresh()

    def write(self, offset: int, data: bytes) -> None:
        written = os.pwrite(self.descriptor, data, offset)
        self.held.add(offset, offset + written)
        if written < len(data):
            self.write(offset + written, data[written:])

    def save(self, ranges: list[tuple[int, int]], closing: bool = False) -> None:
        """Record `ranges`, once they are on disk."""
        os.fsync(self.descriptor)
        if self._is_ours(self.path):
            self._replace_record(self._describe(ranges, closing))

    def _describe(self, ranges: list[tuple[int, int]], closing: bool = False) -> PartMeta:
        return PartMeta(
            format="adaptiseq-wf part",
            version=FORMAT_VERSION,
            size=self.size,
            identity=identity(self._file),
            validator=self.validator,
            ranges=ranges,
            fingerprint=fingerprint(self.descriptor, ranges),
            writer="" if closing else this_writer(),
        )

    def uncache(self, end: int) -> None:
        """Let the system reuse the memory of bytes that are saved and hashed.

        Otherwise a terabyte passes through the node's page cache and evicts everything else.
        """
        if end and self.size > WORTH_CACHING and hasattr(os, "posix_fadvise"):
            with suppress(OSError):  # only a hint
                os.posix_fadvise(self.descriptor, 0, end, os.POSIX_FADV_DONTNEED)

    def open_program_dir(self) -> None:
        """Programs continue whatever they find, so what is not known to be this file's goes."""
        label, text = (
            self.program_dir / LABEL,
            f"{self._file.size} {identity(self._file)}".encode(),
        )
        if not label.exists() or label.read_bytes() != text:
            shutil.rmtree(self.program_dir, ignore_errors=True)
            self.program_dir.mkdir(exist_ok=True)
            label.write_bytes(text)

    def adopt(self, finished: Path) -> None:
        """Take the file that an outside program has written in place of our own."""
        descriptor = os.open(finished, os.O_RDWR)
        os.dup2(descriptor, self.descriptor, inheritable=False)
        os.close(descriptor)
        self._replace_record(self._describe([]))
        finished.replace(self.path)
        self.size = os.fstat(self.descriptor).st_size
        self.held = RangeSet([(0, self.size)])

    def publish(self, target: Path) -> None:
        os.fsync(self.descriptor)
        private, record = draft_beside(self.path), draft_beside(self._record)
        with suppress(FileNotFoundError):
            if self._is_ours(self.path):
                self.path.replace(private)
                self._record.replace(record)  # as a draft, it is cleared after a kill
        try:
            if not self._is_ours(private):
                private.unlink(missing_ok=True)
                _copy(self.descriptor, self.held, private)
            self._tidy()
            private.replace(target)
        except OSError:
            if self._is_ours(private):
                with suppress(FileNotFoundError):
                    record.replace(self._record)
                private.replace(self.path)
            private.unlink(missing_ok=True)
            raise
        finally:
            record.unlink(missing_ok=True)

    def discard(self) -> None:
        if self._is_ours(self.path):
            self.path.unlink(missing_ok=True)
        self._tidy()

    def close(self) -> None:
        """Record what has arrived, or leave no trace if nothing has."""
        try:
            if not self._is_ours(self.path):
                return
            if self.held.size:
                self.save(list(self.held), closing=True)
            else:
                self.path.unlink(missing_ok=True)
                self._record.unlink(missing_ok=True)
                if not any(p.is_file() and p.name != LABEL for p in self.program_dir.rglob("*")):
                    shutil.rmtree(self.program_dir, ignore_errors=True)
        finally:
            self.abandon()

    def abandon(self) -> None:
        """Close the file and leave its last record as it is."""
        os.close(self.descriptor)

    def _resume(self) -> bool:
        if not read_record(self._record) or self.path.is_symlink():
            return False
        claimed = claim_path(self.path)
        try:
            with self.path.open("rb") as source:
                self._record.rename(claimed)  # of two who come together, only one gets it
                resumed = self._continue(source.fileno(), claimed)
        except (FileNotFoundError, PermissionError):
            return False
        except OSError:
            with suppress(FileNotFoundError):
                claimed.rename(self._record)  # a full disk must not cost the progress
            raise
        if resumed:
            claimed.unlink(missing_ok=True)
        return resumed

    def _continue(self, source: int, claimed: Path) -> bool:
        record = read_record(claimed)
        if not record or not self._fits(record, source):
            return False
        shared = may_be_writing(record.writer, claimed.stat().st_mtime)
        record = msgspec.structs.replace(record, writer=this_writer())
        held = RangeSet(record.ranges)
        if shared or os.fstat(source).st_nlink > 1 or not os.access(self.path, os.W_OK):
            claimed.rename(self._record)  # the copy may take long, and a kill may come
            with replacing(self.path) as draft:
                _copy(source, held, draft)
                descriptor = os.open(draft, os.O_RDWR)
        else:
            descriptor = os.open(self.path, os.O_RDWR)
        try:
            self._replace_record(record)
        except OSError:
            os.close(descriptor)
            raise
        self.descriptor, self.held = descriptor, held
        self.size, self.validator = record.size, record.validator
        return True

    def _replace_record(self, record: PartMeta, sync: bool = True) -> None:
        with replacing(self._record) as draft, draft.open("wb") as stream:
            stream.write(msgspec.json.encode(record))
            stream.flush()
            if sync:
                os.fsync(stream.fileno())

    def _fits(self, record: PartMeta, descriptor: int) -> bool:
        length = os.fstat(descriptor).st_size
        return (
            record.identity == identity(self._file)
            and self._file.size in (0, record.size)
            and all(0 <= start < end <= length for start, end in record.ranges)
            and length <= (record.size or length)
            and record.fingerprint == fingerprint(descriptor, record.ranges)
        )

    def _start_afresh(self) -> None:
        """In this order, no kill leaves data of ours without the record that says whose it is."""
        self.descriptor = self._create()
        try:
            claim_path(self.path).unlink(missing_ok=True)
            self._replace_record(self._describe([]), sync=False)
        except OSError:
            self.close()
            raise

    def _create(self) -> int:
        while True:
            with suppress(FileExistsError):
                return os.open(self.path, os.O_RDWR | os.O_CREAT | os.O_EXCL, 0o666)
            self.path.unlink(missing_ok=True)

    def _tidy(self) -> None:
        if not self.path.exists():
            self._record.unlink(missing_ok=True)
            shutil.rmtree(self.program_dir, ignore_errors=True)

    def _is_ours(self, path: Path) -> bool:
        try:
            return os.path.samestat(os.fstat(self.descriptor), path.stat())
        except FileNotFoundError:
            return False


def _copy(source: int, ranges: RangeSet, target: Path) -> None:
    with target.open("xb") as out:
        for start, end in ranges:
            out.seek(start)
            for offset in range(start, end, COPY_BYTES):
                out.write(os.pread(source, min(COPY_BYTES, end - offset), offset))
        out.flush()
        os.fsync(out.fileno())
