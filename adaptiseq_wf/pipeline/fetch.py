"""Requests by accession: resolved and fetched in one go, or only resolved."""

from functools import partial

from msgspec.structs import replace

from adaptiseq_wf.archives.renaming import is_settled
from adaptiseq_wf.model.accessions import Request
from adaptiseq_wf.model.events import Listener, Notice
from adaptiseq_wf.model.flags import as_of_now
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Result
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.folder.documents import (
    spare_lists,
    withdraw_outdated_rows,
    write_documents,
)
from adaptiseq_wf.pipeline.folder.tables import (
    add_attributes,
    update_flags,
    write_tables,
)
from adaptiseq_wf.pipeline.job import REPORT_MODULES, Job, together
from adaptiseq_wf.pipeline.make.merge import merge_all, withdraw_outdated_merges
from adaptiseq_wf.pipeline.plan.units import refusal, units
from adaptiseq_wf.pipeline.queue.command import exec_step
from adaptiseq_wf.pipeline.queue.release import is_used
from adaptiseq_wf.pipeline.queue.run_queue import RunQueue
from adaptiseq_wf.pipeline.queue.step import Step
from adaptiseq_wf.pipeline.queue.unit_queue import UnitQueue
from adaptiseq_wf.pipeline.resolve.attributes import KnownAttributes, wait_briefly
from adaptiseq_wf.pipeline.resolve.given_up import forget_failed_samples
from adaptiseq_wf.pipeline.resolve.lookup import look_up, look_up_again, resolve_into_folder
from adaptiseq_wf.pipeline.resolve.resolution import Resolution, stored_resolution
from adaptiseq_wf.pipeline.steps import estimate
from adaptiseq_wf.report.quantities import counted
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.output_reader import OutputDirReader

_EARLY = 5000  # waiting runs that keep the link busy until the look-ups end; more would cost memory


async def fetch_request(
    request: Request,
    settings: Settings,
    listener: Listener,
    *,
    described: bool = True,
    step: Step | None = None,
    with_rows: bool = True,
) -> Result:
    """Resolve, download, convert and merge, and hand each sample to `step` or to --exec.

    The runs are `described` by their samples' attributes meanwhile. A long list takes less
    memory unless the result comes `with_rows` of metadata.
    """
    if settings.metadata or settings.dry_run:
        return await resolve_request(request, settings, listener, with_rows=with_rows)
    step = step or exec_step(settings)
    in_turn = bool(step or settings.disk_limit)
    if step and settings.disk_limit and settings.link == "symlink":
        settings = replace(settings, link=None)  # a link that the step moves would lead nowhere
    async with Job(settings, listener) as job:
        job.in_turn |= in_turn
        spare_lists(request.lists, job.root, fetching=True)
        queue = RunQueue(job, online=True, converting=True, patient=True)
        attributes = await job.disk(_known_attributes, job)
        async with together() as meanwhile:
            async with together() as tasks:

                async def take(runs: list[Run]) -> None:
                    # Any other name may have to change once all runs are known.
                    if not in_turn and queue.waiting < _EARLY:
                        await queue.admit(queue.names.screen(filter(is_settled, runs))[0], tasks)

                resolution, is_new = await resolve_into_folder(job, request, attributes, take, step)
                await job.disk(forget_failed_samples, job.folder, resolution, request)
                if not in_turn:
                    queue.names.reload()  # delivered files may have been renamed
                    rest = [run for run in job.result.runs if run.accession not in queue.seen]
                    await queue.admit(rest, tasks)
                    queue.forget_admitted()
                rows = job.result.metadata if described and is_new else []
                asking = meanwhile.create_task(attributes.ask(rows, settings, job.emit))
                tasks.create_task(job.preload(*REPORT_MODULES))
                if in_turn:
                    turns = UnitQueue(job, resolution, step, partial(look_up_again, job))
                    await turns.run({sample.name for sample in request.samples})
            if queue.outdated:
                resolution = await _try_again(job, resolution, queue)
            await _recheck_earlier_runs(job)
            await job.disk(_bring_up_to_date, job)
            if settings.merge and not in_turn:
                await merge_all(job, settings.merge, resolution, queue.names)
            await wait_briefly(asking, len(rows), job.emit)
        await job.disk(add_attributes, job.folder, attributes)
        # Read anew, since other processes may share the folder.
        stored = await job.disk(stored_resolution, job.folder)
        await job.disk(withdraw_outdated_merges, job.folder, stored.runs + stored.local)
        result = await job.finish()
        await job.disk(write_documents, job.folder, stored.runs, result, stored)
        result.metadata = attributes.added_to(result.metadata) if with_rows else []
        return result


