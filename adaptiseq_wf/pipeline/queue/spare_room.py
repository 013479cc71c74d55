"""Room that a workflow keeps out of its plan, for units that outgrow what was reserved for them.

That is mostly a run for which NCBI's copy has to stand in. The command needs none, since it can
let such a unit wait for the whole limit; a workflow's jobs cannot change their order.
"""

import asyncio
from collections.abc import AsyncIterator, Iterable
from contextlib import asynccontextmanager, suppress

import msgspec

from adaptiseq_wf.pipeline.job import Job
from adaptiseq_wf.pipeline.plan.units import Unit
from adaptiseq_wf.pipeline.queue.release import held

_FILE = "spare.json"  # by a unit's first run: what it took of the spare room, until its release
_UNITS_ON_DISK = 4  # for downloads to overlap the pipeline, which comes first


def spare_room(units: Iterable[Unit], limit: int) -> int:
    """A quarter of the limit if the largest unit leaves that, or half of what none needs."""
    fitting = [unit for unit in units if unit.least <= limit]
    left = limit - _UNITS_ON_DISK * max((unit.least for unit in fitting), default=0)
    return max(0, min(limit // 4, left), (limit - sum(unit.peak for unit in fitting)) // 2)


@asynccontextmanager
async def borrowing(job: Job, unit: Unit, spare: int) -> AsyncIterator[int]:
    """What is left of `spare`. One unit has it at a time, among all the folder's jobs."""
    async with job.holding([job.folder.lock("spare")], asyncio.Semaphore(), unit.id):
        taken = await job.disk(_taken, job)
        yield max(0, spare - sum(taken.values()))
        size = (await job.disk(held, job.folder, job.cache, [unit]))[unit.id]
        taken[unit.ids[0]] = max(0, size - unit.peak)
        await job.disk(job.folder.write_state, _FILE, msgspec.json.encode(taken))


def _taken(job: Job) -> dict[str, int]:
    with job.folder.locked(), suppress(FileNotFoundError):
        taken = msgspec.json.decode((job.folder.state / _FILE).read_bytes(), type=dict[str, int])
        owners = {file.owner for file in job.folder.record.files.values()}
        return {id: size for id, size in taken.items() if id in owners}
    return {}
