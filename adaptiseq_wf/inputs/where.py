"""--where: tests on the columns of metadata.tsv, and the rows that meet them all."""

import difflib
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import TypeVar

from msgspec import Struct
from msgspec.structs import replace

from adaptiseq_wf.inputs import comparing
from adaptiseq_wf.inputs.tables import column_name
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.spellings import attribute_name, our_column
from adaptiseq_wf.model.text import first_few, one_line

_TEST = re.compile(r"([^=!~<>]+)(==|!=|!~|<=|>=|[=~<>])(?![=~<>])(.*)", re.DOTALL)
_VALUE = re.compile(r"""\s*(?:"([^"]*)"|'([^']*)'|([^,|]*?))\s*(?:[,|]|\Z)""")
_ORDERS = {"<": {-1}, "<=": {-1, 0}, ">": {1}, ">=": {0, 1}}

Row = TypeVar("Row", bound=Mapping[str, str])


class Condition(Struct, frozen=True):
    text: str  # as it was typed
    column: str  # in lower case, with _ between its words
    operator: str
    values: tuple[str, ...]  # any of them will do; with != and !~, none may

    @property
    def title(self) -> str:
        """The column as it was typed."""
        return re.split(r"[=!~<>]", self.text)[0].strip()

    def column_among(self, names: Collection[str]) -> str | None:
        """The tested column. One that has the very name wins over one that an archive calls so."""
        typed = column_name(self.title)  # a sheet's +dox is dox
        for name in (self.column, typed, our_column(self.column)):
            if name in names:
                return name
        joined = self.column.replace("_", "")  # NCBI writes LibraryStrategy
        return next((name for name in names if name.replace("_", "") == joined), None)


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
        if not comparing.is_comparable(value):
            raise InputError(
                f"--where {text!r} needs a number or a date, such as 1e6, 20M or 2024-01-31"
            )
        return Condition(text, attribute_name(match[1]), operator, (value,))
    values = [_folded("".join(groups)) for groups in _VALUE.findall(value)]
    values = list(dict.fromkeys(filter(None, values)))
    if not values and "~" in operator:
        raise InputError(f"--where {text!r} needs some text to look for")
    return Condition(text, attribute_name(match[1]), operator, tuple(values or [""]))


def select(
    rows: Sequence[Row],
    conditions: Sequence[Condition],
    columns: Collection[str] = (),
    notify: Callable[[str], object] = lambda note: None,
) -> list[Row]:
    """The rows that meet every test. Give all the rows of a request, since none is an error.

    `columns` are known even where no row has them.
    """
    if not rows or not conditions:
        return list(rows)
    titles = dict.fromkeys([*columns, *(title for row in rows for title in row)])
    known = {column_name(title): title for title in reversed(titles)}
    tested = []
    for condition in conditions:
        if not (column := condition.column_among(known)):
            raise _unknown(condition, known)
        tested.append((known[column], replace(condition, column=column)))
    kept = list(rows)
    for title, condition in tested:
        meant = _as_meant(condition, {row.get(title, "") for row in rows}, notify)
        before, kept = kept, [row for row in kept if _meets(row.get(title, ""), meant)]
        if vague := _on_both_sides({row.get(title, "") for row in before}, condition):
            notify(
                f"--where {condition.text!r} leaves out the runs with {_values(vague)}, "
                "which may lie on either side of that date"
            )
        if not kept:
            among = " among those that meet the tests before it" if len(before) < len(rows) else ""
            raise InputError(
                f"no run meets --where {condition.text!r}{among}; "
                f"{title} has {_values(row.get(title, '') for row in before)}"
            )
    return kept


def select_again(rows: Sequence[Row], conditions: Sequence[Condition]) -> list[Row]:
    """For tests that `select` has accepted before, on rows of which some may be gone."""
    titles = dict.fromkeys(title for row in rows for title in row)
    known = {column_name(title): title for title in reversed(titles)}
    kept = list(rows)
    for condition in conditions:
        title = known.get(condition.column_among(known) or "", "")
        meant = _as_one_value(condition, {row.get(title, "") for row in rows}) or condition
        kept = [row for row in kept if _meets(row.get(title, ""), meant)]
    return kept


