"""The start of a file, fetched in order until its reader has enough. Nothing is kept on disk."""

import asyncio
import hashlib
import time
from concurrent.futures import Executor
from typing import Protocol

from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.manifest import File
from adaptiseq_wf.model.ranges import Segment
from adaptiseq_wf.net.faults import Changed, Fault, NoRanges, Refused
from adaptiseq_wf.net.meter import Meter
from adaptiseq_wf.system.threads import in_thread
from adaptiseq_wf.transfer.attempts import Attempts
from adaptiseq_wf.transfer.base_transfer import BaseTransfer
from adaptiseq_wf.transfer.connection import Connection
from adaptiseq_wf.transfer.routes import Route
from adaptiseq_wf.transfer.segments import REPLACED, UNKNOWN_SIZE, BadCopy
from adaptiseq_wf.transfer.source import FileStream

# No md5 can tell whether two replies are of one file, so each repeats the end of the last.
OVERLAP = 256


class Reader(Protocol):
    @property
    def is_done(self) -> bool: ...

    @property
    def wanted(self) -> int:
        """A guess at the bytes that it still needs."""

    def feed(self, data: bytes) -> None:
        """Take the next bytes, or none at the end. It blocks, and may find them DAMAGED."""


class PrefixTransfer(BaseTransfer):
    """One request at a time, as the pool bids. It is the pool's Download."""

    splittable = False

    def __init__(
        self, file: File, reader: Reader, attempts: Attempts, meter: Meter, threads: Executor
    ) -> None:
        super().__init__(file.name, attempts)
        self._described, self._total = file, file.size
        self._reader, self._meter, self._threads = reader, meter, threads
        self._md5 = hashlib.md5(usedforsecurity=False)
        self._position, self._last = 0, b""
        self._claimed: Route | None = None
        self._feeding: asyncio.Task[None] | None = None

    @property
    def md5(self) -> str:
        """The file's digest, if all of it has come."""
        return self._md5.hexdigest() if self._position == self._total else ""

    @property
    def size(self) -> int:
        return self._position + self.remaining

    @property
    def remaining(self) -> int:
        left = (self._total or UNKNOWN_SIZE) - self._position
        return 0 if self._reader.is_done else min(left, self._reader.wanted)

    def tick(self, now: float) -> None:
        with self._failing():
            self._attempts.tick(now, idle=not self._claimed and not self._outcome.done())

    def unclaimed(self, now: float) -> int:
        is_busy = self._claimed or self._outcome.done() or now < self._attempts.paused_until
        return 0 if is_busy else self.remaining

    def claim(self, length: int) -> Segment:
        """Where each request costs a connection, one runs on until the reader has enough."""
        self._claimed = self._attempts.route
        is_open = self.reconnects or not self._total
        end = (self._total or UNKNOWN_SIZE) if is_open else self.size
        return Segment(self._position, end)

    def shorten(self, segment: Segment, end: int) -> None:
        segment.end = end

    def release(self, segment: Segment) -> None:
        self._claimed = None

    async def finished(self) -> None:
        try:
            await super().finished()
        finally:
            if self._feeding:  # its thread may be writing
                await asyncio.wait([self._feeding])

    async def fetch(self, segment: Segment, connection: Connection) -> None:
        route, asked = self._claimed, time.monotonic()
        assert route
        try:
            await self._fed()
            if self._outcome.done():
                return
            start, end = segment.start - len(self._last), segment.end if self._total else None
            async with connection.source(route.url).open(route.url, start, end) as reply:
                self._accept(reply, segment, route)
                await self._receive(reply, segment, route)
        except Fault as fault:
            with self._failing():
                self._attempts.broke(fault, segment.received, asked, time.monotonic())
            if isinstance(fault, Refused):
                raise
        except Exception as error:
            self._fail(error)

    def _accept(self, reply: FileStream, segment: Segment, route: Route) -> None:
        if self._total and reply.total not in (0, self._total):
            if self._described.size:
                raise Changed(f"{route.host.name} has {reply.total} bytes, not {self._total}")
            raise BadCopy(REPLACED)
        if not reply.ranged and route.kind == "ranges" and segment.start:
            raise NoRanges("ranges are not served")
        self._total = self._total or reply.total
        if self._total and (not reply.ranged or segment.end > self._total):
            segment.end = self._total
        segment.answered = time.monotonic()

    async def _receive(self, reply: FileStream, segment: Segment, route: Route) -> None:
        repeated, seen = segment.start - reply.offset, b""
        while segment.left > 0 and not self._outcome.done():
            most = repeated or min(segment.left, max(self._reader.wanted, OVERLAP))
            data = await reply.read(min(most, self._meter.read_size))
            if not data:
                if self._total or repeated or not (segment.received and reply.marks_end):
                    raise Fault("the reply was cut short")
                self._total = segment.end = segment.position
            route.server.received += len(data)
            wait = self._meter.count(len(data))
            if repeated:
                repeated, seen = repeated - len(data), (seen + data)[-OVERLAP:]
                if not repeated and seen != self._last:
                    raise BadCopy(REPLACED)
            else:
                segment.received += len(data)
                self._position, self._last = segment.position, (self._last + data)[-OVERLAP:]
                self._attempts.progressed()
                self._feeding = asyncio.create_task(self._feed(data))
                await self._fed()
            if wait:
                await asyncio.sleep(wait)

    async def _fed(self) -> None:
        """The pool may end a request at any time, but bytes that were counted reach the reader."""
        if self._feeding:
            await asyncio.wait([self._feeding])

    async def _feed(self, data: bytes) -> None:
        is_last = self._position == self._total

        def feed() -> None:
            self._md5.update(data)
            for piece in [data] * bool(data) + [b""] * is_last:
                self._reader.feed(piece)

        with self._failing():
            await in_thread(feed, self._threads)
            if (is_last or self._reader.is_done) and not self._outcome.done():
                self._outcome.set_result(None)

    def _fail(self, error: Exception) -> None:
        is_damaged = isinstance(error, RunError) and error.cause is Cause.DAMAGED
        super()._fail(BadCopy(str(error)) if is_damaged else error)
