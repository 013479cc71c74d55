"""The modelled network between the stand-in and its client."""

import random
import select
import socket
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

_TICK = 0.02  # seconds of data that a shaped connection sends at once
_CATCH_UP = 0.05  # lateness that a sender may make up for
_LARGEST_CHUNK = 1 << 20


@dataclass(kw_only=True)
class Link:
    """Rates are in bytes a second, times in seconds. The defaults shape nothing."""

    round_trip: float = 0
    """Before each reply."""
    handshake: float = 0
    """Before a new connection's first reply, on top of the round trip."""
    connection_rate: float | None = None
    total_rate: float | None = None
    knee: int | None = None
    """With more transfers from one host than this, the total rate falls."""
    collapse: float = 1
    """Above the knee the total is multiplied by (knee / transfers) ** collapse."""
    refuse_above: int | None = None
    """A host with this many transfers refuses the next."""
    refusal: int | Literal["drop"] = 503
    cut_share: float = 0
    """The share of replies that end at a random point."""
    slow_share: float = 0
    """The share of connections that get only `slow_factor` of the connection rate."""
    slow_factor: float = 0.1
    noise: float = 0
    """Each second, all rates move by a random share of up to this much, either way."""
    seed: int = 0


class Wire:
    """Paces and counts the transfers that share a link."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self.links: dict[str, Link] = {}  # of the hosts that do not share `link`
        self.sent: Counter[str] = Counter()
        self.active: Counter[str] = Counter()
        self.peak = 0
        self.refusals = 0
        self.chance = random.Random(link.seed)
        self._lock = threading.Lock()
        self._opened = time.monotonic()
        self._free_at: dict[str, float] = {}

    def link_of(self, host: str) -> Link:
        return self.links.get(host, self.link)

    def sharing(self, host: str) -> int:
        """The transfers on the link that `host` uses."""
        if host in self.links:
            return self.active[host]
        return self.active.total() - sum(self.active[own] for own in list(self.links))

    @contextmanager
    def transfer(self, host: str, name: str, peer: "Peer") -> Iterator["Transfer | None"]:
        """A place on the host, or None if the host refuses."""
        with self._lock:
            most = self.link_of(host).refuse_above
            admitted = most is None or self.active[host] < most
            if admitted:
                self.active[host] += 1
                self.peak = max(self.peak, self.active[host])
            else:
                self.refusals += 1
        if not admitted:
            yield None
            return
        transfer = Transfer(self, host, name, peer)
        try:
            yield transfer
        finally:
            transfer.leave()

    def count(self, name: str, size: int) -> None:
        with self._lock:
            self.sent[name] += size

    def release(self, host: str) -> None:
        with self._lock:
            self.active[host] -= 1

    def rates(self, host: str, peer: "Peer") -> tuple[float | None, float | None]:
        """The present limits on this connection and on all together."""
        link, transfers = self.link_of(host), self.active[host]
        own, total = link.connection_rate, link.total_rate
        if link.knee and transfers > link.knee:
            total = total or (own and own * link.knee)
            total = total and total * (link.knee / transfers) ** link.collapse
        if own and peer.luck < link.slow_share:
            own *= link.slow_factor
        weather = 1.0
        if link.noise:
            second = int(time.monotonic() - self._opened)
            weather += link.noise * random.Random(f"{link.seed}/{second}").uniform(-1, 1)
        return own and own * weather, total and total * weather

    def book(self, host: str, seconds: float) -> float:
        """Take the whole link for this long; returns when that turn ends."""
        with self._lock:
            key = host if host in self.links else ""
            start = max(self._free_at.get(key, self._opened), time.monotonic() - _CATCH_UP)
            self._free_at[key] = start + seconds
            return start + seconds


class Peer:
    """A client's connection."""

    def __init__(self, connection: socket.socket, luck: float) -> None:
        self.luck = luck
        self._poll = select.poll()
        self._poll.register(connection, select.POLLIN)

    def wait(self, seconds: float | None) -> None:
        """Pause, for ever if None. A client that speaks in mid-reply is hanging up."""
        if self._poll.poll(None if seconds is None else max(0, seconds) * 1000):
            raise ConnectionAbortedError


class Transfer:
    """One reply's share of the wire."""

    def __init__(self, wire: Wire, host: str, name: str, peer: Peer) -> None:
        self.wire, self.peer, self.link = wire, peer, wire.link_of(host)
        self._host, self._name = host, name
        self._due = time.monotonic()
        self._left = False

    def chunk_size(self) -> int:
        own, total = self.wire.rates(self._host, self.peer)
        share = total and total / max(1, self.wire.sharing(self._host))
        rate = min(filter(None, (own, share)), default=None)
        return max(512, min(_LARGEST_CHUNK, int(rate * _TICK))) if rate else _LARGEST_CHUNK

    def pace(self, size: int) -> None:
        """Wait until `size` more bytes may be sent, and count them."""
        own, total = self.wire.rates(self._host, self.peer)
        if own or total:
            now = time.monotonic()
            self._due = max(self._due, now - _CATCH_UP) + (size / own if own else 0)
            turn = self.wire.book(self._host, size / total) if total else 0
            self.peer.wait(max(self._due, turn) - now)
        self.wire.count(self._name, size)

    def leave(self) -> None:
        if not self._left:
            self._left = True
            self.wire.release(self._host)
