"""The sample attributes of a folder's runs. They are kept apart from its resolution, since they
come later: only --where waits for them."""

import asyncio
from collections.abc import Awaitable, Iterable, Sequence
from pathlib import Path

import msgspec

from adaptiseq_wf import archives
from adaptiseq_wf.archives.metadata import METADATA_COLUMNS
from adaptiseq_wf.inputs.tables import table_text
from adaptiseq_wf.model.errors import writing
from adaptiseq_wf.model.events import Listener, Notice
from adaptiseq_wf.model.samples import NAME_COLUMN
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.resolution import Row
from adaptiseq_wf.store.output_reader import WORK, OutputDirReader
from adaptiseq_wf.system.drafts import replace_file

# Seconds that the end of a request waits for attributes which nothing depends on.
PATIENCE, PATIENCE_A_RUN = 10, 0.05


class KnownAttributes:
    def __init__(self, reader: OutputDirReader, *, again: bool = False) -> None:
        """With `again`, what the folder knows is asked for once more."""
        folder = reader.root / WORK if reader.layout == "workflow" else reader.state
        self._path = folder / "attributes.json"
        self._new: dict[str, Row] = {}
        self._stored = _read(self._path)
        self._again = again

    def lacking(self, rows: Iterable[Row]) -> list[Row]:
        known = self._new if self._again else self._stored | self._new
        return [row for row in rows if row["run"] not in known]

    async def ask(
        self, rows: Iterable[Row], settings: Settings, listener: Listener
    ) -> dict[str, str]:
        """Ask about the runs that are new. Gives those that got no answer, and why."""
        if not (lacking := self.lacking(rows)):
            return {}
        found = await archives.attributes(lacking, settings, listener)
        self._new |= found.values
        return found.unanswered

    def save(self) -> None:
        """Blocks. If two processes save at once, what is lost is asked for again."""
        if self._new:
            with writing(self._path):
                self._path.parent.mkdir(parents=True, exist_ok=True)
                replace_file(self._path, msgspec.json.encode(_read(self._path) | self._new))

    def added_to(self, rows: Sequence[Row]) -> list[Row]:
        """The rows of metadata.tsv. Each has every column."""
        known = self._stored | self._new
        names = {name for row in rows for name in known.get(row["run"], ())} - {NAME_COLUMN}
        named = [NAME_COLUMN] * any(row.get(NAME_COLUMN) for row in rows)
        blank = dict.fromkeys((*METADATA_COLUMNS, *named, *sorted(names)), "")
        joined = (known.get(row["run"], {}) | row for row in rows)
        return [{column: row.get(column, "") for column in blank} for row in joined]

    def table(self, rows: Sequence[Row]) -> bytes:
        full = self.added_to(rows)
        return table_text(list(full[0]) if full else METADATA_COLUMNS, full).encode()


async def wait_briefly(asking: Awaitable[object], runs: int, listener: Listener) -> None:
    try:
        await asyncio.wait_for(asking, PATIENCE + PATIENCE_A_RUN * runs)
    except TimeoutError:
        listener(Notice("The sample attributes did not come in time, so metadata.tsv lacks them."))


def _read(path: Path) -> dict[str, Row]:
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, Row])
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
        return {}
