"""The task of the plain module: one sample's accessions in, its files sorted by channel out."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from adaptiseq_wf.inputs.request import whole_request
from adaptiseq_wf.inputs.tables import table_pieces
from adaptiseq_wf.integrations.nextflow.items import Meta, items_of, meta_of
from adaptiseq_wf.integrations.nextflow.settings import for_task, require_lasting_lock, share
from adaptiseq_wf.integrations.nextflow.steps import keeping_notices, told_changes
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.events import Listener
from adaptiseq_wf.model.results import Result
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.pipeline.fetch import fetch_request
from adaptiseq_wf.pipeline.make.doubts import as_final
from adaptiseq_wf.pipeline.resolve.lock_entries import writes_lock
from adaptiseq_wf.report.read_files import all_reads


async def fetch(
    name: str, settings: Settings, listener: Listener, at_once: int
) -> tuple[Result, Meta]:
    """The files go to the folders reads/, unpaired/ and other/, and the tables stay in `output`."""
    settings = share(for_task(settings), settings.input, at_once)
    require_lasting_lock(settings)
    inputs, notices = settings.input, list[str]()
    listener = keeping_notices(listener, notices)
    if settings.merge == "name":
        rows = [{"sample": name, "accession": accession} for accession in inputs]
        Path("meta-id.csv").write_bytes(b"".join(table_pieces(["sample", "accession"], rows, ",")))
        settings, inputs = replace(settings, samples="meta-id.csv"), ()
    request = whole_request(inputs, settings)
    result = as_final(await fetch_request(request, settings, listener))
    if not result.ok:
        return result, {}
    delivered = {one.id: one for one in result.delivered}
    items = items_of(result.runs, delivered)
    if not items:
        raise InputError(f"{name} has no runs")
    with_reads = [item for item in items if item.reads]
    has_barcode = {"has_barcode" in item.meta for item in with_reads}
    if len(has_barcode) > 1:
        raise InputError(f"only some runs of {name} have scATAC's barcode read; fetch them apart")
    unplaced = [one.id for one in all_reads(result.runs, delivered) if one.further]
    if unplaced and with_reads:
        raise InputError(
            f"{name} would reach `reads` without {first_few(unplaced)}, "
            "whose files are not one FASTQ file or a pair; fetch them apart"
        )
    single = [str(item.meta["id"]) for item in with_reads if item.meta["single_end"]]
    if 0 < len(single) < len(with_reads):
        raise InputError(
            f"{name} has paired runs and single-end ones ({first_few(single)}), which `reads` "
            "cannot hold together; fetch them apart, or use the subworkflow"
        )
    channels: dict[str, list[str]] = {"reads": [], "unpaired": [], "other": []}
    for item in items:
        channels["reads"] += item.reads
        channels["unpaired"] += item.unpaired
        channels["other"] += item.other
    for channel, names in channels.items():
        _move(names, Path(result.output), Path(channel), keep_order=channel == "reads")
    meta = meta_of(name, result.runs, None) | {"single_end": bool(single)}
    meta |= {"has_barcode": True} if True in has_barcode else {}
    if settings.lock:  # The module takes this out of meta.
        meta["lock"] = {
            "path": settings.lock,
            "accessions": list(request.accessions),
            "is_written": writes_lock(settings),
            "notes": [*notices, *told_changes(result.changes)],
        }
    return result, meta


def _move(names: Sequence[str], source: Path, target: Path, *, keep_order: bool) -> None:
    """Nextflow sorts outputs by name, so files are numbered if that would part or swap mates."""
    target.mkdir(exist_ok=True)
    is_numbered = keep_order and list(names) != sorted(names)
    for number, name in enumerate(names, 1):
        prefix = f"{number:0{len(str(len(names)))}}_" if is_numbered else ""
        (source / name).rename(target / f"{prefix}{name}")
