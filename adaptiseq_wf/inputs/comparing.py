"""How --where compares a cell with a value: as numbers, amounts or dates, or as near spellings."""

import calendar
import difflib
import math
import re
from collections.abc import Iterable

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d{1,2})?"
_AMOUNT = re.compile(rf"({_NUMBER})(?:[ _-]?((?:[^\W\d_]|[%°])\D*))?")
_FACTORS = {"": 1} | {p + b: 1000**n for n, p in enumerate("kmgt", 1) for b in ("", "b")}
_TIMES = {
    "minute": ("min", "mins"),
    "hour": ("h", "hr", "hrs"),
    "day": ("d",),
    "week": ("w", "wk", "wks"),
    "month": ("mo", "mos"),
    "year": ("y", "yr", "yrs", "yo"),
}
_TIME_UNITS = {short: name for name, shorts in _TIMES.items() for short in (name, *shorts)}
_UNIT_FIRST = re.compile(rf"({'|'.join(_TIME_UNITS)})[ _]?(\d+\.?\d*)")  # day 3
_DATE = re.compile(r"\d{4}(?:-(?:0[1-9]|1[0-2])(?:-\d\d)?)?")
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAMED_MONTH = re.compile(rf"(?:(\d\d?)-)?({'|'.join(_MONTHS)})-(\d{{4}})")  # as in BioSample
_LIKENESS = 0.75  # two letters swapped in a word of four


def is_comparable(value: str) -> bool:
    return bool(_amount(value) or _DATE.fullmatch(value))


def orders(cell: str, value: str) -> set[int]:
    """Whether a cell is below (-1), at (0) or above (1) a value. Empty if they do not compare.

    A date counts as far as the value goes. A year or a month has the orders of both its ends.
    """
    if _DATE.fullmatch(value) and (date := _date(cell)):
        ends = (day[: len(value)] for day in _first_and_last_day(date))
        return {(day > value) - (day < value) for day in ends}
    if not ((left := _amount(cell)) and (right := _amount(value))):
        return set()
    (number, unit), (limit, suffix) = left, right
    if not unit and suffix in _FACTORS:  # 20g is a size only where the cell has no unit
        limit *= _FACTORS[suffix]
    elif suffix not in ("", unit) and (number or unit):
        return set()
    return {0 if math.isclose(number, limit, rel_tol=1e-15) else 1 if number > limit else -1}


def has_several_units(cells: Iterable[str]) -> bool:
    """A bare number may be in any unit, so it counts as another, unless it is zero."""
    return len({unit for number, unit in filter(None, map(_amount, cells)) if number or unit}) > 1


def is_within(cell: str, period: str) -> bool:
    """Whether a cell is a date in this year or month, or on this day."""
    return bool(_DATE.fullmatch(period)) and _date(cell).startswith(period)


def nearest(value: str, others: Iterable[str]) -> str | None:
    """The one of `others` that `value` may be a slip for.

    Other digits make another value, as in day 1 and day 2. So does a prefix, as in untreated.
    """
    digits, candidates = re.findall(r"\d+", value), []
    for other in sorted(other for other in others if re.findall(r"\d+", other) == digits):
        if (amount := _amount(other)) and _amount(value) in (amount, (amount[0], "")):
            return other  # 8 or 8w for 8 weeks
        short, long = sorted((value, other), key=len)
        if not (long.endswith(short) and len(long) - len(short) > 1):
            candidates.append(other)
    return next(iter(difflib.get_close_matches(value, candidates, 1, _LIKENESS)), None)


def _amount(text: str) -> tuple[float, str] | None:
    """A number and its unit, which is the same for 8 weeks, 8wk, week 8 and 8-week-old."""
    text = text.strip().lower()
    if match := _UNIT_FIRST.fullmatch(text):
        return float(match[2]), _TIME_UNITS[match[1]]
    if not (match := _AMOUNT.fullmatch(text)):
        return None
    unit = re.sub(r"[ _-]old$|\.$", "", match[2] or "")
    unit = re.sub(r"(?<=[a-z]{3})s\b", "", unit)
    return float(match[1]), _TIME_UNITS.get(unit, unit)


def _date(cell: str) -> str:
    """The year, month or day that a cell gives, as in 2024-01-31. Empty if it gives none."""
    if named := _NAMED_MONTH.fullmatch(cell.lower()):
        day = f"-{int(named[1]):02}" if named[1] else ""
        return f"{named[3]}-{_MONTHS.index(named[2]) + 1:02}{day}"
    match = _DATE.match(cell)
    # A time may follow a day, but what follows a year or a month makes it something else.
    return match[0] if match and (match[0] == cell or match[0].count("-") == 2) else ""


def _first_and_last_day(date: str) -> tuple[str, str]:
    year, *rest = map(int, date.split("-"))
    if not rest:
        return f"{date}-01-01", f"{date}-12-31"
    if len(rest) == 1:
        return f"{date}-01", f"{date}-{calendar.monthrange(year, rest[0])[1]}"
    return date, date
