"""The work of each Nextflow task."""

from collections.abc import Collection, Sequence
from pathlib import Path

from adaptiseq_wf.inputs.request import whole_request
from adaptiseq_wf.integrations.nextflow import plan as plans
from adaptiseq_wf.integrations.nextflow.handover import Handovers, Returned, Start
from adaptiseq_wf.integrations.nextflow.tables import OLD_LINKS, Feed, Table, Tables
from adaptiseq_wf.model.errors import Cause, InputError
from adaptiseq_wf.model.events import Event, Listener, Notice
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Failure, Result
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.model.text import first_few, one_line
from adaptiseq_wf.pipeline import steps
from adaptiseq_wf.pipeline.folder.documents import open_folder
from adaptiseq_wf.pipeline.folder.tables import replace_request
from adaptiseq_wf.pipeline.job import Job
from adaptiseq_wf.pipeline.queue import release as releases
from adaptiseq_wf.pipeline.queue.leftovers import clear_leftovers
from adaptiseq_wf.pipeline.queue.unit_queue import UnitQueue
from adaptiseq_wf.pipeline.resolve.attributes import KnownAttributes
from adaptiseq_wf.pipeline.resolve.lookup import look_up
from adaptiseq_wf.pipeline.resolve.resolution import Resolution, stored_resolution
from adaptiseq_wf.pipeline.resolve.selection import require_names
from adaptiseq_wf.store import logs
from adaptiseq_wf.store.cache import Cache
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.record import Waiting

_COMMAND_ONLY = {
    "dry_run": "use `adaptiseq-wf --dry-run`",
    "metadata": "take the output `metadata`",
    "exec": "write a process, and feed the release step with its results",
    "exec_jobs": "use maxForks",
}
_MOST_LINES = 10


async def resolve(settings: Settings, listener: Listener, *, resume: bool, start: Path) -> None:
    for name, instead in _COMMAND_ONLY.items():
        if getattr(settings, name) != getattr(Settings(), name):
            raise InputError(f"{name} is a setting of the command, not of the pipeline; {instead}")
    request, settings = whole_request(settings.input, settings, start), settings.for_pipeline()
    require_names(settings, request.samples)
    folder = open_folder(Path(settings.output), listener)
    folder.require_layout("flat")
    earlier, attributes = stored_resolution(folder), KnownAttributes(folder, again=not resume)
    found = await look_up(
        request, earlier, folder, settings, listener, attributes, again=not resume
    )
    attributes.save()
    clear_leftovers(folder, _cache(settings, folder), found, settings)
    replace_request(folder, found, settings)


def plan(settings: Settings, listener: Listener, start: Start) -> plans.TaskPlan:
    folder = OutputDir(Path(settings.output).absolute(), lambda t: listener(Notice(t)), tidy=False)
    for path in (folder.root / OLD_LINKS).glob("*"):
        if not path.is_symlink():  # a placeholder that a killed run left
            path.unlink()
    if start.release_steps and settings.disk_limit:
        return plans.releasing(folder, _cache(settings, folder), settings, start)
    tables = Tables(settings)
    Handovers(folder, tables).withdraw_results(plans.units_of(tables, settings))
    return plans.keeping(settings)


async def download(
    runs: Sequence[Run], settings: Settings, listener: Listener, feed: Path
) -> tuple[Result, Table]:
    tables = Tables(settings)
    runs, listener = sorted(runs, key=plans.turn), _both(listener, Feed(tables, runs, feed))
    result = await steps.run_steps(runs, settings, listener, online=True, in_turn=True)
    return result, tables.of(runs)


async def merge(group: str, settings: Settings, listener: Listener) -> tuple[Result, Table]:
    """One group that is whole or, with "", every group; which also logs those that are not."""
    tables, folder = Tables(settings), Path(settings.output)
    found = tables.resolution
    members = tables.groups[group] if group else found.runs + found.local
    ids = {run.accession for run in members}
    runs = [run for run in found.runs if run.accession in ids]
    result = await steps.run_steps(
        runs, settings, listener, merging=True, resolved_in=folder, group=group
    )
    return result, Table(ready=tables.of(members).ready)


