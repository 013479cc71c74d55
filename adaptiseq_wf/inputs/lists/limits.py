"""The size of a list, checked on its text before anything is built from it."""

import re
import unicodedata
from collections import defaultdict

from adaptiseq_wf.inputs.lists.entries import MAX_ENTRIES, Level, level_of
from adaptiseq_wf.inputs.tables import DELIMITERS
from adaptiseq_wf.inputs.workbook import MAX_CELLS
from adaptiseq_wf.model.errors import InputError

MAX_LIST_BYTES = 50_000_000
MAX_WORDS = 1_000_000  # in a list that is not a table, or on one line of a table
_PIECE = 100_000  # characters
_SHORTEST = len("GSM1,")


def check_size(text: str, name: str) -> None:
    if text.count("\n") > MAX_ENTRIES + 1 or sum(map(text.count, DELIMITERS)) > MAX_CELLS:
        raise InputError(
            f"{name} is past the limit of {MAX_ENTRIES:,} lines or {MAX_CELLS:,} cells"
        )
    if len(text) < MAX_ENTRIES * _SHORTEST:
        return
    for line in re.finditer(rf"(?m)^.{{{_PIECE},}}", text):
        check_words(line[0], name)
    named: dict[Level | None, set[str]] = defaultdict(set)
    for found in re.finditer(r"\b[A-Za-z]{3,5}\d+", text):
        if (level := level_of(found[0])) is not None:
            named[level].add(found[0])
            if len(named[level]) > MAX_ENTRIES:
                raise InputError(f"{name} is past the limit of {MAX_ENTRIES:,} entries")


def check_words(text: str, name: str) -> None:
    """Words are counted as they will be read, with every kind of space and comma between them."""
    count = 0
    for start in range(0, len(text), _PIECE):
        piece = unicodedata.normalize("NFKC", text[start : start + _PIECE])
        count += len(re.findall(r"[^\s,;|\u3001]+", piece))
        if count > MAX_WORDS:
            raise InputError(f"{name} is past the limit of {MAX_WORDS:,} words")