def may_meet(cells: Mapping[str, str], conditions: Iterable[Condition]) -> bool:
    """Whether a row of which only these `cells` are known meets the tests on them."""
    return all(
        _meets(cells[column], _as_one_value(one, {cells[column]}) or one)
        for one in conditions
        if (column := one.column_among(cells))
    )


def _as_one_value(condition: Condition, cells: set[str]) -> Condition | None:
    """As in "liver, left lobe", if the column has that."""
    whole = _folded(re.split(r"[=~<>]+", condition.text, maxsplit=1)[1])
    if condition.operator in _ORDERS or not any(_has(c, condition.operator, whole) for c in cells):
        return None
    return Condition(condition.text, condition.column, condition.operator, (whole,))


def _as_meant(condition: Condition, cells: set[str], notify: Callable[[str], object]) -> Condition:
    """Check a test against its column, so that a slip neither keeps nor drops runs in silence."""
    if condition.operator in _ORDERS:
        numeric = [cell for cell in cells if re.search(r"\d", cell)]
        odd = [cell for cell in numeric if not comparing.orders(cell, condition.values[0])]
        if odd or comparing.has_several_units(numeric):
            raise InputError(
                f"--where {condition.text!r} cannot be compared with {_values(odd or numeric)}; "
                "numbers must have one unit, so name the values that you want with ="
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
    if condition.operator.startswith("!") and (absent := list(filter(None, absent))):
        _refuse_slips(absent, condition, cells)
        names = first_few(list(map(repr, absent)))
        notify(f"no run has {names}, which --where {condition.text!r} would leave out")
    return condition


def _refuse_slips(absent: list[str], condition: Condition, cells: set[str]) -> None:
    """A mistyped exclusion would fetch the very runs that the user does not want."""
    kept = {_folded(cell) for cell in cells if _meets(cell, condition)}
    others = kept | {part.strip() for cell in kept for part in cell.split(";")}
    for value in absent:
        phrases = _phrases(kept, value) if "~" in condition.operator else set()
        if near := comparing.nearest(value, others | phrases):
            raise InputError(
                f"no run has {value!r} of --where {condition.text!r}; did you mean {near!r}? "
                "If not, take that value out of the test"
            )


def _phrases(cells: Iterable[str], like: str) -> set[str]:
    """The stretches of the cells that have as many words as `like`."""
    word = r"[^\W_]+"
    more = max(len(re.findall(word, like)) - 1, 0)
    phrase = re.compile(rf"(?<![^\W_])(?=({word}(?:[\W_]+{word}){{{more}}}))")
    return {found for cell in cells for found in phrase.findall(cell)}


def _on_both_sides(cells: set[str], condition: Condition) -> list[str]:
    """The years and months of which only a part meets the test."""
    if not (wanted := _ORDERS.get(condition.operator)):
        return []
    orders = {cell: comparing.orders(cell, condition.values[0]) for cell in cells}
    return [cell for cell, found in orders.items() if found & wanted and found - wanted]


def _meets(cell: str, condition: Condition) -> bool:
    if condition.operator in _ORDERS:
        found_orders = comparing.orders(cell, condition.values[0])
        return bool(found_orders) and found_orders <= _ORDERS[condition.operator]
    found = any(_has(cell, condition.operator, value) for value in condition.values)
    return found != condition.operator.startswith("!")


def _has(cell: str, operator: str, value: str) -> bool:
    cell = _folded(cell)
    if "~" in operator:
        return value in cell
    if comparing.is_within(cell, value):
        return True
    # A run that several accessions led to has them joined by semicolons.
    return value == cell or (bool(value) and value in map(str.strip, cell.split(";")))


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
