"""The work of each Nextflow task."""

from collections.abc import Collection, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from adaptiseq_wf.inputs.request import whole_request
from adaptiseq_wf.integrations.nextflow import plan as plans
from adaptiseq_wf.integrations.nextflow.handover import Start
from adaptiseq_wf.integrations.nextflow.meta_columns import NO_COLUMNS, MetaColumns, look_up_columns
from adaptiseq_wf.integrations.nextflow.settings import feeding, for_pipeline
from adaptiseq_wf.integrations.nextflow.tables import Feed, Table, Tables
from adaptiseq_wf.model.accessions import Request
from adaptiseq_wf.model.errors import Cause, InputError
from adaptiseq_wf.model.events import Event, Listener, Notice
from adaptiseq_wf.model.results import Change, Result
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.model.text import first_few, one_line
from adaptiseq_wf.pipeline import steps
from adaptiseq_wf.pipeline.folder.documents import open_folder, withdraw_outdated_rows
from adaptiseq_wf.pipeline.folder.lock import delivered_copies, write_lock
from adaptiseq_wf.pipeline.folder.tables import replace_request
from adaptiseq_wf.pipeline.job import Mode
from adaptiseq_wf.pipeline.plan.units import plan as plan_units
from adaptiseq_wf.pipeline.resolve.attributes import KnownAttributes
from adaptiseq_wf.pipeline.resolve.lock_entries import writes_lock
from adaptiseq_wf.pipeline.resolve.locked_request import unlocked
from adaptiseq_wf.pipeline.resolve.lookup import look_up, news_in
from adaptiseq_wf.pipeline.resolve.resolution import stored_resolution
from adaptiseq_wf.pipeline.resolve.selection import require_names
from adaptiseq_wf.report.findings import NEXT_STEP
from adaptiseq_wf.store.cache import Cache
from adaptiseq_wf.store.holds import WORKFLOW, Holds
from adaptiseq_wf.store.migrate import remove_placeholders
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.output_reader import OutputDirReader

_MOST_LINES = 10
_STOPPED = (
    "Stopped early, as reads that never reached the release step fill max_disk. Mend the process "
    "that failed on them or, if you filter samples out or collect them, send each to the release "
    "step first, with its meta; or raise max_disk. Then run again with -resume."
)


def request_of(settings: Settings, start: Path, named: Path | None) -> Request:
    """`named` is a sheet of the items that came as [meta, accession]."""
    return whole_request(settings.input, settings, start, [named] if named else [])


async def resolve(
    request: Request,
    settings: Settings,
    listener: Listener,
    wanted: MetaColumns = NO_COLUMNS,
    *,
    resume: bool,
    reader: OutputDirReader | None = None,
) -> list[str]:
    """Gives what the console is to show. `reader` says what was delivered, if no folder does."""
    settings, said = for_pipeline(settings), list[str]()
    require_names(settings, request.samples)
    folder = open_folder(Path(settings.output), listener)
    folder.require_layout("flat")
    again = settings.update_lock or not resume
    earlier, attributes = stored_resolution(folder), KnownAttributes(folder, again=again)
    told = keeping_notices(listener, said) if settings.update_lock else listener
    found = await look_up(
        request, earlier, reader or folder, settings, told, attributes, again=again
    )
    before = replace(earlier, choices=found.choices)
    if settings.lock and unlocked(found, folder) == unlocked(before, folder):
        found = replace(found, metadata=earlier.metadata)  # Tasks that read the table stay cached.
    kept = MetaColumns.load(folder.state_dir) if resume else NO_COLUMNS
    columns = await look_up_columns(wanted, kept, found, attributes, settings, listener)
    attributes.save()
    columns.save(folder.state_dir)
    replace_request(_holds(folder, settings), found, settings)
    withdraw_outdated_rows(folder)
    return [*said, *told_changes(news_in(found, earlier))]


def keeping_notices(listener: Listener, notices: list[str]) -> Listener:
    """Nextflow hides what a task prints, so its answer has to carry these."""

    def keep(event: Event) -> None:
        if isinstance(event, Notice):
            notices.append(one_line(event.text))

    return _both(listener, keep)


def told_changes(changes: Sequence[Change]) -> list[str]:
    lines = "".join(f"\n  {one_line(change.text)}" for change in changes)
    return [f"Changed at the archives ({len(changes):,}){lines}"] if changes else []


