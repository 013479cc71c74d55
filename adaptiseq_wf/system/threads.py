"""The one bridge from the event loop to blocking work, which stays quick to cancel."""

import asyncio
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from typing import IO, TypeVar

T = TypeVar("T")

BLOCK = 1 << 20


class _Cancelled(Exception):
    pass


class _Current(threading.local):
    cancelled = threading.Event()  # never set, for a thread that `in_thread` did not start


_current = _Current()


async def in_thread(work: Callable[[], T], pool: Executor | None = None) -> T:
    """Cancelling ends `work` at its next `pause`, and waits for that, as it may hold locks."""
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


def pause(seconds: float = 0) -> None:
    """Wait, and give up the work of this thread if its caller was cancelled."""
    if _current.cancelled.wait(seconds):
        raise _Cancelled


def blocks(stream: IO[bytes]) -> Iterator[bytes]:
    while block := stream.read(BLOCK):
        pause()
        yield block
