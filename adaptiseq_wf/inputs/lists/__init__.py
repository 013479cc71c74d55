"""Accession lists, as people keep them: typed, piped, or saved as text or by a spreadsheet."""

import io
import os
import re
import sys
from collections.abc import Sequence
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from adaptiseq_wf.inputs.comments import is_comment, is_numbered, switched_off
from adaptiseq_wf.inputs.files import decode, expand_home, read_bytes, read_stream
from adaptiseq_wf.inputs.lists.columns import NamedColumns, find_header, read_columns
from adaptiseq_wf.inputs.lists.delimiters import find_delimiter, named_delimiter, rows_of
from adaptiseq_wf.inputs.lists.entries import (
    Entries,
    Level,
    is_accession,
    is_header,
    is_lookalike,
    is_run_header,
    leading,
    level_of,
    mentions,
    words,
)
from adaptiseq_wf.inputs.lists.exports import is_export, read_export
from adaptiseq_wf.inputs.lists.limits import MAX_LIST_BYTES, check_size, check_words
from adaptiseq_wf.inputs.lists.lines import read_rows, read_text
from adaptiseq_wf.inputs.lists.links import is_link, without_links
from adaptiseq_wf.inputs.tables import Row
from adaptiseq_wf.inputs.workbook import is_workbook, shown_sheets
from adaptiseq_wf.model.accessions import Request
from adaptiseq_wf.model.errors import InputError

__all__ = ["read_accessions", "read_request"]

_READ_FILE = re.compile(r"(?i)\.(sra|sralite|f(ast)?q(\.gz)?)$")


def read_request(
    inputs: Sequence[str],
    stdin: BinaryIO | None = None,
    *,
    columns: Sequence[str] = (),
    in_sheet: Sequence[str] = (),
) -> Request:
    """Read each of `inputs`: accessions, the path of a list, or - for standard input.

    `columns` are the ones to read in the tables that have them. Each must be in some list,
    unless it is among those found `in_sheet`.
    """
    if not inputs:
        raise InputError("no accession was given; name one, or a file of them, with -i")
    total, paths, named = Entries("the input"), [], NamedColumns(columns)
    for value in dict.fromkeys(inputs):
        if value == "-":
            name = "standard input"
            # Standard input may be closed.
            stream = stdin or (sys.stdin.buffer if sys.stdin else io.BytesIO())
            data = read_stream(stream, name, MAX_LIST_BYTES)
            total.add(_read_list(data, name, named))
        elif _is_path(value):
            total.add(_read_file(value, named))
            paths.append(_path(value))
        elif mentions(value):
            for word in words(without_links([value])[0]):
                total.take(word)
        elif value.strip():
            total.take(value, otherwise="neither an accession nor the name of a file here")
    named.require_all(except_for=in_sheet)
    _require_accession(total)
    return Request(tuple(total.accessions), tuple(total.malformed.values()), tuple(paths))


def read_accessions(path: str | Path, columns: Sequence[str] = ()) -> list[str]:
    """The accessions in a file, in order and without repeats.

    A plain list has no room for entries that were not understood, so they raise InputError.
    """
    named = NamedColumns(columns)
    reading = _read_file(str(path), named)
    named.require_all()
    if reading.malformed:
        raise InputError(f"{reading.name} has entries that are not accessions{_examples(reading)}")
    return list(reading.accessions)


def _path(value: str) -> Path:
    return Path(expand_home(value))


def _is_path(value: str) -> bool:
    path = _path(value)
    if is_accession(value):
        # Other downloaders leave files and folders named after their runs.
        if level_of(value) is Level.PROJECT and os.path.isfile(path):  # noqa: PTH113
            raise InputError(
                f"{value} is both a project and a file here; write ./{value} for the file, "
                "or rename it to fetch the whole project"
            )
        return False
    if is_link(value) or _READ_FILE.search(value):
        return False
    return bool(value and os.path.lexists(path)) or bool(
        re.search(r"[/\\]|\.[A-Za-z]{2,8}$", value)
    )


