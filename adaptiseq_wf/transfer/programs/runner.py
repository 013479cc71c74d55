"""What the programs share: the watchdog, progress, and distrust of exit status 0."""

import asyncio
import os
import re
import shutil
import tempfile
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from adaptiseq_wf.model.errors import writing
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.net.faults import Changed, Fault
from adaptiseq_wf.system import subprocesses
from adaptiseq_wf.system.tasks import cancel_and_wait

_LOOK_EVERY = 0.2
_WEB_PAGE = re.compile(rb"\s*<(!doctype|html|head|body|\?xml)", re.IGNORECASE)


class CommandLine(Struct, frozen=True):
    """It runs in the program's folder."""

    command: list[str]
    environ: dict[str, str] = {}


class Stalled(Fault):
    """The program's data stopped growing."""


class Program(ABC):
    name: str

    def __init__(self, settings: Settings) -> None:
        self.settings = settings

    async def fetch(
        self, url: str, folder: Path, size: int, rate: float | None, progress: Callable[[int], None]
    ) -> Path:
        """Run the program once, resuming in `folder`. The caller checks the file that results.

        `size` is 0 if unknown, and `rate` is in bytes a second. `progress` gets the bytes held.
        """
        # Only this name tells a finished file from one of the same length with holes in it.
        finished = folder / "finished"
        if not finished.exists():
            # One program must never continue the data of another.
            home = folder / self.name
            with writing(home):
                home.mkdir(exist_ok=True)
            call = await self.prepare(url, home, rate)
            ending = await self._watch(call, url, home, size, progress)
            with writing(home):
                data = await self._judge(ending, url, home, size)
                data.replace(finished)
        progress(finished.stat().st_size)
        return finished

    @abstractmethod
    async def prepare(self, url: str, home: Path, rate: float | None) -> CommandLine:
        """Put in place what the program needs, and say how to call it."""

    @abstractmethod
    def explain(self, url: str, ending: subprocesses.Finished) -> Exception:
        """Why an attempt did not finish."""

    @abstractmethod
    def is_whole(self, url: str, home: Path, size: int) -> bool:
        """Whether the files bear out an exit status of 0."""

    def succeeded(self, ending: subprocesses.Finished) -> bool:
        return not ending.status

    def data(self, url: str, home: Path) -> Path:
        """The file that the program is writing, or has written."""
        return home / "data"

    def held(self, status: os.stat_result) -> int:
        """The bytes in a file that may have holes."""
        return min(status.st_size, status.st_blocks * 512)

    async def _judge(self, ending: subprocesses.Finished, url: str, home: Path, size: int) -> Path:
        data = self.data(url, home)
        length = data.stat().st_size if data.exists() else 0
        # All three programs save an error page that comes with status 200, and would resume it.
        if length not in (0, size) and _is_web_page(data):
            shutil.rmtree(home)
            raise Fault("a web page arrived in place of the file")
        whole = length and self.succeeded(ending) and self.is_whole(url, home, size)
        if size and (length > size or (whole and length < size)):
            shutil.rmtree(home)
            raise Changed(f"{self.name} found a file of another size than {size} bytes")
        if not whole:
            await asyncio.to_thread(_try_writing, home)
            raise self.explain(url, ending)
        return data

    async def _watch(
        self, call: CommandLine, url: str, home: Path, size: int, progress: Callable[[int], None]
    ) -> subprocesses.Finished:
        environ = {"LC_ALL": "C", **call.environ}  # failures are told apart by their English
        child = asyncio.ensure_future(subprocesses.run(call.command, cwd=home, environ=environ))
        held, written = 0, 0
        seen, quiet = (held, written), 0.0
        try:
            while True:
                with suppress(FileNotFoundError):
                    status = self.data(url, home).stat()
                    # Some file systems count blocks late, so the time of a write counts too.
                    held, written = self.held(status), status.st_mtime_ns
                progress(held)
                if child.done():
                    return child.result()
                if held > size > 0:
                    return subprocesses.Finished(0, "")  # no need to see the end of the wrong file
                if (held, written) != seen:
                    seen, quiet = (held, written), 0
                if quiet > self.settings.stall_timeout:
                    raise Stalled(f"{self.name} stalled for {self.settings.stall_timeout:g} s")
                await asyncio.wait([child], timeout=_LOOK_EVERY)
                quiet += _LOOK_EVERY  # not by the clock, which runs on while a job is suspended
        finally:
            await cancel_and_wait(child)


def _is_web_page(data: Path) -> bool:
    with data.open("rb") as file:
        return bool(_WEB_PAGE.match(file.read(256)))


def _try_writing(home: Path) -> None:
    """Name a full disk or quota, which axel reports only as "Write error!"."""
    with tempfile.TemporaryFile(dir=home) as file:
        file.write(os.urandom(1 << 16))
        file.flush()
        os.fsync(file.fileno())
