"""The calls that are downloading through one cache or folder, and the connections that they hold.

Each call holds a lock of its own, so a killed one is found out. Every method blocks.
"""

import math
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import msgspec

from adaptiseq_wf.net.budget import Call
from adaptiseq_wf.store import locks
from adaptiseq_wf.store.lock_dir import LockDir
from adaptiseq_wf.system.threads import pause

LOOK_EVERY = 1.0  # seconds between two tries of another call's lock


@dataclass
class _Watched:
    lock: locks.Lock
    age: float
    aged_at: float
    tried_at: float = -math.inf


class CallList:
    def __init__(self, lock_dir: LockDir, clock: Callable[[], float] = time.monotonic) -> None:
        self.id = os.urandom(8).hex()
        self._lock_dir, self._clock = lock_dir, clock
        self._path = lock_dir.root / "locks" / "calls.json"
        self._lock, self._alive = lock_dir.lock("calls"), lock_dir.lock(f"call-{self.id}")
        self._watched: dict[str, _Watched] = {}

    def read(self) -> list[Call]:
        """The calls that are alive and awake."""
        try:
            return self._awake(self._path.read_bytes())
        except FileNotFoundError:
            return []

    @contextmanager
    def changing(self) -> Iterator[list[Call]]:
        """The other calls. The list is stored as the block leaves it."""
        since = self._clock()
        # A call that was suspended with the lock in its hands must not stop the rest.
        while not self._lock.take() and self._clock() - since < locks.LEASE_SECONDS:
            pause(0.005)
        try:
            with open(self._path, "r+b", opener=self._open) as stream:
                before = stream.read()
                found = self._awake(before)
                calls = [call for call in found if call.id != self.id]
                if calls == found:  # we are new, or were taken for dead and our lease was broken
                    self._alive.release()
                    self._alive.take()
                yield calls
                # In place and in one write, so that a kill leaves neither a draft nor a stump.
                os.pwrite(stream.fileno(), msgspec.json.encode(calls).ljust(len(before)), 0)
            if not calls:
                self._path.unlink(missing_ok=True)
        finally:
            self._lock.release()

    def leave(self) -> None:
        try:
            with self.changing():
                pass
        finally:
            self._alive.release()

    def _open(self, path: str, flags: int) -> int:
        descriptor = os.open(path, flags | os.O_CREAT | os.O_NOFOLLOW, self._lock_dir.mode)
        with suppress(OSError):  # another user's
            os.fchmod(descriptor, self._lock_dir.mode)
        return descriptor

    def _awake(self, data: bytes) -> list[Call]:
        try:
            calls = msgspec.json.decode(data, type=list[Call])
        except (msgspec.DecodeError, UnicodeDecodeError):
            return []  # each call enters itself again
        self._watched = {c.id: self._watched[c.id] for c in calls if c.id in self._watched}
        return [c for c in calls if c.id == self.id or (c.id.isalnum() and self._is_awake(c))]

    def _is_awake(self, call: Call) -> bool:
        """A suspended call keeps its lock, so it is known by an age that stands still."""
        now = self._clock()
        if call.id not in self._watched:
            self._watched[call.id] = _Watched(self._lock_dir.lock(f"call-{call.id}"), call.age, now)
        watched = self._watched[call.id]
        if watched.age != call.age:
            watched.age, watched.aged_at = call.age, now
        if now - watched.tried_at >= LOOK_EVERY:
            watched.tried_at = now
            if watched.lock.take():
                watched.lock.release()
                watched.aged_at = -math.inf
        return now - watched.aged_at < locks.LEASE_SECONDS
