"""--where: tests on the columns of metadata.tsv, and the rows that meet them all."""

import difflib
import math
import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import TypeVar

from msgspec import Struct

from adaptiseq_wf.inputs.tables import column_name
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.text import first_few, one_line

_TEST = re.compile(r"([^=!~<>]+)(==|!=|!~|<=|>=|[=~<>])(?![=~<>])(.*)", re.DOTALL)
_VALUE = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)'|([^,|]*?))\s*(?:[,|]|\Z)""")
_NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?)", re.IGNORECASE)
_SIZE = re.compile(rf"{_NUMBER.pattern} ?(?:([kmgt])b?)?", re.IGNORECASE)
_DATE = re.compile(r"\d{4}-\d\d(-\d\d)?")
_ORDERS = {"<": (-1,), "<=": (-1, 0), ">": (1,), ">=": (0, 1)}

Row = TypeVar("Row", bound=Mapping[str, str])


class Condition(Struct, frozen=True):
    text: str  # as it was typed
    column: str  # in lower case, with _ between its words
    operator: str
    values: tuple[str, ...]  # any of them will do; with != and !~, none may


def parse_where(texts: Iterable[str]) -> tuple[Condition, ...]:
    return tuple(map(_parse, texts))


def _parse(text: str) -> Condition:
    match = _TEST.fullmatch(text := one_line(text))
    if not match or not column_name(match[1]):
        raise InputError(
            f"--where {text!r} is not a test; write a column, one of = != ~ !~ < > <= >=, and a "
            "value, all in quotes: --where 'read_count>1e6'"
        )
    operator, value = match[2].replace("==", "="), match[3].strip()
    if operator in _ORDERS:
        if re.fullmatch(r"\d{1,3}(,\d{3})+", value):
            value = value.replace(",", "")
        if _number(value, _SIZE) is None and not _DATE.fullmatch(value):
            raise InputError(
                f"--where {text!r} needs a number or a date, such as 1e6, 20M or 2024-01-31"
            )
        return Condition(text, column_name(match[1]), operator, (value,))
    values = [_folded("".join(groups)) for groups in _VALUE.findall(value)]
    values = list(dict.fromkeys(filter(None, values)))
    if not values and "~" in operator:
        raise InputError(f"--where {text!r} needs some text to look for")
    return Condition(text, column_name(match[1]), operator, tuple(values or [""]))


def select(
    rows: Sequence[Row], conditions: Sequence[Condition], columns: Collection[str] = ()
) -> list[Row]:
    """The rows that meet every test. Give all the rows of a request, since none is an error.

    `columns` are known even where no row has them.
    """
    if not rows or not conditions:
        return list(rows)
    titles = dict.fromkeys([*columns, *(title for row in rows for title in row)])
    known = {column_name(title): title for title in reversed(titles)}
    for condition in conditions:
        if condition.column not in known:
            raise _unknown(condition, known)
    kept = list(rows)
    for condition in conditions:
        title = known[condition.column]
        meant = _as_meant(condition, {row.get(title, "") for row in rows})
        before, kept = kept, [row for row in kept if _meets(row.get(title, ""), meant)]
        if not kept:
            among = " among those that meet the tests before it" if len(before) < len(rows) else ""
            raise InputError(
                f"no run meets --where {condition.text!r}{among}; "
                f"{title} has {_values(row.get(title, '') for row in before)}"
            )
    return kept


def may_meet(cells: Mapping[str, str], conditions: Iterable[Condition]) -> bool:
    """Whether a row of which only these `cells` are known meets the tests on them."""
    return all(
        _meets(cells[one.column], _as_one_value(one, {cells[one.column]}) or one)
        for one in conditions
        if one.column in cells
    )


def _as_one_value(condition: Condition, cells: set[str]) -> Condition | None:
    """As in "liver, left lobe", if the column has that."""
    whole = _folded(re.split(r"[=~<>]+", condition.text, maxsplit=1)[1])
    if condition.operator in _ORDERS or not any(_has(c, condition.operator, whole) for c in cells):
        return None
    return Condition(condition.text, condition.column, condition.operator, (whole,))


def _as_meant(condition: Condition, cells: set[str]) -> Condition:
    """Check a test against its column, so that a slip neither keeps nor drops runs in silence."""
    if condition.operator in _ORDERS:
        odd = [c for c in cells if re.search(r"\d", c) and _order(c, condition.values[0]) is None]
        if odd:
            raise InputError(
                f"--where {condition.text!r} cannot be compared with {_values(odd)}; "
                "name the values that you want with ="
            )
        return condition
    if whole := _as_one_value(condition, cells):
        return whole
    absent = [v for v in condition.values if not any(_has(c, condition.operator, v) for c in cells)]
    if condition.operator == "=" and 0 < len(absent) < len(condition.values):
        raise InputError(
            f"no run has {absent[0]!r} of --where {condition.text!r}; "
            f"{condition.column} has {_values(cells)}"
        )
    return condition


def _meets(cell: str, condition: Condition) -> bool:
    if condition.operator in _ORDERS:
        return _order(cell, condition.values[0]) in _ORDERS[condition.operator]
    found = any(_has(cell, condition.operator, value) for value in condition.values)
    return found != condition.operator.startswith("!")


def _has(cell: str, operator: str, value: str) -> bool:
    cell = _folded(cell)
    if "~" in operator:
        return value in cell
    # A run that several accessions led to has them joined by semicolons.
    return value == cell or (bool(value) and value in map(str.strip, cell.split(";")))


def _order(cell: str, value: str) -> int | None:
    """Whether a cell is below, at or above a value. A date counts as far as the value goes."""
    if _DATE.match(cell) and re.fullmatch(rf"\d{{4}}|{_DATE.pattern}", value):
        return (cell[: len(value)] > value) - (cell[: len(value)] < value)
    left, right = _number(cell.strip(), _NUMBER), _number(value, _SIZE)
    if left is None or right is None:
        return None
    return 0 if math.isclose(left, right, rel_tol=1e-15) else 1 if left > right else -1


def _number(text: str, form: re.Pattern[str]) -> float | None:
    if not (match := form.fullmatch(text)):
        return None
    number, *unit = match.groups("")
    return float(number) * int(1000 ** " kmgt".index("".join(unit).lower() or " "))


def _folded(text: str) -> str:
    return " ".join(text.casefold().split())


def _values(cells: Iterable[str]) -> str:
    counts = Counter(cells)
    ordered = sorted(counts, key=lambda cell: (-counts[cell], cell))
    return first_few([repr(one_line(cell)[:60]) for cell in ordered], 20)


def _unknown(condition: Condition, known: Mapping[str, str]) -> InputError:
    column = condition.column
    near = [name for name in known if column in name] + difflib.get_close_matches(column, known, 5)
    names = [known[name] for name in dict.fromkeys(near or sorted(known))]
    listed = f"did you mean {first_few(names, 8)}?" if near else f"there are {first_few(names, 80)}"
    return InputError(f"--where {condition.text!r}: there is no column {column}; {listed}")