def _read_file(value: str, named: NamedColumns) -> Entries:
    return _read_list(read_bytes(_path(value), MAX_LIST_BYTES), value, named)


def _read_list(data: bytes, name: str, named: NamedColumns) -> Entries:
    reading = (_read_sheets if is_workbook(data) else _read_text)(data, name, named)
    _require_accession(reading)
    return reading


def _read_sheets(data: bytes, name: str, named: NamedColumns) -> Entries:
    sheets = shown_sheets(data, name)
    listed = [t for t, rows in sheets.items() if any(_leading(row) for _, row in rows)]
    titles = [title for title in listed if named.header(sheets[title]) is not None] or listed
    # GSA's export has a sheet each for samples, experiments and runs.
    if any(map(is_run_header, titles)):
        titles = [t for t in titles if is_run_header(t) or not _describes_runs(t, sheets[t])]
    readings = [Entries(f"{name}, sheet {title}", "row") for title in titles]
    for title, reading in zip(titles, readings, strict=True):
        _read_table(sheets[title], reading, named)
    if any(r.accessions.keys() != readings[0].accessions.keys() for r in readings):
        raise InputError(
            f"{name} has different accessions on the sheets {', '.join(titles)}; "
            "save the one that you mean as a file of its own"
        )
    return readings[0] if readings else Entries(name)


def _describes_runs(title: str, rows: list[Row]) -> bool:
    found = (word for _, cells in rows for cell in cells for word in leading(cell))
    return is_header(title) and all(level_of(word) is not Level.RUN for word in found)


def _read_text(data: bytes, name: str, named: NamedColumns) -> Entries:
    text = decode(data, name)
    check_size(text, name)
    reading = Entries(name)
    if is_export(text):
        read_export(text, reading)
    elif delimiter := named_delimiter(text, named) or find_delimiter(text):
        if delimiter == " ":
            check_words(text, name)
        _read_table(rows_of(text, delimiter, name), reading, named)
    else:
        check_words(text, name)
        lines = enumerate(text.split("\n"), 1)
        rows = [(number, [line]) for number, line in lines if line.strip() and not is_comment(line)]
        read_text(((number, line) for number, [line] in _switched_on(rows, reading)), reading)
    return reading


def _read_table(rows: list[Row], reading: Entries, named: NamedColumns) -> None:
    rows = _switched_on(rows, reading)
    if (header := named.header(rows)) is not None:
        named.read(rows, header, reading)
    elif (header := find_header(rows)) is None:
        read_rows(rows, reading)
    else:
        named.note(rows[header][1])
        read_columns(rows, header, reading)


def _switched_on(rows: list[Row], reading: Entries) -> list[Row]:
    """Leave out the rows whose #1 is no name."""
    starts = [(line, next(filter(None, cells))) for line, cells in rows]
    numbered = {line for line, start in starts if is_numbered(start)}
    if not numbered:
        return rows
    data = [start for start, (_, cells) in zip(starts, rows, strict=True) if _has_entry(cells)]
    off = switched_off(data, reading.place) | (numbered - {line for line, _ in data})
    return [row for row in rows if row[0] not in off]


def _has_entry(cells: list[str]) -> bool:
    text = " ".join(cells).replace("#", "_", 1)
    return mentions(text) or any(is_lookalike(w) and w[0].isalpha() for w in words(text))


def _leading(cells: list[str]) -> bool:
    return any(map(leading, without_links(cells)))


def _require_accession(reading: Entries) -> None:
    if not reading.accessions:
        raise InputError(f"{reading.name} holds no accession{_examples(reading)}")


def _examples(reading: Entries) -> str:
    lines = [f"\n  {one.id}: {one.message}" for one in islice(reading.malformed.values(), 3)]
    rest = len(reading.malformed) - len(lines)
    return "".join(lines) + (f"\n  and {rest:,} more" if rest else "")
