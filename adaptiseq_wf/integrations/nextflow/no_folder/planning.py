"""The first task: it looks everything up, and gives an order for each unit."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from adaptiseq_wf.integrations.nextflow import steps
from adaptiseq_wf.integrations.nextflow.items import items_of, meta_of
from adaptiseq_wf.integrations.nextflow.meta_columns import META_COLUMNS, MetaColumns
from adaptiseq_wf.integrations.nextflow.no_folder.messages import Order, Outcome, Plan, State, Task
from adaptiseq_wf.integrations.nextflow.settings import for_task
from adaptiseq_wf.model.accessions import Request
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.events import Listener
from adaptiseq_wf.model.flags import CUT_FLAGS
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.samples import is_local, local_deliveries
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.folder.descriptions import add_descriptions
from adaptiseq_wf.pipeline.folder.documents import open_folder
from adaptiseq_wf.pipeline.plan import units
from adaptiseq_wf.pipeline.resolve.attributes import ATTRIBUTES
from adaptiseq_wf.pipeline.resolve.groups import incomplete_groups
from adaptiseq_wf.pipeline.resolve.resolution import RESOLUTION, Resolution, stored_resolution
from adaptiseq_wf.pipeline.resolve.selection import kept_by_sheet
from adaptiseq_wf.store import keys


async def plan(
    request: Request,
    settings: Settings,
    listener: Listener,
    earlier: State,
    repeated: Sequence[Outcome],
    wanted: MetaColumns,
) -> Plan:
    """`repeated` are the outcomes that were not final, since the `earlier` state was made."""
    settings, folder = for_task(settings), open_folder(Path(settings.output), listener)
    earlier.restore(folder.state_dir)
    # A run that has failed is looked up again, as its files may have moved.
    folder.log_failures([one for old in repeated for one in old.result.failed])
    await steps.resolve(request, settings, listener, wanted, resume=True)
    folder = open_folder(Path(settings.output), listener)
    await add_descriptions(folder, settings, listener)
    attempts = earlier.attempts | {old.id: earlier.attempts.get(old.id, 0) + 1 for old in repeated}
    # Without this task's paths, the same answers give the same state, and the tables stay cached.
    found = stored_resolution(folder)
    samples = [replace(sample, sheet="") for sample in found.samples]
    files = {RESOLUTION: replace(found, request_key="", samples=samples).encoded().decode()}
    paths = (folder.state_dir / name for name in (ATTRIBUTES, META_COLUMNS))
    files |= {path.name: path.read_text("utf-8") for path in paths if path.exists()}
    return _plan(found, settings, State(files, attempts), MetaColumns.load(folder.state_dir))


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
    return _plan(Resolution(runs=runs, samples=list(kept.values())), merging, State(), wanted)


def _plan(found: Resolution, settings: Settings, state: State, columns: MetaColumns) -> Plan:
    samples, by = {sample.name: sample for sample in found.samples}, settings.merge
    gaps = incomplete_groups(found, by) if by else {}
    settings_key = keys.digest(keys.resolve_key(settings), settings.skip_md5)
    tasks, own = [], list[Run]()
    # The largest go first, so that the last tasks end together.
    for unit in sorted(units.plan(found, settings, by or "run"), key=lambda u: -_size(u.runs)):
        if not unit.ids:
            own += unit.runs
        elif unit.id not in gaps:
            runs = tuple(_for_order(run, unit.by) for run in unit.runs)
            order = Order(unit.id, runs, unit.by, settings_key, state.attempts.get(unit.id, 0))
            names = {run.name for run in unit.runs}
            sample = samples.get(names.pop()) if len(names) == 1 else None
            meta = meta_of(unit.id, unit.runs, sample, columns)
            local = [f.name for run in unit.runs if is_local(run.accession) for f in run.files]
            tasks.append(Task(unit.id, msgspec.json.encode(order).decode(), meta, local))
    ready = items_of(own, local_deliveries(own), samples, columns=columns)
    return Plan(tasks, ready, msgspec.json.encode(state).decode())


def _size(runs: Iterable[Run]) -> int:
    return sum(run.download_size for run in runs)


def _for_order(run: Run, by: str) -> Run:
    """`run` without what the rest of the request decides. The summary puts that back."""
    flags = tuple(flag for flag in run.flags if flag not in CUT_FLAGS)
    name = run.name if by == "name" else ""
    return replace(run, asked=(), geo_samples=(), batch="", name=name, flags=flags)
