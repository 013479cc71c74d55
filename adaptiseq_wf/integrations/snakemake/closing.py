"""What ends a start: the jobs `summary` and `verdict`, and the work at Snakemake's exit."""

import os
import shutil
from collections.abc import Callable
from pathlib import Path

from adaptiseq_wf.integrations.snakemake.arrivals import (
    ENDED,
    timestamp_of,
)
from adaptiseq_wf.integrations.snakemake.jobs import holds_of, link, open_folder, say
from adaptiseq_wf.integrations.snakemake.settings import (
    WorkflowSettings,
    cache_of,
)
from adaptiseq_wf.model.errors import AdaptiseqError
from adaptiseq_wf.model.events import Listener
from adaptiseq_wf.model.results import Result
from adaptiseq_wf.pipeline.folder.checksums import are_checksums_current, write_checksums
from adaptiseq_wf.pipeline.folder.documents import summarise, withdraw_outdated_rows
from adaptiseq_wf.pipeline.folder.lock import delivered_copies, write_lock
from adaptiseq_wf.pipeline.folder.samplesheet import SAMPLESHEET
from adaptiseq_wf.pipeline.folder.tables import replace_request
from adaptiseq_wf.pipeline.resolve.lock_entries import writes_lock
from adaptiseq_wf.pipeline.resolve.resolution import (
    stored_resolution,
)
from adaptiseq_wf.store.cache import PARTS
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.output_reader import WORK, OutputDirReader
from adaptiseq_wf.store.state import PRESENT
from adaptiseq_wf.system.drafts import replace_file, sweep

_DRAFTED = ("", "notes", "manifests", "requests", "settings", "timestamps")  # the folders of WORK


async def summary(settings: WorkflowSettings, listener: Listener, unlisted: str) -> Result:
    folder = open_folder(settings, listener, tidy=True)
    replace_request(holds_of(folder, settings), stored_resolution(folder), settings)
    attempt = _last_finished_attempt(folder)
    done = filter(None, map(folder.delivery, list(folder.ids)))
    prefix = f"{attempt.relative_to(folder.root)}/"
    new = {id for id in folder.ids if folder.arrival(id).marker.startswith(prefix)}
    wanted = (one for one in done if one.id in new or one.id not in folder.read_by_rules)
    link(folder, (one for one in wanted if folder.delivered_state(one.id) in PRESENT))
    _link_left_by_stopped_starts(folder, attempt)
    result = _write_documents(folder, Path(unlisted))
    _lock_delivered(folder, settings, folder.notify)
    for other in attempt.parent.glob("*"):  # of starts that ran no job
        if other != attempt and not any(other.glob("*/*/job.log")):
            shutil.rmtree(other, ignore_errors=True)
    for place in (cache_of(settings).root / PARTS, *(folder.root / WORK / d for d in _DRAFTED)):
        if place.is_dir():
            sweep(place)
    for log in attempt.parent.glob("*/*/*/job.log"):  # A killed job may have left a draft.
        if not log.with_name(ENDED).exists():
            sweep(log.parent)
    return result


def _link_left_by_stopped_starts(folder: OutputDir, attempt: Path) -> None:
    """A job leaves the links of reads that rules have had to the summary, which may never come.

    Such a link gets the date of its reads, so that it reruns no rule.
    """
    finished = (int(path.parent.name) for path in attempt.parent.glob("[0-9]*/finished"))
    before = max((number for number in finished if number < int(attempt.name)), default=0)
    stopped = tuple(f"{WORK}/attempts/{n}/" for n in range(before + 1, int(attempt.name)))
    for id in [id for id in folder.ids if folder.arrival(id).marker.startswith(stopped)]:
        delivery, timestamp = folder.delivery(id), timestamp_of(folder, id)
        if delivery and folder.delivered_state(id) in PRESENT and timestamp.exists():
            absent = [file.name for file in delivery.files if not folder.is_linked(file.name)]
            link(folder, [delivery])
            date = timestamp.stat().st_mtime_ns
            for name in absent:
                os.utime(folder.reads / name, ns=(date, date), follow_symlinks=False)


def update_samplesheet(settings: WorkflowSettings, unlisted: Path, *, withdraws: bool) -> None:
    """List reads that have come back. If it `withdraws`, also take out rows that no longer hold."""
    root = Path(settings.output)
    try:
        ids = set(unlisted.read_text().split()) if unlisted.exists() else set()
        may_be_back = ids and not settings.release_after
        if may_be_back and not ids.isdisjoint(OutputDirReader(root, "workflow").deliveries()):
            _write_documents(OutputDir(root, say, "workflow", tidy=False), unlisted)
        elif withdraws and (root / SAMPLESHEET).exists():
            withdraw_outdated_rows(OutputDir(root, say, "workflow", tidy=False))
    except (AdaptiseqError, OSError) as error:
        say(f"the samplesheet was not brought up to date: {error}")


def update_checksums(reader: OutputDirReader) -> None:
    """No rule has this output, since Snakemake makes and removes links until its very end."""
    try:
        reader.catch_up()
        if not are_checksums_current(reader):
            write_checksums(OutputDir(reader.root, say, "workflow", tidy=False))
    except (AdaptiseqError, OSError) as error:
        say(f"the checksums were not brought up to date: {error}")


def update_lock(reader: OutputDirReader, settings: WorkflowSettings) -> None:
    """For use at exit, since a pipeline need not ask for the summary, or get as far."""
    try:
        reader.catch_up()
        _lock_delivered(reader, settings, say)
    except (AdaptiseqError, OSError) as error:
        say(f"the lock was not written: {error}")


def _lock_delivered(
    reader: OutputDirReader, settings: WorkflowSettings, tell: Callable[[str], None]
) -> None:
    if writes_lock(settings):
        found = stored_resolution(reader)
        for note in write_lock(found, delivered_copies(found.runs, reader, settings), settings):
            tell(note)


def _write_documents(folder: OutputDir, unlisted: Path) -> Result:
    resolution = stored_resolution(folder)
    # Reads may be on their way back, so this is found out before the sheet is written.
    absent = folder.ids - folder.deliveries().keys()
    jobs = _last_finished_attempt(folder).glob("*/*/result.json")
    result = summarise(folder, resolution.runs, jobs)
    # The ID of a failed look-up may not even be one word.
    absent = absent - {failure.id for failure in resolution.failures}
    replace_file(unlisted, "\n".join(sorted(absent)).encode())
    return result


def _last_finished_attempt(folder: OutputDir) -> Path:
    attempts = folder.root / WORK / "attempts"
    finished = (int(path.parent.name) for path in attempts.glob("[0-9]*/finished"))
    return attempts / str(max(finished, default=0))


async def verdict(settings: WorkflowSettings, listener: Listener) -> Result:
    folder = open_folder(settings, listener)
    return Result(output=settings.output, failed=folder.failures())
