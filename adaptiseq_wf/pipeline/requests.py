"""Requests by accession: resolved and fetched in one go, or only resolved."""

import asyncio
from collections.abc import Collection
from functools import partial

from msgspec.structs import replace

from adaptiseq_wf.archives import Answer
from adaptiseq_wf.archives.renaming import is_settled
from adaptiseq_wf.model.accessions import Request
from adaptiseq_wf.model.events import Listener, Notice
from adaptiseq_wf.model.file_names import is_safe_name
from adaptiseq_wf.model.flags import CUT_FLAGS, Flag, as_of_now
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Result
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.ask_archives import Take, ask_archives, resolution_of
from adaptiseq_wf.pipeline.attributes import KnownAttributes, wait_briefly
from adaptiseq_wf.pipeline.documents import spare_lists, withdraw_outdated_rows, write_documents
from adaptiseq_wf.pipeline.given_up import forget_failed_samples, forget_given_up, list_key
from adaptiseq_wf.pipeline.job import Job, together
from adaptiseq_wf.pipeline.merging import merge_all, withdraw_outdated_merges
from adaptiseq_wf.pipeline.release import is_used
from adaptiseq_wf.pipeline.resolution import Resolution, known_accessions, stored_resolution
from adaptiseq_wf.pipeline.run_plan import settled
from adaptiseq_wf.pipeline.run_queue import RunQueue
from adaptiseq_wf.pipeline.selection import is_selective, require_names, selected
from adaptiseq_wf.pipeline.steps import estimate
from adaptiseq_wf.pipeline.sync_outdir import (
    add_attributes,
    add_request,
    update_flags,
    write_tables,
)
from adaptiseq_wf.pipeline.unit_queue import UnitQueue
from adaptiseq_wf.pipeline.units import refusal, units
from adaptiseq_wf.pipeline.user_command import exec_step
from adaptiseq_wf.pipeline.user_step import Step
from adaptiseq_wf.report.quantities import counted
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.output_reader import OutputDirReader
from adaptiseq_wf.system.threads import return_large_blocks

_LONG_LIST = 10_000  # accessions
_EARLY = 5000  # waiting runs that keep the link busy until the look-ups end; more would cost memory


