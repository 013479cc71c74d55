"""A table with a header: read the columns that --column names, or else the likeliest one."""

import re
from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from adaptiseq_wf.inputs.comments import is_comment
from adaptiseq_wf.inputs.lists.entries import (
    PREFIXES,
    Entries,
    Level,
    is_accession,
    is_header,
    is_lookalike,
    is_phrase,
    is_run_header,
    is_title,
    leading,
    level_of,
    mentions,
    rank_of,
    shown,
    words,
)
from adaptiseq_wf.inputs.lists.links import without_links
from adaptiseq_wf.inputs.tables import HEADER_WITHIN, NO_VALUE, Row, column_name
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.text import first_few

_REMARKS = re.compile(r"alias|name|title|note|comment|descr|remark|file|path|url|ftp", re.I)


class _Column(Struct):
    index: int
    title: str
    cells: dict[int, list[str]]  # by line: the accessions of each cell that starts with one
    rank: int = 0

    @property
    def level(self) -> Level:
        return PREFIXES[self.rank][0]

    @property
    def entries(self) -> set[str]:
        return {word.upper().partition(".")[0] for cell in self.cells.values() for word in cell}


class NamedColumns:
    """Each name of --column must be in some table. A list with no such column is read as usual."""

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
                    _take_cell(line, cell, found, reading)
                elif words(cell) or mentions(cell):
                    reading.take(cell, line)

    def require_all(self, except_for: Sequence[str] = ()) -> None:
        found = self._found.union(map(column_name, except_for))
        if absent := [name for key, name in self.names.items() if key not in found]:
            there = f"; there are {first_few(list(self._titles), 40)}" if self._titles else ""
            raise InputError(f"no list has a column called {shown(absent[0])!r}{there}")


def find_header(rows: Sequence[Row]) -> int | None:
    """The index of the row that names the columns, if there are several and they have one."""
    known = plain = None
    for index, (_, cells) in enumerate(rows[:HEADER_WITHIN]):
        levels = {level_of(word) for cell in without_links(cells) for word in leading(cell)}
        if levels - {Level.PROJECT} or any(is_lookalike(c) and not leading(c) for c in cells):
            break
        if levels or len(cells) < 2:
            continue  # a project may be a title above the header, so look further
        if any(map(is_run_header, cells)):
            return index
        if known is None and any(map(is_header, cells)):
            known = index
        elif sum(map(bool, cells)) > 1 and not _any_leading(rows[:index]):
            plain = index
    return plain if known is None else known


def read_columns(rows: Sequence[Row], header_index: int, reading: Entries) -> None:
    header = rows[header_index][1]
    body = [row for row in rows[header_index + 1 :] if row[1] != header]
    # A run table's links lead to the runs that it names.
    at = next((index for index, title in enumerate(header) if is_run_header(title)), len(header))
    body = [(n, c if any(map(leading, c[at : at + 1])) else without_links(c)) for n, c in body]
    columns = _columns(header, body)
    if not columns:
        for line, cells in body:
            reading.reject(line, " ".join(cells), "has no accession")
        return
    chosen = _choose(columns, header, reading, rows[header_index][0])
    check_titles(rows[:header_index], reading)
    for line, cells in rows[:header_index]:
        for project in filter(is_accession, cells[1:]):
            if not (is_accession(cells[0]) or is_title("\t".join(cells), project)):
                raise reading.ambiguous(line, title_or_project(project))
    _check_projects(chosen, body, reading)
    others = [c for c in columns if c is not chosen and not _REMARKS.search(c.title)]
    for line, cells in body:
        cell = cells[chosen.index] if chosen.index < len(cells) else ""
        found = chosen.cells.get(line)
        if found:
            _check_row(line, found, others, reading)
            _take_cell(line, cell, found, reading)
        elif is_total(cells) or is_comment("".join(cells)) or not any(map(words, cells)):
            continue
        elif len(lone := words(cell)) == 1:
            reading.take(lone[0], line)
        else:
            reading.reject(line, " ".join(cells), f"has no accession under {chosen.title!r}")


def likeliest_column(header: Row, body: Sequence[Row], reading: Entries) -> int | None:
    """The index of the column of accessions, judged by its content."""
    line, titles = header
    columns = _columns(titles, [(number, without_links(cells)) for number, cells in body])
    return _choose(columns, titles, reading, line).index if columns else None


def is_total(cells: list[str]) -> bool:
    """Whether this is a spreadsheet's row of sums."""
    label = next(filter(None, cells))
    summed = re.fullmatch(r"(?i)(grand |sub)?(totals?|sum):?", label)
    return bool(summed) and not any(map(mentions, cells))


def _any_leading(rows: Sequence[Row]) -> bool:
    return any(leading(cell) for _, cells in rows for cell in cells)


