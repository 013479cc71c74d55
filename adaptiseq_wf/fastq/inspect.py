"""A look at what arrived, and the flags that say what was found."""

import bz2
import gzip
import io
import re
import zlib
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

from msgspec import Struct

from adaptiseq_wf.fastq.counts import mates_of
from adaptiseq_wf.fastq.read_names import are_in_step, are_interleaved
from adaptiseq_wf.model.file_names import holds_reads
from adaptiseq_wf.model.flags import Flag, layout_flag
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.platforms import LONG_READS, platform_name
from adaptiseq_wf.model.results import DeliveredFile

_MOST_TEXT = 1 << 20  # reached only by very long reads
_BLOCK = 1 << 13
_ENOUGH = 8000  # qualities to see before stopping
_LEAST = 1000  # qualities that the whole of a tiny file must have
_COLOURS = re.compile(rb"[ACGTN]?[0-4.]+")  # SOLiD's primer base, and then colours
# In phred+64 these are Solexa's Q-5, Q30 and Q42. In phred+33 they would be Q26, Q61 and Q73.
_LOWEST_64, _GOOD_64, _HIGHEST_64 = b";^j"
_LETTERS_64 = bytes(range(_LOWEST_64, _HIGHEST_64 + 1))
_LONGEST_64 = 500  # bases; the instruments that wrote phred+64 gave far fewer


class _Start(Struct, frozen=True):
    """The lines of a file's first reads."""

    lines: list[bytes]

    @property
    def headers(self) -> list[bytes]:
        return self.lines[::4]

    @property
    def is_colour_space(self) -> bool:
        matches = (_COLOURS.fullmatch(read) for read in self.lines[1::4] if read.strip(b"N."))
        return bool(next(matches, None)) and all(matches)

    @property
    def is_phred_64(self) -> bool:
        """Good reads in phred+33 have no low letters either, so high ones must show too."""
        qualities = b"".join(self.lines[3::4])
        if len(qualities) < _LEAST or max(map(len, self.lines[3::4])) > _LONGEST_64:
            return False
        return not qualities.lstrip(_LETTERS_64) and max(qualities) >= _GOOD_64


def flags(run: Run, files: Sequence[DeliveredFile], folder: Path) -> tuple[str, ...]:
    """What the user should know about these files. It reads a few KB of each, and never raises."""
    starts = {
        file.name: _start_of(folder / file.name)
        for file in files
        if holds_reads(file.role) or file.role == "other"
    }
    is_short = platform_name(run.platform) not in LONG_READS
    singles = (starts[file.name] for file in files if file.role == "single")
    found = {
        Flag.FLAT_QUALITIES: any(_flat(start.lines) for start in starts.values()),
        Flag.NAMES_OUT_OF_STEP: not all(
            are_in_step(starts[first].headers, starts[other].headers)
            for first, *others in mates_of(files)
            for other in others
        ),
        Flag.INTERLEAVED: is_short and any(are_interleaved(start.headers) for start in singles),
        Flag.COLOUR_SPACE: any(start.is_colour_space for start in starts.values()),
        Flag.PHRED_64: is_short and any(start.is_phred_64 for start in starts.values()),
    }
    # The flag for interleaved mates already says why a PAIRED run has one file.
    # A 10x BAM's label counts only the aligned read.
    roles = {file.role for file in files}
    layout = None if found[Flag.INTERLEAVED] or run.is_from_bam else layout_flag(run.layout, roles)
    return tuple(filter(None, (*(flag for flag in found if found[flag]), layout)))


def _start_of(path: Path) -> _Start:
    """It has no lines if the file cannot be read, or is not FASTQ of four lines a read."""
    lines: list[bytes] = []
    seen = 0
    with suppress(OSError), path.open("rb") as file:
        for read in zip(*[first_lines(file)] * 4, strict=False):
            if not (read[0].startswith(b"@") and read[2].startswith(b"+")):
                return _Start([] if any(read) else lines)
            lines += read
            seen += len(read[3]) or 1
            if seen >= _ENOUGH:
                break
    return _Start(lines)


def has_flat_qualities(path: Path) -> bool:
    return _flat(_start_of(path).lines)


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


def first_lines(file: io.BufferedIOBase) -> Iterator[bytes]:
    """The lines of the first megabyte, as far as they can be unpacked."""
    return map(bytes.rstrip, chain.from_iterable(_lines_by_block(file)))


def _lines_by_block(file: io.BufferedIOBase) -> Iterator[list[bytes]]:
    """Reading line by line would take a tenth of all the CPU that small files cost."""
    # By content, since a cached file's name is its checksum.
    magic = file.read(3)
    file.seek(0)
    opener = gzip.open if magic.startswith(b"\x1f\x8b") else bz2.open if magic == b"BZh" else None
    left, rest = _MOST_TEXT, b""
    with suppress(OSError, EOFError, zlib.error), opener(file) if opener else file as stream:
        while block := stream.read1(min(left, _BLOCK)):
            left -= len(block)
            *lines, rest = (rest + block).split(b"\n")
            yield lines
        if rest:
            yield [rest]
