"""Making the user's own FASTQ, which has no checksum, fit to be merged. All calls block."""

import bz2
import gzip
import zlib
from pathlib import Path

from adaptiseq_wf.fastq.merge import Merge
from adaptiseq_wf.fastq.pack import FastqWriter, encode
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.file_names import compression_of
from adaptiseq_wf.system.threads import blocks


def prepare(group: Merge, folder: Path) -> dict[str, Path]:
    """Check a group's local parts. A part that is packed otherwise gets a copy in `folder`."""
    copies: dict[str, Path] = {}
    counts: dict[str, dict[str, int]] = {"R1": {}, "R2": {}}
    for target in group.targets:
        packing = compression_of(target.name)
        for name in (part.name for part in target.parts if Path(part.name).is_absolute()):
            if compression_of(name) != packing:
                copies[name] = folder / f".part{len(copies)}{packing}"
            counts.setdefault(target.role, {})[name] = _count_reads(Path(name), copies.get(name))
    for (first, n), (second, m) in zip(counts["R1"].items(), counts["R2"].items(), strict=True):
        if n != m:  # every pair after them would be out of step too
            raise RunError(Cause.MERGE, f"{first} has {n:,} reads, but its mate {second} has {m:,}")
    return copies


def _count_reads(path: Path, copy: Path | None) -> int:
    opener = {".gz": gzip.open, ".bz2": bz2.open}.get(compression_of(path.name), open)
    writer, lines, last = copy and FastqWriter(copy), 0, b""
    try:
        with opener(path, "rb") as stream:  # type: ignore[operator]
            for block in blocks(stream):
                if not (last or block.startswith(b"@")):
                    why = f"{path} is not FASTQ, or is not packed as its name says"
                    raise RunError(Cause.MERGE, why)
                lines, last = lines + block.count(b"\n"), block[-1:]
                if writer:
                    writer.write([encode(block, writer.gzip)])
    except (OSError, EOFError, zlib.error) as error:
        raise RunError(Cause.MERGE, f"cannot read {path}: {error}") from error
    ending = b"" if last in (b"", b"\n") else b"\n"
    if writer:
        writer.write([encode(ending, writer.gzip)] if ending else [])
        writer.finish()
    return (lines + len(ending)) // 4
