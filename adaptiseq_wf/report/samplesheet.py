"""Samplesheets: a row for each run or merge group, in the columns of the next pipeline."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from adaptiseq_wf.inputs.tables import column_name
from adaptiseq_wf.model.flags import lacks_reads
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.samples import NAME_COLUMN, NamedSample, is_local
from adaptiseq_wf.report.nf_core import BARCODE, RULES, Row, rows_for
from adaptiseq_wf.report.read_files import ReadFiles, all_reads

__all__ = ["PIPELINES", "ReadFiles", "Sheet", "all_reads", "pipeline_of"]

DEFAULT_COLUMNS = (
    "sample,fastq_1,fastq_2,fastq_unpaired,fastq_other,run_accession,experiment_accession,"
    "sample_accession,study_accession,geo_sample,instrument_platform,organism,sample_title"
)
PARTIAL = "partial"  # the last of our columns, if a sample is cut by --first-reads or --first-runs
GONE = "the local reads are no longer there"
PIPELINES = {name: rules.columns for name, rules in RULES.items()}
# These columns identify a row's reads, while a user's column has one value for a whole sample.
_NEVER_REPLACED = (
    *("sampleid", "forwardreads", "reversereads", "short_reads_1", "short_reads_2", "lane"),
    *("run", "run_accession", "fastq_unpaired", "fastq_other", BARCODE, PARTIAL),
)


class Sheet(Struct, frozen=True):
    """The reads that may get a row, for the files in `folder`."""

    reads: Iterable[ReadFiles]  # which is gone through several times
    folder: Path
    pipeline: str | None = None
    samples: Sequence[NamedSample] = ()

    def table(self) -> tuple[list[str], Iterator[Row]]:
        """The user's own columns fill those of the same name, and the rest of them come last."""
        ours = (PIPELINES[self.pipeline] if self.pipeline else DEFAULT_COLUMNS).split(",")
        partial = {one.sample for one in self.reads if lacks_reads(one.id, one.flags)}
        ours += [BARCODE] * (self.pipeline == "cellranger" and any(r.barcodes for r in self.reads))
        ours += [PARTIAL] * bool(partial)
        titles = {column_name(title): title for title in ours}
        retitled: dict[str, str] = {}
        samples = {sample.name: sample for sample in self.samples}

        def cells(reads: ReadFiles) -> Row:
            return samples[reads.sample].cells_for(reads.runs) if reads.sample in samples else {}

        given = [title for sample in self.samples for title in sample.columns]
        given += (title for reads in (self.reads if samples else ()) for title in cells(reads))
        for title in dict.fromkeys(given):
            name = column_name(title)
            ending = "_attribute" * (name in _NEVER_REPLACED and titles.get(name) in ours)
            retitled[title] = titles.setdefault(name + ending, title + ending)

        def filled(reads: ReadFiles, row: Row) -> Row:
            mark = {PARTIAL: str(reads.sample in partial).lower()} if partial else {}
            return row | mark | {retitled[t]: value for t, value in cells(reads).items() if value}

        return list(titles.values()), (filled(*pair) for pair in self._rows_and_obstacles()[0])

    def left_out(self, runs: Iterable[Run]) -> dict[str, str]:
        """The `runs` that get no row, each with the reason. A pipeline may refuse the folder."""
        obstacles = self._rows_and_obstacles()[1]
        reasons = {r.accession: GONE if is_local(r.accession) else "not delivered" for r in runs}
        for reads in self.reads:
            reasons.update((run.accession, obstacles.get(reads.id, "")) for run in reads.runs)
        return {accession: reason for accession, reason in reasons.items() if reason}

    def _rows_and_obstacles(self) -> tuple[Iterable[tuple[ReadFiles, Row]], dict[str, str]]:
        folder = self.folder.absolute()
        empty = {
            one.id: "it holds only index reads" if one.is_index_run else "no FASTQ files"
            for one in self.reads
            if not (one.lanes or one.further)
        }
        usable = (reads for reads in self.reads if reads.id not in empty)
        if not self.pipeline:
            return ((reads, row) for reads in usable for row in _rows(reads, folder)), empty
        rows, reasons = rows_for(self.pipeline, list(usable), folder)
        return rows, empty | reasons


def pipeline_of(sheet: str) -> str | None:
    """The pipeline whose columns a sheet of ours has, for a folder that has not noted it."""
    header = sheet.partition("\n")[0]
    return next((name for name, columns in reversed(PIPELINES.items()) if columns == header), None)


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
            "fastq_other": "" if number else paths(*reads.further, *reads.barcodes, *reads.index),
            "run_accession": joined(lambda run: [run.accession]),
            "experiment_accession": joined(lambda run: [run.experiment]),
            "sample_accession": joined(lambda run: [run.sample]),
            "study_accession": joined(lambda run: [run.study]),
            "geo_sample": joined(lambda run: run.geo_samples),
            "instrument_platform": joined(lambda run: [run.platform]),
            "organism": joined(lambda run: [run.organism]),
            "sample_title": joined(lambda run: [run.sample_title]),
        }
