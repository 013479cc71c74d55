"""The one seam to the network's file hosts: the pool, the engine and the check, put together."""

import asyncio
import os
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import Self, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.events import Listener, Notice
from adaptiseq_wf.model.manifest import File, Run
from adaptiseq_wf.model.settings import MB, Settings
from adaptiseq_wf.net.meter import Meter
from adaptiseq_wf.pipeline.make.host_budget import HostBudget
from adaptiseq_wf.schedule.pool import Pool, Slot
from adaptiseq_wf.store.disk import move_aside
from adaptiseq_wf.store.lock_dir import LockDir
from adaptiseq_wf.system import forks
from adaptiseq_wf.system.tasks import cancel_and_wait
from adaptiseq_wf.system.threads import OUR_THREADS, in_thread
from adaptiseq_wf.transfer.attempts import Attempts
from adaptiseq_wf.transfer.connection import Connection
from adaptiseq_wf.transfer.external import ExternalDownloader
from adaptiseq_wf.transfer.incoming import IncomingFile, Threads
from adaptiseq_wf.transfer.part_meta import foreign_files
from adaptiseq_wf.transfer.prefix import PrefixTransfer, Reader
from adaptiseq_wf.transfer.routes import Routes
from adaptiseq_wf.transfer.segments import BadCopy, Transfer
from adaptiseq_wf.transfer.write_buffer import BlockWriter

DISK_THREADS = 16
_NOT_BY_AXEL = "files with no md5 are fetched without axel, which can write wrong bytes unnoticed"

R = TypeVar("R", bound=Reader)
Check = Callable[[Path], Awaitable[None]]
EarlyCheck = Callable[[bytes, int], Awaitable[None]]  # of a file's start, and its size at the host


class CheckedCopy(Struct, frozen=True):
    """A checked copy, still under its partial name."""

    md5: str  # empty under -k
    move_to: Callable[[Path], Awaitable[None]]


class Turn(Struct, frozen=True):
    """A place in the pool."""

    rounds: Callable[[Path, Check, EarlyCheck | None], Awaitable[CheckedCopy]]

    async def fetch(self, part: Path, check: Check, early: EarlyCheck | None = None) -> CheckedCopy:
        """Resume NAME.part and run the three rounds.

        `early` is called once, when the first 256 kB or all of the file is there; with wget, axel
        or ascp, all of it. Its RunError ends the file at once, and discards what has arrived.
        """
        return await self.rounds(part, check, early)


