"""Finds {id}, {r1} and the other placeholders in the command of --exec, as bash would read it."""

import re
from collections.abc import Iterator
from functools import lru_cache

from msgspec import Struct

HERE_DOCUMENT = "<<"

# ${id} is the shell's own.
_PLACEHOLDER = r"(?<!\$)\{(?P<name>(?i:id|r1|r2|single|barcode|files))\}"
_COMMENT = r"(?P<comment>(?<![^\s;&|(])#)"
_DOCUMENT_START = r"""(?<!<)<<-?\s*['"\\]?(?P<end>\w+)"""
_TOKEN = re.compile(rf"""{_PLACEHOLDER}|{_COMMENT}|(?={_DOCUMENT_START})<|\$?\(\(?|[\\'")`]""")


class Placeholder(Struct, frozen=True):
    name: str  # as it was typed, perhaps in capitals
    start: int
    end: int
    quoting: str  # the quotation mark around it, HERE_DOCUMENT, or ""


@lru_cache  # the format that a command implies is asked for at every run
def names_in(command: str) -> frozenset[str]:
    return frozenset(placeholder.name for placeholder in find_placeholders(command))


def find_placeholders(command: str) -> Iterator[Placeholder]:
    """In order, without those in a comment or after a backslash."""
    nesting: list[str] = []  # the quotation marks and brackets that are open
    escaped = -1  # the position after the last backslash
    comment = document = range(0)
    for token in _TOKEN.finditer(command):
        text, start, inside = token[0], token.start(), nesting[-1] if nesting else ""
        quote = inside if inside in ("'", '"') else ""
        if start == escaped or start in comment:
            continue
        line_end = f"{command}\n".index("\n", token.end())
        if name := token["name"]:
            yield Placeholder(name, *token.span(), HERE_DOCUMENT if start in document else quote)
        elif start in document:
            continue
        elif token["comment"]:
            if not quote and (not start or start - 1 != escaped or command[escaped] == "\n"):
                comment = range(start, line_end)
        elif token["end"]:
            if not quote and inside != "((":  # in arithmetic, << is a shift
                last = re.compile(rf"^\t*{token['end']}$|\Z", re.M).search(command, line_end)
                document = range(line_end, last.start() if last else line_end)
        elif text == (")" if "(" in inside else inside):
            nesting.pop()
        elif quote == "'":
            continue
        elif text == "\\":
            escaped = token.end()
        elif text[0] in ("$`" if quote else "$`('\""):
            opened = text.removeprefix("$")
            nesting += ["(", "(("] if opened == "((" else [opened]
