"""Hands a whole file to wget, axel or ascp, and accounts for its bytes like any others."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.events import Listener, Notice
from adaptiseq_wf.model.ranges import Segment
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.net.host import Host
from adaptiseq_wf.net.meter import Meter
from adaptiseq_wf.transfer.attempts import Attempts
from adaptiseq_wf.transfer.routes import Route

if TYPE_CHECKING:
    from adaptiseq_wf.transfer.programs import Program


class ExternalDownloader:
    def __init__(
        self,
        settings: Settings,
        meter: Meter,
        files_at_once: Callable[[Host], int],
        listener: Listener,
    ) -> None:
        """Find the programs that the settings ask for, before anything is transferred."""
        self._meter, self._files_at_once = meter, files_at_once
        self.programs: dict[str, Program] = {}
        if settings.engine != "classic" and not settings.aspera:
            return
        from adaptiseq_wf.transfer import programs

        if settings.engine == "classic":
            self.programs["classic"] = programs.classic(settings)
        if settings.aspera:
            try:
                self.programs["aspera"] = programs.aspera(settings)
            except InputError as error:
                listener(Notice(f"{error}. Going on without Aspera."))

    async def fetch(
        self, route: Route, folder: Path, size: int, segment: Segment, attempts: Attempts
    ) -> Path:
        resumed = True

        def progress(held: int) -> None:
            nonlocal resumed
            fresh = 0 if resumed else held - segment.position
            if resumed:
                segment.start, resumed = held, False
            if fresh > 0:
                segment.received += fresh
                segment.answered = segment.answered or time.monotonic()
                route.server.received += fresh
                self._meter.count(fresh)
                attempts.reached(held)

        async with self._meter.share(self._files_at_once(route.host)) as rate:
            return await self.programs[route.kind].fetch(route.url, folder, size, rate, progress)
