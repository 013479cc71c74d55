"""Which row of a sample sheet is its header, and which columns hold the names and the reads."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from adaptiseq_wf.inputs.lists.columns import likeliest_column
from adaptiseq_wf.inputs.lists.entries import Entries, Level, is_lookalike, leading, level_of, shown
from adaptiseq_wf.inputs.lists.links import without_links
from adaptiseq_wf.inputs.tables import DELIMITERS, NO_VALUE, Row, column_name
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.text import first_few, one_line

# The titles that each column may have, best first. Any further one is the user's own column.
_NAMES = (
    *("sample", "sample_name", "sample_id", "samples", "name"),
    *("sample_alias", "sample_label", "biosample", "biosample_id", "specimen", "id"),
)
_ACCESSIONS = ("accession", "accessions", "run", "run_accession", "acc", "sra")
_FIRST_MATES = ("fastq_1", "fq1", "read1", "r1", "fastq")
_SECOND_MATES = ("fastq_2", "fq2", "read2", "r2")
_OF_RUNS = re.compile(r"[sedch]rr|sra|run|acc")
_OF_PARENTS = re.compile(r"[sed]r[xs]|gsm|geo|experiment|biosample")
_OF_OTHER_READS = re.compile(r"control|ctrl|input|igg|normal|reference")

NumberedCells = tuple[int, Mapping[str, str]]  # a row's line, and its cells by column


class SheetColumns(Struct, frozen=True):
    name: str
    accessions: list[str]
    fastq_1: str
    fastq_2: str
    own: dict[str, str]  # each further column with its title


def cell_in(row: Mapping[str, str], column: str) -> str:
    """The cell, or "" for a placeholder such as NA."""
    cell = row.get(column, "")
    return "" if cell.lower() in NO_VALUE else cell


class SheetHeader:
    """Finds the header among a sheet's first rows, and then what each of its columns is for."""

    def __init__(self, path: Path, name_column: str | None, columns: Sequence[str]) -> None:
        self._path, self._name_column, self._chosen = path, name_column, columns
        self._names = (name_column,) if name_column else _NAMES
        self._line = 0
        self._titles: dict[str, str] = {}  # by column, as typed
        self._widest: list[str] = []  # of the rows that could have been the header
        self._has_names = False

    def find(self, rows: Sequence[Row]) -> Row | None:
        """The header's line and its columns, if these rows have one."""
        named = [row for row in rows if _has_title(row[1], self._names)]
        sources = (*self._chosen, *_ACCESSIONS, *_FIRST_MATES)
        header = next((row for row in named if _has_title(row[1], sources)), None)
        if header := header or _above_accessions(named, rows):
            return self._take(header)
        self._has_names |= any(sum(map(bool, cells)) > 1 for _, cells in named)
        for _, cells in rows:
            if len(titles := [*filter(None, cells)]) > len(self._widest) and not _levels(cells):
                self._widest = titles
        return None

    def not_found(self) -> InputError:
        if self._has_names:
            lack = "the column accession or fastq_1, and no column holds accessions"
            advice = "name the column of accessions with --column"
        elif self._name_column:
            lack, advice = f"the column {shown(self._name_column)!r}", "check --name-column"
        else:
            lack, advice = "the column sample", "name the column of names with --name-column"
        return InputError(
            f"{self._path} has no header row with {lack}; {advice}{_there_are(self._widest)}"
        )

    def columns(self, rows: Sequence[NumberedCells]) -> SheetColumns:
        name = self._titled(self._names)[0]
        first, second = (self._only(self._titled(t)) for t in (_FIRST_MATES, _SECOND_MATES))
        accessions = [found[0] for title in self._chosen if (found := self._titled([title]))]
        accessions = accessions or self._accessions(rows, first)
        own = {}
        for column, title in self._titles.items():
            if column not in (name, *accessions, first, second):
                is_twin = column != column_name(title)
                own[column] = one_line(title) + (f"_{column.rpartition('_')[2]}" * is_twin)
        if "sample" in own:  # A samplesheet's column of this title holds the names.
            own["sample"] += "_attribute"
        return SheetColumns(name, accessions, first, second, own)

    @property
    def is_found(self) -> bool:
        return bool(self._titles)

    def has(self, title: str) -> bool:
        return bool(self._titled([title]))

    def _take(self, header: Row) -> Row:
        """Titles that differ only in case or punctuation are told apart by a number."""
        self._line, titles = header
        columns: list[str] = []
        taken = set(map(column_name, titles))
        for title in titles:
            column = stem = column_name(title)
            if column in self._titles:
                if title in self._titles.values():
                    raise self._error(f"two columns are called {column}")
                number = 2
                while (column := f"{stem}_{number}") in taken:
                    number += 1
                taken.add(column)
            if column:
                self._titles[column] = title
            columns.append(column)
        return self._line, columns

    def _titled(self, titles: Iterable[str]) -> list[str]:
        """The columns with one of these titles, best first. The exact spelling breaks a tie."""
        found: list[str] = []
        for wanted in titles:
            alike = [c for c, title in self._titles.items() if _letters(title) == _letters(wanted)]
            found += sorted(alike, key=lambda column: self._titles[column] != wanted)
        return found

    def _only(self, columns: list[str], advice: str = "rename one") -> str:
        """The first of `columns`. Reads under a second spelling of its title would be lost."""
        titles = [self._titles[column] for column in columns]
        if twins := [t for t in titles[1:] if column_name(t) == column_name(titles[0])]:
            raise self._error(f"both {titles[0]!r} and {twins[0]!r} could hold the reads; {advice}")
        return columns[0] if columns else ""

    def _accessions(self, rows: Sequence[NumberedCells], fastq_1: str) -> list[str]:
        """A known title wins, unless its column is empty or holds labels such as 1 and 2."""
        known = self._titled(_ACCESSIONS)
        cells = {column: [c for _, row in rows if (c := cell_in(row, column))] for column in known}
        if filled := [c for c in known if _levels(cells[c]) or any(map(is_lookalike, cells[c]))]:
            return [self._only(filled, "choose with --column")]
        remote = [(line, [*row.values()]) for line, row in rows if not cell_in(row, fastq_1)]
        header = self._line, [*self._titles.values()]
        index = likeliest_column(header, remote, Entries(str(self._path)))
        if index is not None:
            self._refuse_doubt(found := [*self._titles][index], rows)
            return [found]
        return [column for column in known if remote or not cells[column]][:1]

    def _refuse_doubt(self, column: str, rows: Sequence[NumberedCells]) -> None:
        """Runs beside a column of samples are theirs only if the title says so, not `control`."""
        is_suspect = _OF_OTHER_READS.search(column)
        if _OF_RUNS.search(column) and not is_suspect:
            return
        for other in (one for one in self._titles if is_suspect or not _OF_PARENTS.search(one)):
            if other != column and _levels([row[other] for _, row in rows]) - {Level.PROJECT, None}:
                titles = " and ".join(repr(self._titles[one]) for one in (column, other))
                raise self._error(f"both {titles} could hold the reads; choose with --column")

    def _error(self, message: str) -> InputError:
        return InputError(f"{self._path}, line {self._line}: {message}")


