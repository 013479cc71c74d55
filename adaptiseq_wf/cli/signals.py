"""Ctrl-C and SIGTERM: let the work save its progress, then leave with status 128+n."""

import os
import signal
import sys
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from types import FrameType
from typing import Any, NoReturn, TypeVar

from adaptiseq_wf.cli.streams import is_terminal, say

T = TypeVar("T")

# Leaving at any moment is safe, as SIGKILL is. Only progress that is not yet recorded is lost.
_GRACE = 1.8
_SHOW_CURSOR = b"\x1b[?25h"


class Interrupted(BaseException):
    """A signal came. It is no KeyboardInterrupt, which click would turn into exit status 1."""


class _Watch:
    """The first signal, and what it is to stop."""

    number = 0
    cancel: Callable[[], object] | None = None

    def __call__(self, number: int, frame: FrameType | None) -> None:
        if self.number:
            return  # A terminal and a workflow engine may both pass on the same Ctrl-C.
        self.number = number
        deadline = threading.Timer(_GRACE, self.leave)
        deadline.daemon = True
        deadline.start()
        if self.cancel is None:
            raise Interrupted
        self.cancel()

    def leave(self) -> NoReturn:
        """End the process without waiting for threads, which may be hashing a large file."""
        if is_terminal(sys.stderr):
            with suppress(OSError):
                os.write(2, _SHOW_CURSOR)
        os._exit(128 + self.number)


_watch = _Watch()


def interruptible(command: Callable[[], T]) -> T:
    """Not a context manager: a signal can also come while one is being entered or left."""
    numbers = [signal.SIGINT, signal.SIGTERM]
    if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # as it is under nohup
        numbers.append(signal.SIGHUP)
    earlier = {}
    try:
        try:
            for number in numbers:
                earlier[number] = signal.signal(number, _watch)
            return command()
        finally:
            if not _watch.number:
                for number, handler in earlier.items():
                    signal.signal(number, handler)
    finally:
        if _watch.number:
            name = signal.Signals(_watch.number).name
            say(f"Stopped by {name}. Run the same command again to carry on.", colour="yellow")
            _watch.leave()


def run(work: Coroutine[Any, Any, T]) -> T:
    """Run a coroutine to its end. A signal cancels it, and so runs its clean-up."""
    import asyncio

    runner = asyncio.Runner()
    loop = runner.get_loop()
    task = loop.create_task(work)
    _watch.cancel = lambda: loop.call_soon_threadsafe(task.cancel)
    try:
        return loop.run_until_complete(task)
    finally:
        _watch.cancel = None
        if _watch.number:
            raise Interrupted
        runner.close()
