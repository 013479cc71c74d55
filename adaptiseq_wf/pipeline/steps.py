"""The steps that work on the runs of a manifest: download, convert and merge."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.events import Listener, Planned
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Estimate, Result
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.folder.documents import withdraw_outdated_rows
from adaptiseq_wf.pipeline.job import Job, together
from adaptiseq_wf.pipeline.make.merge import merge_all, withdraw_outdated_merges
from adaptiseq_wf.pipeline.plan.outputs import plan_run
from adaptiseq_wf.pipeline.plan.space import Space
from adaptiseq_wf.pipeline.plan.units import Allowance, Unit
from adaptiseq_wf.pipeline.queue.run_queue import RunQueue
from adaptiseq_wf.pipeline.queue.unit_delivery import UnitDelivery
from adaptiseq_wf.pipeline.resolve.groups import resolution_beside
from adaptiseq_wf.pipeline.resolve.resolution import METADATA, Resolution, with_delivered_options
from adaptiseq_wf.pipeline.resolve.selection import require_names
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.cache import FORMAT
from adaptiseq_wf.store.lock_dir import read_marker
from adaptiseq_wf.store.output_reader import OutputDirReader


async def download(runs: Sequence[Run], settings: Settings, listener: Listener) -> Result:
    """Bring the archive's files. A run that is to be converted arrives as .sra, unless it was."""
    return await run_steps(runs, settings, listener, online=True)


async def convert(runs: Sequence[Run], settings: Settings, listener: Listener) -> Result:
    """Convert the runs that need it, from the .sra files in the folder or the cache."""
    return await run_steps([r for r in runs if r.convert], settings, listener, converting=True)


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
    return await run_steps(runs, settings, listener, merging=True, resolved_in=origin)


async def run_steps(
    runs: Sequence[Run],
    settings: Settings,
    listener: Listener,
    *,
    online: bool = False,
    converting: bool = False,
    merging: bool = False,
    resolved_in: Path | None = None,
    group: str = "",
    in_turn: bool = False,
    allowances: Mapping[str, Allowance] = {},
) -> Result:
    async with Job(settings, listener) as job:
        job.in_turn |= in_turn
        job.batch = min((run.batch for run in runs), default="")
        job.allowances |= allowances
        job.result.runs = runs = [keys.with_options(run, settings) for run in runs]
        if settings.dry_run:
            job.result.estimate = await job.disk(estimate, job, converting=converting)
            return await job.finish()
        await job.open()
        job.result.runs = runs = [with_delivered_options(run, job.folder) for run in runs]
        if merging:
            job.result.runs = runs = [
                r for r in runs if r.accession not in job.folder.record.given_up
            ]
        queue = RunQueue(job, online=online, converting=converting)
        async with together() as tasks:
            await queue.admit(runs, tasks)
        if merging and settings.merge:
            resolution = await job.disk(resolution_beside, runs, resolved_in)
            if not group:
                require_names(settings, resolution.samples or [run for run in runs if run.name])
            await merge_all(job, settings.merge, resolution, queue.names, group)
        if job.folder.layout == "flat":  # a workflow knows beforehand what to merge again
            await job.disk(withdraw_outdated_merges, job.folder, runs)
            await job.disk(withdraw_outdated_rows, job.folder)
        await job.disk(job.folder.write_logs)
        return await job.finish()


async def deliver_units(
    units: Sequence[Unit],
    spare: int,
    settings: Settings,
    listener: Listener,
    resolution: Resolution,
) -> Result:
    """Download, convert and merge units that have room. What a failed one left is removed."""
    async with Job(settings, listener) as job:
        job.releases = True
        await job.open()
        job.result.runs = [run for unit in units for run in unit.fetched]
        size = sum(run.download_size for run in job.result.runs)
        files = sum(len(run.files) for run in job.result.runs)
        job.emit(Planned(len(job.result.runs), files, size))
        delivery = UnitDelivery(job, resolution)
        async with together() as tasks:
            for unit in units:
                tasks.create_task(delivery.deliver(unit, spare))
        await job.disk(job.folder.write_logs)
        return await job.finish()


def estimate(job: Job, *, converting: bool, used: Collection[str] = ()) -> Estimate:
    """The `used` runs need nothing more."""
    reader, cache, settings = OutputDirReader(job.root), job.cache, job.settings
    if cache:
        read_marker(cache.marker_path, FORMAT)  # which refuses a newer format
    space = Space(settings, reader, cache)
    runs = (run for run in job.result.runs if run.accession not in used)
    plans = (plan_run(reader, cache, run, settings, converting) for run in runs)
    space.add(plans, converting=converting)
    return space.estimate
