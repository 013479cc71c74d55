"""The steps that work on runs which have been resolved: download, convert and merge."""

import asyncio
from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from msgspec.structs import replace

from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.events import Listener
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Estimate, Result
from adaptiseq_wf.model.samples import NAME_COLUMN
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.folder.documents import withdraw_outdated_rows
from adaptiseq_wf.pipeline.folder.merges import withdraw_outdated_merges
from adaptiseq_wf.pipeline.folder.tables import write_tables
from adaptiseq_wf.pipeline.job import Job, Mode
from adaptiseq_wf.pipeline.plan.on_disk import on_disk
from adaptiseq_wf.pipeline.plan.sizes import Sizes
from adaptiseq_wf.pipeline.plan.space import Space
from adaptiseq_wf.pipeline.plan.units import Unit
from adaptiseq_wf.pipeline.queue.budget import Budget, budget_for
from adaptiseq_wf.pipeline.queue.step import Step
from adaptiseq_wf.pipeline.queue.unit_queue import UnitQueue
from adaptiseq_wf.pipeline.resolve.excerpt import open_excerpt
from adaptiseq_wf.pipeline.resolve.groups import resolution_beside
from adaptiseq_wf.pipeline.resolve.resolution import METADATA, Resolution, stored_resolution
from adaptiseq_wf.pipeline.resolve.selection import require_names
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.cache import FORMAT
from adaptiseq_wf.store.checksums import record_missing_md5s
from adaptiseq_wf.store.holds import WORKFLOW
from adaptiseq_wf.store.lock_dir import read_marker
from adaptiseq_wf.store.migrate import with_delivered_options
from adaptiseq_wf.store.output_reader import OutputDirReader

# Another job may convert an .sra, and end its hold, while the download of others goes on.
DOWNLOAD = Mode(converts=False, holder=WORKFLOW)
CONVERT = Mode(online=False)
MERGE = Mode(online=False, converts=False)

BudgetFor = Callable[[Job, Sequence[Unit]], Budget]


async def download(runs: Sequence[Run], settings: Settings, listener: Listener) -> Result:
    """Bring the archive's files. A run that is to be converted arrives as .sra, unless it was."""
    return await run_steps(runs, settings, listener, DOWNLOAD)


async def convert(runs: Sequence[Run], settings: Settings, listener: Listener) -> Result:
    """Convert the runs that need it, from the .sra files in the folder or the cache."""
    return await run_steps([run for run in runs if run.convert], settings, listener, CONVERT)


async def merge(
    runs: Sequence[Run], settings: Settings, listener: Listener, manifest: Path | None = None
) -> Result:
    """Merge runs whose files are in the folder or the cache.

    If they come from a `manifest` in another folder, that one knows which runs did not resolve.
    """
    if settings.merge is None:
        raise InputError("say what to merge by: -e ex, -e sa, -e st or -e name")
    elsewhere = manifest and manifest.with_name(METADATA).exists()
    origin = manifest.parent if manifest and elsewhere else Path(settings.output)
    if settings.merge == "name" and not any(run.name for run in runs):
        found = await asyncio.to_thread(resolution_beside, runs, origin)
        left_out = [row for row in found.excluded.metadata if row.get(NAME_COLUMN)]
        require_names(settings, found.samples or left_out)
    return await run_steps(runs, settings, listener, MERGE, merge_as_in=origin)


async def run_steps(
    runs: Sequence[Run],
    settings: Settings,
    listener: Listener,
    mode: Mode,
    *,
    merge_as_in: Path | None = None,
    group: str = "",
    budget: BudgetFor | None = None,
) -> Result:
    """Run the queue on each run alone.

    With `merge_as_in`, the folder where they were resolved, then merge all their groups or one.
    """
    mode = replace(mode, batch=min((run.batch for run in runs), default=""))
    async with Job(settings, listener, mode) as job:
        job.result.runs = runs = [keys.with_options(run, settings) for run in runs]
        if settings.dry_run:
            reader = OutputDirReader(job.root)
            excess = Sizes(job.resolution, reader, settings).excess(runs)
            job.result.estimate = replace(await job.disk(estimate, job, reader), refusal=excess)
            return await job.finish()
        await job.open(runs, group)
        folder, queue = job.folder, UnitQueue(job)
        runs = [r for r in runs if not (merge_as_in and r.accession in folder.given_up)]
        job.result.runs = runs = [with_delivered_options(run, folder) for run in runs]
        if merge_as_in and mode.is_one_of_many:
            _, found = await job.disk(open_excerpt, merge_as_in, [group], settings.merge)
            job.resolution = replace(found, runs=runs)
        else:
            job.resolution = await job.disk(resolution_beside, runs, merge_as_in)
        units = [Unit(run.accession, (run,)) for run in runs]
        if mode.online and not budget:
            await job.disk(Sizes(job.resolution, folder, settings).require_room, runs)
        await queue.run(units, budget and await job.disk(budget, job, units))
        if merge_as_in and settings.merge:
            await queue.merge(settings.merge, only=group)
        # A workflow never links an .sra that it is going to convert.
        unlinked = {run.accession for run in runs if run.convert and folder.layout == "workflow"}
        await job.disk(record_missing_md5s, folder, job.delivered.keys() - unlinked)
        if folder.layout == "flat":  # A workflow's last job sees to its tables.
            await job.disk(_update_tables, job)
        await job.disk(job.mend_logs)
        return await job.finish()


def _update_tables(job: Job) -> None:
    folder, runs = job.folder, job.result.runs
    withdraw_outdated_merges(job.holds, runs)
    with folder.locked():
        is_switched = any(folder.as_delivered(run) != run for run in runs)
        if is_switched:
            folder.widen()
            if (stored := stored_resolution(folder)).runs:
                write_tables(folder, stored)
    merged = [one for one in job.delivered.values() if one.parts]
    withdraw_outdated_rows(folder, [] if job.mode.is_one_of_many else merged)


async def run_units(
    units: Sequence[Unit],
    resolution: Resolution,
    settings: Settings,
    listener: Listener,
    mode: Mode,
    *,
    step: Step | None = None,
    budget: BudgetFor = budget_for,
) -> Result:
    """Download, convert and merge each unit in its turn, and hand it to `step`."""
    async with Job(settings, listener, mode) as job:
        await job.open((run for unit in units for run in unit.runs), *(u.id for u in units))
        job.resolution = resolution
        job.result.runs = [run for unit in units for run in unit.fetched]
        await UnitQueue(job, step).run(units, await job.disk(budget, job, units))
        if not mode.releases:
            await job.disk(record_missing_md5s, job.folder, list(job.delivered))
        await job.disk(job.mend_logs)
        return await job.finish()


def estimate(job: Job, reader: OutputDirReader, used: Collection[str] = ()) -> Estimate:
    """The `used` runs need nothing more."""
    cache, settings, converts = job.cache, job.settings, job.mode.converts
    if cache:
        read_marker(cache.marker_path, FORMAT)  # This refuses a newer format.
    runs = [run for run in job.result.runs if run.accession not in used]
    outputs = (reader.output_for(run, needs_md5=not settings.skip_md5) for run in runs)
    space = Space(settings, reader, cache)
    space.add(
        (on_disk(reader, cache, one, converts=converts) for one in outputs), converting=converts
    )
    return space.estimate
