"""Samplesheets: a row for each run or merge group, in the columns of the next pipeline."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from adaptiseq_wf.inputs.tables import column_name, table_text
from adaptiseq_wf.model.flags import lacks_reads
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Delivery
from adaptiseq_wf.model.samples import NAME_COLUMN, NamedSample, is_local
from adaptiseq_wf.report.nf_core import RULES, Row, rows_for
from adaptiseq_wf.report.read_files import ReadFiles, all_reads

__all__ = ["PIPELINES", "ReadFiles", "all_reads", "left_out", "pipeline_of", "samplesheet_text"]

DEFAULT_COLUMNS = (
    "sample,fastq_1,fastq_2,fastq_unpaired,fastq_other,run_accession,experiment_accession,"
    "sample_accession,study_accession,geo_sample,instrument_platform,organism,sample_title"
)
PARTIAL = "partial"  # the last of our columns, if a sample is cut by --first-reads or --first-runs
GONE = "the local reads are no longer there"
PIPELINES = {name: rules.columns for name, rules in RULES.items()}
# They say which reads a row is, and a column of the user's holds one value for a whole sample.
_NEVER_REPLACED = (
    *("sampleid", "forwardreads", "reversereads", "short_reads_1", "short_reads_2", "lane"),
    *("run", "run_accession", "fastq_unpaired", "fastq_other", PARTIAL),
)


def samplesheet_text(
    runs: Sequence[Run],
    deliveries: Mapping[str, Delivery] | None,
    folder: Path,
    pipeline: str | None = None,
    samples: Sequence[NamedSample] = (),
) -> str:
    """Describe what was delivered to `folder` or, if `deliveries` is None, what is expected."""
    return table_text(*samplesheet_rows(runs, deliveries, folder, pipeline, samples), ",")


def samplesheet_rows(
    runs: Sequence[Run],
    deliveries: Mapping[str, Delivery] | None,
    folder: Path,
    pipeline: str | None,
    samples: Sequence[NamedSample],
) -> tuple[list[str], list[Row]]:
    """The user's own columns fill those of the same name, and the rest of them come last."""
    found = all_reads(runs, deliveries)
    rows, _ = _sheet(found, folder.absolute(), pipeline)
    ours = (PIPELINES[pipeline] if pipeline else DEFAULT_COLUMNS).split(",")
    if partial := {reads.sample for reads in found if lacks_reads(reads.id, reads.flags)}:
        ours.append(PARTIAL)
        rows = [row | {PARTIAL: str(row[NAME_COLUMN] in partial).lower()} for row in rows]
    titles = {column_name(title): title for title in ours}
    own: dict[str, Row] = {}
    for sample in samples:
        for title, value in sample.columns.items():
            name = column_name(title)
            if name in _NEVER_REPLACED and titles.get(name) in ours:
                name, title = f"{name}_attribute", f"{title}_attribute"
            title = titles.setdefault(name, title)
            if value:
                own.setdefault(sample.name, {})[title] = value
    return list(titles.values()), [row | own.get(row[NAME_COLUMN], {}) for row in rows]


def pipeline_of(sheet: str) -> str | None:
    """The pipeline whose columns a sheet of ours has, for a folder that has not noted it."""
    header = sheet.partition("\n")[0]
    return next((name for name, columns in reversed(PIPELINES.items()) if columns == header), None)


def left_out(
    runs: Sequence[Run],
    deliveries: Mapping[str, Delivery] | None,
    pipeline: str | None = None,
    folder: Path = Path("/"),
) -> dict[str, str]:
    """The runs that get no row, each with the reason. A pipeline may refuse `folder`'s path."""
    found = all_reads(runs, deliveries)
    _, obstacles = _sheet(found, folder.absolute(), pipeline)
    reasons = {run.accession: GONE if is_local(run.accession) else "not delivered" for run in runs}
    for reads in found:
        reasons.update((run.accession, obstacles.get(reads.id, "")) for run in reads.runs)
    return {accession: reason for accession, reason in reasons.items() if reason}


def _sheet(
    found: list[ReadFiles], folder: Path, pipeline: str | None
) -> tuple[list[Row], dict[str, str]]:
    empty = {reads.id: "no FASTQ files" for reads in found if not (reads.lanes or reads.further)}
    usable = [reads for reads in found if reads.id not in empty]
    if not pipeline:
        return [row for reads in usable for row in _rows(reads, folder)], empty
    rows, reasons = rows_for(pipeline, usable, folder)
    return rows, empty | reasons


def _rows(reads: ReadFiles, folder: Path) -> Iterator[Row]:
    """A row a lane. The files that belong to no lane are on the first."""

    def paths(*names: str) -> str:
        return ";".join(str(folder / name) for name in names if name)

    joined = reads.joined
    for number, (first, second) in enumerate(reads.lanes or [("", "")]):
        yield {
            **dict.fromkeys(("sample", NAME_COLUMN), reads.sample),
            "fastq_1": paths(first),
            "fastq_2": paths(second),
            "fastq_unpaired": "" if number else paths(*reads.unpaired_files),
            "fastq_other": "" if number else paths(*reads.further, *reads.index),
            "run_accession": joined(lambda run: [run.accession]),
            "experiment_accession": joined(lambda run: [run.experiment]),
            "sample_accession": joined(lambda run: [run.sample]),
            "study_accession": joined(lambda run: [run.study]),
            "geo_sample": joined(lambda run: run.geo_samples),
            "instrument_platform": joined(lambda run: [run.platform]),
            "organism": joined(lambda run: [run.organism]),
            "sample_title": joined(lambda run: [run.sample_title]),
        }
