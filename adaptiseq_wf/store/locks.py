"""Locks between processes: flock on a local disk, leases on a network file system.

A lock only saves work. Nothing gets a final name without being checked, so a lock that fails
to exclude costs time and never data.
"""

import os
import re
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from adaptiseq_wf.system import forks
from adaptiseq_wf.system.drafts import probe_flock
from adaptiseq_wf.system.threads import pause

if TYPE_CHECKING:
    from filelock import SoftFileLease

LockKind = Literal["flock", "lease"]

LEASE_SECONDS = 30.0  # all who share a folder must agree, so this is part of its format
_NETWORK = re.compile(
    r"nfs\d?|lustre|gpfs|beegfs|panfs|wekafs|ceph|glusterfs|cifs|smb\w*|afs|9p|pvfs2|fuse(\..*)?"
)
_MOUNTS = Path("/proc/self/mounts")


def kind_for(folder: Path, mounts: Path = _MOUNTS) -> LockKind:
    """The kind of lock that can be trusted on the file system that holds `folder`."""
    if probe_flock(folder) == "unsupported":
        return "lease"
    if not mounts.exists():
        return "flock"
    folder = folder.resolve()
    depth, system = 0, ""
    for line in mounts.read_text(errors="surrogateescape").splitlines():
        _, escaped, kind, *_ = line.split(" ")
        point = Path(re.sub(r"\\([0-7]{3})", lambda code: chr(int(code[1], 8)), escaped))
        if len(point.parts) >= depth and folder.is_relative_to(point):
            depth, system = len(point.parts), kind
    return "lease" if _NETWORK.fullmatch(system) else "flock"


class Lock(ABC):
    """One claim on a name. Retry with the same object: a dead lease is found by watching it."""

    def __init__(self, path: Path, mode: int) -> None:
        self._path, self._mode = path, mode

    @abstractmethod
    def take(self) -> bool:
        """Take the lock if it is free."""

    @abstractmethod
    def release(self) -> None:
        """Give the lock up, if it is held."""

    @contextmanager
    def held(self) -> Iterator[None]:
        wait = 0.001
        while not self.take():
            pause(wait)
            wait = min(2 * wait, 0.05)
        try:
            yield
        finally:
            self.release()


class Flock(Lock):
    """Not a FileLock, which takes four times the CPU and leaves a file behind for each download."""

    def __init__(self, path: Path, mode: int, *, lasting: bool = False) -> None:
        """Unless it is `lasting`, its file goes with it."""
        super().__init__(path, mode)
        self._lasting = lasting
        self._descriptor: int | None = None

    def take(self) -> bool:
        from filelock import lock_descriptor

        while self._descriptor is None:
            descriptor = self._open()
            try:
                if not lock_descriptor(descriptor, blocking=False):
                    return False
                if os.fstat(descriptor).st_nlink:  # else its last holder has just removed it
                    self._descriptor = descriptor
            finally:
                if self._descriptor is None:
                    forks.close_private(descriptor)
        return True

    def _open(self) -> int:
        flags = os.O_CREAT | os.O_NOFOLLOW
        try:
            descriptor = forks.open_private(self._path, os.O_RDWR | flags, self._mode)
        except PermissionError:
            # Another user's, which gets its mode a moment after its name. Reading is enough.
            descriptor = forks.open_private(self._path, os.O_RDONLY | flags, self._mode)
        with suppress(OSError):
            os.fchmod(descriptor, self._mode)
        return descriptor

    def release(self) -> None:
        if self._descriptor is None:
            return
        if not (self._lasting or forks.is_inherited(self._descriptor)):
            with suppress(OSError):
                self._path.unlink()
        descriptor, self._descriptor = self._descriptor, None
        forks.close_private(descriptor)


class Lease(Lock):
    _lease: "SoftFileLease | None" = None

    def take(self) -> bool:
        from filelock import SoftFileLease

        self._lease = self._lease or SoftFileLease(
            self._path, lease_duration=LEASE_SECONDS, mode=self._mode, thread_local=False
        )
        try:
            self._lease.acquire(blocking=False)
        except TimeoutError:
            return False
        return True

    def release(self) -> None:
        if self._lease and self._lease.is_locked:
            self._lease.release()


def lock_beside(path: Path) -> Lock:
    """For changing a file that lies in no folder of ours. It leaves nothing behind."""
    kind = Lease if kind_for(path.parent) == "lease" else Flock
    return kind(path.with_name(f".{path.name}.writing"), 0o666)


def take_all(locks: list[Lock]) -> bool:
    """Take all of them or none, so that two jobs never wait for each other."""
    if all(lock.take() for lock in locks):
        return True
    release_all(locks)
    return False


def release_all(locks: Iterable[Lock]) -> None:
    for lock in locks:
        lock.release()
