"""A look at what arrived, and the flags that say what was found."""

import bz2
import gzip
import io
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from adaptiseq_wf.model.file_names import holds_reads
from adaptiseq_wf.model.flags import Flag, layout_flag
from adaptiseq_wf.model.manifest import Role, Run

_MOST_TEXT = 1 << 20  # reached only by very long reads
_ENOUGH = 8000  # qualities to see before stopping
_LEAST = 1000  # qualities that the whole of a tiny file must have


def flags(run: Run, paths: Mapping[Role, Path]) -> tuple[str, ...]:
    """What the user should know about these files. It reads a few KB of each, and never raises."""
    lite = any(
        has_flat_qualities(path)
        for role, path in paths.items()
        if holds_reads(role) or role == "other"
    )
    layout = layout_flag(run.layout, paths.keys())
    return tuple(filter(None, (Flag.FLAT_QUALITIES if lite else None, layout)))


def has_flat_qualities(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            return _flat(first_lines(file))
    except OSError:
        return False


def is_flat(prefix: bytes) -> bool:
    """Whether a FASTQ file that starts so has made-up qualities. Gzip may be cut anywhere."""
    return _flat(first_lines(io.BytesIO(prefix)))


def _flat(lines: Iterable[bytes]) -> bool:
    """Lite gives a whole read Q30 (?), or Q3 ($) if it failed the filter. Binned reads vary."""
    seen = 0
    for number, line in enumerate(lines):
        if number % 4 == 0 and line[:1] not in (b"@", b""):
            return False
        if number % 4 == 3:
            if line.strip(b"$") and line.strip(b"?"):
                return False
            seen += len(line)
            if seen >= _ENOUGH:
                break
    return seen >= _LEAST


def first_lines(file: BinaryIO) -> Iterator[bytes]:
    """The lines of the first megabyte, as far as they can be unpacked."""
    # By content, since a cached file's name is its checksum.
    magic = file.read(3)
    file.seek(0)
    opener = gzip.open if magic.startswith(b"\x1f\x8b") else bz2.open if magic == b"BZh" else None
    left = _MOST_TEXT
    with suppress(OSError, EOFError, zlib.error), opener(file) if opener else file as stream:
        while line := stream.readline(left):
            left -= len(line)
            yield line.rstrip()
