"""Samplesheets: a row for each run or merge group, in the columns of the next pipeline."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from adaptiseq_wf.inputs.tables import column_name
from adaptiseq_wf.model.flags import lacks_reads
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.samples import NamedSample, is_local
from adaptiseq_wf.report.nf_core import Row, Rows, rows_for
from adaptiseq_wf.report.pipelines import BUILT_IN
from adaptiseq_wf.report.read_files import ReadFiles, all_reads
from adaptiseq_wf.report.target import Target, squashed

__all__ = ["PIPELINES", "ReadFiles", "Sheet", "all_reads", "pipeline_of"]

DEFAULT_COLUMNS = (
    "sample,fastq_1,fastq_2,fastq_unpaired,fastq_other,run_accession,experiment_accession,"
    "sample_accession,study_accession,geo_sample,instrument_platform,organism,sample_title"
)
PARTIAL = "partial"  # the last of our columns, if a sample is cut by --first-reads or --first-runs
GONE = "the local reads are no longer there"
PIPELINES = {name: pipeline.header for name, pipeline in BUILT_IN.items()}
# These columns identify a row's reads, so a user's column of the same title gets another one.
_NEVER_REPLACED = ("sample", "run_accession", "fastq_unpaired", "fastq_other", PARTIAL)


class Sheet(Struct, frozen=True, dict=True):
    """The reads that may get a row, for the files in `folder`."""

    reads: Iterable[ReadFiles]  # which is gone through several times
    folder: Path
    pipeline: Target | None = None
    samples: Sequence[NamedSample] = ()

    def table(self) -> tuple[list[str], Iterator[Row]]:
        """The user's own columns fill those of the same name, and the rest of them come last."""
        rows: Iterable[tuple[ReadFiles, Row]]
        if target := self.pipeline:
            rows = self._fitted.rows
            used = {title for _, row in rows for title in row} - {*self._titles.values()}
            ours = [*target.header, *(title for title in target.schema.columns if title in used)]
        else:
            ours, folder = DEFAULT_COLUMNS.split(","), self.folder.absolute()
            rows = ((r, row | self._own(r)) for r in self._usable() for row in _rows(r, folder))
        partial = self._partial
        titles = list(dict.fromkeys([*ours, *[PARTIAL] * bool(partial), *self._titles.values()]))
        if target and target.schema.is_closed:
            titles = [title for title in titles if title in target.schema.columns]

        def marked(reads: ReadFiles, row: Row) -> Row:
            return row | {PARTIAL: str(reads.sample in partial).lower()} if partial else row

        return titles, (marked(*pair) for pair in rows)

    def left_out(self, runs: Iterable[Run]) -> dict[str, str]:
        """The `runs` that get no row, each with the reason. A pipeline may refuse the folder."""
        obstacles = self._fitted.reasons if self.pipeline else {}
        reasons = {r.accession: GONE if is_local(r.accession) else "not delivered" for r in runs}
        for reads in self.reads:
            why = obstacles.get(reads.id, "")
            if not (reads.lanes or reads.further):
                why = "it holds only index reads" if reads.is_index_run else "no FASTQ files"
            reasons.update((run.accession, why) for run in reads.runs)
        return {accession: reason for accession, reason in reasons.items() if reason}

    @property
    def has_refused_cells(self) -> bool:
        """Whether the pipeline refuses a value of the user's own."""
        return bool(self.pipeline) and self._fitted.refuses_own_cells

    def _usable(self) -> Iterator[ReadFiles]:
        return (reads for reads in self.reads if reads.lanes or reads.further)

    @cached_property
    def _fitted(self) -> Rows:
        assert self.pipeline
        return rows_for(self.pipeline, list(self._usable()), self.folder.absolute(), self._own)

    @cached_property
    def _partial(self) -> set[str]:
        return {one.sample for one in self.reads if lacks_reads(one.id, one.flags)}

    @cached_property
    def _samples(self) -> dict[str, NamedSample]:
        return {sample.name: sample for sample in self.samples}

    def _cells(self, reads: ReadFiles) -> Row:
        sample = self._samples.get(reads.sample)
        return sample.cells_for(reads.runs) if sample else {}

    def _own(self, reads: ReadFiles) -> Row:
        return {self._titles[title]: cell for title, cell in self._cells(reads).items() if cell}

    @cached_property
    def _titles(self) -> dict[str, str]:
        """For each title of the user's, the title that it has in this sheet."""
        given = dict.fromkeys(title for sample in self.samples for title in sample.columns)
        for reads in self.reads if self.samples else ():
            given |= dict.fromkeys(self._cells(reads))
        ours, fixed = DEFAULT_COLUMNS.split(","), [*_NEVER_REPLACED]
        if target := self.pipeline:
            ours, fixed = [*target.schema.columns], [target.sample, *target.row_ids, *target.files]
        ours += [PARTIAL] * bool(self._partial)
        exact = {column_name(title): title for title in ours}
        near = {squashed(title): title for title in ours} if target else {}
        found: dict[str, str] = {}
        for title in given:
            name = column_name(title)
            match = exact.get(name) or near.get(squashed(title))
            if match in ours and match in (*fixed, PARTIAL):
                match = exact.setdefault(f"{name}_attribute", f"{title}_attribute")
            found[title] = match or exact.setdefault(name, title)
        return found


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
            "sample": reads.sample,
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
