"""The samples that a user has named, and the reads that are on the user's own disk."""

from collections.abc import Iterable

from msgspec import Struct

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
    columns: dict[str, str] = {}  # the sheet's further ones, titled as there

    def cells_for(self, runs: Iterable[Run]) -> dict[str, str]:
        """The sheet's cells that go with these runs of the sample, titled as there."""
        return self.columns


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
