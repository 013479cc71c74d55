"""The tasks of a pipeline that releases reads.

A delivery task ends when it would have to wait, since the tasks that make room may need its CPU.
"""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from adaptiseq_wf.integrations.nextflow.handover import Handovers, Returned
from adaptiseq_wf.integrations.nextflow.plan import TaskPlan, units_of
from adaptiseq_wf.integrations.nextflow.settings import feeding
from adaptiseq_wf.integrations.nextflow.steps import open_holds
from adaptiseq_wf.integrations.nextflow.tables import Table, Tables, feed_table
from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.model.events import Listener
from adaptiseq_wf.model.results import Failure, Result, Sample
from adaptiseq_wf.model.settings import MB, Settings
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.pipeline.cleanup import collect
from adaptiseq_wf.pipeline.folder.checksums import remove_checksums
from adaptiseq_wf.pipeline.job import Job, Mode
from adaptiseq_wf.pipeline.plan.space import Space
from adaptiseq_wf.pipeline.plan.units import Unit
from adaptiseq_wf.pipeline.queue.budget import SharedLimit, Turn
from adaptiseq_wf.pipeline.queue.step import Step
from adaptiseq_wf.pipeline.queue.unit_queue import UnitQueue
from adaptiseq_wf.pipeline.resolve.excerpt import words_of
from adaptiseq_wf.store.holds import WORKFLOW
from adaptiseq_wf.system.drafts import write_dated

_MODE = Mode(in_turn=True, releases=True, holder=WORKFLOW)
_PROGRESS = "progress"  # in the feed's folder


class Progress(Struct):
    """What one delivery task leaves for the next, as IDs of units."""

    left: list[str]
    in_use: list[str] = []
    need_more_room: list[str] = []


class _Limit(SharedLimit):
    """A unit that outgrew its room in an earlier task goes on waiting for the whole limit."""

    def __init__(self, job: Job, progress: Progress, units: dict[str, Unit]) -> None:
        super().__init__(job, (units[id] for id in progress.in_use))
        self._outgrown = set(progress.need_more_room)
        self.turns: list[Turn] = []

    async def in_order(self, turns: list[Turn], space: Space) -> list[Turn]:
        self.turns = await super().in_order(turns, space)
        for turn in turns:
            turn.needs_more_room = turn.unit.id in self._outgrown
        return self.turns


async def deliver(
    plan: TaskPlan, settings: Settings, listener: Listener, feed: Path
) -> tuple[Result, Table]:
    table, progress, begun = Table(), _progress(plan, feed), set(plan.begun)
    new = [id for id in progress.left if id not in begun][: settings.batch_runs]
    ids = {*new, *begun.intersection(progress.left), *progress.in_use}
    tables = Tables(settings, ids)
    units = {unit.id: unit for unit in units_of(tables, settings) if unit.id in ids}
    batch = [*_batch([units[id] for id in progress.left if id in ids], begun, settings)]
    async with Job(feeding(settings), listener, replace(_MODE, is_one_of_many=True)) as job:
        await job.open((run for unit in units.values() for run in unit.runs), *ids)
        job.resolution = tables.resolution
        job.result.runs = [run for unit in batch for run in unit.fetched]
        handovers, limit = Handovers(job.holds, tables, settings), _Limit(job, progress, units)
        given = set[str]()

        async def hand_over(sample: Sample) -> None:
            items = await job.disk(handovers.give, units[sample.id], plan.start)
            await job.disk(feed_table, feed, Table(ready=items))
            table.ready += items
            given.add(sample.id)

        step = Step(hand_over, plan.start.key, waits_for=lambda names: False)
        await UnitQueue(job, step).run(batch, limit)
        result = await job.finish()

    # The queue skips what an earlier attempt of this task has seen through.
    used = {one.id for one in result.delivered if one.origin == "used"}
    ended = given | used | job.failed.keys()
    over = {unit.id for unit in batch if not ended.isdisjoint((unit.id, *unit.ids))}
    outgrown = [turn.unit.id for turn in limit.turns if turn.needs_more_room]
    now = Progress([id for id in progress.left if id not in over], [*limit.handed_over], outgrown)
    write_dated(feed / _PROGRESS, msgspec.json.encode(now))
    table.in_use = now.in_use
    table.next = "after release" if len(over) < len(batch) else "now" if now.left else "never"
    if progress.left == plan.units:  # Later tasks would repeat that the disk is too small.
        table.warnings = result.notices
    return result, table


def _progress(plan: TaskPlan, feed: Path) -> Progress:
    with suppress(FileNotFoundError):
        return msgspec.json.decode((feed / _PROGRESS).read_bytes(), type=Progress)
    return Progress(plan.units)


def _batch(left: Sequence[Unit], begun: set[str], settings: Settings) -> Iterator[Unit]:
    """A cluster limits a job's time. But the queue must know of all units that take room."""
    runs = size = 0
    for unit in left:
        if unit.id in begun:
            yield unit
        elif runs < settings.runs_in_a_batch and size < settings.batch_gb * 1000 * MB:
            runs += len(unit.fetched)
            size += sum(run.download_size for run in unit.fetched)
            yield unit


def release(ids: Collection[str], item: Returned, settings: Settings, listener: Listener) -> Table:
    tables, table = Tables(settings, ids), Table()
    units = [unit for unit in units_of(tables, settings) if unit.id in ids]
    about = words_of((run for unit in units for run in unit.runs), settings.merge).union(ids)
    holds = open_holds(settings, listener, about)
    handovers = Handovers(holds, tables, settings)
    if len(units) > 1:  # The item would be out of date as soon as one of them changed.
        item.encoded = ""
    for unit in units:
        if handovers.take_back(unit, item):
            table.released.append(unit.id)
        elif item.names == [unit.id] and len(unit.runs) > 1:
            table.warnings.append(
                f"{unit.id} has several runs, so the release step needs `run` in its meta"
            )
    if table.released:  # The last task writes the list again; here that would cost too much.
        remove_checksums(holds.folder)
    collect(holds.folder, holds.cache)
    return table


async def stop(
    plan: TaskPlan, settings: Settings, listener: Listener, feed: Path
) -> tuple[Result, Table]:
    """The pipeline is idle, and what it has not released leaves no room for the rest."""
    tables, progress = Tables(settings), _progress(plan, feed)
    async with Job(settings, listener, _MODE) as job:
        await job.open()
        handovers, waiting = Handovers(job.holds, tables, settings), set(progress.left)
        never, partly, left = [], [], []
        for unit in units_of(tables, settings):
            handover = handovers.load(unit)
            if not (handover and handover.start == plan.start):
                left += unit.ids * (unit.id in waiting)
            elif not handover.returned:
                never.append(unit.id)
            elif not handover.is_complete:
                partly.append(unit.id)
        causes = {
            "which never reached the release step": never,
            "of which not every run has reached the release step": partly,
        }
        holders = [f"{first_few(ids)}, {cause}" for cause, ids in causes.items() if ids]
        why = f"max_disk is taken up by {', and by '.join(holders)}"
        why = why if holders else "the task that was to download it failed"
        await job.fail([Failure(id, Cause.NOT_DOWNLOADED, why) for id in left], overrule=True)
        return await job.finish(), Table()
