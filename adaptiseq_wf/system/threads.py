"""The one bridge from the event loop to blocking work, which stays quick to cancel."""

import asyncio
import functools
import resource
import sys
import threading
from collections.abc import AsyncGenerator, Callable, Coroutine, Generator, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import suppress
from typing import IO, Any, TypeVar

from adaptiseq_wf.system.tasks import cancel_and_wait

T = TypeVar("T")

BLOCK = 1 << 20
OUR_THREADS = "adaptiseq-wf"  # starts the names of threads that outlast a download or conversion
_STACK = 2 << 20
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8  # of glibc's malloc.h


class _Cancelled(Exception):
    pass


class _Current(threading.local):
    cancelled = threading.Event()  # never set, for a thread that `in_thread` did not start


_current = _Current()


async def in_thread(work: Callable[[], T], pool: Executor | None = None) -> T:
    """Cancelling ends `work` at its next `pause`, and waits for that, as it may hold locks."""
    _fit_address_space()
    cancelled = threading.Event()

    def run() -> T:
        _current.cancelled = cancelled
        try:
            pause()
            return work()
        finally:
            del _current.cancelled

    working = asyncio.get_running_loop().run_in_executor(pool, run)
    try:
        return await asyncio.shield(working)
    except asyncio.CancelledError:
        cancelled.set()
        await asyncio.gather(working, return_exceptions=True)
        raise


@functools.cache
def _fit_address_space() -> None:
    """Under `ulimit -v`, what threads only reserve counts too: 64 MB of heap each, and a stack."""
    if sys.platform == "linux" and resource.getrlimit(resource.RLIMIT_AS)[0] >= 0:
        import ctypes

        with suppress(AttributeError):  # musl has neither arenas nor mallopt
            ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
        threading.stack_size(_STACK)


def return_large_blocks() -> None:
    """Make glibc give freed tables back. Left alone, each thread's heap keeps its largest ones."""
    if sys.platform == "linux":
        import ctypes

        with suppress(AttributeError):
            mallopt = ctypes.CDLL(None).mallopt
            mallopt(_M_MMAP_THRESHOLD, 3 * BLOCK // 2)  # our buffers stay in the heaps
            mallopt(_M_TRIM_THRESHOLD, 8 * BLOCK)
            mallopt(_M_ARENA_MAX, 1)


def pause(seconds: float = 0) -> None:
    """Wait, and give up the work of this thread if its caller was cancelled."""
    cancelled = _current.cancelled
    if cancelled.wait(seconds) if seconds else cancelled.is_set():
        raise _Cancelled


def blocks(stream: IO[bytes]) -> Iterator[bytes]:
    while block := stream.read(BLOCK):
        pause()
        yield block


def run_to_end(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine from blocking code."""
    try:
        asyncio.get_running_loop()
    except RuntimeError:
        pass
    else:
        return _run_aside(work)
    return asyncio.run(work)


def iterate_aside(items: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    """Iterate from blocking code. The loop has its own thread, so its tasks go on meanwhile."""
    loop = asyncio.new_event_loop()

    asking: set[asyncio.Future[T | None]] = set()

    async def following() -> T | None:
        asking.add(task := asyncio.ensure_future(anext(items, None)))
        task.add_done_callback(asking.discard)
        return await task

    async def close() -> None:
        """The runner would close nested generators all at once, each of them twice."""
        await cancel_and_wait(*asking)
        await items.aclose()

    def serve() -> None:
        with asyncio.Runner(loop_factory=lambda: loop) as runner:
            runner.get_loop().run_forever()

    thread = threading.Thread(target=serve, name=OUR_THREADS, daemon=True)
    thread.start()
    try:
        while (item := asyncio.run_coroutine_threadsafe(following(), loop).result()) is not None:
            yield item
    finally:
        if not sys.is_finalizing():  # by then the thread is frozen
            closing = asyncio.run_coroutine_threadsafe(close(), loop)
            closing.add_done_callback(lambda _: loop.call_soon_threadsafe(loop.stop))
            thread.join()


def _run_aside(work: Coroutine[Any, Any, T]) -> T:
    """This thread's loop is taken, as in Jupyter, so use one in another thread."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(work)

    def run() -> T:
        with asyncio.Runner(loop_factory=lambda: loop):
            return loop.run_until_complete(task)

    with ThreadPoolExecutor(1) as thread:
        outcome = thread.submit(run)
        try:
            return outcome.result()
        finally:
            if not task.done():  # an interrupt: leaving the block waits until progress is saved
                loop.call_soon_threadsafe(task.cancel)