class Downloader:
    def __init__(
        self,
        settings: Settings,
        listener: Listener,
        shared: Callable[[], LockDir] | None = None,
        *,
        in_turn: bool = False,
        batch: str = "",
    ) -> None:
        """Calls whose `shared` opens the same folder keep to each host's cap together."""
        self._settings, self._listener = settings, listener
        self._meter = Meter(settings.speed and settings.speed * MB)
        self._pool = Pool(settings, self._meter, lambda: Connection(settings), listener, in_turn)
        self._budget = shared and HostBudget(
            self._pool, self._meter, shared, os.path.realpath(settings.output), batch
        )
        self.transfers: dict[str, Transfer] = {}  # by name, of the files that have a place
        self.forget_turn = self._pool.forget_turn
        self._external = ExternalDownloader(
            settings, self._meter, self._pool.files_at_once, listener
        )
        aspera = "aspera" in self._external.programs
        self._routes = Routes(settings, aspera)
        self._without_axel = Routes(settings, aspera, classic=False)
        self._has_programs = settings.aspera or settings.engine == "classic"
        own = Routes(replace(settings, engine="segmented"), aspera=False)
        self._own_routes = own if self._has_programs else self._routes
        self._threads = Threads(
            ThreadPoolExecutor(min(settings.cpus, settings.files_at_once), OUR_THREADS),
            ThreadPoolExecutor(DISK_THREADS, OUR_THREADS),
            BlockWriter(),
        )

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        if self._budget:
            await self._budget.close()
        await self._pool.close()
        self._threads.hashing.shutdown(wait=False)
        self._threads.disk.shutdown(wait=False)
        self._threads.writer.shutdown()

    @property
    def is_held_back(self) -> bool:
        """Whether the user's cap or an earlier job sets our pace, and not a host."""
        return self._meter.is_limiting(time.monotonic()) or bool(
            self._budget and self._budget.yields
        )

    @asynccontextmanager
    async def turn(self, file: File, run: str = "") -> AsyncIterator[Turn]:
        """Wait for a place in the pool, which lasts until the block is left."""
        host = self._routes_to(file).first_host(file, time.monotonic())
        async with (
            self._pool.slot(host, file.size, run or file.name) as slot,
            AsyncExitStack() as partials,
        ):
            yield Turn(lambda *request: self._rounds(file, slot, partials, *request))

    def _routes_to(self, file: File) -> Routes:
        """axel believes any reply to hold the range that it asked for. Only an md5 shows if not."""
        settings = self._settings
        uses_axel = settings.engine == "classic" and settings.parallel
        if uses_axel and (settings.skip_md5 or not file.md5):
            return self._without_axel
        return self._routes

    async def start_of(self, run: Run, file: File, new_reader: Callable[[], R]) -> tuple[R, bool]:
        """Feed a reader the start of a file. Also says if that was all, with the right md5."""
        settings, routes, threads = self._settings, self._own_routes, self._threads.hashing
        if self._has_programs:
            self._listener(Notice("wget, axel and ascp fetch only whole files, so none is used"))
        expected = "" if settings.skip_md5 else file.md5
        host = routes.first_host(file, time.monotonic())
        async with self._pool.slot(host, run.wanted_of(file), run.accession) as slot:
            attempts = Attempts(file, routes, settings.retry_wait, self._listener, time.monotonic())
            reasons: set[str] = set()
            while True:
                reader, wrong_md5 = await in_thread(new_reader, self._threads.disk), ""
                transfer = PrefixTransfer(file, reader, attempts, self._meter, threads)
                try:
                    await self._pool.serve(slot, transfer)
                    if expected and transfer.md5 not in ("", expected):
                        wrong_md5 = transfer.md5
                        raise BadCopy(f"its md5 is {wrong_md5}, not {expected}")
                except BadCopy as reason:
                    if not wrong_md5 and str(reason) in reasons:  # so the host's copy is at fault
                        raise RunError(Cause.STALE, f"{file.name}, twice: {reason}") from reason
                    reasons.add(str(reason))
                    attempts.bad_copy(str(reason), wrong_md5, time.monotonic())
                else:
                    self._pool.count_finished(slot)
                    return reader, bool(expected and transfer.md5)

    async def _rounds(
        self,
        file: File,
        slot: Slot,
        partials: AsyncExitStack,
        part: Path,
        check: Check,
        early: EarlyCheck | None,
    ) -> CheckedCopy:
        settings = self._settings
        expected = "" if settings.skip_md5 else file.md5
        routes = self._routes_to(file)
        if routes is self._without_axel:
            self._listener(Notice(_NOT_BY_AXEL))
        attempts = Attempts(file, routes, settings.retry_wait, self._listener, time.monotonic())
        loop = asyncio.get_running_loop()

        def keep_foreign() -> None:
            # In a cache, every partial file is ours.
            for path in () if settings.cache else foreign_files(part):
                text = f"{path} may be another program's; it is kept as {move_aside(path).name}"
                loop.call_soon_threadsafe(self._listener, Notice(text))

        while True:
            partials.enter_context(forks.private_path(part))
            partial = await IncomingFile.open(
                part, file, self._threads, not settings.skip_md5, keep_foreign
            )
            partials.push_async_callback(partial.close)
            transfer = Transfer(
                file, partial, attempts, self._meter, self._external, bool(expected)
            )
            self.transfers[file.name] = transfer
            partials.callback(self.transfers.pop, file.name, None)
            wrong_md5 = ""
            try:
                async with _meanwhile(self._pool.serve(slot, transfer)) as serving:
                    if early:
                        await _beginning(partial, serving)
                        look, early = early, None
                        await _look(look, partial, serving)
                    await serving
                md5 = await partial.md5()
                if expected and md5 != expected:
                    wrong_md5 = md5
                    raise BadCopy(f"its md5 is {md5}, not {expected}")
                await _as_bad_copy(check(part))
            except BadCopy as reason:
                await partial.discard()
                await partials.aclose()
                attempts.bad_copy(str(reason), wrong_md5, time.monotonic())
            else:
                self._pool.count_finished(slot)
                return CheckedCopy(md5, partial.publish)


@asynccontextmanager
async def _meanwhile(work: Coroutine[None, None, object]) -> AsyncIterator[asyncio.Task[object]]:
    task = asyncio.create_task(work)
    try:
        yield task
    finally:
        await cancel_and_wait(task)


async def _beginning(partial: IncomingFile, serving: asyncio.Task[object]) -> None:
    """Wait for the first bytes or the whole file, or raise why neither comes."""
    async with _meanwhile(partial.begun.wait()) as begun:
        await asyncio.wait([begun, serving], return_when=asyncio.FIRST_COMPLETED)
    if serving.done():
        serving.result()


async def _look(early: EarlyCheck, partial: IncomingFile, serving: asyncio.Task[object]) -> None:
    try:
        await early(await partial.start(), partial.file.size)
    except RunError:
        await cancel_and_wait(serving)
        await partial.discard()
        raise


async def _as_bad_copy(check: Awaitable[None]) -> None:
    try:
        await check
    except RunError as error:
        if error.cause is not Cause.DAMAGED:
            raise
        raise BadCopy(str(error)) from error
