"""The columns of metadata.tsv that a pipeline wants in `meta`.

The look-up settles their values before any reads are handed on. Later tasks read only this copy,
and -resume keeps it, so a late or changed answer of an archive cannot rerun a pipeline's tasks.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
from msgspec import Struct

from adaptiseq_wf.archives.metadata import METADATA_COLUMNS
from adaptiseq_wf.inputs.tables import column_name
from adaptiseq_wf.model.errors import InputError, writing
from adaptiseq_wf.model.events import Listener
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.samples import NAME_COLUMN
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.pipeline.resolve.attributes import KnownAttributes
from adaptiseq_wf.pipeline.resolve.resolution import Resolution, Row
from adaptiseq_wf.system.drafts import replace_file

META_COLUMNS = "meta_columns.json"
_IN_EVERY_META = ("run", "experiment", "sample", "study", "accession")
_FROM_THE_REQUEST = (NAME_COLUMN, "geo_samples")  # These follow the user's edits under -resume too.


class MetaColumns(Struct, frozen=True):
    names: list[str] = []
    rows: dict[str, Row] = {}  # by run

    @classmethod
    def parse(cls, given: str) -> "MetaColumns":
        """From titles with commas between. The columns have no values yet."""
        names = dict.fromkeys(map(column_name, given.split(",")))
        return cls([name for name in names if name and name not in _IN_EVERY_META])

    @classmethod
    def load(cls, state_dir: Path) -> "MetaColumns":
        try:
            return msgspec.json.decode((state_dir / META_COLUMNS).read_bytes(), type=cls)
        except (FileNotFoundError, msgspec.DecodeError):
            return cls()

    def save(self, state_dir: Path) -> None:
        with writing(state_dir):
            if self.names:
                replace_file(state_dir / META_COLUMNS, msgspec.json.encode(self))
            else:
                (state_dir / META_COLUMNS).unlink(missing_ok=True)

    @property
    def needs_attributes(self) -> bool:
        return not {*METADATA_COLUMNS, NAME_COLUMN}.issuperset(self.names)

    def of(self, runs: Sequence[Run]) -> Row:
        """Every column, with a semicolon between the values of runs that differ."""
        rows = [self.rows.get(run.accession, {}) for run in runs]
        values = {name: {row.get(name, "") for row in rows} - {""} for name in self.names}
        return {name: ";".join(sorted(found)) for name, found in values.items()}


NO_COLUMNS = MetaColumns()


async def look_up_columns(
    wanted: MetaColumns,
    earlier: MetaColumns,
    found: Resolution,
    attributes: KnownAttributes,
    settings: Settings,
    listener: Listener,
) -> MetaColumns:
    """The `wanted` columns with their values. A run keeps the values that it had `earlier`."""
    ids = {run.accession for run in found.runs} if wanted.names else set()
    rows = [row for row in found.metadata if row["run"] in ids]
    if wanted.needs_attributes:
        unanswered = await attributes.ask(rows, settings, listener)
        attributes.save()
        if unanswered:
            raise InputError(
                f"meta_columns needs the sample attributes of {first_few(list(unanswered))}, "
                f"which could not be asked for: {next(iter(unanswered.values()))}"
            )
    values, known = {}, {*METADATA_COLUMNS, NAME_COLUMN}
    for row in rows:
        old = earlier.rows.get(row["run"], {})
        kept = {name: value for name, value in old.items() if name not in _FROM_THE_REQUEST}
        cells = attributes.of(row["run"]) | row
        known.update(cells, (name for name, value in kept.items() if value))
        values[row["run"]] = {name: kept.get(name, cells.get(name, "")) for name in wanted.names}
    known.update(column_name(title) for sample in found.samples for title in sample.columns)
    if rows:  # With no public run, nothing shows which columns there are.
        _require_known(wanted.names, known)
    return MetaColumns(wanted.names, values)


def _require_known(names: Iterable[str], known: set[str]) -> None:
    if unknown := [name for name in names if name not in known]:
        raise InputError(
            f"meta_columns: metadata.tsv has no column {' or '.join(unknown)}; "
            f"there are {first_few(sorted(known), 200)}"
        )
