"""Keeps one call's pool within its part of each host's connections, and of --speed."""

import asyncio
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial

from msgspec.structs import replace

from adaptiseq_wf.model.errors import StorageError
from adaptiseq_wf.net.budget import Call, Demand, Grant, grant, speed_share
from adaptiseq_wf.net.meter import Meter
from adaptiseq_wf.schedule.pool import Pool
from adaptiseq_wf.store.call_list import CallList
from adaptiseq_wf.store.lock_dir import LockDir
from adaptiseq_wf.system.threads import OUR_THREADS, in_thread

POLL = 0.1
MOST_FAILURES = 5  # in a row, after which a call goes on as if it were alone
HEARTBEAT = 3.0  # seconds; well within those after which a silent call counts as gone

Granted = tuple[dict[str, Grant], float]  # by host, and the share of --speed


class HostBudget:
    def __init__(
        self, pool: Pool, meter: Meter, shared: Callable[[], LockDir], folder: str, batch: str
    ) -> None:
        """`shared` opens the place that the calls have in common, and `folder` is our output."""
        self._pool, self._meter, self._shared, self._folder = pool, meter, shared, folder
        self._batch, self._began, self._started = batch, time.time(), time.monotonic()
        self._speed = meter.rate
        self.yields = False  # to an earlier call
        self._calls: CallList | None = None
        # With a thread of its own, it never queues behind a sync.
        self._thread = ThreadPoolExecutor(1, OUR_THREADS)
        self._due = asyncio.Event()
        pool.ask_for_grants = self._due.set
        self._task = asyncio.create_task(self._follow())

    async def close(self) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])
        if self._calls:
            with suppress(OSError):
                await in_thread(self._calls.leave, self._thread)
        self._thread.shutdown(wait=False)

    async def _follow(self) -> None:
        loop, failures = asyncio.get_running_loop(), 0
        await self._due.wait()
        while True:
            self._due.clear()
            demands = self._pool.demands()
            try:
                self._keep_to(*await in_thread(partial(self._exchange, demands), self._thread))
                failures = 0
            except (OSError, StorageError):
                failures += 1
                if failures >= MOST_FAILURES:  # as with a lock, that stops no download
                    self._keep_to({host: Grant(demand.cap) for host, demand in demands.items()}, 1)
            timer = loop.call_later(POLL, self._due.set)
            await self._due.wait()
            timer.cancel()

    def _keep_to(self, grants: dict[str, Grant], share: float) -> None:
        self._pool.allow(grants)
        self.yields = not all(one.governs for one in grants.values())
        if self._speed:
            self._meter.set_rate(self._speed * share)

    def _exchange(self, demands: dict[str, Demand]) -> Granted:
        calls = self._calls = self._calls or CallList(self._shared())
        age = time.monotonic() - self._started
        call = Call(calls.id, self._began, self._folder, age, demands, self._batch)
        found = {one.id: one for one in calls.read()}
        stored = found.pop(call.id, None)
        entry, granted = _divide(call, [*found.values()])
        if stored and _says_enough(stored, entry, alone=not found):
            return granted
        with calls.changing() as others:
            entry, granted = _divide(call, others)
            others.append(entry)
        return granted


def _divide(call: Call, others: list[Call]) -> tuple[Call, Granted]:
    grants = {host: grant([*others, call], call.id, host) for host in call.hosts}
    holding = {
        host: replace(demand, held=max(demand.held, grants[host].limit))
        for host, demand in call.hosts.items()
    }
    entry = replace(call, hosts=holding)
    return entry, (grants, speed_share([*others, entry], call.id))


def _says_enough(stored: Call, entry: Call, *, alone: bool) -> bool:
    """A call alone writes once for each host, and from then on only reads."""
    if alone:
        return all(
            host in stored.hosts and stored.hosts[host].held >= demand.held
            for host, demand in entry.hosts.items()
        )
    return stored.hosts == entry.hosts and entry.age - stored.age < HEARTBEAT