def lock_delivered(reader: OutputDirReader, settings: Settings) -> list[str]:
    """Gives what the console is to show."""
    if not writes_lock(settings):
        return []
    found = stored_resolution(reader)
    return write_lock(
        found, delivered_copies(found.runs, reader, settings), settings.for_pipeline()
    )


def plan(settings: Settings, listener: Listener, start: Start) -> plans.TaskPlan:
    holds = open_holds(settings, listener)
    remove_placeholders(holds.folder.state_dir)
    if start.release_steps and settings.disk_limit:
        return plans.releasing(holds, settings, start)
    return plans.keeping(holds, settings)


async def download(
    batches: Collection[str], settings: Settings, listener: Listener, feed: Path
) -> tuple[Result, Table]:
    """These `batches`, or with none, all."""
    tables = Tables(settings, batches or None)
    runs = [run for run in tables.resolution.runs if not batches or run.batch in batches]
    if unknown := sorted({*batches} - {run.batch for run in runs}):
        raise InputError(f"{settings.output} has no batch {first_few(unknown)}")
    runs, listener = sorted(runs, key=plans.turn), _both(listener, Feed(tables, runs, feed))
    mode = replace(steps.DOWNLOAD, in_turn=True, is_one_of_many=bool(batches))
    return await steps.run_steps(runs, feeding(settings), listener, mode), tables.of(runs)


async def convert(id: str, settings: Settings, listener: Listener) -> tuple[Result, Table]:
    tables, mode = Tables(settings, [id]), replace(steps.CONVERT, is_one_of_many=True)
    if not (runs := [run for run in tables.resolution.runs if run.accession == id]):
        raise InputError(f"{settings.output} has no run {id}")
    return await steps.run_steps(runs, settings, listener, mode), tables.of(runs)


async def merge(group: str, settings: Settings, listener: Listener) -> tuple[Result, Table]:
    """One group that is whole or, with "", every group; which also logs those that are not."""
    tables, folder = Tables(settings, [group] if group else None), Path(settings.output)
    found = tables.resolution
    members = tables.groups[group] if group else found.runs + found.local
    ids = {run.accession for run in members}
    runs = [run for run in found.runs if run.accession in ids]
    mode = replace(steps.MERGE, is_one_of_many=bool(group))
    result = await steps.run_steps(runs, settings, listener, mode, merge_as_in=folder, group=group)
    return result, Table(ready=tables.of(members).ready)


async def deliver_all(settings: Settings, listener: Listener, feed: Path) -> tuple[Result, Table]:
    """Under a limit, with nothing to release reads: as the command does it."""
    tables = Tables(settings)
    found = tables.resolution
    units, listener = plan_units(found, settings), _both(listener, Feed(tables, found.runs, feed))
    result = await steps.run_units(units, found, feeding(settings), listener, Mode(in_turn=True))
    return result, tables.of(found.runs + found.local)


class Verdict(Struct, frozen=True):
    ok: bool
    lines: list[str]  # what failed, and then what to do
    notes: list[str] = []


def verdict(result: Result, log: str, settings: Settings, *, stopped: bool = False) -> Verdict:
    failed = result.failed
    lines = [f"  {one_line(f'{one.id}: {one.detail}')}" for one in failed[:_MOST_LINES]]
    ids = one_line(first_few([failure.id for failure in failed]))
    if stopped:
        return Verdict(False, [*lines, _STOPPED])
    if not failed:
        return Verdict(True, [])
    lines += [f"  {NEXT_STEP[Cause.LOCKED]}"] * any(one.cause is Cause.LOCKED for one in failed)
    return Verdict(
        settings.allow_failures,
        [
            *lines,
            f"Not delivered ({len(failed):,}): {ids}. Run again with -resume to retry only these, "
            f"or correct or remove them. The reasons are in {log}",
        ],
    )


def _both(first: Listener, second: Listener) -> Listener:
    def listener(event: Event) -> None:
        first(event)
        second(event)

    return listener


def open_holds(
    settings: Settings, listener: Listener, about: Collection[str] | None = None
) -> Holds:
    root = Path(settings.output).absolute()
    folder = OutputDir(root, lambda text: listener(Notice(text)), tidy=False, about=about)
    return _holds(folder, settings)


def _holds(folder: OutputDir, settings: Settings) -> Holds:
    cache = Cache(Path(settings.cache).absolute(), folder.notify) if settings.cache else None
    if cache:
        cache.open()
    return Holds(folder, cache, WORKFLOW)
