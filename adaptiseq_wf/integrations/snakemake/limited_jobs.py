"""The work of the rules `fetch` and `release`."""

import os
from collections.abc import Iterable
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from adaptiseq_wf.integrations.snakemake import jobs
from adaptiseq_wf.integrations.snakemake.arrivals import timestamp_of
from adaptiseq_wf.integrations.snakemake.failed_jobs import FailedJobs
from adaptiseq_wf.integrations.snakemake.placement import only_transfers
from adaptiseq_wf.integrations.snakemake.release_after import QueueItem, queue_items
from adaptiseq_wf.integrations.snakemake.retries import with_retries
from adaptiseq_wf.integrations.snakemake.run_index import RunIndex
from adaptiseq_wf.integrations.snakemake.settings import (
    WorkflowSettings,
    cache_of,
    share_of_one_job,
)
from adaptiseq_wf.model.errors import AdaptiseqError, Cause
from adaptiseq_wf.model.events import Listener
from adaptiseq_wf.model.results import Failure, Result
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.pipeline.cleanup import collect
from adaptiseq_wf.pipeline.folder.documents import withdraw_outdated_rows
from adaptiseq_wf.pipeline.job import Mode
from adaptiseq_wf.pipeline.plan.units import Unit, reads_of
from adaptiseq_wf.pipeline.queue.budget import ReservedRooms
from adaptiseq_wf.pipeline.resolve.excerpt import open_excerpt
from adaptiseq_wf.pipeline.resolve.resolution import stored_resolution
from adaptiseq_wf.store.holds import WORKFLOW
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.output_reader import OutputDirReader

UNITS = "units.json"  # of a job's batch, beside its outputs
_RELEASING = Mode(releases=True, holder=WORKFLOW, is_one_of_many=True)


class JobUnits(msgspec.Struct, frozen=True):
    items: list[QueueItem] = msgspec.field(name="uses")
    spare: int
    retries: int = 0


async def transfer(settings: WorkflowSettings, listener: Listener, log: str) -> Result:
    """Only download a batch. `fetch` then does the rest, with no network."""
    given = _units(log)
    units = [Unit(item.unit.id, item.unit.runs) for item in given.items if not item.lacking]
    mode = replace(_RELEASING, converts=False, converts_copies=False)
    result = await _bring(units, given, settings, listener, mode)
    jobs.conclude(_open(given, settings, listener), result, Path(log), set(), {})
    return result


async def fetch(settings: WorkflowSettings, listener: Listener, log: str) -> Result:
    given = _units(log)
    folder, batch = _open(given, settings, listener), given.items
    refused = []
    for item in (item for item in batch if item.lacking):
        why = f"not fetched, as its results also need {first_few(item.lacking)}"
        refused += (failures := [Failure(id, Cause.INCOMPLETE, why) for id in item.unit.ids])
        folder.log_failures(failures)
        jobs.holds_of(folder, settings).drop(item.unit.ids)
    collect(folder, cache_of(settings))
    units = [item.unit for item in batch if not item.lacking]
    ids = {id for unit in units for id in unit.ids}
    # Reads that are on disk are in use, and their rules must find no change.
    unchanged = {id: folder.delivered_key(id) for id in ids if folder.reads_of(id)}
    mode = replace(_RELEASING, online=not only_transfers(settings))
    result = await _bring(units, given, settings, listener, mode)
    result.failed += refused
    jobs.conclude(folder, result, Path(log), ids, unchanged)
    return result


async def _bring(
    units: list[Unit], given: JobUnits, settings: WorkflowSettings, listener: Listener, mode: Mode
) -> Result:
    from adaptiseq_wf.pipeline.steps import run_units  # Snakemake itself needs no queue.

    rooms = {item.unit.id: item.size.largest for item in given.items}
    ids = [id for unit in units for id in (unit.id, *unit.ids)]
    work = partial(
        run_units,
        resolution=open_excerpt(Path(settings.output), ids, settings.merge)[1],
        settings=share_of_one_job(settings),
        listener=listener,
        mode=mode,
        budget=lambda job, units: ReservedRooms(job, rooms, given.spare),
    )
    return await with_retries(work, units, given.retries * mode.online, settings, listener)


async def release(settings: WorkflowSettings, listener: Listener, marker: str) -> Result:
    given = _units(marker)
    _release(_open(given, settings, listener), settings, given.items)
    return Result(output=settings.output)


def release_finished(settings: WorkflowSettings, failed: FailedJobs) -> None:
    """Release whatever is still on disk, though its results were made."""
    try:
        reader = OutputDirReader(Path(settings.output), "workflow")
        if owners := {file.owner for file in reader.files.values()}:
            index = RunIndex(stored_resolution(reader), settings.merge)
            every = queue_items(index, reader, settings, settings.release_after)
            there = (item for item in every if not owners.isdisjoint(item.unit.ids))
            made = (item for item in there if _is_finished(reader, item))
            if finished := [item for item in made if not failed.left_behind(item.results)]:
                folder = OutputDir(reader.root, jobs.say, "workflow", tidy=False)
                _release(folder, settings, finished)
                withdraw_outdated_rows(folder)
                names = first_few([item.unit.id for item in finished])
                jobs.say(f"released the reads of {names}, as their results are made")
    except (AdaptiseqError, OSError) as error:
        jobs.say(f"the last reads were not released: {error}")


def _is_finished(reader: OutputDirReader, item: QueueItem) -> bool:
    """Reads that came back are still needed until one result is newer; changed ones, until all."""
    if not (all(map(reader.delivery, item.unit.ids)) and all(map(os.path.exists, item.results))):
        return False
    arrivals = map(reader.arrival, item.unit.ids)
    markers = [path for one in arrivals if (path := reader.root / one.marker).is_file()]
    changes = filter(Path.exists, (timestamp_of(reader, id) for id in item.unit.ids))
    made = [Path(path).lstat().st_mtime_ns for path in item.results]
    return max(made) >= _newest(markers) and min(made) >= _newest(changes)


def _newest(paths: Iterable[Path]) -> int:
    return max((path.lstat().st_mtime_ns for path in paths), default=0)


def _release(folder: OutputDir, settings: WorkflowSettings, batch: list[QueueItem]) -> None:
    """A unit with no results goes since no target needs it, so the user's kept reads stay."""
    holds = jobs.holds_of(folder, settings)
    for item in batch:
        with folder.locked():
            outputs = reads_of(item.unit, folder, settings).outputs
            holds.release(outputs, has_succeeded=bool(item.results))
    collect(folder, holds.cache)


def _open(given: JobUnits, settings: WorkflowSettings, listener: Listener) -> OutputDir:
    units = [item.unit for item in given.items]
    runs = (run for unit in units for run in unit.runs)
    return jobs.open_part(settings, listener, runs, *(unit.id for unit in units))


def _units(output: str) -> JobUnits:
    return msgspec.json.decode(Path(output).with_name(UNITS).read_bytes(), type=JobUnits)
