"""The segment engine: fills the gaps of one partial file, a request at a time, as the pool bids."""

import asyncio
import time

from adaptiseq_wf.model.errors import writing
from adaptiseq_wf.model.manifest import File
from adaptiseq_wf.model.ranges import RangeSet, Segment
from adaptiseq_wf.net.faults import Changed, Fault, NoRanges, Refused
from adaptiseq_wf.net.meter import Meter
from adaptiseq_wf.transfer.attempts import Attempts
from adaptiseq_wf.transfer.base_transfer import BaseTransfer
from adaptiseq_wf.transfer.connection import Connection
from adaptiseq_wf.transfer.external import ExternalDownloader
from adaptiseq_wf.transfer.incoming import IncomingFile
from adaptiseq_wf.transfer.routes import Route
from adaptiseq_wf.transfer.source import FileStream

UNKNOWN_SIZE = 1 << 50
REPLACED = "the archive replaced it in mid-transfer"
OTHER_VERSIONS = 20  # replies in a row of another version, after which ours counts as gone


class BadCopy(Exception):
    """What has arrived so far cannot be the file, and must be discarded."""


class _OtherVersion(Exception):
    """A reply whose bytes may not belong with those that we hold."""


class Transfer(BaseTransfer):
    """One copy of a file. It is the pool's Download."""

    def __init__(
        self,
        described: File,
        partial: IncomingFile,
        attempts: Attempts,
        meter: Meter,
        external: ExternalDownloader,
        has_md5: bool,
    ) -> None:
        super().__init__(described.name, attempts)
        self._described = described
        self._partial, self._file = partial, partial.file
        self._meter, self._external = meter, external
        self._has_md5 = has_md5
        self._other_versions = 0
        self._claims: dict[Segment, tuple[Route, int]] = {}  # and the generation that it is of
        self._free = RangeSet()
        self._review()

    @property
    def size(self) -> int:
        return self._file.size

    @property
    def remaining(self) -> int:
        # An outside program's bytes are not in our file until it has finished.
        positions = (segment.position for segment in self._claims if not self.splittable)
        return max(0, self.size - max(self._partial.arrived, *positions, 0))

    @property
    def splittable(self) -> bool:
        attempts = self._attempts
        return attempts.route.kind == "ranges" and self.size > 0 and not attempts.in_one_reply

    def tick(self, now: float) -> None:
        with self._failing():
            self._attempts.tick(now, idle=not self._claims and not self._outcome.done())

    def unclaimed(self, now: float) -> int:
        if self._outcome.done() or now < self._attempts.paused_until:
            return 0
        if self._claims and not (self.splittable and self._all_ranged()):
            return 0
        return self._free.size

    def claim(self, length: int) -> Segment:
        route = self._attempts.route
        start, end = next(iter(self._free))
        if route.kind in ("classic", "aspera"):
            start, end = 0, self.size or UNKNOWN_SIZE
        elif not self.splittable:
            # One stream runs to the end, and no byte may be written twice: md5 may have read it.
            self._file.held = RangeSet([(0, start)])
            end = self.size or UNKNOWN_SIZE
        elif end - start > 1.5 * length:
            end = start + length
        segment = Segment(start, end)
        self._claims[segment] = route, self._attempts.generation
        self._review()
        return segment

    def shorten(self, segment: Segment, end: int) -> None:
        segment.end = end
        self._review()

    def release(self, segment: Segment) -> None:
        del self._claims[segment]
        self._review()

    async def fetch(self, segment: Segment, connection: Connection) -> None:
        route, generation = self._claims[segment]
        asked = time.monotonic()
        try:
            if route.kind in ("classic", "aspera"):
                await self._run_program(segment, route)
            else:
                end = segment.end if self.size else None
                async with connection.source(route.url).open(
                    route.url, segment.start, end
                ) as reply:
                    self._accept(reply, segment, route)
                    await self._receive(reply, segment, route)
        except _OtherVersion:
            await connection.close()  # a new one may reach another node
        except Fault as fault:
            if isinstance(fault, Changed) and not self._described.size:
                self._fail(BadCopy(REPLACED))  # the size that it contradicts was the host's own
            elif generation == self._attempts.generation:
                with self._failing():
                    self._attempts.broke(fault, segment.received, asked, time.monotonic())
            if isinstance(fault, Refused):
                raise
        except Exception as error:
            self._fail(error)
        finally:
            with self._failing():
                self._partial.flush(segment.position)

    def _accept(self, reply: FileStream, segment: Segment, route: Route) -> None:
        """Check a reply against what is known of the file, before any of it is written."""
        if self._described.size and reply.total not in (0, self.size):
            raise Changed(f"{route.host.name} has {reply.total} bytes, not {self.size}")
        if reply.total and (self.size not in (0, reply.total) or reply.total < segment.start):
            raise BadCopy(REPLACED)
        if not (self.size or reply.total or reply.marks_end or self._has_md5):
            raise Fault("with no size and no md5, a cut could not be told from the end")
        whole = segment.start == 0 and segment.end >= self.size
        if not reply.ranged and route.kind == "ranges" and not whole:
            raise NoRanges("the host sends only whole files")
        if not self.size and reply.total:
            self._file.size = segment.end = reply.total
        if reply.validator and not self._has_md5:  # an md5 is the better witness
            self._require_our_version(reply.validator, route)
        segment.answered, segment.backlog = time.monotonic(), reply.backlog

    def _require_our_version(self, validator: str, route: Route) -> None:
        """Bytes under two validators are never mixed.

        Nodes behind one name can each have their own, so ours is asked for again, and the file
        counts as replaced only when no node has it.
        """
        host, _, ours = self._file.validator.partition(" ")
        begun = self._partial.arrived or any(s.answered for s in self._claims)
        if host == route.host.name and ours != validator and begun:
            self._other_versions += 1
            if self._other_versions < OTHER_VERSIONS:
                raise _OtherVersion
            self._attempts.in_one_reply = True  # some hosts make up a validator for each reply
            raise BadCopy(REPLACED)
        self._file.validator = f"{route.host.name} {validator}"

    async def _receive(self, reply: FileStream, segment: Segment, route: Route) -> None:
        surplus = segment.start - reply.offset
        while segment.left > 0:
            data = await reply.read(min(surplus or segment.left, self._meter.read_size))
            if not data:
                if self.size or not segment.received:
                    raise Fault("the reply was cut short")
                self._file.size = segment.end = segment.position
                return
            route.server.received += len(data)
            wait = self._meter.count(len(data))
            if surplus:
                surplus -= len(data)
            else:
                data = data[: segment.left]  # a take-over may have come during the read
                self._partial.write(segment.position, data)
                segment.received += len(data)
                segment.latest = time.monotonic()
                self._attempts.progressed()
                self._other_versions = 0
            if wait:
                await asyncio.sleep(wait)
        if not reply.total and segment.end == self.size and await reply.read(1):
            raise BadCopy(f"{route.host.name} has more than {self.size} bytes")

    async def _run_program(self, segment: Segment, route: Route) -> None:
        program_dir = self._file.program_dir
        with writing(program_dir):
            await asyncio.to_thread(self._file.open_program_dir)
        finished = await self._external.fetch(
            route, program_dir, self.size, segment, self._attempts
        )
        size = finished.stat().st_size
        if not size or self.size not in (0, size):
            raise BadCopy(f"{route.host.name} sent {size} bytes, not {self.size}")
        await self._partial.adopt(finished)

    def _all_ranged(self) -> bool:
        return all(route.kind == "ranges" for route, _ in self._claims.values())

    def _review(self) -> None:
        taken = RangeSet([*self._file.held, *((s.start, s.end) for s in self._claims)])
        self._free = taken.gaps(self.size or UNKNOWN_SIZE)
        complete = self.size and self._file.held.front == self.size
        if complete and not self._claims and not self._outcome.done():
            self._outcome.set_result(None)
