"""The two ways out: answers go to standard output, and all else to standard error.

Control codes and secrets are taken out of every line, since much of the text comes from archives.
"""

import io
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

import click

from adaptiseq_wf.model.errors import AdaptiseqError, StorageError, redact

# Control codes, marks that reorder text, and the stand-ins for undecodable bytes.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_logs: list[TextIO] = []


def inert(text: str) -> str:
    return _UNPRINTABLE.sub(lambda match: " " if match[0].isspace() else "?", redact(text))


def is_terminal(stream: TextIO | None) -> bool:
    return stream is not None and stream.isatty() and os.environ.get("TERM") != "dumb"


def say(*lines: str, colour: str | None = None) -> None:
    """Tell the user. A download outlives a log that can no longer be written."""
    with suppress(OSError):
        _write(sys.stderr, lines, colour, fold=True)
    for log in _logs:
        with suppress(OSError):
            _write(log, lines, None, fold=False)


@contextmanager
def copied_to(path: str | None) -> Iterator[None]:
    """Few people open a job's log, so messages go both to the log and to standard error."""
    with Path(path or os.devnull).open("w") as log:
        _logs.append(log)
        try:
            yield
        except AdaptiseqError as error:
            _write(log, [f"Error: {error}"], None, fold=False)
            raise
        finally:
            _logs.remove(log)


def answer(*lines: str, colour: str | None = None, fold: bool = True) -> None:
    """Print what was asked for. A reader that has seen enough, such as `head`, is no fault."""
    try:
        with suppress(BrokenPipeError):
            _write(sys.stdout, lines, colour, fold)
    except OSError as error:
        raise StorageError(f"cannot write standard output: {error.strerror}") from error


def answer_json(value: object, **more: object) -> None:
    """Print a result as one line of JSON."""
    import json

    import msgspec

    answer(json.dumps({**more, **msgspec.to_builtins(value)}), fold=False)


def aligned(rows: Sequence[Sequence[str]], indent: str = "  ") -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [(indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in rows]


def _folded(line: str, width: int) -> str:
    """Break between words, where a terminal would break inside them."""
    import textwrap

    indent = " " * (len(line) - len(line.lstrip()) + 2)
    return textwrap.fill(
        line, width or 80, subsequent_indent=indent, break_long_words=False, break_on_hyphens=False
    )


def _write(stream: TextIO | None, lines: Sequence[str], colour: str | None, fold: bool) -> None:
    if stream is None or not lines:
        return
    lines = [inert(line) for line in lines]
    if fold and is_terminal(stream):
        lines = [_folded(line, os.get_terminal_size(stream.fileno()).columns) for line in lines]
    text = "\n".join(lines)
    if colour and is_terminal(stream) and not os.environ.get("NO_COLOR"):
        text = click.style(text, fg=colour)
    try:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
        stream.write(f"{text}\n")
        stream.flush()
    except OSError:
        # Otherwise Python tries the same bytes again as it exits, and complains.
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
        raise
