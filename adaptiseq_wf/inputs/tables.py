"""Tables: the one place where cells are made safe to write, and where they are read back."""

import csv
import io
import json
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from itertools import chain, islice
from pathlib import Path
from typing import TextIO

from adaptiseq_wf.inputs.comments import is_comment, is_numbered
from adaptiseq_wf.inputs.files import opened, read_stream, require_text, too_large
from adaptiseq_wf.inputs.workbook import MAX_UNPACKED, is_workbook, shown_sheets
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.text import first_few, one_line

MAX_TABLE_BYTES = 500_000_000
MAX_LINE = 1_000_000  # characters
DELIMITERS = "\t,;|"
NO_VALUE = ("", "na", "n/a", "n_a", "nan", "none", "null", "-")  # how people leave a cell empty
HEADER_WITHIN = 50  # rows; titles and notes may stand above a header
_PIECE = 1 << 16  # characters

Row = tuple[int, list[str]]  # the line on which it starts, and its cells

# A spreadsheet would run such a cell, and a leading apostrophe keeps it text. After + or -, only
# a call, a pipe to a program or a link to a sheet can do harm, so -a ADAPTER and +dox stay.
_FORMULA = re.compile(r"[=@]|[+-].*[(|!]")
# Reading takes one apostrophe off such a cell. Earlier releases guarded every text with + or -.
_GUARDED = re.compile(r"""'+(?:[=@"]|[+-](?![\d.]*$))""")


def table_pieces(
    columns: Sequence[str],
    rows: Iterable[Mapping[str, object] | Sequence[object]],
    delimiter: str = "\t",
    changed: set[str] | None = None,
) -> Iterator[bytes]:
    """A header and one line a row. A row is a mapping by column, or its cells in order.

    `changed` collects the titles and cells that get an apostrophe.
    """
    text = io.StringIO()
    # TSV is never quoted: Nextflow's splitCsv, cut and awk would show the quotes.
    quote = None if delimiter == "\t" else '"'
    writer = csv.writer(text, delimiter=delimiter, quotechar=quote, lineterminator="\n")

    def guarded(value: object) -> str:
        cell = "" if value is None else one_line(str(value))
        if not cell or cell[0].isalnum():  # Nearly all are, and the patterns cost more.
            return cell
        # In TSV, pandas would take a leading quote for the start of a quoted field.
        if not (_FORMULA.match(cell) or _GUARDED.match(cell) or (not quote and cell[:1] == '"')):
            return cell
        if changed is not None:
            changed.add(cell)
        return f"'{cell}"

    writer.writerow(map(guarded, columns))
    for row in rows:
        cells = [row.get(column) for column in columns] if isinstance(row, Mapping) else row
        writer.writerow(map(guarded, cells))
        if text.tell() > _PIECE:
            yield text.getvalue().encode()
            text.seek(0)
            text.truncate()
    yield text.getvalue().encode()


def guard_notes(table: str, changed: set[str]) -> list[str]:
    """What to tell the user of the cells that `table_pieces` has changed, if any."""
    cells = first_few([repr(cell[:60]) for cell in sorted(changed)])
    note = f"{table} has an apostrophe before {cells}, which a spreadsheet would run as a formula"
    return [note] if changed else []


def read_table(path: Path, required: Sequence[str] = ()) -> list[dict[str, str]]:
    """Read a table of ours, also after a spreadsheet has saved it.

    The header is the first row that has the `required` columns. Names come in lower case.
    """
    with open_table(path, required) as (_, rows):
        return [row for _, row in rows]


@contextmanager
def open_table(
    path: Path, required: Sequence[str | tuple[str, ...]]
) -> Iterator[tuple[dict[str, str], Iterator[tuple[int, dict[str, str]]]]]:
    """The columns, each with its title as typed, and the rows as they are read.

    A required column may be given as the names that it can have.
    A table that is wrong near its top can thus be refused without the rest in memory.
    """
    choices = [(one,) if isinstance(one, str) else one for one in required]
    with opened(path, MAX_TABLE_BYTES) as stream:
        missing = [names[0] for names in choices]
        for top, rows in _readings(stream, str(path)):
            for line, cells in _first_rows(top):
                columns = [column_name(cell) for cell in cells]
                if absent := [names[0] for names in choices if set(names).isdisjoint(columns)]:
                    missing = min(missing, absent, key=len)
                    continue
                for name, count in Counter(columns).items():
                    if name and count > 1:
                        raise InputError(f"{path}, line {line}: two columns are called {name}")
                header = {n: _unguarded(cell) for n, cell in zip(columns, cells, strict=True) if n}
                yield header, _named(path, columns, (r for r in rows if r[0] > line))
                return
    lack = f"the column {', '.join(missing)}" if missing else "any name"
    raise InputError(f"{path} has no header row with {lack}")


