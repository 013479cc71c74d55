"""Samplesheets: a row for each run or merge group, in the columns of the next pipeline."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from adaptiseq_wf.inputs.tables import table_text
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Delivery
from adaptiseq_wf.report.nf_core import RULES, Row, rows_for
from adaptiseq_wf.report.read_files import ReadFiles, all_reads

__all__ = ["PIPELINES", "ReadFiles", "all_reads", "left_out", "pipeline_of", "samplesheet_text"]

DEFAULT_COLUMNS = (
    "sample,fastq_1,fastq_2,fastq_unpaired,fastq_other,run_accession,experiment_accession,"
    "sample_accession,study_accession,geo_sample,instrument_platform,organism,sample_title"
)
PIPELINES = {name: rules.columns for name, rules in RULES.items()}


def samplesheet_text(
    runs: Sequence[Run],
    deliveries: Mapping[str, Delivery] | None,
    folder: Path,
    pipeline: str | None = None,
) -> str:
    """Describe what was delivered to `folder` or, if `deliveries` is None, what is expected."""
    rows, _ = _sheet(all_reads(runs, deliveries), folder.absolute(), pipeline)
    columns = (PIPELINES[pipeline] if pipeline else DEFAULT_COLUMNS).split(",")
    return table_text(columns, rows, ",")


def pipeline_of(sheet: str) -> str | None:
    """The pipeline whose columns a sheet of ours has."""
    header = sheet.partition("\n")[0]
    return next((name for name, columns in PIPELINES.items() if columns == header), None)


def left_out(
    runs: Sequence[Run],
    deliveries: Mapping[str, Delivery] | None,
    pipeline: str | None = None,
    folder: Path = Path("/"),
) -> dict[str, str]:
    """The runs that get no row, each with the reason. A pipeline may refuse `folder`'s path."""
    found = all_reads(runs, deliveries)
    _, obstacles = _sheet(found, folder.absolute(), pipeline)
    reasons = {run.accession: "not delivered" for run in runs}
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

    def joined(values: Iterable[str]) -> str:
        return ";".join(dict.fromkeys(filter(None, values)))

    runs = reads.runs
    for number, (first, second) in enumerate(reads.lanes or [("", "")]):
        yield {
            "sample": reads.sample,
            "fastq_1": paths(first),
            "fastq_2": paths(second),
            "fastq_unpaired": "" if number else paths(*reads.unpaired_files),
            "fastq_other": "" if number else paths(*reads.further, *reads.index),
            "run_accession": joined(run.accession for run in runs),
            "experiment_accession": joined(run.experiment for run in runs),
            "sample_accession": joined(run.sample for run in runs),
            "study_accession": joined(run.study for run in runs),
            "geo_sample": joined(name for run in runs for name in run.geo_samples),
            "instrument_platform": joined(run.platform for run in runs),
            "organism": joined(run.organism for run in runs),
            "sample_title": joined(run.sample_title for run in runs),
        }
