"""Tables: the one place where cells are made safe to write, and where they are read back."""

import csv
import io
import json
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from msgspec import Struct

from adaptiseq_wf.inputs.workbook import is_workbook, read_workbook
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.text import one_line

MAX_TABLE_BYTES = 500_000_000
DELIMITERS = "\t,;|"
HEADER_WITHIN = 50  # rows; titles and notes may stand above a header

Row = tuple[int, list[str]]  # the line on which it starts, and its cells

# A spreadsheet would run such a cell, and pandas would take its quote for the start of a field.
# A leading apostrophe keeps it text. Cells that look guarded already get one more, to round-trip.
_ACTIVE = re.compile(r"""'*(?:[=@"]|[+-](?![\d.]*$))""")
# A comment, or the fence of a pasted block; but not a spreadsheet's #N/A or #REF!.
_COMMENT = re.compile(r'\s*(?:"?#(?!N/A|[A-Z]+[!?])|```\w*\s*$)')


class Table(Struct, frozen=True):
    columns: tuple[str, ...]
    rows: list[dict[str, str]]
    lines: list[int]  # where each row starts


def table_text(
    columns: Sequence[str],
    rows: Iterable[Mapping[str, object] | Sequence[object]],
    delimiter: str = "\t",
) -> str:
    """A header and one line a row. A row is a mapping by column, or its cells in order."""
    text = io.StringIO()
    # TSV is never quoted: Nextflow's splitCsv, cut and awk would show the quotes.
    quote = None if delimiter == "\t" else '"'
    writer = csv.writer(text, delimiter=delimiter, quotechar=quote, lineterminator="\n")
    writer.writerow(columns)
    for row in rows:
        cells = [row.get(column) for column in columns] if isinstance(row, Mapping) else row
        writer.writerow(map(_guarded, cells))
    return text.getvalue()


def read_table(path: Path, required: Sequence[str] = ()) -> Table:
    """Read a table of ours, also after a spreadsheet has saved it.

    The header is the first row that has the `required` columns. Names come in lower case.
    """
    data = read_bytes(path, MAX_TABLE_BYTES)
    readings: Iterable[Iterator[Row]]
    if is_workbook(data):
        readings = map(iter, read_workbook(data, str(path)).values())
    else:
        text = decode(data, str(path))
        readings = (split_rows(text, delimiter, str(path)) for delimiter in DELIMITERS)
    missing = list(required)
    for rows in readings:
        try:
            for line, cells in islice(rows, HEADER_WITHIN):
                columns = [column_name(cell) for cell in cells]
                absent = [name for name in required if name not in columns]
                if not absent:
                    return _table(path, line, columns, rows)
                missing = min(missing, absent, key=len)
        except QuotingError:  # under another delimiter the quotes may make sense
            continue
    lack = f"the column {', '.join(missing)}" if missing else "any name"
    raise InputError(f"{path} has no header row with {lack}")


def _table(path: Path, header_line: int, columns: list[str], rows: Iterator[Row]) -> Table:
    for name, count in Counter(columns).items():
        if name and count > 1:
            raise InputError(f"{path}, line {header_line}: two columns are called {name}")
    table = Table(tuple(filter(None, columns)), [], [])
    try:
        for line, cells in rows:
            if any(cells[len(columns) :]):
                raise InputError(f"{path}, line {line}: there are more cells than column names")
            if column_name(cells[0]) == columns[0] and list(map(column_name, cells)) == columns:
                continue  # tables joined with cat
            row = dict.fromkeys(table.columns, "")
            row.update((n, _unguarded(cell)) for n, cell in zip(columns, cells, strict=False) if n)
            table.rows.append(row)
            table.lines.append(line)
    except QuotingError as error:
        raise InputError(str(error)) from error
    return table


class QuotingError(InputError):
    """Quotes that do not pair up, so that one cell could swallow the rows after it."""


def split_rows(text: str, delimiter: str, name: str, quoted: bool = True) -> Iterator[Row]:
    """The rows of `text` that are neither empty nor comments, with their cells stripped."""
    line, at_start = 0, True

    def lines() -> Iterator[str]:
        nonlocal line, at_start
        for number, found in enumerate(re.finditer(r".*\n|.+", text), 1):
            if at_start and is_comment(found[0]):
                continue
            if at_start:
                line, at_start = number, False
            yield found[0].rstrip(" \n") + "\n"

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


def is_comment(line: str) -> bool:
    return bool(_COMMENT.match(line))


def column_name(cell: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", cell.lower()))


def read_bytes(path: Path, limit: int) -> bytes:
    try:
        with path.open("rb") as stream:
            if os.fstat(stream.fileno()).st_size > limit:
                raise _too_large(str(path), limit)
            return read_stream(stream, str(path), limit)
    except FileNotFoundError as error:
        raise InputError(f"{path}: no such file") from error
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror or error}") from error


def read_stream(stream: BinaryIO, name: str, limit: int) -> bytes:
    data = io.BytesIO()
    while chunk := stream.read(1 << 20):
        data.write(chunk)
        if data.tell() > limit:
            raise _too_large(name, limit)
    return data.getvalue()


def decode(data: bytes, name: str) -> str:
    """Text with \\n line ends. Bytes that are not Unicode become U+FFFD."""
    text = io.TextIOWrapper(io.BytesIO(data), json.detect_encoding(data), "replace").read()
    if "\0" in text:
        raise InputError(f"{name} is not text; unpack it, or save it as .txt, .csv or .xlsx")
    return text


def _too_large(name: str, limit: int) -> InputError:
    return InputError(f"{name} is larger than the limit of {limit // 10**6} MB")


def _guarded(value: object) -> str:
    cell = "" if value is None else one_line(str(value))
    return f"'{cell}" if _ACTIVE.match(cell) else cell


def _unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and _ACTIVE.match(cell) else cell
