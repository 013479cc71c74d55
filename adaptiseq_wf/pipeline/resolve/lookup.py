"""Looking a request up, given what a folder knows already, and adding the answers to it."""

import asyncio
from collections.abc import Collection, Sequence

from msgspec.structs import replace

from adaptiseq_wf.archives import Answer
from adaptiseq_wf.model.accessions import Kind, Request, kind_of
from adaptiseq_wf.model.events import Listener, Notice
from adaptiseq_wf.model.file_names import is_safe_name
from adaptiseq_wf.model.flags import CUT_FLAGS, Flag
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Change
from adaptiseq_wf.model.samples import NamedSample
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.folder.tables import (
    add_request,
)
from adaptiseq_wf.pipeline.job import REPORT_MODULES, Job, together
from adaptiseq_wf.pipeline.resolve import changes
from adaptiseq_wf.pipeline.resolve.answers import Take, ask_archives, resolution_of
from adaptiseq_wf.pipeline.resolve.attributes import KnownAttributes
from adaptiseq_wf.pipeline.resolve.given_up import forget_given_up, list_key
from adaptiseq_wf.pipeline.resolve.locked_request import LockedRequest
from adaptiseq_wf.pipeline.resolve.resolution import (
    Resolution,
    known_accessions,
    never_described,
    stored_resolution,
)
from adaptiseq_wf.pipeline.resolve.selection import is_selective, require_names, selected
from adaptiseq_wf.report.quantities import counted
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.output_reader import OutputDirReader
from adaptiseq_wf.system.threads import return_large_blocks

_LONG_LIST = 10_000  # accessions


async def look_up(
    request: Request,
    earlier: Resolution,
    reader: OutputDirReader,
    settings: Settings,
    listener: Listener,
    attributes: KnownAttributes,
    *,
    again: bool = False,
    lock: LockedRequest | None = None,
) -> Resolution:
    """Resolve a request that is to replace `earlier`, asking only about what is new or in doubt."""
    lock = lock or LockedRequest(request, settings)
    answered = set() if again else known_accessions(earlier, reader, settings)
    known = lock.known(answered, earlier)
    asking = set(request.accessions) - known | lock.open_runs(answered, earlier)
    answer = await ask_archives(asking, settings, listener)
    return await _concluded(
        request, answer, earlier, known, lock, reader, attributes, settings, listener
    )


async def _concluded(
    request: Request,
    answer: Answer,
    earlier: Resolution,
    known: set[str],
    lock: LockedRequest,
    reader: OutputDirReader,
    attributes: KnownAttributes,
    settings: Settings,
    listener: Listener,
) -> Resolution:
    """From the archives' answer to the runs that the request gets."""
    await lock.check_answer(answer, listener)
    found = resolution_of(request, answer, earlier, known, reader, settings)
    found = lock.applied(found, answer, earlier, reader)
    decided = lock.decided(found)
    found = await selected(request, found, earlier, reader, attributes, settings, listener, decided)
    chosen = _ids(found.runs)
    news = [c for c in lock.changes(found, reader) if c.id in chosen or c.kind == "withdrawn"]
    if lock.is_checked and not news:
        listener(Notice("the archives have added, replaced and withdrawn nothing"))
    return replace(found, changes=[*(c for c in earlier.changes if c not in news), *news])


def news_in(found: Resolution, earlier: Resolution) -> list[Change]:
    """The changes that a look-up has added to those of `earlier`.

    One may equal an earlier one, as when a killed update is repeated on the same day.
    """
    told = set(map(id, earlier.changes))
    return [change for change in found.changes if id(change) not in told]


async def resolve_into_folder(
    job: Job,
    request: Request,
    attributes: KnownAttributes,
    take: Take | None = None,
) -> tuple[Resolution, bool]:
    """Resolve `request` into the folder. It becomes the job's, with all that the folder knows.

    Gives the request's own resolution, and whether any run is new.
    """
    settings, earlier = job.settings, Resolution()
    lock = await job.disk(LockedRequest, request, settings)
    lock.require_writable()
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
            if take:
                await job.disk(lock.forget_switches, job.folder, earlier)
            known = await job.disk(_delivered, job, earlier, request) if take else set()
        require_names(settings, request.samples or earlier.samples)
        known = lock.known(known, earlier)
        asking = set(request.accessions) - known | lock.open_runs(set(), earlier)
        if take and asking:
            tasks.create_task(job.preload("adaptiseq_wf.pipeline.make.downloader", *REPORT_MODULES))
        # Tests and names are checked against all the runs before any is fetched.
        is_checked = is_selective(request, settings) or request.samples or lock.has_runs
        early = _after(opening, take) if take and not is_checked else None
        answer = await ask_archives(asking, settings, job.emit, early)
    found = await _concluded(
        request, answer, earlier, known, lock, job.folder, attributes, settings, job.emit
    )
    job.result.changes = news_in(found, earlier)
    if request.lists:
        found = replace(found, lists={list_key(request): found.accessions})
    await job.fail(found.failures, overrule=bool(take))
    is_new = bool(asking or _ids(found.runs) - _ids(earlier.runs))
    await job.disk(_record, job, found, answer, request.samples, fetching=bool(take))
    if take and has_record and settings.merge:
        job.resolution = await _with_unlisted_runs(job, job.resolution)
    return found, is_new


