"""Writing a folder's samplesheet, and the links that Cell Ranger wants. All calls block."""

import os
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from adaptiseq_wf.fastq.roles import as_single_cell
from adaptiseq_wf.inputs.tables import guard_notes, table_pieces
from adaptiseq_wf.model.file_names import is_index_run
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Delivery
from adaptiseq_wf.model.samples import NamedSample, short_id
from adaptiseq_wf.pipeline.resolve.groups import biological_difference, incomplete_groups
from adaptiseq_wf.pipeline.resolve.resolution import Resolution
from adaptiseq_wf.report.pipelines import BARCODE, BUILT_IN
from adaptiseq_wf.report.read_files import LazyReads
from adaptiseq_wf.report.samplesheet import ReadFiles, Sheet, all_reads, pipeline_of
from adaptiseq_wf.report.sheet_schema import Json
from adaptiseq_wf.report.target import Target, built_in, from_schema
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.disk import move_aside
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.output_reader import OutputDirReader

SAMPLESHEET, CELLRANGER = "samplesheet.csv", "cellranger"
_STATE = "samplesheet.json"
_LONG_SHEET = 10_000  # runs, beyond which memory counts for more than time


class _Written(Struct, omit_defaults=True):
    target: str | None = None  # several pipelines have the same columns
    links: list[str] = []
    merges: list[str] = []  # those that the folder had, the last one asked for at the end
    names_key: str = ""  # of the names that the user had given
    schema: Json | None = None  # a copy, since the user's file may move or be out of a job's reach


def _written(folder: OutputDirReader) -> _Written | None:
    try:
        return msgspec.json.decode((folder.state_dir / _STATE).read_bytes(), type=_Written)
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
        return None


def target_of(folder: OutputDir) -> Target | None:
    """The pipeline that the folder's sheet was last written for."""
    if not folder.is_ours(SAMPLESHEET):
        return None
    written = _written(folder)
    if written and written.schema:
        return from_schema(written.schema)
    name = (
        written.target if written else pipeline_of((folder.root / SAMPLESHEET).read_text("utf-8"))
    )
    return built_in(name) if name in BUILT_IN else None


def is_cellranger(target: Target | None) -> bool:
    return bool(target and target.name == CELLRANGER and not target.document)


def has_other_names(folder: OutputDir, samples: Sequence[NamedSample]) -> bool:
    """Whether the sheet was written before the user gave these names."""
    return (_written(folder) or _Written()).names_key not in ("", _names_key(samples))


def _names_key(samples: Sequence[NamedSample]) -> str:
    return keys.digest([(sample.name, sorted(sample.accessions)) for sample in samples])


def in_order_of_request(
    folder: OutputDirReader, runs: Iterable[Run], present: Iterable[Delivery] = ()
) -> dict[str, Delivery]:
    """The folder's deliveries, with the merges that were asked for most recently at the end.

    Those of the `present` request come last. Any that the last sheet did not know are newer.
    """
    found = folder.deliveries()
    if lacking := {run.accession for run in runs if folder.lacks_locked_copy(run)}:
        found = {id: one for id, one in found.items() if lacking.isdisjoint((id, *one.parts))}
    earlier = dict.fromkeys((_written(folder) or _Written()).merges)
    new = [id for id, one in found.items() if one.parts and id not in earlier]
    for id in (*earlier, *new, *(one.id for one in present if one.parts)):
        if id in found:
            found[id] = found.pop(id)
    return found


class SheetPlan(Struct, frozen=True):
    sheet: Sheet
    listed: int  # runs that get a row
    parts: dict[str, str]  # runs that get none as their sample lacks another, with the reason
    absent: dict[str, str]  # the others that get none
    merges: list[str]  # all that were delivered, in their order
    mixed: set[str]  # the merges that get no row, as they would hide a name or a condition


def plan_sheet(
    runs: Sequence[Run],
    deliveries: Mapping[str, Delivery] | None,
    target: Target | None,
    resolution: Resolution,
    folder: Path,
) -> SheetPlan:
    """For what was delivered to `folder` or, if `deliveries` is None, for what is expected."""
    find = LazyReads if len(runs) > _LONG_SHEET else all_reads
    merges = [one for one in (deliveries or {}).values() if one.parts]
    mixed = _mixed(merges, runs, resolution.samples) if merges else set()
    if deliveries and mixed:
        deliveries = {id: one for id, one in deliveries.items() if id not in mixed}
    if deliveries and target and target.single_cell:
        by_id = {run.accession: run for run in runs}
        atac = {r["run"] for r in resolution.metadata if r.get("library_strategy") == "ATAC-seq"}
        deliveries = {
            id: _as_single_cell(one, by_id, atac, folder) for id, one in deliveries.items()
        }
    found = find(runs, deliveries)
    if parts := _parts_of_samples(runs, found, target, resolution):
        runs = [run for run in runs if run.accession not in parts]
        found = find(runs, deliveries)  # a merge group may have held one of them
    sheet = Sheet(found, folder, target, resolution.samples)
    absent = sheet.left_out(runs)
    return SheetPlan(sheet, len(runs) - len(absent), parts, absent, [m.id for m in merges], mixed)


