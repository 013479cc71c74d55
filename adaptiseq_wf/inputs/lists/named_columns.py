"""The columns that --column names, in place of the one that we would choose."""

from collections.abc import Sequence

from adaptiseq_wf.inputs.lists.columns import is_total, take_cell
from adaptiseq_wf.inputs.lists.entries import Entries, leading, mentions, shown, words
from adaptiseq_wf.inputs.lists.links import without_links
from adaptiseq_wf.inputs.tables import HEADER_WITHIN, NO_VALUE, Row, column_name
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.text import first_few


class NamedColumns:
    """Each name must be found in some table of the request. A list with none is read as usual."""

    def __init__(self, names: Sequence[str] = ()) -> None:
        self.names = {column_name(name) or name: name for name in names}
        self._found: set[str] = set()
        self._titles: dict[str, None] = {}

    def header(self, rows: Sequence[Row]) -> int | None:
        """The index of the row that has one of the names."""
        for index, (_, cells) in enumerate(rows[:HEADER_WITHIN] if self.names else ()):
            has_name = any(column_name(cell) in self.names for cell in cells)
            if has_name and not any(map(leading, cells)):
                return index
        return None

    def note(self, titles: list[str]) -> None:
        self._titles.update(dict.fromkeys(map(shown, filter(None, titles))))

    def read(self, rows: Sequence[Row], header_index: int, reading: Entries) -> None:
        header = rows[header_index][1]
        self.note(header)
        chosen = [index for index, title in enumerate(header) if column_name(title) in self.names]
        self._found.update(column_name(header[index]) for index in chosen)
        for line, cells in rows[header_index + 1 :]:
            if cells == header or is_total(cells) or not any(map(words, cells)):
                continue
            given = [cells[i] for i in chosen if i < len(cells)]
            given = [cell for cell in given if column_name(cell) not in NO_VALUE]
            if not given:
                titles = " or ".join(repr(shown(header[index])) for index in chosen)
                reading.reject(line, " ".join(cells), f"has no accession under {titles}")
            for [cell] in (without_links([cell]) for cell in given):
                if found := leading(cell):
                    take_cell(line, cell, found, reading)
                elif words(cell) or mentions(cell):
                    reading.take(cell, line)

    def require_all(self) -> None:
        if absent := [name for key, name in self.names.items() if key not in self._found]:
            there = f"; there are {first_few(list(self._titles), 40)}" if self._titles else ""
            raise InputError(f"no list has a column called {shown(absent[0])!r}{there}")
