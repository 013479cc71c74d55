"""Requests by accession: resolved and fetched in one go, or only resolved.

resolve ─▶ plan ─▶ queue ─▶ make ─▶ the user's step ─▶ end holds ─▶ collect ─▶ tables
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial

from msgspec.structs import replace

from adaptiseq_wf.archives.renaming import is_settled
from adaptiseq_wf.fastq import merge
from adaptiseq_wf.model.accessions import Request
from adaptiseq_wf.model.errors import AdaptiseqError
from adaptiseq_wf.model.events import Listener, Notice
from adaptiseq_wf.model.flags import as_of_now
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Failure, Result
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.cleanup import take_over
from adaptiseq_wf.pipeline.folder.documents import (
    refuse_to_replace_lists,
    withdraw_outdated_rows,
    write_documents,
)
from adaptiseq_wf.pipeline.folder.lock import copies_of, delivered_copies, write_lock
from adaptiseq_wf.pipeline.folder.merges import withdraw_outdated_merges
from adaptiseq_wf.pipeline.folder.tables import (
    add_attributes,
    add_request,
    update_flags,
    write_tables,
)
from adaptiseq_wf.pipeline.job import REPORT_MODULES, Job, Mode, together
from adaptiseq_wf.pipeline.plan.sizes import Sizes
from adaptiseq_wf.pipeline.plan.units import Unit, is_in_place, outputs_of, plan, reads_of
from adaptiseq_wf.pipeline.queue.budget import budget_for
from adaptiseq_wf.pipeline.queue.command import exec_step
from adaptiseq_wf.pipeline.queue.sample_attributes import SampleAttributes
from adaptiseq_wf.pipeline.queue.step import Step
from adaptiseq_wf.pipeline.queue.unit_queue import UnitQueue
from adaptiseq_wf.pipeline.resolve.attributes import KnownAttributes, wait_briefly
from adaptiseq_wf.pipeline.resolve.given_up import forget_failed_samples
from adaptiseq_wf.pipeline.resolve.groups import groups_of_lost_runs
from adaptiseq_wf.pipeline.resolve.later_requests import added
from adaptiseq_wf.pipeline.resolve.lock_entries import writes_lock
from adaptiseq_wf.pipeline.resolve.lookup import look_up, look_up_again, resolve_into_folder
from adaptiseq_wf.pipeline.resolve.resolution import Resolution, stored_resolution
from adaptiseq_wf.pipeline.steps import estimate
from adaptiseq_wf.report.quantities import counted
from adaptiseq_wf.store.output_reader import OutputDirReader
from adaptiseq_wf.store.uses import has_succeeded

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
    # With no step and no limit, each run is a unit that can start as soon as it is looked up.
    by_sample = bool(step or settings.disk_limit)
    releases, merges = bool(step and settings.disk_limit), bool(settings.merge)
    mode = Mode(in_turn=by_sample, has_step=bool(step), merges=merges, releases=releases)
    if releases and settings.link == "symlink":
        settings = replace(settings, link=None)  # A link that the step moves would lead nowhere.

    async with Job(settings, listener, mode) as job, _tables_kept_true(job):
        refuse_to_replace_lists(request.lists, job.root, fetching=True)
        attributes = await job.disk(_known_attributes, job)
        for_step = None
        if step and step.needs_attributes:
            for_step = SampleAttributes(job, attributes)
            step = for_step.given_to(step)
        queue, started = UnitQueue(job, step, partial(look_up_again, job)), set[str]()

        async def start_early(runs: list[Run]) -> None:
            if not by_sample and queue.waiting < _EARLY:
                # Any other name may have to change once all runs are known.
                # A delivered run may keep its files, though the archives now offer others.
                new = (run for run in runs if not job.folder.delivery(run.accession))
                runs = queue.delivery.names.screen(filter(is_settled, new))[0]
                started.update(run.accession for run in runs)
                await queue.add([Unit(run.accession, (run,)) for run in runs])

        async with together() as meanwhile:
            async with queue.running():
                found, is_new = await resolve_into_folder(job, request, attributes, start_early)
                found = found if settings.lock else Resolution()  # which saves its memory
                await job.disk(forget_failed_samples, job.folder, job.resolution, request)
                queue.delivery.forget_names()
                units = await job.disk(_planned, job, request, by_sample, started)
                if releases:
                    await job.disk(_drop_leftovers, job, units)
                await queue.add(units, await job.disk(budget_for, job, units))
                rows = job.result.metadata if for_step or (described and is_new) else []
                asking = meanwhile.create_task(attributes.ask(rows, settings, job.emit))
                if for_step:
                    meanwhile.create_task(for_step.wait_for(asking, len(rows)))
                meanwhile.create_task(job.preload(*REPORT_MODULES))
                del units
            await _recheck_earlier_runs(job)
            await job.disk(_bring_up_to_date, job)
            if settings.merge and not by_sample:
                await queue.merge(settings.merge)
            await _fail_groups_of_lost_runs(job, request)
            if merges and not releases:
                await job.disk(job.holds.keep, list(job.delivered))
            await wait_briefly(asking, len(rows), job.emit)

        await job.disk(add_attributes, job.folder, attributes)
        stored = await job.disk(stored_resolution, job.folder)  # Others may share the folder.
        await job.disk(withdraw_outdated_merges, job.holds, stored.runs + stored.local)
        result = await job.finish()
        await job.disk(write_documents, job.folder, stored.runs, result, stored)
        if writes_lock(settings):
            await job.disk(_lock_delivered, job, replace(found, runs=result.runs))
        result.metadata = attributes.added_to(result.metadata) if with_rows else []
        return result


def _lock_delivered(job: Job, found: Resolution) -> None:
    copies = delivered_copies(found.runs, job.folder, job.settings)
    for note in write_lock(found, copies, job.settings):
        job.notify(note)


def _lock_resolved(job: Job, found: Resolution) -> None:
    """`resolve` delivers a manifest, so it locks the copies which that lists."""
    folder = job.folder
    pairs = ((folder.as_delivered(run), folder.made(folder.output_for(run))) for run in found.runs)
    copies = copies_of(pairs, job.settings)
    for note in write_lock(found, copies, job.settings):
        job.notify(note)
    runs = [
        replace(folder.as_delivered(run), locked=True) if run.accession in copies else run
        for run in found.runs
    ]
    job.result.runs = runs
    add_request(job.holds, replace(found, runs=runs), job.settings, ())


@asynccontextmanager
async def _tables_kept_true(job: Job) -> AsyncIterator[None]:
    """A request that is cut short may have renamed samples, or released reads that had rows."""
    try:
        yield
    except BaseException:
        if job.resolution.runs:
            with suppress(AdaptiseqError):  # The first error is the one to tell.
                await job.disk(_withdraw_outdated, job)
        raise


def _withdraw_outdated(job: Job) -> None:
    stored = stored_resolution(job.folder)
    withdraw_outdated_merges(job.holds, stored.runs + stored.local)
    withdraw_outdated_rows(job.folder)


def _planned(job: Job, request: Request, by_sample: bool, started: set[str]) -> list[Unit]:
    """The request's units, less those that have `started`. A sample has all its folder's runs."""
    if not by_sample:
        return [Unit(r.accession, (r,)) for r in job.result.runs if r.accession not in started]
    ids = {run.accession for run in job.result.runs}.union(one.name for one in request.samples)
    units = plan(job.resolution, job.settings)
    return [u for u in units if u.id in ids or any(run.accession in ids for run in u.runs)]


def _drop_leftovers(job: Job, units: list[Unit]) -> None:
    dropped = take_over(job.holds, outputs_of(units, job.folder, job.settings))
    dropped.difference_update(id for unit in units for id in unit.ids)
    job.folder.forget(id for id in dropped if job.folder.waiting(id) and not job.folder.failure(id))


async def _fail_groups_of_lost_runs(job: Job, request: Request) -> None:
    """No run of the request leads to these groups, but the folder has other runs or a merge."""
    if not ((by := job.settings.merge) and job.resolution.failures):
        return
    names = (sample.name for sample in request.samples)
    lost = groups_of_lost_runs(job.resolution, job.result.metadata, names, by)
    known = {*merge.groups(job.resolution.runs, by), *filter(job.folder.delivery, lost)}
    failures = [lost[id] for id in sorted(lost) if id in known and id not in job.failed]
    await job.fail(failures, overrule=True)


async def _recheck_earlier_runs(job: Job) -> None:
    """The logs also speak of runs that this request did not come to look at."""
    touched = await job.disk(job.folder.touched)
    if touched:
        job.emit(Notice(f"checking {counted(len(touched), 'earlier file')} with a changed date"))
    for known in touched:
        await job.disk(job.folder.recheck, known)


def _bring_up_to_date(job: Job) -> None:
    """Downloads began before the last answer came, and some may have turned to NCBI.

    Another command may also have delivered a run in another form since this one did.
    """
    folder, result = job.folder, job.result
    runs = {run.accession: folder.as_delivered(run) for run in result.runs}
    with folder.locked():
        if list(runs.values()) != result.runs:
            write_tables(folder, stored_resolution(folder))
        lines = ((id, one, folder.delivery(id)) for id, one in job.delivered.items() if id in runs)
        others = (
            job.output_for(runs[id]) for id, one, now in lines if now and now.files != one.files
        )
        folder.log_delivered([output for output in others if folder.state(output) == "ready"])
    update_flags(folder, result.runs)
    result.runs = list(runs.values())
    for id, one in job.delivered.items():
        if id in runs and (flags := as_of_now(one.flags, runs[id].flags)) != one.flags:
            job.delivered[id] = replace(one, flags=flags)


async def resolve_request(
    request: Request, settings: Settings, listener: Listener, *, with_rows: bool = True
) -> Result:
    """Write manifest.tsv, metadata.tsv and the logs; in a dry run, estimate and write nothing."""
    async with Job(settings, listener) as job:
        attributes = await job.disk(_known_attributes, job)
        if settings.dry_run:
            await _foresee(job, request, attributes)
        else:
            refuse_to_replace_lists(request.lists, job.root, fetching=False)
            found, _ = await resolve_into_folder(job, request, attributes)
            if writes_lock(settings):
                await job.disk(_lock_resolved, job, replace(found, runs=job.result.runs))
            await job.disk(_withdraw_outdated, job)
        rows = job.result.metadata
        if settings.metadata:
            await attributes.ask(rows, settings, job.emit)
        elif not settings.dry_run:
            await wait_briefly(attributes.ask(rows, settings, job.emit), len(rows), job.emit)
        if not settings.dry_run:
            await job.disk(add_attributes, job.folder, attributes)
        job.result.metadata = attributes.added_to(rows) if with_rows else []
        return await job.finish()


async def _foresee(job: Job, request: Request, attributes: KnownAttributes) -> None:
    """A dry run judges the limit on disk as the request itself would."""
    settings, reader = job.settings, await job.disk(OutputDirReader, job.root)
    found = await look_up(request, Resolution(), reader, settings, job.emit, attributes)
    job.result.runs, job.result.metadata = found.runs, found.metadata
    job.result.changes = found.changes
    job.resolution = added(stored_resolution(reader), found, reader, settings, request.samples)
    await job.fail(found.failures)
    sizes, used = Sizes(job.resolution, reader, settings), set[str]()
    for unit in _planned(job, request, True, set()) if settings.exec else ():
        if has_succeeded(reader, reads_of(unit, reader, settings), settings.exec or ""):
            used.update(unit.ids)
        elif (error := sizes.refusal(unit)) and not is_in_place(unit, reader, settings):
            await job.fail([Failure(unit.id, error.cause, str(error))])
    job.result.estimate = await job.disk(estimate, job, reader, used)
    if settings.disk_limit and not settings.exec:
        runs = (run for unit in _planned(job, request, True, set()) for run in unit.runs)
        job.result.estimate = replace(job.result.estimate, refusal=sizes.excess(runs))


def _known_attributes(job: Job) -> KnownAttributes:
    again = job.settings.metadata or job.settings.update_lock
    return KnownAttributes(OutputDirReader(job.root), again=again)