async def fetch(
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
        return await resolve(request, settings, listener, with_rows=with_rows)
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

                resolution, is_new = await _add(job, request, attributes, take, step)
                await job.disk(forget_failed_samples, job.folder, resolution, request)
                if not in_turn:
                    queue.names.reload()  # delivered files may have been renamed
                    rest = [run for run in job.result.runs if run.accession not in queue.seen]
                    await queue.admit(rest, tasks)
                    queue.forget_admitted()
                rows = job.result.metadata if described and is_new else []
                asking = meanwhile.create_task(attributes.ask(rows, settings, job.emit))
                tasks.create_task(job.preload("jinja2", "adaptiseq_wf.report.page"))
                if in_turn:
                    turns = UnitQueue(job, resolution, step, partial(_look_up_again, job))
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


async def resolve(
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
            found, _ = await _add(job, request, attributes)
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


async def look_up(
    request: Request,
    earlier: Resolution,
    reader: OutputDirReader,
    settings: Settings,
    listener: Listener,
    attributes: KnownAttributes,
    *,
    again: bool = False,
) -> Resolution:
    """Resolve a request that is to replace `earlier`, asking only about what is new or in doubt."""
    known = set() if again else known_accessions(earlier, reader, settings)
    answer = await ask_archives(set(request.accessions) - known, settings, listener)
    found = resolution_of(request, answer, earlier, known, reader, settings)
    return await selected(request, found, earlier, reader, attributes, settings, listener)


async def _add(
    job: Job,
    request: Request,
    attributes: KnownAttributes,
    take: Take | None = None,
    step: Step | None = None,
) -> tuple[Resolution, bool]:
    """Resolve `request` into the folder. Gives all that it then knows, and whether any is new."""
    settings, earlier = job.settings, Resolution()
    if len(request.accessions) > _LONG_LIST:
        return_large_blocks()
    known: set[str] = set()
    async with together() as tasks:
        # A new folder has nothing to say, so it is set up while the first look-up is under way.
        has_record = OutputDirReader.exists_at(job.root)
        opening = tasks.create_task(job.open())
        if has_record:
            await opening
            earlier = await job.disk(stored_resolution, job.folder)
            await job.disk(
                forget_given_up, job.folder, earlier, request, merging=bool(settings.merge)
            )
            known = await job.disk(_delivered, job, earlier, request, step) if take else set()
        require_names(settings, request.samples or earlier.samples)
        asking = set(request.accessions) - known
        if take and asking:
            tasks.create_task(job.preload("adaptiseq_wf.pipeline.downloader"))
        # Tests and names are checked against all the runs before any is fetched.
        is_checked = is_selective(request, settings) or request.samples
        early = _after(opening, take) if take and not is_checked else None
        answer = await ask_archives(asking, settings, job.emit, early)
    found = resolution_of(request, answer, earlier, known, job.folder, settings)
    found = await selected(request, found, earlier, job.folder, attributes, settings, job.emit)
    if request.lists:
        found = replace(found, lists={list_key(request): found.accessions})
    await job.fail(found.failures, overrule=bool(take))
    is_new = bool(asking or _ids(earlier.excluded.runs) & _ids(found.runs))
    return await job.disk(_record, job, found, answer, fetching=bool(take)), is_new


def _ids(runs: list[Run]) -> set[str]:
    return {run.accession for run in runs}


def _after(first: asyncio.Task[None], take: Take) -> Take:
    async def wait_and_take(runs: list[Run]) -> None:
        await first
        await take(runs)

    return wait_and_take


def _delivered(job: Job, earlier: Resolution, request: Request, step: Step | None) -> set[str]:
    """Runs that were delivered under the same settings need no look-up, if they are in place.

    Nor do released ones, for a step. If they must come back and have moved, that will show.
    """
    settings, asked, found = job.settings, set(request.accessions), set()
    resolve_key = keys.resolve_key(settings)
    for run in earlier.runs:
        id = run.accession
        if id in asked and earlier.resolve_keys.get(id) == resolve_key:
            run = keys.with_options(replace(run, options=()), settings)
            plan = settled(job.folder, run, settings, converted=True)
            is_there = plan and job.folder.is_logged(id, plan.output_key)
            is_released = step and (done := job.folder.done(id)) and done.released
            if (is_there or is_released) and Flag.READS_UNCHECKED not in run.flags:
                found.add(id)
    for run in earlier.excluded.runs if is_selective(request, settings) else ():
        if run.accession in asked and earlier.resolve_keys.get(run.accession) == resolve_key:
            found.add(run.accession)
    return found


def _record(job: Job, found: Resolution, answer: Answer, *, fetching: bool) -> Resolution:
    ids = _ids(found.runs)
    answered = {*found.accessions, *answer.attachments}
    answered.update(id for run in found.runs for id in run.geo_samples)
    # While fetching, a run's line is the download's business.
    answered = (answered - ids if fetching else answered | ids) - {f.id for f in found.failures}
    for name, data in answer.attachments.items():
        if is_safe_name(name):
            job.folder.write(name, [data])
    resolution = add_request(job.folder, found, job.settings, answered)
    described = {row["run"] for row in found.metadata}
    job.result.runs = [run for run in resolution.runs if run.accession in ids]
    job.result.metadata = [row for row in resolution.metadata if row["run"] in described]
    return resolution


async def _try_again(job: Job, resolution: Resolution, queue: RunQueue) -> Resolution:
    queue.patient, outdated = False, queue.outdated
    before = {run.accession: run for run in job.result.runs}
    resolution, changed = await _look_up_again(job, resolution, outdated)
    async with together() as tasks:
        for id in outdated.keys() - _ids(changed):
            tasks.create_task(queue.fail(before[id], outdated[id]))
    async with together() as tasks:
        await queue.admit(changed, tasks)
    return resolution


async def _look_up_again(
    job: Job, resolution: Resolution, ids: Collection[str]
) -> tuple[Resolution, list[Run]]:
    """Ask once more about runs whose files were missing, or not as described."""
    job.emit(Notice(f"looking up {counted(len(ids), 'run')} again, as files may have moved"))
    before = {run.accession: run for run in job.result.runs}
    answer = await ask_archives(ids, job.settings, job.emit)
    changed = {
        run.accession: replace(
            run,
            asked=old.asked,
            geo_samples=old.geo_samples,
            flags=(*run.flags, *(flag for flag in old.flags if flag in CUT_FLAGS)),
        )
        for run in answer.runs
        if (old := before.get(run.accession)) and _contents(run) != _contents(old)
    }
    if changed:
        runs = list((before | changed).values())
        found = replace(resolution, runs=runs, metadata=job.result.metadata)
        resolution = await job.disk(_record, job, found, Answer(), fetching=True)
    return resolution, [run for run in job.result.runs if run.accession in changed]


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


def _contents(run: Run) -> Collection[object]:
    return {(file.url, file.size, file.md5) for file in run.files}


async def _recheck_earlier_runs(job: Job) -> None:
    """The logs also speak of runs that this request did not come to look at."""
    touched = await job.disk(job.folder.touched)
    if touched:
        job.emit(Notice(f"checking {counted(len(touched), 'earlier file')} with a changed date"))
    for known in touched:
        await job.disk(job.folder.recheck, known)