async def resolve_request(
    request: Request, settings: Settings, listener: Listener, *, with_rows: bool = True
) -> Result:
    """Write manifest.tsv, metadata.tsv and the logs; in a dry run, estimate and write nothing."""
    async with Job(settings, listener) as job:
        attributes = await job.disk(_known_attributes, job)
        if settings.dry_run:
            reader = await job.disk(OutputDirReader, job.root)
            found = await look_up(request, Resolution(), reader, settings, job.emit, attributes)
            job.result.runs, job.result.metadata = found.runs, found.metadata
            await job.fail(found.failures)
            used = await _foresee_units(job, found, reader)
            job.result.estimate = await job.disk(estimate, job, converting=True, used=used)
        else:
            spare_lists(request.lists, job.root, fetching=False)
            found, _ = await resolve_into_folder(job, request, attributes)
            await job.disk(withdraw_outdated_merges, job.folder, found.runs + found.local)
            await job.disk(withdraw_outdated_rows, job.folder)
        rows = job.result.metadata
        if settings.metadata:
            await attributes.ask(rows, settings, job.emit)
        elif not settings.dry_run:
            await wait_briefly(attributes.ask(rows, settings, job.emit), len(rows), job.emit)
        if not settings.dry_run:
            await job.disk(add_attributes, job.folder, attributes)
        job.result.metadata = attributes.added_to(rows) if with_rows else []
        return await job.finish()


async def _foresee_units(job: Job, found: Resolution, reader: OutputDirReader) -> set[str]:
    """For a dry run of --exec: fail what can never fit, and give the runs that it has used."""
    settings, used = job.settings, set[str]()
    for unit in units(found, reader, settings, "name") if settings.exec else ():
        if is_used(reader, unit, settings.exec or ""):
            used.update(unit.ids)
        elif failure := refusal(unit, settings):
            await job.fail([failure])
    return used


async def add_descriptions(
    folder: OutputDir, settings: Settings, listener: Listener, *, again: bool = False
) -> None:
    """Add the sample attributes to a workflow's metadata.tsv, beside its downloads."""
    again &= not settings.where  # which has just asked
    attributes, rows = KnownAttributes(folder, again=again), stored_resolution(folder).metadata
    await wait_briefly(attributes.ask(rows, settings, listener), len(rows), listener)
    add_attributes(folder, attributes)


def _known_attributes(job: Job) -> KnownAttributes:
    return KnownAttributes(OutputDirReader(job.root), again=job.settings.metadata)


async def _try_again(job: Job, resolution: Resolution, queue: RunQueue) -> Resolution:
    queue.patient, outdated = False, queue.outdated
    before = {run.accession: run for run in job.result.runs}
    resolution, changed = await look_up_again(job, resolution, outdated)
    async with together() as tasks:
        for id in outdated.keys() - {run.accession for run in changed}:
            tasks.create_task(queue.fail(before[id], outdated[id]))
    async with together() as tasks:
        await queue.admit(changed, tasks)
    return resolution


def _bring_up_to_date(job: Job) -> None:
    """Downloads began before the last answer came, and some may have turned to NCBI."""
    folder, result = job.folder, job.result
    runs = {run.accession: folder.as_delivered(run) for run in result.runs}
    if list(runs.values()) != result.runs:
        with folder.locked():
            write_tables(folder, stored_resolution(folder))
    update_flags(folder, result.runs)
    result.runs = list(runs.values())
    for place, one in enumerate(result.delivered):
        if one.id in runs and (flags := as_of_now(one.flags, runs[one.id].flags)) != one.flags:
            result.delivered[place] = replace(one, flags=flags)


async def _recheck_earlier_runs(job: Job) -> None:
    """The logs also speak of runs that this request did not come to look at."""
    touched = await job.disk(job.folder.touched)
    if touched:
        job.emit(Notice(f"checking {counted(len(touched), 'earlier file')} with a changed date"))
    for known in touched:
        await job.disk(job.folder.recheck, known)