def _ids(runs: list[Run]) -> set[str]:
    return {run.accession for run in runs}


def _after(first: asyncio.Task[None], take: Take) -> Take:
    async def wait_and_take(runs: list[Run]) -> None:
        await first
        await take(runs)

    return wait_and_take


def _delivered(job: Job, earlier: Resolution, request: Request) -> set[str]:
    """Runs that were delivered under the same settings need no look-up, if they are in place.

    Nor do released ones, for a step. If they must come back and have moved, that will show.
    """
    settings, found = job.settings, set()
    asked = set(request.accessions) - never_described(earlier)
    resolve_key = keys.resolve_key(settings)
    for run in earlier.runs:
        id = run.accession
        if id in asked and earlier.resolve_keys.get(id) == resolve_key:
            run = keys.with_options(replace(run, options=()), settings)
            output = job.output_for(run)
            is_there = job.folder.is_delivered(output) and job.folder.state(output) == "ready"
            is_released = job.mode.has_step and job.folder.is_released(id)
            if (is_there or is_released) and Flag.READS_UNCHECKED not in run.flags:
                found.add(id)
    for run in earlier.excluded.runs if is_selective(request, settings) else ():
        is_same = earlier.resolve_keys.get(run.accession) == resolve_key
        if run.accession in asked and is_same and Flag.WITHDRAWN not in run.flags:
            found.add(run.accession)
    return found


def _record(
    job: Job,
    found: Resolution,
    answer: Answer,
    given: Sequence[NamedSample] = (),
    *,
    fetching: bool,
) -> None:
    ids = _ids(found.runs)
    answered = {*found.accessions, *answer.attachments}
    answered.update(id for run in found.runs for id in run.geo_samples)
    # While fetching, a run's line is the download's business.
    answered = (answered - ids if fetching else answered | ids) - {f.id for f in found.failures}
    for name, data in answer.attachments.items():
        if is_safe_name(name):
            job.folder.write(name, [data])
    job.resolution = resolution = add_request(job.holds, found, job.settings, answered, given)
    described = {row["run"] for row in found.metadata}
    job.result.runs = [run for run in resolution.runs if run.accession in ids]
    job.result.metadata = [row for row in resolution.metadata if row["run"] in described]


async def _with_unlisted_runs(job: Job, resolution: Resolution) -> Resolution:
    """For a merge: add the runs that a call delivered before it was killed amid its look-ups."""
    ids = await job.disk(_unlisted, job, resolution)
    answer = await ask_archives(ids, job.settings, job.emit)
    if answer.runs:
        found = replace(
            resolution,
            runs=job.result.runs + answer.runs,
            metadata=job.result.metadata + answer.metadata,
            resolve_keys=resolution.resolve_keys | dict.fromkeys(_ids(answer.runs), ""),
        )
        resolution = await job.disk(add_request, job.holds, found, job.settings, set())
    # Not stored, as nobody asked for them, but an outage must still keep back their groups.
    failures = resolution.failures + answer.failures
    return replace(resolution, accessions=resolution.accessions + ids, failures=failures)


def _unlisted(job: Job, resolution: Resolution) -> list[str]:
    with job.folder.locked():
        ids = job.folder.ids - _ids(resolution.unfiltered().runs)
        lines = (job.folder.delivery(id) for id in ids if kind_of(id) in (Kind.RUN, Kind.GSA_RUN))
        return [line.id for line in lines if line and line.files]


async def look_up_again(job: Job, ids: Collection[str]) -> list[Run]:
    """Ask once more about runs whose files were missing, or not as described. Gives the changed."""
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
        same = (id for id, run in changed.items() if run.source == before[id].source)
        news = [one for id in same for one in changes.replaced(before[id], changed[id])]
        job.result.changes += news
        history = job.resolution.changes + news
        found = replace(job.resolution, runs=runs, metadata=job.result.metadata, changes=history)
        await job.disk(_record, job, found, Answer(), fetching=True)
    return [run for run in job.result.runs if run.accession in changed]


def _contents(run: Run) -> Collection[object]:
    return {(file.url, file.size, file.md5) for file in run.files}