def _mixed(merges: list[Delivery], runs: Sequence[Run], samples: list[NamedSample]) -> set[str]:
    by_id, named = {run.accession: run for run in runs}, {one.name: one for one in samples}

    def is_mixed(parts: list[Run]) -> bool:
        names = {run.name for run in parts}
        own = (named[name] for name in names & named.keys())
        return len(names) > 1 or any(biological_difference(one, parts) for one in own)

    return {one.id for one in merges if is_mixed([by_id[id] for id in one.parts if id in by_id])}


def _as_single_cell(
    delivery: Delivery, runs: Mapping[str, Run], atac: set[str], folder: Path
) -> Delivery:
    """To ask for such a sheet is to say that the run has a barcode, whatever its label."""
    if not (run := runs.get((*delivery.parts, delivery.id)[0])):
        return delivery
    files = as_single_cell(run, delivery.files, folder)
    # Two genomic reads would pass for a barcode and its cDNA.
    lacks_barcode = run.accession in atac and not any(file.role == "barcode" for file in files)
    flags = (*delivery.flags, *[Flag.READ_MISSING] * (lacks_barcode and not is_index_run(files)))
    return replace(delivery, files=files, flags=flags)


def _parts_of_samples(
    runs: Sequence[Run], found: Iterable[ReadFiles], target: Target | None, resolution: Resolution
) -> dict[str, str]:
    """The runs that get no row because their sample lacks another, each with the reason.

    A pipeline would take the rest for the whole sample. Our own columns list all unnamed runs.
    """
    if not (target or resolution.samples or any(run.name for run in runs)):
        return {}
    present = {
        run.accession
        for reads in found
        for run in reads.runs
        if reads.lanes or reads.further or reads.is_index_run or not run.name
    }
    lost = {
        run.label: f"{run.label} is not whole: it lacks the FASTQ of {short_id(run.accession)}"
        for run in runs
        if run.accession not in present and (run.name or target)
    }
    names = {sample.name for sample in resolution.samples}
    gaps = incomplete_groups(resolution, "name") if names else {}
    lost |= {id: f"{id} is not whole: {gap.message}" for id, gap in gaps.items() if id in names}
    return {r.accession: lost[r.label] for r in runs if r.label in lost and r.accession in present}


def write_samplesheet(folder: OutputDir, sheet: Sheet, merges: list[str]) -> None:
    rows: Iterable[dict[str, str]]
    (columns, rows), target = sheet.table(), sheet.pipeline
    with folder.locked():
        before = _written(folder) or _Written()
        links = before.links
        if is_cellranger(target):
            rows = list(rows)
            links = _link_for_cellranger(folder, rows, links)
        elif links and (folder.root / CELLRANGER).is_dir():  # or a name may lead to other reads
            _, lanes = replace(sheet, pipeline=built_in(CELLRANGER)).table()
            links = _link_for_cellranger(folder, lanes, links)
        name, schema = (target.name, target.document) if target else (None, None)
        now = _Written(name, links, merges, _names_key(sheet.samples), schema)
        if now != before:
            folder.write_state(_STATE, msgspec.json.encode(now))
        changed: set[str] = set()
        folder.write(SAMPLESHEET, table_pieces(columns, rows, ",", changed))
    for note in guard_notes(SAMPLESHEET, changed):
        folder.notify(note)


def _link_for_cellranger(
    folder: OutputDir, rows: Iterable[dict[str, str]], earlier: list[str]
) -> list[str]:
    """Each row of a sample becomes a lane, and is changed to name its links."""
    place, lanes, links = (folder.root / CELLRANGER).absolute(), Counter[str](), {}
    place.mkdir(exist_ok=True)
    for row in rows:
        lanes[row["sample"]] += 1
        # Cell Ranger ATAC wants the barcode between the genomic reads.
        columns = [column for column in ("fastq_1", BARCODE, "fastq_2") if row.get(column)]
        for read, column in enumerate(columns, 1):
            name = f"{row['sample']}_S1_L{lanes[row['sample']]:03}_R{read}_001.fastq.gz"
            path = Path(row[column])
            links[name] = os.path.relpath(path.parent.resolve() / path.name, place.resolve())
            row[column] = str(place / name)
    for name in sorted({*earlier, *links}):
        link = place / name
        if link.is_symlink() and str(link.readlink()) == links.get(name):
            continue
        if link.is_symlink() and name in earlier:
            link.unlink()
        elif name in links and os.path.lexists(link):
            folder.notify(f"{link} was in the way; it is kept as {move_aside(link).name}")
        if name in links:
            link.symlink_to(links[name])
    return sorted(links)