def _columns(header: list[str], body: Sequence[Row]) -> list[_Column]:
    found: dict[int, dict[int, list[str]]] = {}
    for line, cells in body:
        for index, cell in enumerate(cells):
            if len(cell) > 3 and (accessions := leading(cell)):
                found.setdefault(index, {})[line] = accessions
    columns = []
    for index, by_line in sorted(found.items()):
        title = shown(header[index] if index < len(header) else "") or f"column {index + 1}"
        rank = min(rank_of(word) or 0 for cell in by_line.values() for word in cell)
        columns.append(_Column(index, title, by_line, rank))
    return columns


def _choose(columns: list[_Column], header: list[str], reading: Entries, line: int) -> _Column:
    fullest = max(len(column.cells) for column in columns)
    # A few accessions among the remarks do not make that the column of accessions.
    columns = [c for c in columns if 2 * len(c.cells) > fullest or not _REMARKS.search(c.title)]
    # Beside a column of real accessions, drop columns of look-alikes such as SRP54_ko.
    sure = [c for c in columns if is_run_header(c.title) or any(map(is_accession, c.entries))]
    if any(column.level is not Level.PROJECT for column in sure):
        columns = sure
    best = min(
        columns,
        key=lambda c: (
            c.level,
            not is_run_header(c.title),
            c.rank,
            bool(_REMARKS.search(c.title)),
            -len(c.cells),
        ),
    )
    named = [index for index, title in enumerate(header) if is_run_header(title)]
    if named and best.level is Level.PROJECT and best.index not in named:
        raise reading.ambiguous(
            line,
            f"the column {header[named[0]]!r} holds no run, and {best.title!r} would fetch "
            "whole projects; fill in the runs, or name that column with --column",
        )
    entries = best.entries
    for other in columns:
        if other is best:
            continue
        rival = other.rank == best.rank and not (
            _REMARKS.search(other.title) and not _REMARKS.search(best.title)
        )
        sparse = 2 * len(best.cells) < len(other.cells) and not is_run_header(best.title)
        if (rival and not other.entries <= entries) or sparse:
            raise reading.ambiguous(
                line,
                f"the columns {best.title!r} and {other.title!r} both hold accessions, and not "
                "the same ones; name one or both with --column",
            )
    return best


def check_titles(rows: Sequence[Row], reading: Entries) -> None:
    """Stop if the rows above a list could be projects to fetch, and not its title.

    A title may name one project in two ways, as in "Study SRP1" above "Series GSE1".
    """
    seen: dict[int | None, str] = {}
    named = 0
    for line, cells in rows:
        found = words(" ".join(cells))
        if found and all(rank_of(word) is not None for word in found):
            raise reading.ambiguous(line, title_or_project(found[0]))
        project = next((word for word in found if level_of(word) is Level.PROJECT), None)
        if project is None or not any(map(leading, cells)) or project.upper() in seen.values():
            continue
        label = " ".join(found[: found.index(project)])
        named += not (is_header(label) or is_phrase(label))
        if named > 1 or rank_of(project) in seen:
            raise reading.ambiguous(line, title_or_project(project))
        seen[rank_of(project)] = project.upper()


def title_or_project(project: str) -> str:
    return (
        f"{shown(project)} may be a title, or a whole project to fetch; put # before a title, "
        "or give the project separately"
    )


def _check_projects(chosen: _Column, body: Sequence[Row], reading: Entries) -> None:
    """Stop where a project is more likely a heading, or a fact about a row, than a request."""
    counts: Counter[str] = Counter()
    distinct = {tuple(cells): line for line, cells in body if line in chosen.cells}
    labelled = sum(sum(map(bool, cells)) > 1 for cells in distinct)
    for cells, line in distinct.items():
        project = chosen.cells[line][0].upper()
        if level_of(project) is not Level.PROJECT:
            continue
        counts[project] += 1
        if counts[project] > 1:
            raise reading.ambiguous(line, repeated_project(project))
        if chosen.level is not Level.PROJECT and labelled and sum(map(bool, cells)) == 1:
            raise reading.ambiguous(line, title_or_project(project))


def repeated_project(project: str) -> str:
    return (
        f"several rows name {shown(project)}, so they seem to describe parts of it, yet all of it "
        "would be fetched; add their run or sample accessions, or list the project once"
    )


def _check_row(line: int, found: list[str], others: list[_Column], reading: Entries) -> None:
    level = max(level_of(word) or Level.RUN for word in found)
    for other in others:
        for word in other.cells.get(line, ()):
            if is_accession(word) and (level_of(word) or Level.RUN) < level:
                raise reading.ambiguous(
                    line,
                    f"{shown(found[0])} and {shown(word)} seem to be in each other's columns; "
                    "give every row the same order of columns",
                )


def _take_cell(line: int, cell: str, found: list[str], reading: Entries) -> None:
    rest = words(cell)[len(found) :]
    levels = {level_of(word) for word in found + rest} - {None}
    if any(map(mentions, rest)) or (len(levels) > 1 and Level.PROJECT in levels):
        reading.reject(line, cell, "could mean several things; give each accession its own row")
        return
    for word in found + list(filter(is_lookalike, rest)):
        reading.take(word, line)
