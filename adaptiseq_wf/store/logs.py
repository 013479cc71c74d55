"""The lines of success.log and fail.log: time, ID and detail, with tabs between."""

import re
import time

from adaptiseq_wf.model.interning import interned
from adaptiseq_wf.model.results import Delivery, Failure
from adaptiseq_wf.model.text import one_line

SUCCESS, FAIL = "success.log", "fail.log"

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


def _cell(text: str) -> str:
    """A mistyped entry or an archive's message stays one cell of text, also in a spreadsheet."""
    text = one_line(text)
    return f"'{text}" if text.startswith(("=", "+", "-", "@", '"')) else text


def two_columns(text: str) -> tuple[str, str] | None:
    """The time and the ID of a line that iSeq or adaptiSeq wrote."""
    match = _TWO_COLUMNS.fullmatch(text)
    return (match[1], match[2]) if match else None
