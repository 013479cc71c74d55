"""The download tasks of a pipeline's run and, where reads are released, the room for each."""

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct
from msgspec.structs import replace

from adaptiseq_wf.integrations.nextflow.handover import Handovers, Returned, Start
from adaptiseq_wf.integrations.nextflow.tables import Item, Tables
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.settings import MB, Settings
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.pipeline.plan.space import Space
from adaptiseq_wf.pipeline.plan.units import Unit, refusal, units
from adaptiseq_wf.pipeline.queue import release
from adaptiseq_wf.pipeline.queue.spare_room import spare_room
from adaptiseq_wf.pipeline.resolve.groups import incomplete_groups
from adaptiseq_wf.report.quantities import size_text
from adaptiseq_wf.store.cache import Cache
from adaptiseq_wf.store.output_dir import OutputDir


class DownloadTask(Struct, frozen=True):
    id: str
    batches: list[str] = []  # of the manifest; with none, one task delivers all


class TaskPlan(Struct, kw_only=True):
    ready: list[Item]
    held: dict[str, int] = {}  # bytes that units have on disk already
    batches: list[DownloadTask] = []
    units: list[tuple[str, int]] = []  # in turn, each with the room to reserve
    start: Start = Start()
    limited: bool = True  # by max_disk
    limit: int = 0  # 0 unless reads are released
    spare: int = 0  # beyond the limit, which is the part of max_disk that units take turns at
    stored: list[Returned] = []  # the results of the units that are skipped
    unit_of: dict[str, str] = {}  # by each `meta.id` and run; "" if there is nothing to release
    notes: list[str] = []
    warnings: list[str] = []


def units_of(tables: Tables, settings: Settings) -> list[Unit]:
    """Those that take room. The user's own reads do only if they are merged.

    A named sample is one unit, as a pipeline may wait for all its runs.
    """
    found = units(tables.resolution, tables.reader, settings, "name")
    return [unit for unit in found if unit.ids]


def keeping(settings: Settings) -> TaskPlan:
    """All reads stay. A task hands each run on as it arrives, so it can take several batches."""
    tables = Tables(settings)
    runs = tables.resolution.runs
    if settings.disk_limit:
        return TaskPlan(
            ready=tables.local(), batches=[DownloadTask("all")]
        )  # one task keeps the count
    batches = defaultdict[str, list[Run]](list)
    for run in sorted(runs, key=turn):
        batches[run.batch].append(run)
    tasks: list[list[str]] = []
    count = size = 0
    for id, members in batches.items():
        its_size = sum(run.size for run in members)
        count, size = count + len(members), size + its_size
        if not tasks or count > settings.batch_runs or size > settings.batch_gb * 1000 * MB:
            tasks.append([])
            count, size = len(members), its_size
        tasks[-1].append(id)
    named = [DownloadTask("-".join(dict.fromkeys([ids[0], ids[-1]])), ids) for ids in tasks]
    return TaskPlan(ready=tables.local(), batches=named, limited=False)


def releasing(folder: OutputDir, cache: Cache | None, settings: Settings, start: Start) -> TaskPlan:
    """The stored results of the units that are finished, and a turn for each of the others."""
    tables = Tables(settings)
    handovers, ours = Handovers(folder, tables), units_of(tables, settings)
    ids = {unit.id for unit in ours}
    own = [item for item in tables.local() if item.meta["id"] not in ids]
    plan, held = TaskPlan(ready=own, start=start), release.held(folder, cache, ours)
    left, gaps = [], incomplete_groups(tables.resolution, "name")
    for unit in ours:
        is_used = unit.id not in gaps and release.is_used(folder, unit, "nextflow")
        if is_used and (stored := handovers.results(unit, start)):
            plan.stored += stored
            if held[unit.id]:  # a kill came in the middle of its release
                release.release(folder, cache, unit)
        else:
            left.append(unit)
    if skipped := len(ours) - len(left):
        plan.notes.append(
            f"Skipping {skipped:,} of {len(ours):,} samples, which task '{start.task}' has finished"
        )
    again = [
        u.id for u in left if any(one.released for one in filter(None, map(folder.done, u.ids)))
    ]
    if again:
        advice = "" if start.task else ". To skip finished samples, set `task`"
        plan.notes.append(f"Fetching the released reads of {first_few(again)} again{advice}")
    plan.held = {unit.id: held[unit.id] for unit in left if held[unit.id]}
    plan.limit = Space(settings, folder, cache).usable_limit(sum(plan.held.values()))
    if plan.limit != settings.disk_limit:
        plan.warnings.append(
            f"The disk has room for only {size_text(plan.limit)}, so that is the limit"
        )
    settings = replace(settings, max_disk=f"{plan.limit}B")
    plan.spare = spare_room(ours, plan.limit)
    plan.limit -= plan.spare
    plan.units = [(u.id, room) for u, room in _in_turn(left, plan, folder, cache, settings)]
    plan.unit_of = _names(left, plan.ready)
    return plan


def _in_turn(
    left: list[Unit], plan: TaskPlan, folder: OutputDir, cache: Cache | None, settings: Settings
) -> Iterator[tuple[Unit, int]]:
    """Each unit with its room. What is on disk comes first, since using it makes room."""
    begun, fresh, reserved = [], [], 0
    for unit in sorted(left, key=lambda unit: turn(unit.runs[0])):
        peak = min(unit.peak, plan.limit)
        if unit.id in plan.held and release.is_in_place(folder, unit):
            yield unit, plan.held[unit.id]
        elif refusal(unit, settings):
            yield unit, 0
        elif unit.id in plan.held and reserved + peak <= plan.limit:
            begun.append((unit, peak))
            reserved += peak
        else:
            if plan.held.pop(unit.id, 0):  # under a higher limit, more was begun than can finish
                release.discard(folder, cache, unit)
            fresh.append((unit, peak))
    yield from begun + fresh


def turn(run: Run) -> tuple[int, str, str]:
    """As in the manifest's batches, with the runs of a sample next to each other."""
    return len(run.batch), run.batch, run.name or run.sample


def _names(left: list[Unit], ready: list[Item]) -> dict[str, str]:
    names = {item.meta["id"]: "" for item in ready}
    return names | {id: unit.id for unit in left for id in (unit.id, *unit.ids)}
