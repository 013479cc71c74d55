"""The lines of success.log and fail.log: time, ID and detail, with tabs between."""

import re
import time
from collections.abc import Mapping
from pathlib import Path

from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.model.interning import interned
from adaptiseq_wf.model.results import Delivery, Failure
from adaptiseq_wf.model.text import one_line
from adaptiseq_wf.store.record import Done, Entry, Failed, Record
from adaptiseq_wf.system.drafts import replace_file

SUCCESS, FAIL = "success.log", "fail.log"
Log = type[Done | Failed]  # the entries that it shows
NAMES: dict[Log, str] = {Done: SUCCESS, Failed: FAIL}
_INHERITED = "logged by iSeq or adaptiSeq"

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


def line_of(entry: Entry | None) -> str:
    if not isinstance(entry, Done | Failed):
        return ""
    return line(entry.time, entry.outcome, isinstance(entry, Done) and entry.released)


def contents(record: Record, log: Log) -> bytes:
    return "".join([line_of(s) for s in record.states.values() if isinstance(s, log)]).encode()


def replace_lines(path: Path, changes: Mapping[str, str]) -> bool:
    """Drop old lines and add their new ones, unless the log lacks any.

    A long project releases every run, and could not spell out all lines for each.
    """
    lines = path.read_bytes().splitlines(keepends=True) if path.is_file() else []
    old = set(map(str.encode, changes))
    if not old.issubset(lines):
        return False
    kept = [one for one in lines if one not in old]
    replace_file(path, b"".join([*kept, *map(str.encode, changes.values())]))
    return True


def foreign_lines(record: Record, found: bytes) -> list[str]:
    ours = set(map(line_of, [*record.states.values(), *record.past]))
    lines = found.decode("utf-8-sig", "replace").splitlines()
    return [one for one in lines if one.strip() and f"{one}\n" not in ours]


def inherited(log: Log, times: Mapping[str, str], folder: Path) -> list[Entry]:
    """Entries for the IDs that iSeq or adaptiSeq logged. A success needs a file in `folder`."""
    if log is Failed:
        return [Failed(when, Failure(id, Cause.OTHER, _INHERITED)) for id, when in times.items()]
    names = [entry.name for entry in folder.iterdir()] if times else []
    there = {re.split(r"[._]", name)[0] for name in names}.union(names)
    check = f"not checked: {_INHERITED}"
    return [Done(when, Delivery(id, (), check)) for id, when in times.items() if id in there]


def _cell(text: str) -> str:
    """A mistyped entry or an archive's message stays one cell of text, also in a spreadsheet."""
    text = one_line(text)
    return f"'{text}" if text.startswith(("=", "+", "-", "@", '"')) else text


def two_columns(text: str) -> tuple[str, str] | None:
    """The time and the ID of a line that iSeq or adaptiSeq wrote."""
    match = _TWO_COLUMNS.fullmatch(text)
    return (match[1], match[2]) if match else None
