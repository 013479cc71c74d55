"""The download tasks of a pipeline's run and, where reads are released, what it can skip."""

from collections import defaultdict

from msgspec import Struct

from adaptiseq_wf.integrations.nextflow.handover import Handovers, Returned, Start
from adaptiseq_wf.integrations.nextflow.items import Item
from adaptiseq_wf.integrations.nextflow.tables import Tables
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.settings import MB, Settings
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.pipeline.cleanup import collect
from adaptiseq_wf.pipeline.make.alternatives import full_copies, lack_real_qualities
from adaptiseq_wf.pipeline.plan.on_disk import bytes_on_disk
from adaptiseq_wf.pipeline.plan.units import Unit, outputs_of, plan
from adaptiseq_wf.pipeline.resolve.groups import incomplete_groups
from adaptiseq_wf.store.holds import Holds
from adaptiseq_wf.system.threads import run_to_end


class DownloadTask(Struct, frozen=True):
    id: str
    batches: list[str] = []  # of the manifest; with none, one task delivers all


class TaskPlan(Struct, kw_only=True):
    ready: list[Item]
    batches: list[DownloadTask] = []
    limited: bool = True  # by max_disk
    warnings: list[str] = []
    # The rest is for a pipeline that releases reads.
    start: Start = Start()
    units: list[str] = []  # in turn
    begun: list[str] = []  # those that have something on disk already
    stored: list[Returned] = []  # the results of the units that are skipped
    unit_of: dict[str, str] = {}  # by each `meta.id` and run; "" if there is nothing to release
    notes: list[str] = []


def units_of(tables: Tables, settings: Settings) -> list[Unit]:
    """Those that take room. The user's own reads do only if they are merged.

    A named sample is one unit, as a pipeline may wait for all its runs.
    """
    return [unit for unit in plan(tables.resolution, settings) if unit.ids]


def keeping(holds: Holds, settings: Settings) -> TaskPlan:
    """All reads stay. A task hands each run on as it arrives, so it can take several batches."""
    tables = Tables(settings)
    Handovers(holds, tables, settings).withdraw_results(units_of(tables, settings))
    runs = tables.resolution.runs
    if settings.disk_limit:  # One task keeps the count.
        return TaskPlan(ready=tables.local(), batches=[DownloadTask("all")])
    batches = defaultdict[str, list[Run]](list)
    for run in sorted(runs, key=turn):
        batches[run.batch].append(run)
    tasks: list[list[str]] = []
    count = size = 0
    for id, members in batches.items():
        its_size = sum(run.size for run in members)
        count, size = count + len(members), size + its_size
        if not tasks or count > settings.runs_in_a_batch or size > settings.batch_gb * 1000 * MB:
            tasks.append([])
            count, size = len(members), its_size
        tasks[-1].append(id)
    named = [DownloadTask("-".join(dict.fromkeys([ids[0], ids[-1]])), ids) for ids in tasks]
    return TaskPlan(ready=tables.local(), batches=named, limited=False)


def releasing(holds: Holds, settings: Settings, start: Start) -> TaskPlan:
    """The stored results of the units that are finished, and a turn for each of the others."""
    folder, tables = holds.folder, Tables(settings)
    handovers, units = Handovers(holds, tables, settings), units_of(tables, settings)
    ids, gaps = {unit.id for unit in units}, incomplete_groups(tables.resolution, "name")
    own = [item for item in tables.local() if item.meta["id"] not in ids]
    found = TaskPlan(ready=own, start=start, unit_of={item.meta["id"]: "" for item in own})
    flat = lack_real_qualities(tables.resolution.runs, folder, settings)
    better = (
        {run.accession for run in run_to_end(full_copies(flat, settings)).runs} if flat else set()
    )
    again = []
    for unit in sorted(units, key=lambda unit: turn(unit.runs[0])):
        is_sound = unit.id not in gaps and better.isdisjoint(unit.ids)
        if is_sound and (stored := handovers.skip(unit, start)):
            found.stored += stored
            continue
        found.units.append(unit.id)
        found.unit_of |= dict.fromkeys((unit.id, *unit.ids), unit.id)
        if bytes_on_disk(folder, holds.cache, outputs_of([unit], folder, settings)):
            found.begun.append(unit.id)
        elif any(map(folder.is_released, unit.ids)):
            again.append(unit.id)
    collect(folder, holds.cache)  # A kill may have come in the middle of a release.
    if skipped := len(units) - len(found.units):
        found.notes.append(
            f"Skipping {skipped:,} of {len(units):,} samples: task '{start.task}' has finished them"
        )
    if again:
        advice = "" if start.task else ". To skip finished samples, set `task`"
        found.notes.append(f"Fetching the released reads of {first_few(again)} again{advice}")
    return found


def turn(run: Run) -> tuple[int, str, str]:
    """As in the manifest's batches, with the runs of a sample next to each other."""
    return len(run.batch), run.batch, run.name or run.sample
