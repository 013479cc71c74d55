"""The task of one unit: it downloads, converts and merges in its own folder."""

import time
from pathlib import Path

from msgspec.structs import replace

from adaptiseq_wf.integrations.nextflow.items import items_of
from adaptiseq_wf.integrations.nextflow.no_folder.locking import LockedRuns
from adaptiseq_wf.integrations.nextflow.no_folder.messages import Order, Outcome
from adaptiseq_wf.integrations.nextflow.settings import for_task, share
from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.model.events import Listener
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.results import Failure, Result
from adaptiseq_wf.model.samples import NamedSample, is_local
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.job import Mode
from adaptiseq_wf.pipeline.plan.units import Unit
from adaptiseq_wf.pipeline.resolve.resolution import Resolution
from adaptiseq_wf.pipeline.steps import run_units
from adaptiseq_wf.store.checksums import known_md5s
from adaptiseq_wf.store.output_reader import OutputDirReader


async def fetch(
    order: Order, locked: LockedRuns, settings: Settings, listener: Listener, at_once: int
) -> Outcome:
    """The unit's files end up in the current folder. `at_once` such tasks share the hosts."""
    if unknown := locked.unknown(order.runs):
        why = "its task has left Nextflow's cache; the next -resume fetches the locked files"
        result = Result(
            output="", failed=[Failure(id, Cause.NOT_DOWNLOADED, why) for id in unknown]
        )
        return Outcome(order.id, [], result, time.time(), is_final=False)
    unit = Unit.of(order.id, tuple(map(locked.applied, order.runs)), order.by)
    settings = share(for_task(settings), (run.accession for run in unit.runs), at_once)
    local = tuple(run for run in unit.runs if is_local(run.accession))
    samples = [NamedSample(name=unit.id, local=local)] if local else []
    resolution = Resolution(runs=unit.fetched, samples=samples)
    result = await run_units([unit], resolution, settings, listener, Mode())
    reader = OutputDirReader(Path(result.output))
    result.runs = [reader.as_delivered(run) for run in result.runs]
    sources = {run.accession: run.source for run in order.runs}
    has_switched = any(run.source != sources[run.accession] for run in result.runs)
    delivered = {one.id: one for one in result.delivered}
    is_whole = result.ok and delivered.keys() >= set(unit.ids)
    md5s = known_md5s(reader)
    for file in delivered[unit.id].files if is_whole else ():
        Path(result.output, file.name).rename(file.name)
    items = items_of(unit.runs, delivered) if is_whole else []
    may_improve = any(Flag.QUALITIES_UNCHECKED in one.flags for one in result.delivered)
    is_final = is_whole and not may_improve
    return Outcome(
        unit.id, items, replace(result, output=""), time.time(), is_final, has_switched, md5s
    )
