"""The lines of success.log and fail.log: time, ID and detail, with tabs between."""

import re
import time
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.model.interning import interned
from adaptiseq_wf.model.results import Delivery, Failure
from adaptiseq_wf.model.text import one_line
from adaptiseq_wf.store.entries import Delivered, Entry, Failed, Made
from adaptiseq_wf.store.record import Line, Record
from adaptiseq_wf.system.drafts import replace_file

SUCCESS, FAIL = "success.log", "fail.log"
_INHERITED = "logged by iSeq or adaptiSeq"
_FEW_LINES = 16  # Searching a log for more costs as much as splitting it into lines.

# iSeq and adaptiSeq write a time, in the form of `date` or in ISO's, and an accession.
_TWO_COLUMNS = re.compile(r"([^\t]*\d:\d\d[^\t]*)\t\s*([A-Z]{3,}\d+\S*)\s*")


def now() -> str:
    return interned(time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime()))


def line(when: str, outcome: Delivery | Failure, released: bool = False) -> str:
    if isinstance(outcome, Failure):
        detail = outcome.detail
    else:
        parts = [f"merged from {', '.join(outcome.parts)}"] if outcome.parts else []
        detail = "; ".join([outcome.check, *parts, *outcome.flags, *["released"] * released])
    return f"{_cell(when)}\t{_cell(outcome.id)}\t{_cell(detail)}\n"


def log_of(entry: Line) -> str:
    return FAIL if isinstance(entry.outcome, Failure) else SUCCESS


def contents(record: Record, log: str) -> bytes:
    return "".join([line(*one) for one in record.lines() if log_of(one) == log]).encode()


def replace_lines(path: Path, old: Collection[str], new: Iterable[str]) -> bool:
    """Drop the `old` lines and add the `new`, unless the log lacks an old one.

    A long project releases every run, and could not spell out all lines for each.
    """
    text, dropped = path.read_bytes() if path.is_file() else b"", set(map(str.encode, old))
    kept = (_cut_out if len(dropped) <= _FEW_LINES else _filter_out)(text, dropped)
    if kept is not None:
        replace_file(path, [*kept, *map(str.encode, new)])
    return kept is not None


def _cut_out(text: bytes, dropped: set[bytes]) -> list[bytes] | None:
    """The pieces between the `dropped` lines. The other lines are only copied, as one block."""
    pieces, end = [], 0
    starts = {one: 0 if text.startswith(one) else text.rfind(b"\n" + one) + 1 for one in dropped}
    for one in sorted(dropped, key=starts.__getitem__):
        if not text.startswith(one, starts[one]):
            return None
        pieces.append(text[end : starts[one]])
        end = starts[one] + len(one)
    return [*pieces, text[end:]]


def _filter_out(text: bytes, dropped: set[bytes]) -> list[bytes] | None:
    lines = text.splitlines(keepends=True)
    return [one for one in lines if one not in dropped] if dropped.issubset(lines) else None


def foreign_lines(record: Record, found: bytes) -> list[str]:
    ours = {line(*one) for one in (*record.lines(), *record.past)}
    lines = found.decode("utf-8-sig", "replace").splitlines()
    return [one for one in lines if one.strip() and f"{one}\n" not in ours]


def inherited(log: str, times: Mapping[str, str], folder: Path) -> list[Entry]:
    """Entries for the IDs that iSeq or adaptiSeq logged. A success needs a file in `folder`."""
    if log == FAIL:
        return [Failed(when, Failure(id, Cause.OTHER, _INHERITED)) for id, when in times.items()]
    names = [entry.name for entry in folder.iterdir()] if times else []
    there = {re.split(r"[._]", name)[0] for name in names}.union(names)
    entries: list[Entry] = []
    for id in filter(there.__contains__, times):
        delivery = Delivery(id, (), f"not checked: {_INHERITED}")
        entries += (Made("", delivery, ()), Delivered(times[id], id, ""))
    return entries


def _cell(text: str) -> str:
    """A mistyped entry or an archive's message stays one cell of text, also in a spreadsheet."""
    text = one_line(text)
    return f"'{text}" if text.startswith(("=", "+", "-", "@", '"')) else text


def two_columns(text: str) -> tuple[str, str] | None:
    """The time and the ID of a line that iSeq or adaptiSeq wrote."""
    match = _TWO_COLUMNS.fullmatch(text)
    return (match[1], match[2]) if match else None
