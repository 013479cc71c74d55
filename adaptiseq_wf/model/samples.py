"""The samples that a user has named, and the reads that are on the user's own disk."""

from collections.abc import Iterable

from msgspec import UNSET, Struct, UnsetType

from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import DeliveredFile, Delivery

NAME_COLUMN = "given_name"  # of manifest.tsv and metadata.tsv
LOCAL = "local"  # the source of such reads


class NamedSample(Struct, frozen=True, kw_only=True):
    name: str
    sheet: str = ""  # the path of the sheet, in which it starts on `line`
    line: int = 0
    accessions: dict[str, int] = {}  # each with its line; mistyped ones too
    # A row of local reads is a run whose files are named by their whole paths. It is in no
    # manifest and no log, so nothing that moves or deletes a run's files can reach it.
    local: tuple[Run, ...] = ()
    columns: dict[str, str] = {}  # the sheet's further ones: the value that all rows share, or ""
    # The cells in which rows differ, by each row's accessions or by the short ID of its local run.
    # It is unset where rows agree, so that the keys of stored requests stay valid.
    row_cells: dict[str, dict[str, str]] | UnsetType = UNSET

    def cells_for(self, runs: Iterable[Run]) -> dict[str, str]:
        """The sheet's cells that go with these runs of the sample, titled as there.

        A column in which their rows differ is "".
        """
        return self._shared([row for run in runs for row in self.rows_of(run)])

    def cells_for_id(self, id: str, asked: Iterable[str] = ()) -> dict[str, str]:
        """The cells of one run, known by its ID and the accessions that led to it."""
        return self._shared(self._rows(id, asked))

    def rows_of(self, run: Run) -> list[dict[str, str]]:
        """The differing cells of each row that gives this run."""
        # A manifest that was made by hand may not say what was asked for.
        parents = run.asked or (run.experiment, run.sample, *run.geo_samples)
        return self._rows(run.accession, parents)

    def _rows(self, id: str, asked: Iterable[str]) -> list[dict[str, str]]:
        if self.row_cells is UNSET:
            return []
        if own := self.row_cells.get(short_id(id)):  # It says more than its experiment's row.
            return [own]
        return [self.row_cells[one] for one in asked if one in self.row_cells]

    def _shared(self, rows: list[dict[str, str]]) -> dict[str, str]:
        if not rows:
            return self.columns
        return self.columns | {
            title: value
            for title, value in rows[0].items()
            if all(row[title].casefold() == value.casefold() for row in rows)
        }


def distinct(cells: Iterable[str]) -> list[str]:
    """The values among these cells, each in its first spelling. Letter case does not count."""
    found: dict[str, str] = {}
    for cell in filter(None, cells):
        found.setdefault(cell.casefold(), cell)
    return list(found.values())


def local_runs(samples: Iterable[NamedSample]) -> list[Run]:
    return [run for sample in samples for run in sample.local]


def is_local(id: str) -> bool:
    return id.startswith(f"{LOCAL}:")


def short_id(id: str) -> str:
    """What tells a sample's rows apart: a run's accession, or local1, local2 and so on."""
    return f"{LOCAL}{int(id.split(':')[1])}" if is_local(id) else id


def local_deliveries(runs: Iterable[Run]) -> dict[str, Delivery]:
    """Local reads are there from the start."""
    return {
        run.accession: Delivery(
            run.accession, tuple(DeliveredFile(f.name, f.role, f.size) for f in run.files), ""
        )
        for run in runs
        if is_local(run.accession)
    }
