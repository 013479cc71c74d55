"""The steps that can be asked for: all of them at once, or each alone."""

from collections.abc import Sequence
from pathlib import Path

from adaptiseq_wf.model.accessions import Request
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.events import Listener, Notice
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Estimate, Result
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.pipeline.documents import METADATA, REPORT
from adaptiseq_wf.pipeline.incomplete_groups import gaps_in_manifest, gaps_in_request
from adaptiseq_wf.pipeline.job import Job, together
from adaptiseq_wf.pipeline.merging import merge_all
from adaptiseq_wf.pipeline.name_claims import NameClaims
from adaptiseq_wf.pipeline.resolution import Resolution
from adaptiseq_wf.pipeline.run_plan import plan_run
from adaptiseq_wf.pipeline.run_queue import RunQueue
from adaptiseq_wf.pipeline.space import Space
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.lock_dir import read_marker
from adaptiseq_wf.store.output_reader import OutputDirReader


async def fetch(request: Request, settings: Settings, listener: Listener) -> Result:
    """Resolve, download, convert and merge. Downloads begin with the first answer."""
    if settings.metadata or settings.dry_run:
        return await resolve(request, settings, listener)
    async with Job(settings, listener) as job:
        resolution = Resolution(job, fetching=True)
        resolve_key = keys.resolve_key(settings)
        queue = RunQueue(job, online=True, converting=True, resolve_key=resolve_key, patient=True)
        async with together() as tasks:
            await resolution.ask(request, lambda runs: queue.admit(runs, tasks))
            await job.preload("jinja2", "adaptiseq_wf.report.page")
        if queue.outdated:
            await _try_again(job, resolution, queue)
        if by := settings.merge:
            rows = await job.disk(resolution.tables.rows, job.folder)
            gaps = gaps_in_request(job.result, by, rows.values())
            await merge_all(job, by, job.result.runs, resolution.names, gaps)
        await _recheck_earlier_runs(job)
        result = await job.finish()
        await job.disk(_write_up, job, resolution)
        return result


async def resolve(request: Request, settings: Settings, listener: Listener) -> Result:
    """Write manifest.tsv, metadata.tsv and the logs; in a dry run, estimate and write nothing."""

    async def leave(runs: list[Run]) -> None:
        pass

    async with Job(settings, listener) as job:
        await Resolution(job, fetching=False).ask(request, leave)
        if settings.dry_run:
            job.result.estimate = await job.disk(_estimate, job, converting=True)
        return await job.finish()


async def download(runs: Sequence[Run], settings: Settings, listener: Listener) -> Result:
    """Bring the archive's files. A run that is to be converted arrives as .sra, unless it was."""
    return await _step(runs, settings, listener, online=True)


async def convert(runs: Sequence[Run], settings: Settings, listener: Listener) -> Result:
    """Convert the runs that need it, from the .sra files in the folder or the cache."""
    return await _step([run for run in runs if run.convert], settings, listener, converting=True)


async def merge(
    runs: Sequence[Run], settings: Settings, listener: Listener, manifest: Path | None = None
) -> Result:
    """Merge runs whose files are in the folder or the cache.

    If they come from a `manifest` in another folder, that one knows which runs did not resolve.
    """
    if settings.merge is None:
        raise InputError("say what to merge by: -e ex, -e sa or -e st")
    elsewhere = manifest and manifest.with_name(METADATA).exists()
    plan = manifest.parent if manifest and elsewhere else Path(settings.output)
    return await _step(runs, settings, listener, plan=plan)


async def _step(
    runs: Sequence[Run],
    settings: Settings,
    listener: Listener,
    *,
    online: bool = False,
    converting: bool = False,
    plan: Path | None = None,
) -> Result:
    """With a `plan`, the folder in which `runs` were resolved, they are also merged."""
    async with Job(settings, listener) as job:
        job.result.runs = list(runs)
        if settings.dry_run:
            job.result.estimate = await job.disk(_estimate, job, converting=converting)
            return await job.finish()
        await job.open()
        names = await job.disk(NameClaims, job.folder)
        passed, clashes = await job.disk(names.screen, runs)
        await job.fail(clashes, overrule=True)
        async with together() as tasks:
            await RunQueue(job, online=online, converting=converting).admit(passed, tasks)
        if plan and (by := settings.merge):
            gaps = await job.disk(gaps_in_manifest, runs, by, plan)
            await merge_all(job, by, runs, names, gaps)
        await job.disk(job.folder.write_logs)
        return await job.finish()


async def _try_again(job: Job, resolution: Resolution, queue: RunQueue) -> None:
    """Look up once more the runs whose files were missing, or not as described."""
    queue.patient = False
    outdated = queue.outdated
    job.emit(Notice(f"resolving {len(outdated)} run(s) again, as their files may have changed"))
    changed = await resolution.ask_again(sorted(outdated))
    for run in changed:
        del outdated[run.accession]
    await job.fail(list(outdated.values()))
    if changed:
        await resolution.write()
        async with together() as tasks:
            await queue.admit(changed, tasks)


async def _recheck_earlier_runs(job: Job) -> None:
    """The logs also speak of runs that this request did not come to look at."""
    touched = await job.disk(job.folder.touched)
    if touched:
        job.emit(Notice(f"hashing {len(touched)} earlier file(s) that were touched"))
    for known in touched:
        await job.disk(job.folder.recheck, known)


def _write_up(job: Job, resolution: Resolution) -> None:
    from adaptiseq_wf.report.page import report_html

    page = report_html(job.result)
    with job.folder.locked():
        job.folder.write_logs()  # a process that shares the folder may have died between two writes
        if unfit := resolution.tables.write_samplesheet(job.folder):
            job.notify(f"the columns of samplesheet.csv allow no row for {first_few(unfit, 6)}")
        job.folder.write(REPORT, page)


def _estimate(job: Job, *, converting: bool) -> Estimate:
    reader, cache, settings = OutputDirReader(job.root), job.cache, job.settings
    if cache:
        read_marker(cache.marker_path)  # which refuses a newer format
    space = Space(settings, reader, cache)
    plans = (plan_run(reader, cache, run, settings, converting) for run in job.result.runs)
    space.add(plans, converting=converting)
    return space.estimate
