"""The tables and the report of an output folder. A later request adds to them. All calls block."""

import os
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from msgspec.structs import replace

from adaptiseq_wf.inputs.manifest_tsv import manifest_text, read_manifest
from adaptiseq_wf.inputs.tables import read_table, table_text
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.events import Listener, Notice
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.name_claims import NameClaims
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.output_reader import OutputDirReader

MANIFEST, METADATA = "manifest.tsv", "metadata.tsv"
SAMPLESHEET, REPORT = "samplesheet.csv", "report.html"

Row = dict[str, str]


class Tables:
    """manifest.tsv and metadata.tsv, parsed again only if another process has changed them."""

    def __init__(self) -> None:
        self._runs: dict[str, Run] = {}
        self._rows: dict[str, Row] = {}
        self._digests: dict[str, str | None] = {}

    def runs(self, reader: OutputDirReader) -> dict[str, Run]:
        if self._changed(reader, MANIFEST):
            found = read_manifest(reader.root / MANIFEST) if reader.is_ours(MANIFEST) else []
            self._runs = {run.accession: run for run in found}
        return self._runs

    def rows(self, reader: OutputDirReader) -> dict[str, Row]:
        if self._changed(reader, METADATA):
            found = read_table(reader.root / METADATA).rows if reader.is_ours(METADATA) else []
            self._rows = {row["run"]: row for row in found}
        return self._rows

    def _changed(self, reader: OutputDirReader, name: str) -> bool:
        last, self._digests[name] = self._digests.get(name), reader.digest(name)
        return last != self._digests[name]

    def add(
        self,
        folder: OutputDir,
        runs: Mapping[str, Run],
        rows: Mapping[str, Row],
        gone: Collection[str],
        settings: Settings,
    ) -> list[Run]:
        """Add a request's runs, and give them back with their batches."""
        from adaptiseq_wf.archives.batches import assign_batches

        with folder.locked():
            earlier = self.runs(folder)
            ours = [widened(run, earlier.get(id)) for id, run in runs.items()]
            others = [
                run
                for id, run in earlier.items()
                if id not in runs and (id not in gone or folder.done(id))
            ]
            listed = NameClaims().screen([*ours, *others])[0] if others else ours
            batches = {id: run.batch for id, run in earlier.items()}
            self.write(
                folder, assign_batches(listed, settings, batches), {**self.rows(folder), **rows}
            )
        return [self._runs[id] for id in sorted(runs)]

    def write(self, folder: OutputDir, runs: Iterable[Run], rows: dict[str, Row]) -> None:
        from adaptiseq_wf.archives.metadata import METADATA_COLUMNS

        self._runs, self._rows = {run.accession: run for run in runs}, rows
        metadata = table_text(METADATA_COLUMNS, (rows[id] for id in sorted(rows)))
        with folder.locked():
            for name, text in (
                (MANIFEST, manifest_text(self._runs.values())),
                (METADATA, metadata),
            ):
                self._digests[name] = folder.write(name, text.encode())

    def write_samplesheet(self, folder: OutputDir) -> list[str]:
        """Update the sheet in the columns that it has, and give the runs that do not fit them."""
        from adaptiseq_wf.report.samplesheet import left_out, pipeline_of, samplesheet_text

        with folder.locked():
            delivered, ours = folder.deliveries(), folder.is_ours(SAMPLESHEET)
            runs = [run for _, run in sorted(self.runs(folder).items())]
            target = pipeline_of((folder.root / SAMPLESHEET).read_text("utf-8")) if ours else None
            text = samplesheet_text(runs, delivered, folder.data, target)
            if ours or text.count("\n") > 1:
                folder.write(SAMPLESHEET, text.encode())
        return [id for id in left_out(runs, delivered, target) if id in delivered] if target else []


def spare_lists(lists: Iterable[Path], folder: Path, *, fetching: bool) -> None:
    """Refuse to replace the user's list. The same command, run again, would read our table."""
    places = {os.path.realpath(path) for path in lists}
    for name in (MANIFEST, METADATA, *([SAMPLESHEET] if fetching else [])):
        if os.path.realpath(folder / name) in places and not OutputDirReader(folder).is_ours(name):
            raise InputError(
                f"the list {folder / name} lies where our own {name} is to be written; "
                "rename it, or choose another folder with -o"
            )


def widened(run: Run, earlier: Run | None) -> Run:
    """`run`, also as the answer to what was asked before."""
    if earlier is None:
        return run
    return replace(
        run,
        asked=tuple(sorted({*run.asked, *earlier.asked})),
        geo_samples=tuple(sorted({*run.geo_samples, *earlier.geo_samples})),
    )


def write_document(folder: Path, name: str, data: bytes, listener: Listener) -> None:
    """Put a table or report into an output folder. A user's own file is moved aside."""
    OutputDir(folder, lambda notice: listener(Notice(notice))).write(name, data)
