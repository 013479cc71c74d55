"""A file while it arrives: md5 follows its contiguous front, and its record is kept fresh."""

import asyncio
import hashlib
import os
import threading
from collections.abc import Callable
from concurrent.futures import Executor
from pathlib import Path
from typing import Self, TypeVar

from msgspec import Struct

from adaptiseq_wf.model.errors import writing
from adaptiseq_wf.model.manifest import File
from adaptiseq_wf.transfer.partfile import PartFile
from adaptiseq_wf.transfer.write_buffer import BlockWriter, WriteBuffer

T = TypeVar("T")

SAVE_EVERY = 2.0
HASH_AFTER = 16 << 20  # bytes that make a trip to a thread worth while
HASH_STEP = 64 << 20
HASH_READ = 1 << 20
EARLY_BYTES = 256_000

_buffers = threading.local()


class Threads(Struct, frozen=True):
    """Apart, so that a file being hashed never keeps another's progress from being saved."""

    hashing: Executor
    disk: Executor
    writer: BlockWriter


class IncomingFile:
    def __init__(self, file: PartFile, threads: Threads, hashed: bool) -> None:
        self.file = file
        self._threads = threads
        self._buffer = WriteBuffer(file, threads.writer)
        self._loop = asyncio.get_running_loop()
        self._md5 = hashlib.md5(usedforsecurity=False) if hashed else None
        self._digested = 0
        self._hashing: asyncio.Future[None] | None = None
        self._disk_work: asyncio.Future[None] | None = None
        self._save_timer: asyncio.TimerHandle | None = None
        self._error: BaseException | None = None
        self._closing = self._published = False
        self._first_bytes = b""  # as they arrived, which spares `start` a trip to a thread
        self.begun = asyncio.Event()  # the first EARLY_BYTES are there
        self._follow_front()

    @classmethod
    async def open(
        cls, path: Path, file: File, threads: Threads, hashed: bool, first: Callable[[], object]
    ) -> Self:
        """`first` blocks, and is done on the same trip to a thread."""

        def open_part() -> PartFile:
            first()
            return PartFile(path, file)

        opening = asyncio.get_running_loop().run_in_executor(threads.disk, open_part)
        try:
            with writing(path):
                return cls(await asyncio.shield(opening), threads, hashed)
        except asyncio.CancelledError:
            opening.add_done_callback(_close_unwanted)
            raise

    @property
    def arrived(self) -> int:
        """The bytes that are in the file or on their way to it."""
        return self.file.held.size + self._buffer.size

    def write(self, offset: int, data: bytes) -> None:
        """The bytes may join `file.held` only at the next `flush`."""
        try:
            self._raise_background_error()
            # The early check waits for the first bytes.
            if offset < EARLY_BYTES or not self._buffer.wants(offset, len(data)):
                self.file.write(offset, data)
            else:
                self._buffer.add(offset, data)
        except OSError:
            with writing(self.file.path):
                raise
        if offset == len(self._first_bytes) < EARLY_BYTES:
            self._first_bytes += data[: EARLY_BYTES - offset]
        self._save_soon()
        self._follow_front()

    def flush(self, end: int) -> None:
        """Put into the file all bytes of the request that has stopped at `end`."""
        self._buffer.flush(end)
        with writing(self.file.path):
            self._raise_background_error()
        self._follow_front()

    async def adopt(self, finished: Path) -> None:
        def start_over() -> None:
            self.file.adopt(finished)
            self._md5 = hashlib.md5(usedforsecurity=False) if self._md5 else None
            self._digested, self._closing = 0, False

        await self._on_disk(start_over)
        self._save_soon()

    async def start(self) -> bytes:
        """The first bytes. Not read by name: if a lock fails, that may be another writer's file."""
        length = min(self.file.held.front, EARLY_BYTES)
        if len(self._first_bytes) == length:
            return self._first_bytes
        return await self._loop.run_in_executor(
            self._threads.disk, os.pread, self.file.descriptor, length, 0
        )

    async def md5(self) -> str:
        """The digest of the whole file, or "" if none was wanted."""
        while self._follow_front(at_least=1) and self._hashing:
            await asyncio.wait([self._hashing])
        with writing(self.file.path):
            self._raise_background_error()
        return self._md5.hexdigest() if self._md5 else ""

    async def publish(self, target: Path) -> None:
        def publish() -> None:
            self._raise_background_error()
            self.file.publish(target)
            self._published = True

        await self._on_disk(publish)

    async def discard(self) -> None:
        await self._on_disk(self.file.discard)

    async def close(self) -> None:
        if self._published:
            self.file.abandon()
        else:
            await self._on_disk(lambda: self.file.abandon() if self._error else self.file.close())

    async def _on_disk(self, work: Callable[[], None]) -> None:
        """Run `work` once no thread uses the file. It goes on even if we are cancelled.

        After a failed sync the data may be gone although the next sync reports success, so `work`
        sees every error that came before it.
        """
        self._closing = True
        self._buffer.flush()
        if self._save_timer:
            self._save_timer.cancel()
            self._save_timer = None
        running = [job for job in (self._hashing, self._disk_work) if job and not job.done()]

        async def in_turn() -> None:
            if running:
                await asyncio.wait(running)
            await self._loop.run_in_executor(self._threads.disk, work)

        self._disk_work = asyncio.create_task(in_turn())
        with writing(self.file.path):
            await asyncio.shield(self._disk_work)

    def _save_soon(self) -> None:
        if not self._save_timer and not self._closing:
            self._save_timer = self._loop.call_later(SAVE_EVERY, self._save)

    def _save(self) -> None:
        self._save_timer = None
        if self._disk_work and not self._disk_work.done():
            self._save_soon()
            return
        self._buffer.flush()
        self._follow_front()
        ranges = list(self.file.held)  # taken before the sync, so never ahead of it

        def save() -> None:
            self.file.save(ranges)
            self.file.uncache(self._digested if self._md5 else self.file.held.front)

        self._disk_work = self._loop.run_in_executor(self._threads.disk, save)
        self._disk_work.add_done_callback(self._note_error)

    def _follow_front(self, at_least: int = HASH_AFTER) -> bool:
        """Set a thread to hashing if enough has arrived; return whether one is at it."""
        if not self.begun.is_set() and self.file.held.front >= EARLY_BYTES:
            self.begun.set()
        if not self._hashing and self._md5 and not self._closing and not self._error:
            end = min(self.file.held.front, self._digested + HASH_STEP)
            if end - self._digested >= at_least:
                self._hashing = self._loop.run_in_executor(self._threads.hashing, self._hash, end)
                self._hashing.add_done_callback(self._hashed)
        return self._hashing is not None

    def _hashed(self, done: asyncio.Future[None]) -> None:
        self._hashing = None
        self._note_error(done)
        self._follow_front()

    def _hash(self, end: int) -> None:
        assert self._md5
        if not hasattr(_buffers, "view"):
            _buffers.view = memoryview(bytearray(HASH_READ))
        while self._digested < end and not self._closing:
            view = _buffers.view[: end - self._digested]
            count = os.preadv(self.file.descriptor, [view], self._digested)
            if not count:
                raise OSError("another program has shortened it")
            self._md5.update(view[:count])
            self._digested += count

    def _note_error(self, done: asyncio.Future[None]) -> None:
        self._error = self._error or done.exception()

    def _raise_background_error(self) -> None:
        if error := self._error or self._buffer.error:
            raise error


def _close_unwanted(opening: asyncio.Future[PartFile]) -> None:
    if not opening.exception():
        opening.result().close()
