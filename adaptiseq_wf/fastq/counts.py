"""Counting the reads of whole FASTQ files, and comparing mates."""

import bz2
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO

from msgspec import Struct

from adaptiseq_wf.fastq.pack import FastqWriter, encode
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.file_names import compression_of, lanes_of
from adaptiseq_wf.model.results import DeliveredFile
from adaptiseq_wf.system.threads import blocks


class Count(Struct, frozen=True):
    reads: int
    ends_with_line_break: bool


def count_reads(path: Path, copy: Path | None = None) -> Count:
    """Blocks. The `copy` is packed as its name says, and always ends with a line break."""
    from isal import isal_zlib

    writer, lines, last = copy and FastqWriter(copy), 0, b""
    try:
        with _open(path) as stream:
            for block in blocks(stream):
                if not (last or block.startswith(b"@")):
                    why = f"{path} is not FASTQ, or is not packed as its name says"
                    raise RunError(Cause.DAMAGED, why)
                lines, last = lines + block.count(b"\n"), block[-1:]
                if writer:
                    writer.write([encode(block, writer.gzip)])
    except (OSError, EOFError, isal_zlib.error) as error:  # type: ignore[misc]
        raise RunError(Cause.DAMAGED, f"cannot read {path}: {error}") from error
    ending = b"" if last in (b"", b"\n") else b"\n"
    if writer:
        writer.write([encode(ending, writer.gzip)] if ending else [])
        writer.finish()
    return Count((lines + len(ending)) // 4, bool(writer) or not ending)


def _open(path: Path) -> IO[bytes]:
    from isal import igzip

    opener = {".gz": igzip.open, ".bz2": bz2.open}.get(compression_of(path.name), open)
    return opener(path, "rb")


def mates_of(files: Sequence[DeliveredFile]) -> list[list[str]]:
    """The names of the files that must pair up line by line: a list for each lane."""
    lanes = lanes_of({file.name: file.role for file in files}) or []
    mates = [[lane[role] for role in sorted(lane)] for lane in lanes]
    barcodes = sorted(file.name for file in files if file.role == "barcode")
    if len(barcodes) == len(mates):
        mates = [[*names, barcode] for names, barcode in zip(mates, barcodes, strict=True)]
    return [names for names in mates if len(names) > 1]


def uneven_mates(files: Sequence[DeliveredFile], reads: Mapping[str, int]) -> str:
    """In words, the first mates that differ in their numbers of `reads`; or "" if none do."""
    for first, *others in mates_of(files):
        for other in others:
            if reads[first] != reads[other]:
                return (
                    f"{first} has {reads[first]:,} reads, but its mate {other} has {reads[other]:,}"
                )
    return ""