def rows_under_header(
    path: Path, find_header: Callable[[list[Row]], Row | None]
) -> Iterator[tuple[int, dict[str, str]]]:
    """`find_header` gives the line and the columns of the header among a table's first rows."""
    with opened(path, MAX_TABLE_BYTES) as stream:
        for top, rows in _readings(stream, str(path)):
            first = [(line, [*map(_unguarded, cells)]) for line, cells in _first_rows(top)]
            if header := find_header(first):
                yield from _named(path, header[1], (row for row in rows if row[0] > header[0]))
                return


def _first_rows(rows: Iterable[Row]) -> Iterator[Row]:
    with suppress(QuotingError):  # under another delimiter the quotes may make sense
        yield from islice(rows, HEADER_WITHIN)


def _readings(
    stream: io.BufferedReader, name: str
) -> Iterator[tuple[Iterable[Row], Iterable[Row]]]:
    """For each sheet or delimiter, the rows in which to look for a header, and all rows."""
    start = stream.peek(4)[:4]
    if is_workbook(start):
        data = read_stream(stream, name, MAX_UNPACKED)
        for rows in shown_sheets(data, name).values():
            yield rows, rows
        return
    with io.TextIOWrapper(stream, json.detect_encoding(start), "replace") as text:
        lines, top, size = _lines(text, name), [], 0
        for line in lines:
            top.append(line)
            if (size := size + len(line)) > MAX_LINE:
                break
        for delimiter in DELIMITERS:
            yield split_rows(top, delimiter, name), split_rows(chain(top, lines), delimiter, name)


def _lines(text: TextIO, name: str) -> Iterator[str]:
    size = 0
    for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), 1):
        require_text(line, name)
        if len(line) > MAX_LINE:
            raise InputError(f"{name}, line {number}: past the limit of {MAX_LINE:,} characters")
        if (size := size + len(line)) > MAX_TABLE_BYTES:  # a pipe has no size to ask for
            raise too_large(name, MAX_TABLE_BYTES)
        yield line


def _named(
    path: Path, columns: list[str], rows: Iterator[Row]
) -> Iterator[tuple[int, dict[str, str]]]:
    for line, cells in rows:
        if is_numbered(cells[0]) and not any(cells[1:]):
            continue
        if any(cells[len(columns) :]):
            raise InputError(f"{path}, line {line}: there are more cells than column names")
        if column_name(cells[0]) == columns[0] and list(map(column_name, cells)) == columns:
            continue  # tables joined with cat
        row = dict.fromkeys(filter(None, columns), "")
        row.update((n, _unguarded(cell)) for n, cell in zip(columns, cells, strict=False) if n)
        yield line, row


class QuotingError(InputError):
    """Quotes that do not pair up, so that one cell could swallow the rows after it."""


def split_rows(
    text: Iterable[str], delimiter: str, name: str, quoted: bool = True
) -> Iterator[Row]:
    """The rows among these lines that are neither empty nor comments, with their cells stripped."""
    line, at_start = 0, True

    def lines() -> Iterator[str]:
        nonlocal line, at_start
        for number, found in enumerate(text, 1):
            if at_start and is_comment(found):
                continue
            if at_start:
                line, at_start = number, False
            yield found.rstrip(" \n") + "\n"

    quote = '"' if quoted else None
    try:
        for cells in csv.reader(
            lines(), delimiter=delimiter, quotechar=quote, skipinitialspace=True, strict=True
        ):
            at_start = True
            if any(stripped := [cell.strip() for cell in cells]):
                yield line, stripped
    except csv.Error as error:
        raise QuotingError(
            f"{name}, line {line}: a quote does not enclose its whole cell, or the cell is too long"
        ) from error


def column_name(cell: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", cell.lower()))


def _unguarded(cell: str) -> str:
    return cell[1:] if _GUARDED.match(cell) else cell
