"""The text in an XLSX workbook, within limits that a small hostile file cannot get round."""

import io
import warnings
from collections.abc import Iterator

from adaptiseq_wf.model.errors import InputError

MAX_UNPACKED = 100_000_000
MAX_CELLS = 5_000_000
MAX_ROWS = 1_048_576  # as in Excel
_MAX_RATIO = 100  # real sheets pack about ten to one


def is_workbook(data: bytes) -> bool:
    return data.startswith(b"PK\x03\x04")


def read_workbook(data: bytes, name: str) -> dict[str, list[tuple[int, list[str]]]]:
    """The visible sheets by title, each as its non-empty rows with their numbers."""
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles, which we do not read
            _check_size(data, name)
            return dict(_sheets(data, name))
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


def _sheets(data: bytes, name: str) -> Iterator[tuple[str, list[tuple[int, list[str]]]]]:
    import openpyxl

    book = openpyxl.load_workbook(
        io.BytesIO(data), read_only=True, data_only=True, keep_links=False
    )
    cells = 0
    for sheet in book.worksheets:
        if sheet.sheet_state != "visible":
            continue
        # Some programs declare too small a size, which would cut the sheet short.
        sheet.reset_dimensions()
        rows = []
        for number, values in enumerate(sheet.iter_rows(values_only=True), 1):
            cells += len(values)
            if cells > MAX_CELLS or number > MAX_ROWS:
                raise InputError(
                    f"{name} is past the limit of {MAX_CELLS:,} cells or {MAX_ROWS:,} rows"
                )
            row = ["" if value is None else str(value).strip() for value in values]
            if any(row):
                rows.append((number, row))
        yield sheet.title, rows
