"""A task that delivers units in the plan's order, for as long as the subworkflow finds room.

It ends rather than waits, since the tasks that make room may need its CPU.
"""

import asyncio
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from adaptiseq_wf.integrations.nextflow.handover import Handovers
from adaptiseq_wf.integrations.nextflow.plan import TaskPlan, units_of
from adaptiseq_wf.integrations.nextflow.tables import Table, Tables, feed_table
from adaptiseq_wf.model.events import Listener, Planned
from adaptiseq_wf.model.results import Result
from adaptiseq_wf.model.settings import MB, Settings
from adaptiseq_wf.pipeline.job import Job, together
from adaptiseq_wf.pipeline.plan.units import Unit
from adaptiseq_wf.pipeline.queue import release
from adaptiseq_wf.pipeline.queue.unit_delivery import UnitDelivery
from adaptiseq_wf.store.record import Failed

ADMITTED = "admitted.txt"  # in the feed's folder: how many of the plan's units have been given room
_LOOK_EVERY = 0.1  # seconds


async def deliver(
    plan: TaskPlan, start: int, admitted: int, settings: Settings, listener: Listener, feed: Path
) -> tuple[Result, Table]:
    settings = replace(settings, max_disk=f"{plan.limit + plan.spare}B")
    tables, table = Tables(settings), Table(reached=start)
    units = {unit.id: unit for unit in units_of(tables, settings)}
    async with Job(settings, listener) as job:
        job.releases = True
        await job.open()
        delivery, handovers = UnitDelivery(job, tables.resolution), Handovers(job.folder, tables)

        async def work(unit: Unit) -> None:
            news = Table(held={unit.id: 0})
            if not _is_over(job, handovers, unit, plan) and await delivery.deliver(
                unit, plan.spare
            ):
                news.ready = await job.disk(handovers.give, unit, plan.start)
                news.held = await job.disk(release.held, job.folder, job.cache, [unit])
            await job.disk(feed_table, feed, news)
            table.ready += news.ready
            table.held |= news.held

        async with together() as tasks:
            while True:
                with suppress(OSError, ValueError):  # as it is being written
                    admitted = max(admitted, int((feed / ADMITTED).read_text()))
                while table.reached < admitted and _can_take_more(job):
                    id, room = plan.units[table.reached]
                    table.reached += 1
                    runs = job.result.runs = job.result.runs + units[id].fetched
                    size = sum(run.download_size for run in runs)
                    job.emit(Planned(len(runs), sum(len(run.files) for run in runs), size))
                    tasks.create_task(work(replace(units[id], peak=max(room, units[id].certain))))
                if len(table.held) == table.reached - start:
                    break
                await asyncio.sleep(_LOOK_EVERY)
        await job.disk(job.folder.write_logs)
        return await job.finish(), table


def _can_take_more(job: Job) -> bool:
    """A cluster limits a job's time."""
    runs, settings = job.result.runs, job.settings
    size = sum(run.download_size for run in runs)
    return len(runs) < settings.batch_runs and size < settings.batch_gb * 1000 * MB


def _is_over(job: Job, handovers: Handovers, unit: Unit, plan: TaskPlan) -> bool:
    """Whether an earlier attempt of this task has dealt with it, so that its room is another's."""
    states = map(job.folder.record.states.get, unit.ids)
    has_failed = any(
        isinstance(state, Failed) and state.time > plan.start.began for state in states
    )
    given = handovers.load(unit)
    return has_failed or bool(given and given.start == plan.start and given.is_complete)
