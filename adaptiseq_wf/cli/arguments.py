"""Words that stand alone on the command line: accessions, lists, or slips."""

import os
from collections.abc import Iterable, Sequence
from difflib import get_close_matches

from adaptiseq_wf.inputs.files import expand_home
from adaptiseq_wf.inputs.lists.entries import is_accession, is_lookalike, mentions
from adaptiseq_wf.inputs.lists.links import is_link


def is_input(word: str) -> bool:
    """Whether a word is meant as a value of -i. A mistyped accession is, and costs only itself.

    Any other word stops the command: after a forgotten -o, reads would fill the wrong folder.
    """
    path = expand_home(word)
    if os.path.isdir(path):  # noqa: PTH112
        return is_accession(word)  # Other downloaders leave folders named after their runs.
    is_file = word == "-" or os.path.lexists(path)
    return is_file or mentions(word) or is_lookalike(word) or is_link(word)


def in_typed_order(
    flagged: Sequence[str], alone: Sequence[str], args: list[str]
) -> tuple[str, ...]:
    """Click keeps the values of -i apart from the others, but --first-runs goes by their order."""
    typed = (arg.removeprefix("--input=").removeprefix("-i") for arg in args)
    places = {value: place for place, value in enumerate(dict.fromkeys(typed))}
    both = (*flagged, *alone)
    return tuple(sorted(both, key=lambda value: places.get(value, 0)) if flagged else both)


def closest_command(word: str, commands: Iterable[str]) -> str | None:
    return next(iter(get_close_matches(word.lower(), commands, n=1)), None)
