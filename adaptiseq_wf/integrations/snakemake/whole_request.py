"""max_disk without release_after: the whole request must fit, though no single job sees it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from adaptiseq_wf.model.samples import is_local
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.plan.allowance import Allowance
from adaptiseq_wf.pipeline.plan.sizes import Sizes
from adaptiseq_wf.pipeline.plan.units import Unit
from adaptiseq_wf.pipeline.queue.budget import ReservedRooms, Turn
from adaptiseq_wf.pipeline.resolve.resolution import Resolution, stored_resolution
from adaptiseq_wf.store.output_reader import OutputDirReader

_MARGIN = 3  # of a conversion's room over the least that it can come to


class Shares(ReservedRooms):
    """Each run has the share that the start gave it. One that outgrows that gets today's."""

    def has_more_room(self, turn: Turn) -> bool:
        return not turn.needs_more_room

    @asynccontextmanager
    async def room_for(self, turn: Turn) -> AsyncIterator[Allowance | None]:
        job, rooms = self._job, self._rooms
        if turn.needs_more_room or turn.unit.id not in rooms:
            await job.disk(job.folder.widen)
            found = await job.disk(stored_resolution, job.folder)
            rooms = await job.disk(shares, found, job.folder, job.settings)
        room = rooms.get(turn.unit.id)
        yield None if room is None else self._allowance(turn.unit, room)


def shares(resolution: Resolution, reader: OutputDirReader, settings: Settings) -> dict[str, int]:
    """The room of each run that is still to come. Conversions are served first.

    A share only grows as other runs arrive, so jobs that run at once need not know of each other.
    """
    free = settings.disk_limit or 0
    sizes, left = Sizes(resolution, reader, settings), {}
    for run in resolution.runs + resolution.local:
        size = sizes.of(Unit("", (run,)))
        delivered = size.certain if is_local(run.accession) else sizes.delivered(run)
        free -= size.certain if delivered is None else delivered
        if delivered is None:
            left[run] = size
    free = max(0, free)
    wanted = _MARGIN * sum(size.least - size.certain for size in left.values())
    converted = min(free, wanted)
    largest = max((run.size for run in left), default=0) or 1
    total = sum(run.size or largest for run in left)
    return {
        run.accession: size.certain
        + converted * _MARGIN * (size.least - size.certain) // max(1, wanted)
        + (free - converted) * (run.size or largest) // total
        for run, size in left.items()
    }
