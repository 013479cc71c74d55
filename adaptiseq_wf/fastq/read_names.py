"""Whether the names of reads show them to be mates."""

import re
from collections.abc import Sequence

_NUMBER = re.compile(rb"\d+")
_MATE_MARK = re.compile(rb"/\d$")
# An archive numbers the reads, and puts the submitter's name second.
_ORIGINAL = re.compile(rb"@[EDS]RR\d+\.[\d.]+ (?!length=)(\S+)")
_FEWEST_PAIRS = 4  # Fewer could alternate by chance.


def are_in_step(first: Sequence[bytes], second: Sequence[bytes]) -> bool:
    """Whether these header lines name the same spots in the same order, as far as both go."""
    if _name_same_spots(*([line.split()[0] for line in lines] for lines in (first, second))):
        return True
    # An archive may have given each mate a spot of its own.
    ours, theirs = _original_names(first), _original_names(second)
    return len(set(ours)) > 1 and len(set(theirs)) > 1 and _name_same_spots(ours, theirs)


def are_interleaved(headers: Sequence[bytes]) -> bool:
    """Whether the reads come in twos, each two of another spot."""
    first, second = headers[::2], headers[1::2]
    return (
        len(second) >= _FEWEST_PAIRS
        and are_in_step(first, second)
        and not are_in_step(first[1:], second)
    )


def _original_names(headers: Sequence[bytes]) -> list[bytes]:
    names = [match[1] for match in map(_ORIGINAL.match, headers) if match]
    return names if len(names) == len(headers) else []


def _name_same_spots(first: Sequence[bytes], second: Sequence[bytes]) -> bool:
    """The mark of a mate has many forms, but it is the same in every read of a file.

    So the names may differ, if they always differ in the same way. Only numbers are compared,
    since each mate may carry a UMI of its own.
    """
    return len({_difference(*names) for names in zip(first, second, strict=False)}) <= 1


def _difference(first: bytes, second: bytes) -> tuple[tuple[bytes, bytes], ...]:
    if first == second:
        return ()
    numbers = (_NUMBER.findall(_MATE_MARK.sub(b"", name)) for name in (first, second))
    return tuple((one, other) for one, other in zip(*numbers, strict=False) if one != other)