async def deliver_all(settings: Settings, listener: Listener, feed: Path) -> tuple[Result, Table]:
    """Under a limit, with nothing to release reads: as the command does it."""

    async def as_it_is(found: Resolution, _: Collection[str]) -> tuple[Resolution, list[Run]]:
        return found, []  # the next -resume looks up what seems out of date

    tables = Tables(settings)
    found = tables.resolution
    async with Job(settings, _both(listener, Feed(tables, found.runs, feed))) as job:
        await job.open()
        job.result.runs = found.runs
        await UnitQueue(job, found, None, as_it_is).run({run.name for run in found.local})
        await job.disk(job.folder.write_logs)
        return await job.finish(), tables.of(found.runs + found.local)


async def stop(settings: Settings, listener: Listener) -> tuple[Result, Table]:
    """The pipeline is idle, and what it has not released leaves no room for the rest."""
    tables = Tables(settings)
    async with Job(settings, listener) as job:
        await job.open()
        folder, units = job.folder, plans.units_of(tables, settings)
        kept = [unit for unit in units if releases.is_in_place(folder, unit)]
        handovers = Handovers(folder, tables)
        partly = [u.id for u in kept if (one := handovers.load(u)) and one.returned]
        states = folder.record.states
        left = [
            run.accession
            for run in tables.resolution.runs
            if isinstance(states.get(run.accession), Waiting | None)
        ]
        never = [unit.id for unit in kept if unit.id not in partly]
        causes = {
            "which never reached the release step": never,
            "of which not every run has reached the release step": partly,
        }
        holders = (f"{first_few(ids)}, {cause}" for cause, ids in causes.items() if ids)
        why = f"max_disk is taken up by {', and by '.join(holders)}"
        why = why if kept else "the task that was to download it failed"
        await job.fail([Failure(id, Cause.NOT_DOWNLOADED, why) for id in left])
        return await job.finish(), Table()


def release(ids: Collection[str], item: Returned, settings: Settings, listener: Listener) -> Table:
    tables = Tables(settings)
    folder = OutputDir(tables.reader.root, lambda text: listener(Notice(text)), tidy=False)
    handovers, table = Handovers(folder, tables), Table()
    units = [unit for unit in plans.units_of(tables, settings) if unit.id in ids]
    if len(units) > 1:  # the item would be out of date as soon as one of them changed
        item.encoded = ""
    for unit in units:
        handover = handovers.take_back(unit, item)
        if handover and handover.is_complete:
            releases.release(folder, _cache(settings, folder), unit, "nextflow")
            table.held[unit.id] = 0
        elif item.names == [unit.id]:
            table.warnings.append(
                f"{unit.id} has several runs, so the release step needs `run` in its meta"
            )
    return table


def verdict(
    result: Result, folder: OutputDir, settings: Settings, *, stopped: bool
) -> tuple[bool, list[str]]:
    """Whether the run has succeeded, and its last lines: what failed, and then what to do."""
    failed, log = result.failed, folder.root / logs.FAIL
    lines = [f"  {one_line(f'{one.id}: {one.detail}')}" for one in failed[:_MOST_LINES]]
    ids = one_line(first_few([failure.id for failure in failed]))
    if stopped:
        return False, [
            *lines,
            "Stopped early, as reads that never reached the release step fill max_disk. Mend the "
            "process that failed on them or, if you filter samples out or collect them, send "
            "each to the release step first, with its meta.id or meta.run; or raise max_disk. "
            "Then run again with -resume.",
        ]
    if not failed:
        return True, []
    return settings.allow_failures, [
        *lines,
        f"Not delivered ({len(failed):,}): {ids}. Run again with -resume to retry only these, "
        f"or correct or remove them. The reasons are in {log}",
    ]


def _both(first: Listener, second: Listener) -> Listener:
    def listener(event: Event) -> None:
        first(event)
        second(event)

    return listener


def _cache(settings: Settings, folder: OutputDir) -> Cache | None:
    if not settings.cache:
        return None
    cache = Cache(Path(settings.cache).absolute(), folder.notify)
    cache.open()
    return cache
