"""Keeps our locks, pipes and unfinished files from a forked child, such as a pool's worker.

A child gets a copy of every descriptor. While that copy is open, a lock stays taken, a pipe does
not end, and a deleted file keeps its space.
"""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

# A fork waits for this lock, so it cannot come between opening a descriptor and listing it.
postponed = threading.RLock()
_descriptors: set[int] = set()
_paths: list[Path] = []


def open_private(path: Path, flags: int, mode: int = 0o666) -> int:
    """`os.open`, for this process alone. Close the descriptor with `close_private`."""
    with postponed:
        _descriptors.add(descriptor := os.open(path, flags, mode))
    return descriptor


def close_private(descriptor: int) -> None:
    with postponed:
        _descriptors.discard(descriptor)
        os.close(descriptor)


@contextmanager
def private_stream(stream: IO[bytes]) -> Iterator[int]:
    """Give the stream's descriptor, and close it afterwards. Open it while forks are postponed."""
    _descriptors.add(descriptor := stream.fileno())
    try:
        yield descriptor
    finally:
        with postponed:
            _descriptors.discard(descriptor)
            stream.close()


def is_inherited(descriptor: int) -> bool:
    """Whether a private descriptor is the parent's, whose work this process must not undo."""
    return descriptor not in _descriptors


@contextmanager
def private_path(path: Path) -> Iterator[None]:
    """Whatever is open at or below `path` is private. This works on Linux, where pools fork."""
    with postponed:
        _paths.append(path)
    try:
        yield
    finally:
        with postponed, suppress(ValueError):  # a child's list is empty
            _paths.remove(path)


def _open_below(paths: set[str]) -> Iterator[int]:
    with suppress(OSError):
        for link in list(Path("/proc/self/fd").iterdir()) if paths else ():
            with suppress(OSError):  # the listing's own descriptor is closed by now
                target = Path(str(link.readlink()).removesuffix(" (deleted)"))
                if not paths.isdisjoint(map(str, (target, *target.parents))):
                    yield int(link.name)


def _let_go() -> None:
    """The numbers stay in use, since objects that the child has inherited may yet close them."""
    postponed.release()
    if inherited := _descriptors.union(_open_below(set(map(os.path.realpath, _paths)))):
        nothing = os.open(os.devnull, os.O_RDONLY)
        for descriptor in inherited:
            os.dup2(nothing, descriptor, inheritable=False)
        os.close(nothing)
    _descriptors.clear()
    _paths.clear()


os.register_at_fork(
    before=postponed.acquire, after_in_parent=postponed.release, after_in_child=_let_go
)
