"""What a # means: a comment, a row that is switched off, or the start of a name such as #1."""

import re
from collections.abc import Callable, Sequence

from adaptiseq_wf.model.errors import InputError

# What follows the # of a name: #1, #12_liver, #A3.
NUMBER = r"(?:\d|[A-Za-z]{1,2}\d{1,3}\b|[A-Z]\b(?![/'.]))"
NOT_AN_ERROR = r"(?!N/A|[A-Z]+[!?]|DIV/0)"  # a spreadsheet's #N/A or #REF!
_COMMENT = re.compile(rf'\s*(?:"?#{NOT_AN_ERROR}(?!{NUMBER})|```\w*\s*$)')
_NUMBERED = re.compile(rf'\s*"?#{NUMBER}')


def is_comment(line: str) -> bool:
    """Whether a line is surely a comment, or the fence of a pasted block."""
    return bool(_COMMENT.match(line))


def is_numbered(line: str) -> bool:
    """Whether a line starts with what may be a name, such as #1."""
    return bool(_NUMBERED.match(line))


def switched_off(starts: Sequence[tuple[int, str]], place: Callable[[int], str]) -> set[int]:
    """The numbered lines that are comments, judged by how the other rows of data start."""
    numbered = [(line, text.strip(' \t"')[1:]) for line, text in starts if is_numbered(text)]
    if len(numbered) in (0, len(starts)):
        return set()
    others = {_shape(text) for _, text in starts if not is_numbered(text)}
    off = set()
    for line, name in numbered:
        shape = _shape(name)
        if shape in others and shape != "9":
            off.add(line)  # #S1 among S2 and S3
        elif shape in others or shape != "9":
            raise name_or_comment(place(line), f"#{name}")
    return off


def name_or_comment(place: str, text: str) -> InputError:
    name = re.split(r'[\s,;|"]', text[:40])[0]
    return InputError(
        f"{place}: {name!r} may be a name, or a row that is switched off; remove the # to keep "
        "the row, or put a space after the # to skip it"
    )


def _shape(text: str) -> str:
    """How a name starts: 9 for a number, a9 for S1, 9a for 24h."""
    name = re.split(r"\W", text[:40].strip(' \t"'))[0]
    return re.sub(r"\d+", "9", re.sub(r"\D+", "a", name))[:2]
