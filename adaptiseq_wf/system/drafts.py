"""Files and folders under construction, and the one way to clear those that dead jobs left.

A draft has a hidden name that says who is writing it.
"""

import fcntl
import os
import re
import shutil
import socket
import stat
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

from adaptiseq_wf.model.errors import writing
from adaptiseq_wf.system import forks

SILENT_WRITER = 120  # seconds; a living writer touches its file far more often
_DRAFT = re.compile(
    r"\.[0-9a-f]{16}\.(?P<writer>\d+@.*)\.draft"
    r"|.+\.making-[0-9a-f]{8}|\.adaptiseq-scratch-\w{8}"  # as format version 1 named folders
)

_in_use: set[str] = set()  # the names of this process's draft folders


def this_writer() -> str:
    return f"{os.getpid()}@{socket.gethostname()}"


def may_be_writing(writer: str, touched: float) -> bool:
    """Whether the process that left a file could still be alive. Locks can fail to say so."""
    pid, _, host = writer.partition("@")
    if not pid.isdecimal():
        return False
    if host != socket.gethostname():
        return time.time() - touched < SILENT_WRITER
    try:
        os.kill(int(pid), 0)
    except (ProcessLookupError, OverflowError):
        return False
    except PermissionError:
        pass  # another user's, and alive
    return True


def draft_beside(path: Path) -> Path:
    return path.with_name(f".{os.urandom(8).hex()}.{this_writer()}.draft")


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Give a name to build under, and rename it to `target` if all went well."""
    draft = draft_beside(target)
    try:
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def replace_file(path: Path, data: bytes | Iterable[bytes]) -> None:
    """Write `path` so that a reader, or a crash, sees the old content or the new."""
    with writing(path), replacing(path) as draft, draft.open("xb") as stream:
        stream.writelines([data] if isinstance(data, bytes) else data)
        stream.flush()
        os.fsync(stream.fileno())


def write_dated(path: Path, data: bytes, *, old: bool = False) -> None:
    """Write a file whose time Snakemake compares: it is of now, or `old`er than any other."""
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            draft.write_bytes(data)
            if old:
                os.utime(draft, (1, 1))


@contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """An empty folder of this process alone, removed afterwards. Dead jobs' drafts go first."""
    folder = draft_beside(parent.absolute() / "folder")
    with writing(parent):
        parent.mkdir(parents=True, exist_ok=True)
        sweep(parent)
        folder.mkdir(0o700)
        descriptor = forks.open_private(folder, os.O_RDONLY)
    finished = threading.Event()

    def keep_fresh() -> None:
        while not finished.wait(SILENT_WRITER / 8):
            with suppress(OSError):
                os.utime(folder)

    try:
        _in_use.add(folder.name)
        with suppress(OSError):  # a file system without locks or modes
            # As open as a shared parent, so that any of its users can clear it; but not as /tmp.
            if not (mode := parent.stat().st_mode) & stat.S_ISVTX:
                folder.chmod(stat.S_IMODE(mode))
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        threading.Thread(target=keep_fresh, daemon=True).start()
        with forks.private_path(folder):
            yield folder
    finally:
        finished.set()
        _in_use.discard(folder.name)
        if not forks.is_inherited(descriptor):
            shutil.rmtree(folder, ignore_errors=True)
        forks.close_private(descriptor)


def sweep(folder: Path) -> None:
    """Remove the drafts of dead writers."""
    for name in os.listdir(folder):  # noqa: PTH208 (a Path for each of 100,000 names is slow)
        if name not in _in_use and (draft := _DRAFT.fullmatch(name)):
            path, writer = folder / name, draft["writer"] or "0@"
            with suppress(OSError):  # gone already, or another user's
                if path.is_dir() and not path.is_symlink():
                    if not _is_in_use(path, writer):
                        shutil.rmtree(path)
                elif draft["writer"] and not may_be_writing(writer, path.lstat().st_ctime):
                    path.unlink()


def _is_in_use(folder: Path, writer: str) -> bool:
    """A process ID can be reused or hidden by a container, and a lock may hold on one host only."""
    touched = max(path.lstat().st_mtime for path in (folder, *folder.rglob("*")))
    if may_be_writing(writer, touched) and time.time() - touched < SILENT_WRITER:
        return True
    return probe_flock(folder) == "held"


def probe_flock(folder: Path) -> Literal["free", "held", "unsupported"]:
    descriptor = forks.open_private(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return "held" if isinstance(error, BlockingIOError) else "unsupported"
    finally:
        forks.close_private(descriptor)
    return "free"
