"""The text in an XLSX workbook, within limits that a small hostile file cannot get round."""

import io
import re
import warnings
from typing import IO, Any

from adaptiseq_wf.inputs.comments import is_comment
from adaptiseq_wf.model.errors import InputError

_ID = re.compile(r"(?i)[A-Z]{3}-?\d{3}")

MAX_UNPACKED = 100_000_000
MAX_CELLS = 5_000_000
MAX_ROWS = 1_048_576  # as in Excel
_MAX_COLUMNS = 16_384
_MAX_RATIO = 100  # real sheets pack about ten to one

Sheets = dict[str, list[tuple[int, list[str]]]]  # by title: the non-empty rows, with their numbers


def is_workbook(data: bytes) -> bool:
    return data.startswith(b"PK\x03\x04")


def shown_sheets(data: bytes, name: str) -> Sheets:
    """A user's own workbook, without the rows that they have hidden or made comments."""
    return {
        title: [row for row in rows if not is_comment(next(filter(None, row[1])))]
        for title, rows in read_workbook(data, name, as_shown=True).items()
    }


def read_workbook(data: bytes, name: str, *, as_shown: bool = False) -> Sheets:
    """The visible sheets. `as_shown` leaves out their hidden rows."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles
            _check_size(data, name)
            return _sheets(data, name, as_shown)
    except InputError:
        raise
    except Exception as error:  # openpyxl lets through whatever its parsers raise
        raise InputError(
            f"{name} is not a readable .xlsx workbook; save it as .xlsx or .csv"
        ) from error


def _check_size(data: bytes, name: str) -> None:
    import zipfile

    # zipfile never yields more than a member's declared size, so this sum can be trusted.
    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        unpacked = sum(member.file_size for member in archive.infolist())
    limit = min(MAX_UNPACKED, 5_000_000 + _MAX_RATIO * len(data))
    if unpacked > limit:
        raise InputError(
            f"{name} unpacks to {unpacked // 10**6:,} MB, past the limit of {limit // 10**6} MB "
            "for a workbook of its size; save the sheet as .csv"
        )


def _sheets(data: bytes, name: str, as_shown: bool) -> Sheets:
    import openpyxl

    hidden_rows = _hidden_rows(data, name) if as_shown else {}
    book = openpyxl.load_workbook(
        io.BytesIO(data), read_only=True, data_only=True, keep_links=False
    )
    sheets, count = {}, 0
    for sheet in book.worksheets:
        if sheet.sheet_state != "visible":
            continue
        # Some programs declare too small a size, which would cut the sheet short.
        sheet.reset_dimensions()
        hidden, rows = hidden_rows.get(sheet.title, {}), []
        for number, cells in enumerate(sheet.iter_rows(), 1):
            count += len(cells)
            if count > MAX_CELLS or number > MAX_ROWS:
                raise _past_limit(name)
            row = ["" if cell.value is None else str(cell.value).strip() for cell in cells]
            place = f"{name}, sheet {sheet.title}, row {number}"
            if any(row) and hidden.get(number):
                raise InputError(
                    f"{place} is in a collapsed group, so it may or may not be wanted; "
                    "expand the group, and delete or filter out the rows that you do not want"
                )
            if any(row) and number not in hidden:
                if as_shown and any(map(_is_struck_out, cells)):
                    raise InputError(f"{place} is struck out; delete it, or remove the stroke")
                rows.append((number, row))
        sheets[sheet.title] = rows
    return sheets


def _is_struck_out(cell: Any) -> bool:
    return isinstance(cell.value, str) and bool(_ID.search(cell.value) and cell.font.strike)


def _hidden_rows(data: bytes, name: str) -> dict[str, dict[int, bool]]:
    """By sheet, the hidden rows and whether each is in a group.

    openpyxl tells this only with the whole workbook in memory, so it is read from the XML.
    """
    import posixpath
    import zipfile
    from xml.etree.ElementTree import fromstring

    with zipfile.ZipFile(io.BytesIO(data)) as archive:
        links = fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        targets = {link.get("Id"): link.attrib["Target"] for link in links}
        found = {}
        for sheet in fromstring(archive.read("xl/workbook.xml")).iterfind("{*}sheets/{*}sheet"):
            id = next((value for key, value in sheet.items() if key.endswith("}id")), None)
            if id in targets:
                with archive.open(posixpath.join("/xl", targets[id]).lstrip("/")) as stream:
                    found[sheet.attrib["name"]] = _scan(stream, name)
        return found


def _scan(sheet: IO[bytes], name: str) -> dict[int, bool]:
    from xml.parsers.expat import ParserCreate

    hidden: dict[int, bool] = {}
    row = width = 0

    def start(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, width
        tag = tag.rpartition(":")[2]
        if tag == "row":
            row, width = int(float(attributes.get("r", row + 1))), 0
            if attributes.get("hidden") in ("1", "true") or attributes.get("ht") == "0":
                hidden[row] = attributes.get("outlineLevel", "0") != "0"
        width += tag == "c"
        if row > MAX_ROWS or width > _MAX_COLUMNS:  # openpyxl holds a whole row in memory
            raise _past_limit(name)

    parser = ParserCreate()
    parser.StartElementHandler = start
    parser.ParseFile(sheet)
    return hidden


def _past_limit(name: str) -> InputError:
    return InputError(
        f"{name} is past the limit of {MAX_CELLS:,} cells, {MAX_ROWS:,} rows "
        f"or {_MAX_COLUMNS:,} columns"
    )
