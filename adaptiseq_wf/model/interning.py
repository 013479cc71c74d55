"""Equal strings and keys are held once, so that a list of 100,000 runs fits a small job."""

from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, TypeVar

from msgspec import Struct
from msgspec.structs import replace

S = TypeVar("S", bound=Struct)
T = TypeVar("T", str, bytes, tuple[str, ...])


@lru_cache(maxsize=1 << 12)
def _seen(text: Any) -> Any:
    return text


# Gives the copy that was seen lately. The table of sys.intern would outweigh the unique cells.
interned: Callable[[T], T] = _seen


def with_interned(value: S, *fields: str) -> S:
    return replace(value, **{name: interned(getattr(value, name)) for name in fields})


def compact_row(row: Mapping[str, str]) -> dict[str, str]:
    """An equal dict of under half the size, and with interned values."""
    return _blank(tuple(row)) | {column: interned(cell) for column, cell in row.items()}


@lru_cache(maxsize=16)
def _blank(columns: tuple[str, ...]) -> dict[str, str]:
    """The dicts of a class's instances share their keys (PEP 412), and so do their copies."""
    blank: dict[str, str] = vars(type("Row", (), {})())
    for column in columns:
        blank[column] = ""
    return blank
