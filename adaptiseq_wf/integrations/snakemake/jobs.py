"""The work of the workflow's own rules. Each function is one job.

Only the jobs that make files import the queue, which would slow the start of all others.
"""

import os
import sys
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from adaptiseq_wf.inputs.manifest_tsv import read_manifest
from adaptiseq_wf.integrations.snakemake.arrivals import (
    ENDED,
    Arrivals,
    awaits_conversion,
    link_target,
    make_way,
    timestamp_of,
)
from adaptiseq_wf.integrations.snakemake.retries import with_retries
from adaptiseq_wf.integrations.snakemake.run_index import RunIndex
from adaptiseq_wf.integrations.snakemake.settings import (
    WorkflowSettings,
    cache_of,
    request_of,
    share_of_one_job,
)
from adaptiseq_wf.integrations.snakemake.whole_request import Shares
from adaptiseq_wf.model.errors import StorageError, writing
from adaptiseq_wf.model.events import Listener, Notice
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Delivery, Failure, Result
from adaptiseq_wf.pipeline.folder.descriptions import add_descriptions
from adaptiseq_wf.pipeline.folder.tables import replace_request
from adaptiseq_wf.pipeline.job import Mode
from adaptiseq_wf.pipeline.plan.sizes import Sizes
from adaptiseq_wf.pipeline.plan.units import Unit
from adaptiseq_wf.pipeline.resolve.attributes import KnownAttributes
from adaptiseq_wf.pipeline.resolve.excerpt import open_excerpt, words_of
from adaptiseq_wf.pipeline.resolve.lookup import look_up
from adaptiseq_wf.pipeline.resolve.resolution import (
    MANIFEST,
    Resolution,
    read_resolution,
)
from adaptiseq_wf.store import logs
from adaptiseq_wf.store.holds import WORKFLOW, Holds
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.output_reader import WORK, OutputDirReader
from adaptiseq_wf.system.drafts import replace_file, write_dated

OPTIONS = "options.json"


async def resolve(
    settings: WorkflowSettings, listener: Listener, manifest: str, saved: str, ask: str = ""
) -> Result:
    """Make the folder cover just the present config. With `ask`, look up what is new first."""
    folder, found = open_folder(settings, listener), read_resolution(Path(saved)) or Resolution()
    if ask:
        request, again = request_of(settings), settings.asks_again
        attributes = KnownAttributes(folder, again=again)
        found = await look_up(request, found, folder, settings, listener, attributes, again=again)
        attributes.save()
        if not settings.release_after:
            Sizes(found, folder, settings).require_room(found.runs + found.local)
        replace_file(Path(saved), found.encoded())
    replace_request(holds_of(folder, settings), found, settings)
    work = folder.root / WORK
    for old in (*work.glob("manifests/*.tsv"), *work.glob("requests/*.json")):
        if old.name != Path(saved).name:
            old.unlink()
    replace_file(Path(manifest), (folder.root / MANIFEST).read_bytes())
    return Result(output=settings.output, runs=found.runs, failed=found.failures)


async def describe(settings: WorkflowSettings, listener: Listener, table: str) -> Result:
    await add_descriptions(
        open_folder(settings, listener), settings, listener, again=settings.asks_again
    )
    return Result(output=settings.output)


class JobOptions(msgspec.Struct, frozen=True):
    """What only the main Snakemake knows. It lies beside the job's outputs."""

    retries: int = 0
    # If this is set, NCBI's copies are converted by jobs of their own, and this marks their end.
    marker: str = ""
    earlier: list[str] = []  # the IDs that have arrived before, and only come back
    rooms: dict[str, int] = {}  # by run: its share of max_disk when the start began


async def _attempt(
    rule: str, settings: WorkflowSettings, listener: Listener, output: str
) -> Result:
    """Work on the runs of the manifest beside `output`, and record that this job brought them."""
    from adaptiseq_wf.pipeline.steps import CONVERT, DOWNLOAD, MERGE, run_steps

    log = Path(output)
    runs = read_manifest(log.with_name("manifest.tsv"))
    folder = open_part(settings, listener, runs, log.parent.name)
    options = msgspec.json.decode(log.with_name(OPTIONS).read_bytes(), type=JobOptions)
    ours = {run.accession for run in runs if rule == "convert" or not run.convert}
    ours = {log.parent.name} if rule == "merge" else ours
    back = {id: folder.delivered_key(id) for id in options.earlier}  # They must rerun no rule.
    mode = {"download": DOWNLOAD, "convert": CONVERT, "merge": MERGE}[rule]
    has_shares = settings.disk_limit and rule != "merge"

    async def work(units: Sequence[Unit]) -> Result:
        return await run_steps(
            [run for unit in units for run in unit.runs],
            share_of_one_job(settings) if rule == "download" else settings,
            listener,
            replace(mode, converts_copies=not options.marker, is_one_of_many=True),
            merge_as_in=folder.root if rule == "merge" else None,
            group=log.parent.name,
            budget=(lambda job, units: Shares(job, options.rooms)) if has_shares else None,
        )

    units = [Unit(run.accession, (run,)) for run in runs]
    result = await with_retries(work, units, options.retries * mode.online, settings, listener)
    if options.marker:
        folder.catch_up()
        ours -= {run.accession for run in runs if awaits_conversion(folder, run)}
    conclude(folder, result, log, ours, back, options.marker)
    return result


