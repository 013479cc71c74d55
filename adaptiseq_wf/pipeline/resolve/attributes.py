"""The sample attributes of a folder's runs. They are kept apart from its resolution, since they
come later: only --where waits for them."""

import asyncio
from collections.abc import Awaitable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import Raw

from adaptiseq_wf import archives
from adaptiseq_wf.archives.metadata import METADATA_COLUMNS
from adaptiseq_wf.inputs.tables import table_pieces
from adaptiseq_wf.model.errors import writing
from adaptiseq_wf.model.events import Listener, Notice
from adaptiseq_wf.model.interning import compact_row, interned
from adaptiseq_wf.model.samples import NAME_COLUMN
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.resolve.resolution import Row
from adaptiseq_wf.store.output_reader import WORK, OutputDirReader
from adaptiseq_wf.system.drafts import replace_file

ATTRIBUTES, PUBMED = "attributes.json", "pubmed.json"
# Seconds that the end of a request waits for attributes which nothing depends on.
PATIENCE, PATIENCE_A_RUN = 10, 0.05
_LOT = 2000  # runs asked about at once, whose whole records are in memory meanwhile
_ROW = msgspec.json.Decoder(Row)


class KnownAttributes:
    def __init__(self, reader: OutputDirReader, *, again: bool = False) -> None:
        """With `again`, what the folder knows is asked for once more."""
        folder = reader.root / WORK if reader.layout == "workflow" else reader.state_dir
        self._path = folder / ATTRIBUTES
        self._new: dict[str, bytes] = {}  # as JSON, which takes a fraction of a dict's memory
        self._new_pubmed_ids: dict[str, set[str]] = {}
        self._again = again

    @cached_property
    def _stored(self) -> dict[str, Raw]:
        return _read(self._path)

    def lacking(self, rows: Iterable[Row]) -> list[Row]:
        new = (row for row in rows if row["run"] not in self._new)
        return [row for row in new if self._again or row["run"] not in self._stored]

    async def ask(
        self, rows: Iterable[Row], settings: Settings, listener: Listener
    ) -> dict[str, str]:
        """Ask about the runs that are new. Gives those that got no answer, and why."""
        lacking, unanswered = self.lacking(rows), dict[str, str]()
        for start in range(0, len(lacking), _LOT):
            found = await archives.attributes(lacking[start : start + _LOT], settings, listener)
            self._new |= {
                id: interned(msgspec.json.encode(row)) for id, row in found.values.items()
            }
            self._new_pubmed_ids |= found.pubmed_ids
            unanswered |= found.unanswered
        return unanswered

    def save(self) -> None:
        """Blocks. If two processes save at once, what is lost is asked for again."""
        if self._new:
            with writing(self._path):
                self._path.parent.mkdir(parents=True, exist_ok=True)
                if self._new_pubmed_ids:
                    papers = msgspec.json.encode(self.pubmed_ids(), order="sorted")
                    replace_file(self._path.with_name(PUBMED), papers)
                known = _read(self._path)
                known.update((id, Raw(text)) for id, text in self._new.items())
                replace_file(self._path, msgspec.json.encode(known))
            self._new, self._again = {}, False
            vars(self).pop("_stored", None)

    def pubmed_ids(self) -> dict[str, set[str]]:
        """By study or GEO series. They come in the same replies as the attributes."""
        stored = _read(self._path.with_name(PUBMED)).items()
        ids = {study: msgspec.json.decode(text, type=set[str]) for study, text in stored}
        return ids | self._new_pubmed_ids

    def of(self, run: str) -> Row:
        text = self._new.get(run) or self._stored.get(run)
        return {} if text is None else _ROW.decode(text)

    def added_to(self, rows: Sequence[Row]) -> list[Row]:
        """The rows of metadata.tsv. Each has every column."""
        return [*map(compact_row, self._completed(rows, self._columns(rows)))]

    def table(self, rows: Sequence[Row]) -> Iterator[bytes]:
        columns = self._columns(rows)
        return table_pieces(columns, self._completed(rows, columns))

    def _columns(self, rows: Sequence[Row]) -> list[str]:
        names = {name for row in rows for name in self.of(row["run"])} - {NAME_COLUMN}
        named = [NAME_COLUMN] * any(row.get(NAME_COLUMN) for row in rows)
        return [*dict.fromkeys((*METADATA_COLUMNS, *named, *sorted(names)))]

    def _completed(self, rows: Iterable[Row], columns: list[str]) -> Iterator[Row]:
        joined = (self.of(row["run"]) | row for row in rows)
        return ({column: row.get(column, "") for column in columns} for row in joined)


def patience(runs: int) -> float:
    return PATIENCE + PATIENCE_A_RUN * runs


async def wait_briefly(asking: Awaitable[object], runs: int, listener: Listener) -> None:
    try:
        async with asyncio.timeout(patience(runs)):
            await asking
    except TimeoutError:
        listener(Notice("The sample attributes did not come in time, so metadata.tsv lacks them."))


def _read(path: Path) -> dict[str, Raw]:
    try:
        return msgspec.json.decode(path.read_bytes(), type=dict[str, Raw])
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
        return {}
