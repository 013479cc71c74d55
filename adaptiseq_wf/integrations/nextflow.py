"""The work of the Nextflow modules that no public command does. All is on one output folder."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from adaptiseq_wf.fastq import merge
from adaptiseq_wf.inputs.request import whole_request
from adaptiseq_wf.inputs.tables import column_name
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.events import Listener
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Delivery
from adaptiseq_wf.model.samples import NamedSample, local_deliveries, short_id
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.attributes import KnownAttributes
from adaptiseq_wf.pipeline.documents import open_folder
from adaptiseq_wf.pipeline.merging import merge_key_of
from adaptiseq_wf.pipeline.requests import look_up
from adaptiseq_wf.pipeline.resolution import stored_resolution
from adaptiseq_wf.pipeline.run_plan import settled
from adaptiseq_wf.pipeline.selection import require_names
from adaptiseq_wf.pipeline.sync_outdir import replace_request
from adaptiseq_wf.report.nf_core import is_mostly_paired
from adaptiseq_wf.report.samplesheet import ReadFiles, all_reads
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.output_reader import OutputDirReader


async def resolve(settings: Settings, listener: Listener, *, resume: bool, start: Path) -> None:
    if settings.dry_run or settings.metadata:
        raise InputError("dry_run and metadata are settings of the command, not of the pipeline")
    request, settings = whole_request(settings.input, settings, start), settings.for_pipeline()
    require_names(settings, request.samples)
    folder = open_folder(Path(settings.output), listener)
    folder.require_layout("flat")
    earlier, attributes = stored_resolution(folder), KnownAttributes(folder, again=not resume)
    found = await look_up(
        request, earlier, folder, settings, listener, attributes, again=not resume
    )
    attributes.save()
    replace_request(folder, found, settings)


def reads(runs: list[Run], settings: Settings, *, merged: bool, local: bool) -> dict[str, Any]:
    """The reads that are ready, with the `local` ones, and the runs that wait for conversion."""
    folder = Path(settings.output).absolute()
    reader = OutputDirReader(folder)
    delivered, to_convert = {}, []
    for run in runs:
        plan = settled(reader, run, settings, converted=False)
        if plan and plan.delivery and reader.is_logged(run.accession, plan.output_key):
            if keys.plain(plan.output_key) == keys.output_keys(plan.run)[-1]:
                delivered[run.accession] = plan.delivery
            else:
                to_convert.append(run.accession)
    resolution = stored_resolution(reader)
    own = resolution.local if local else []
    runs, delivered = runs + own, delivered | local_deliveries(own)
    if merged:
        groups = merge.plan(runs, settings.merge or "", delivered)[0]
        made = {group.id: merge_key_of(group, delivered) for group in groups}
        logged = (reader.made(key) for id, key in made.items() if reader.is_logged(id, key))
        delivered = {one.id: one for one in logged if one}
        delivered |= {} if settings.merge == "name" else local_deliveries(own)
    samples = {sample.name: sample for sample in resolution.samples}
    ready = [
        _item(one, delivered[one.id], folder, samples.get(one.sample))
        for one in all_reads(runs, delivered)
        if one.id in delivered
    ]
    return {"ready": ready, "to_convert": to_convert}


def _item(
    reads: ReadFiles, delivery: Delivery, folder: Path, sample: NamedSample | None
) -> dict[str, Any]:
    # Among further read files, the first two need not be the mates.
    lanes = [] if reads.further else reads.lanes
    mates, unpaired = [name for lane in lanes for name in lane if name], reads.unpaired_files
    if lanes and not is_mostly_paired(reads) and unpaired:  # as in ancient DNA
        lanes, mates, unpaired = [(unpaired[0], "")], unpaired, []
    unpaired = unpaired if mates else []
    other = sorted(file.name for file in delivery.files if file.name not in mates + unpaired)
    meta = _meta(reads, bool(lanes) and not lanes[0][1], sample)
    files = {"reads": mates, "unpaired": unpaired, "other": other}
    paths = {kind: [str(folder / name) for name in names] for kind, names in files.items()}
    return {"meta": meta, **paths}


def _meta(reads: ReadFiles, single_end: bool, sample: NamedSample | None) -> dict[str, Any]:
    """Nextflow hashes it, so it holds nothing that depends on the other samples of the request."""

    def joined(values: Iterable[str]) -> str:
        return ";".join(sorted({*values} - {""}))

    runs = reads.runs
    asked = (id for run in runs for id in run.asked if not sample or id in sample.accessions)
    meta: dict[str, Any] = {"id": sample.name if sample else reads.id, "single_end": single_end}
    for level in ("experiment", "sample", "study"):
        meta[level] = joined(getattr(run, level) for run in runs)
    meta["run"] = joined(short_id(run.accession) for run in runs)
    meta["geo_sample"] = joined(name for run in runs for name in run.geo_samples)
    meta["accession"] = joined(asked)
    for title, value in sample.columns.items() if sample else ():
        key = column_name(title)
        meta[f"{key}_attribute" if key in meta else key] = value
    return meta