download = partial(_attempt, "download")
convert = partial(_attempt, "convert")
merge = partial(_attempt, "merge")


def conclude(
    folder: OutputDir,
    result: Result,
    log: Path,
    ids: set[str],
    known: dict[str, str | None],
    marker: str = "",
) -> None:
    """Write a job's outputs. The `ids` count as new, unless their output key is `known`."""
    delivered = [delivery for delivery in result.delivered if delivery.id in ids]
    make_way(folder, (file.name for one in delivered for file in one.files), folder.notify)
    # Snakemake must find the files that rules ask for missing, or it warns.
    link(folder, (delivery for delivery in delivered if delivery.id not in folder.asked_by_rules))
    with folder.locked():
        keys = {one.id: key for one in delivered if (key := folder.delivered_key(one.id))}
        for id, key in keys.items():
            if folder.arrival(id).key != key:
                write_dated(timestamp_of(folder, id), b"")
        place = os.path.relpath(marker or log.with_name(ENDED), folder.root)
        folder.record_arrivals((id for id, key in keys.items() if known.get(id) != key), place)
    brief = replace(result, runs=[], metadata=[])
    replace_file(log.with_name("result.json"), msgspec.json.encode(brief))
    write_log(log, result.delivered)
    write_log(log.with_name(logs.FAIL), result.failed)
    replace_file(log.with_name(ENDED), b"")


async def deliver(settings: WorkflowSettings, listener: Listener, *names: str) -> Result:
    """Link files that a rule needs. If they were deleted after use, fetch them again first."""
    from adaptiseq_wf.pipeline.steps import run_steps

    root = Path(settings.output)
    owners = OutputDirReader(root, "workflow", about=names).ids
    folder, found = open_excerpt(root, owners or None, settings.merge)
    index = RunIndex(found, settings.merge)
    id = Arrivals(folder, index, settings).owner(names[0]) or names[0]
    runs, shared = index.members(id), share_of_one_job(settings)
    merge_as_in = folder.root if id in index.groups else None
    mode = Mode(is_one_of_many=True)
    result = await run_steps(runs, shared, listener, mode, merge_as_in=merge_as_in, group=id)
    files = [file.name for one in result.delivered if one.id == id for file in one.files]
    if not result.failed and not set(files).issuperset(names):
        raise StorageError(f"{id} does not have {', '.join(names)}; run Snakemake again")
    if result.ok:
        asked = folder.asked_by_rules | {id}
        parts = (one for one in result.delivered if one.id not in asked)
        wanted = (*names, *(file.name for part in parts for file in part.files))
        _link_names(folder, wanted, lambda text: listener(Notice(text)))
    return result


def say(text: str) -> None:
    """For use at exit, when Snakemake's log is closed."""
    sys.stderr.write(f"adaptiseq-wf: {text}\n")


def write_log(path: Path, outcomes: Iterable[Delivery | Failure]) -> None:
    replace_file(path, "".join(logs.line(logs.now(), outcome) for outcome in outcomes).encode())


def holds_of(folder: OutputDir, settings: WorkflowSettings) -> Holds:
    return Holds(folder, cache_of(settings), WORKFLOW)


def open_folder(settings: WorkflowSettings, listener: Listener, tidy: bool = False) -> OutputDir:
    return OutputDir(Path(settings.output), lambda text: listener(Notice(text)), "workflow", tidy)


def open_part(
    settings: WorkflowSettings, listener: Listener, runs: Iterable[Run], *ids: str
) -> OutputDir:
    """The folder as far as it concerns one job, which thus costs the same in any request."""
    root, about = Path(settings.output), {*words_of(runs, settings.merge), *ids}
    return OutputDir(root, lambda text: listener(Notice(text)), "workflow", False, about)


def link(folder: OutputDir, deliveries: Iterable[Delivery]) -> None:
    _link_names(folder, (file.name for one in deliveries for file in one.files), folder.notify)


def _link_names(
    folder: OutputDirReader, wanted: Iterable[str], notify: Callable[[str], None]
) -> None:
    names = [name for name in wanted if not folder.is_linked(name)]
    make_way(folder, names, notify)
    with writing(folder.reads):
        folder.reads.mkdir(exist_ok=True)
        for name in names:
            with suppress(FileExistsError):  # a job of Snakemake's was quicker
                (folder.reads / name).symlink_to(link_target(folder, name))
