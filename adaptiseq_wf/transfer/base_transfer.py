"""What the transfer of a whole file and that of its start have in common."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from adaptiseq_wf.net.host import Host
from adaptiseq_wf.transfer.attempts import Attempts


class BaseTransfer:
    """The part of the pool's Download that follows from the present route, and its outcome."""

    def __init__(self, name: str, attempts: Attempts) -> None:
        self.name, self._attempts = name, attempts
        self._outcome: asyncio.Future[None] = asyncio.Future()

    @property
    def host(self) -> Host:
        return self._attempts.route.host

    @property
    def refusals(self) -> int:
        return self._attempts.refusals

    @property
    def resumable(self) -> bool:
        return self._attempts.route.kind != "stream"

    @property
    def reconnects(self) -> bool:
        route = self._attempts.route
        return route.kind != "ranges" or route.url.startswith("ftp:")

    async def finished(self) -> None:
        await self._outcome

    @contextmanager
    def _failing(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._fail(error)

    def _fail(self, error: Exception) -> None:
        if not self._outcome.done():
            self._outcome.set_exception(error)
