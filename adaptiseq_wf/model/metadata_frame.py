"""Rows of metadata.tsv as a pandas DataFrame, with numbers as numbers."""

import re
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas

_COUNTS = ("tax_id", "read_count", "base_count", "bytes")
# These columns hold names, even where a study has numbered its samples.
_NAMES = re.compile(r"(.*_)?(name|alias|title)")
# A code such as 007 or the well 1E5 is no number, and more digits would be rounded.
_WHOLE = re.compile(r"-?(0|[1-9][0-9]{0,17})")
_DECIMAL = re.compile(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+([eE][+-]?[0-9]+)?|[eE][+-][0-9]+)?")


def metadata_frame(rows: Sequence[Mapping[str, str]]) -> "pandas.DataFrame":
    try:
        import pandas
    except ImportError as error:
        raise ImportError("to_pandas() needs pandas; run `pip install pandas`") from error
    columns = {}
    for title in rows[0] if rows else ():
        cells = [row.get(title, "") for row in rows]
        kind = _kind(title, [cell for cell in cells if cell])
        dtype = {int: "Int64", float: "Float64", str: "string"}[kind]
        columns[title] = pandas.array([kind(cell) if cell else None for cell in cells], dtype)
    return pandas.DataFrame(columns)


def _kind(title: str, cells: list[str]) -> type:
    if _NAMES.fullmatch(title) or not (cells or title in _COUNTS):
        return str
    if all(map(_WHOLE.fullmatch, cells)):
        return int
    return float if all(map(_DECIMAL.fullmatch, cells)) else str