def _letters(title: str) -> str:
    return column_name(title).replace("_", "")


def _has_title(cells: Iterable[str], titles: Iterable[str]) -> bool:
    # A cell with a delimiter in it may be a whole row that was split at another delimiter.
    wanted, typed = set(map(_letters, titles)) - {""}, [*filter(None, cells)]
    if len(typed) == 1 and set(typed[0]) & set(DELIMITERS):
        return False
    return any(_letters(cell) in wanted for cell in typed)


def _levels(cells: list[str]) -> set[Level | None]:
    """The kinds of accession that these cells start with."""
    return {level_of(word) for cell in without_links(cells) for word in leading(cell)}


def _above_accessions(named: Sequence[Row], rows: Sequence[Row]) -> Row | None:
    """The last of the `named` rows before the accessions begin. A preamble may name a project."""
    below = [row for row in rows if named and row[0] > named[0][0] and _levels(row[1])]
    if not below:
        return None
    line, cells = next((row for row in below if _levels(row[1]) != {Level.PROJECT}), below[-1])
    header = next(row for row in reversed(named) if row[0] < line)
    is_unsplit = len(cells) == 1 and set(cells[0]) & set(DELIMITERS)
    is_caption = sum(map(bool, header[1])) == 1 and sum(map(bool, cells)) > 1
    return None if is_unsplit or is_caption else header


def _there_are(titles: list[str]) -> str:
    return f" (there are {first_few([*map(shown, titles)], 40)})" if titles else ""
