"""The first task: it looks everything up, and gives an order for each unit."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from adaptiseq_wf.integrations.nextflow import steps
from adaptiseq_wf.integrations.nextflow.items import items_of, meta_of
from adaptiseq_wf.integrations.nextflow.meta_columns import META_COLUMNS, MetaColumns
from adaptiseq_wf.integrations.nextflow.no_folder.cached import (
    CachedTasks,
    for_order,
    order_to_give,
    remember,
)
from adaptiseq_wf.integrations.nextflow.no_folder.locking import LockedRuns
from adaptiseq_wf.integrations.nextflow.no_folder.messages import (
    Memory,
    Order,
    Outcome,
    Plan,
    State,
    Task,
)
from adaptiseq_wf.integrations.nextflow.settings import for_task
from adaptiseq_wf.model.accessions import Request
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.events import Listener
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.samples import is_local, local_deliveries
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.folder.descriptions import add_descriptions
from adaptiseq_wf.pipeline.folder.documents import open_folder
from adaptiseq_wf.pipeline.plan import units
from adaptiseq_wf.pipeline.resolve.attributes import ATTRIBUTES
from adaptiseq_wf.pipeline.resolve.groups import incomplete_groups
from adaptiseq_wf.pipeline.resolve.lock_entries import with_checksums
from adaptiseq_wf.pipeline.resolve.locked_request import unlocked
from adaptiseq_wf.pipeline.resolve.resolution import (
    RESOLUTION,
    Resolution,
    read_resolution,
    stored_resolution,
)
from adaptiseq_wf.pipeline.resolve.selection import kept_by_sheet
from adaptiseq_wf.store import keys


async def plan(
    request: Request,
    settings: Settings,
    listener: Listener,
    earlier: State,
    memory: Memory,
    outcomes: Sequence[Outcome],
    wanted: MetaColumns,
) -> Plan:
    """The `outcomes` have come since the `earlier` state and the `memory` were made."""
    settings, folder = for_task(settings), open_folder(Path(settings.output), listener)
    earlier.restore(folder.state_dir)
    shown = read_resolution(folder.state_dir / RESOLUTION) or Resolution()
    if memory.resolution:
        State({RESOLUTION: memory.resolution}).restore(folder.state_dir)
    remember(memory, outcomes)
    repeated = [one for one in outcomes if not one.is_final]
    # A run that has failed is looked up again, as its files may have moved.
    folder.log_failures([one for old in repeated for one in old.result.failed])
    cached = CachedTasks(folder.root, memory)
    said = await steps.resolve(request, settings, listener, wanted, resume=True, reader=cached)
    folder = open_folder(Path(settings.output), listener)
    columns = MetaColumns.load(folder.state_dir)
    again = settings.update_lock and not columns.needs_attributes
    await add_descriptions(folder, settings, listener, again=again)
    attempts = earlier.attempts | {old.id: earlier.attempts.get(old.id, 0) + 1 for old in repeated}
    # Without this task's paths, the same answers give the same state, and the tables stay cached.
    found = stored_resolution(folder)
    samples = [replace(sample, sheet="") for sample in found.samples]
    found = replace(found, request_key="", samples=samples)
    memory.resolution = found.encoded().decode()
    is_same = unlocked(replace(shown, choices=found.choices), cached) == unlocked(found, cached)
    files = {RESOLUTION: (is_same and earlier.files.get(RESOLUTION)) or memory.resolution}
    paths = (folder.state_dir / name for name in (ATTRIBUTES, META_COLUMNS))
    files |= {path.name: path.read_text("utf-8") for path in paths if path.exists()}
    return replace(_plan(found, settings, State(files, attempts), memory, columns), warnings=said)


def stub(request: Request, settings: Settings, wanted: MetaColumns) -> Plan:
    """With no look-up, each accession passes for one run, and only the sheet can fail a test."""
    if request.malformed:
        raise InputError(f"{request.malformed[0].id}: {request.malformed[0].detail}")
    names = {id: sample.name for sample in request.samples for id in sample.accessions}
    runs = [
        Run(accession=id, files=(), asked=(id,), name=names.get(id, ""), experiment=id)
        for id in request.accessions
    ]
    kept = {sample.name: sample for sample in kept_by_sheet(request)}
    ids = {id for sample in kept.values() for id in sample.accessions}
    runs = [run for run in runs if not run.name or run.accession in ids][: settings.first_runs]
    merging = replace(settings, merge="name" if settings.merge == "name" else None)
    found = Resolution(runs=runs, samples=list(kept.values()))
    return _plan(found, merging, State(), Memory(), wanted)


def _plan(
    found: Resolution, settings: Settings, state: State, memory: Memory, columns: MetaColumns
) -> Plan:
    samples, by = {sample.name: sample for sample in found.samples}, settings.merge
    gaps = incomplete_groups(found, by) if by else {}
    settings_key = keys.digest(keys.resolve_key(settings), settings.skip_md5)
    tasks, own, locked = [], list[Run](), dict[str, Run]()
    # The largest go first, so that the last tasks end together.
    for unit in sorted(units.plan(found, settings, by or "run"), key=lambda u: -_size(u.runs)):
        if not unit.ids:
            own += unit.runs
        elif unit.id not in gaps:
            order = _order(unit, settings_key, state, memory)
            locked |= _locked_copies(unit, memory)
            names = {run.name for run in unit.runs}
            sample = samples.get(names.pop()) if len(names) == 1 else None
            meta = meta_of(unit.id, unit.runs, sample, columns)
            local = [f.name for run in unit.runs if is_local(run.accession) for f in run.files]
            tasks.append(Task(unit.id, _json(order), meta, local))
    ready = items_of(own, local_deliveries(own), samples, columns=columns)
    comment = LockedRuns.of([memory.orders[task.id] for task in tasks], locked).comment()
    return Plan(tasks, ready, _json(state), _json(memory), comment)


def _order(unit: units.Unit, settings_key: str, state: State, memory: Memory) -> Order:
    """Give the unit's order, and note it in `state` and `memory`."""
    runs = tuple(for_order(run, unit.by) for run in unit.runs)
    order = Order(unit.id, runs, unit.by, settings_key, state.attempts.get(unit.id, 0))
    order = order_to_give(order, {run.accession for run in unit.runs if run.locked}, memory)
    if order != memory.orders.get(unit.id):
        memory.made.pop(unit.id, None)
    memory.orders[unit.id] = order
    if order.attempt:
        state.attempts[unit.id] = order.attempt
    return order


def _locked_copies(unit: units.Unit, memory: Memory) -> dict[str, Run]:
    lines = {id: one.delivery for id, one in memory.made.get(unit.id, {}).items()}
    runs = (for_order(run, unit.by) for run in unit.runs if run.locked)
    return {run.accession: with_checksums(run, lines.get(run.accession)) for run in runs}


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()


def _size(runs: Iterable[Run]) -> int:
    return sum(run.download_size for run in runs)
