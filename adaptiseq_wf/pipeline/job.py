"""What the steps of one request share: its folder, cache, threads, listener and result."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, asynccontextmanager
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, ParamSpec, Self, TypeVar

from msgspec import Struct
from msgspec.structs import replace

from adaptiseq_wf.model.errors import InputError, writing
from adaptiseq_wf.model.events import Event, Listener, Notice
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Delivery, Failure, Measured, Result, Traffic
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline import cleanup
from adaptiseq_wf.pipeline.make.slow_ena import ADVICE, SlowEna
from adaptiseq_wf.pipeline.resolve.excerpt import words_of
from adaptiseq_wf.pipeline.resolve.resolution import Resolution
from adaptiseq_wf.store.cache import Cache
from adaptiseq_wf.store.holds import Holds
from adaptiseq_wf.store.lock_dir import LockDir
from adaptiseq_wf.store.locks import Lock, release_all, take_all
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.output_reader import STATE
from adaptiseq_wf.store.outputs import Output
from adaptiseq_wf.store.transfers import TransferLog
from adaptiseq_wf.system.drafts import sweep
from adaptiseq_wf.system.threads import OUR_THREADS, in_thread

if TYPE_CHECKING:
    from adaptiseq_wf.pipeline.make.downloader import Downloader

P = ParamSpec("P")
T = TypeVar("T")

REPORT_MODULES = ("jinja2", "adaptiseq_wf.report.page")
_TIMELINE = 600  # readings kept, however long the run
_LONG_WAIT = 10  # seconds


class Mode(Struct, frozen=True, kw_only=True):
    """What a job is to do with its runs."""

    online: bool = True
    converts: bool = True
    converts_copies: bool = True  # NCBI's, even if it `converts` nothing else
    in_turn: bool = False  # Someone waits for the reads, so runs should finish one after another.
    has_step: bool = False
    merges: bool = False  # It needs its runs until it has merged them.
    releases: bool = False  # Reads come only to be used.
    holder: str = ""  # of the reads, if they are to outlast the job
    is_one_of_many: bool = False  # A workflow's job reads only the state of its own runs.
    batch: str = ""  # the first that it fetches, if it is one job of several


class Job:
    folder: OutputDir  # These two are there once `open` has returned.
    holds: Holds

    def __init__(self, settings: Settings, listener: Listener, mode: Mode | None = None) -> None:
        self.settings, self.mode = settings, mode or Mode()
        self.in_turn = self.mode.in_turn or settings.in_turn
        self.resolution = Resolution()
        self.delivered: dict[str, Delivery] = {}
        self.failed: dict[str, Failure] = {}
        self.root = _folder(settings.output)
        self.result = Result(output=str(self.root))
        cache = settings.cache
        self.cache = Cache(_folder(cache), self.notify) if cache else None
        self.hashing = asyncio.Semaphore(settings.cpus)
        self.slow_ena = SlowEna()
        self._listener = listener
        self._loop = asyncio.get_running_loop()
        self._started = time.monotonic()
        self._threads = ThreadPoolExecutor(settings.cpus + 6, OUR_THREADS)
        self._exits = AsyncExitStack()
        self._downloader: Downloader | None = None
        self._transfers = TransferLog(self.root / STATE)
        self._noticed: set[str] = set()
        self._readings, self._stride = 0, 1

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._exits.aclose()
        self._threads.shutdown(wait=False)

    async def open(self, runs: Iterable[Run] = (), *ids: str, any_layout: bool = False) -> None:
        """A job that `is_one_of_many` gives all its `runs`, and any other `ids` that it has."""
        about = {*words_of(runs, self.settings.merge), *ids} if self.mode.is_one_of_many else None
        self.folder = await self.disk(self._open, about)
        self.holds = Holds(self.folder, self.cache, self.mode.holder)
        self._exits.callback(self.holds.close)
        if not any_layout:
            self.folder.require_layout(self.settings.layout)

    def _open(self, about: set[str] | None) -> OutputDir:
        if self.cache:
            self.cache.open()
        if (scratch := self.settings.scratch) and Path(scratch).is_dir():
            sweep(Path(scratch))
        layout = self.settings.layout
        return OutputDir(self.root, self.notify, layout, layout == "flat" and about is None, about)

    @property
    def downloader(self) -> "Downloader":
        """Made when the first file needs it, since it imports aiohttp."""
        if self._downloader is None:
            from adaptiseq_wf.pipeline.make.downloader import Downloader

            self._downloader = Downloader(
                self.settings, self.emit, self._shared, in_turn=self.in_turn, batch=self.mode.batch
            )
            self._exits.callback(self._transfers.save, is_last=True)
            self._exits.push_async_exit(self._downloader)
        return self._downloader

    def at_exit(self, close: Callable[[], Awaitable[None]]) -> None:
        self._exits.push_async_callback(close)

    def _shared(self) -> LockDir:
        """Where this call meets the others that it shares the hosts with. Blocks."""
        if self.cache:
            return self.cache.lock_dir
        if folder := self.settings.budget_folder:
            Path(folder).mkdir(parents=True, exist_ok=True)
            return LockDir(Path(folder, "format.json").absolute(), 1)
        return self.folder.lock_dir

    async def finish(self) -> Result:
        """Close the pool, so that its last reading counts, and complete the result."""
        await self._exits.aclose()
        self.result.delivered = [self.delivered[id] for id in sorted(self.delivered)]
        self.result.failed.sort(key=lambda failure: failure.id)
        self.result.seconds = time.monotonic() - self._started
        return self.result

    def emit(self, event: Event) -> None:
        result = self.result
        if isinstance(event, Delivery):
            self.delivered[event.id] = event
        elif isinstance(event, Failure):
            result.failed.append(event)
            self.failed[event.id] = event
        elif isinstance(event, Measured):
            result.measured.append(event)
        elif isinstance(event, Traffic):
            self._keep(event)
            if self._transfers.note(event):
                self._threads.submit(self._transfers.save)
            is_held_back = self._downloader is not None and self._downloader.is_held_back
            if self.slow_ena.is_lasting(event, is_held_back=is_held_back):
                self.emit(Notice(ADVICE))
        elif isinstance(event, Notice):
            if event.text in self._noticed:
                return
            self._noticed.add(event.text)
            result.notices.append(event.text)
        self._listener(event)

    def _keep(self, traffic: Traffic) -> None:
        """Thin the readings evenly, but always end on the latest."""
        self.result.received = traffic.received
        timeline = self.result.timeline
        if timeline and (self._readings - 1) % self._stride:
            timeline.pop()
        timeline.append(replace(traffic, files=()))
        self._readings += 1
        if len(timeline) > _TIMELINE and (self._readings - 1) % self._stride == 0:
            del timeline[1::2]
            self._stride *= 2

    def notify(self, text: str) -> None:
        """Give a notice from any thread."""
        self._loop.call_soon_threadsafe(self.emit, Notice(text))

    async def disk(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Do blocking work in a thread, and name a refusal of the disk as a StorageError."""

        def guarded() -> T:
            try:
                return work(*args, **kwargs)
            except OSError as error:
                with writing(Path(error.filename2 or error.filename or self.root)):
                    raise

        return await in_thread(guarded, self._threads)

    async def preload(self, *modules: str) -> None:
        """Import what will be needed later, while there is only the network to wait for."""
        for module in modules:
            await self.disk(import_module, module)

    @asynccontextmanager
    async def holding(
        self, locks: list[Lock], places: asyncio.Semaphore, name: str
    ) -> AsyncIterator[None]:
        """Wait for `locks`, taking up none of `places` while another process has them."""
        pause, since = 0.02, time.monotonic()
        while True:
            async with places:
                try:
                    if await self.disk(take_all, locks):
                        yield
                        return
                finally:
                    release_all(locks)
            if time.monotonic() - since > _LONG_WAIT:
                self.emit(Notice(f"waiting for another job, which is working on {name}"))
            await asyncio.sleep(pause)
            pause = min(1.5 * pause, 0.5)

    def output_for(self, run: Run) -> Output:
        return self.folder.output_for(run, needs_md5=not self.settings.skip_md5)

    def hold(self, outputs: Collection[Output]) -> None:
        """Hold outputs that the request asks for. Blocks."""
        if self.mode.releases or self.mode.has_step or self.mode.merges:
            self.holds.add(outputs, "use")
        if not self.mode.releases:
            self.holds.add(outputs, "keep")

    def mend_logs(self) -> None:
        """A job that shares the folder may have died between two writes. Blocks.

        In a workflow, the last job sees to that.
        """
        if not self.mode.is_one_of_many:
            self.folder.write_logs()

    def collect(self) -> None:
        """Blocks, and must not be called with the folder's lock held."""
        cleanup.collect(self.folder, self.cache)

    async def fail(self, failures: Sequence[Failure], *, overrule: bool = False) -> None:
        """Log and announce failures. A success line stays, unless they `overrule` it."""
        if failures and not self.settings.dry_run:
            await self.disk(self.folder.log_failures, failures, overrule=overrule)
        for failure in failures:
            if overrule:
                self.delivered.pop(failure.id, None)
            self.emit(failure)


def _folder(name: str) -> Path:
    path = Path(name).absolute()
    try:
        str(path).encode()
    except UnicodeEncodeError as error:  # neither the record nor a samplesheet could name it
        raise InputError(f"the path {path} is not UTF-8; use another folder") from error
    return path


@asynccontextmanager
async def together() -> AsyncIterator[asyncio.TaskGroup]:
    """A task group that raises its first error as it is."""
    try:
        async with asyncio.TaskGroup() as group:
            yield group
    except BaseExceptionGroup as errors:
        first = errors.exceptions[0]
        raise first from first.__cause__
