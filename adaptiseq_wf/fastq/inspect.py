"""A look at what arrived, and the flags that say what was found."""

import gzip
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path

from adaptiseq_wf.model.file_names import holds_reads
from adaptiseq_wf.model.flags import Flag, layout_flag
from adaptiseq_wf.model.manifest import Role, Run

_MOST_TEXT = 1 << 20  # reached only by very long reads
_ENOUGH = 8000  # qualities to see before stopping
_LEAST = 1000  # qualities that the whole of a tiny file must have


def flags(run: Run, paths: Mapping[Role, Path]) -> tuple[str, ...]:
    """What the user should know about these files. It reads a few KB of each, and never raises."""
    lite = any(is_lite(path) for role, path in paths.items() if holds_reads(role))
    layout = layout_flag(run.layout, paths.keys(), "" if run.convert else run.source)
    return tuple(filter(None, (Flag.FLAT_QUALITIES if lite else None, layout)))


def is_lite(path: Path) -> bool:
    """Lite gives a whole read Q30 (?), or Q3 ($) if it failed the filter. Binned reads vary."""
    passed = 0
    try:
        for number, line in enumerate(_first_lines(path)):
            if number % 4 == 0 and line[:1] not in (b"@", b""):
                return False
            if number % 4 == 3 and line.strip(b"$"):
                if line.strip(b"?"):
                    return False
                passed += len(line)
                if passed >= _ENOUGH:
                    break
    except (OSError, EOFError, zlib.error):
        return False
    return passed >= _LEAST


def _first_lines(path: Path) -> Iterator[bytes]:
    left = _MOST_TEXT
    with path.open("rb") as file:
        # By content, since a cached file's name is its checksum.
        stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
        while line := stream.readline(left):
            left -= len(line)
            yield line.rstrip()
