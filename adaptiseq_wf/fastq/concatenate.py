"""The files of a merge: which parts are read through first, and the copying."""

import hashlib
import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from adaptiseq_wf.fastq.counts import count_reads, mates_of
from adaptiseq_wf.fastq.merge import Merge
from adaptiseq_wf.model.errors import Cause, RunError, writing
from adaptiseq_wf.model.file_names import compression_of
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.results import Delivery
from adaptiseq_wf.system.threads import blocks

_GENERATED = re.compile(r"[EDS]RR\d+(_\d+)?\.fastq(\.gz)?")  # by ENA or by us, not by a submitter


def is_counted(run: Delivery) -> bool:
    """Whether its files come from our own conversion, which has compared the mates."""
    return "converted; " in run.check or Flag.FROM_BAM in run.flags


def parts_to_count(group: Merge, runs: Iterable[Delivery]) -> list[str]:
    """The mates of `runs`, and their submitted or local files, which may hold anything."""
    names: set[str] = set()
    for run in runs:
        names.update(name for mates in mates_of(run.files) for name in mates)
        names.update(file.name for file in run.files if not _GENERATED.fullmatch(file.name))
    parts = [part for target in group.targets for part in target.parts if part.name in names]
    return [part.name for part in sorted(parts, key=lambda part: -part.size)]


def repacked_copies(group: Merge, folder: Path) -> dict[str, Path]:
    """A place in `folder` for each local part that is not packed as the merged file is."""
    return {
        part.name: folder / f".part{number}-{target.role}{compression_of(target.name)}"
        for target in group.targets
        for number, part in enumerate(target.parts)
        if compression_of(part.name) != compression_of(target.name)
    }


def count_part(part: Path, copy: Path | None, *, is_last: bool) -> int:
    """The reads of a part, if it is fit to be merged. Blocks."""
    try:
        count = count_reads(part, copy)
    except RunError as error:
        raise RunError(Cause.MERGE, str(error)) from error
    if not (count.ends_with_line_break or is_last):  # Its last read would run into the next file.
        raise RunError(Cause.MERGE, f"{part.name} does not end with a line break")
    return count.reads


def concatenate(parts: Sequence[Path], target: Path) -> tuple[int, str]:
    """Write `parts` to `target`, which the caller then publishes. Returns its size and md5."""
    md5 = hashlib.md5(usedforsecurity=False)
    with writing(target), target.open("wb") as out:
        for part in parts:
            try:
                stream = part.open("rb")
            except OSError as error:
                raise RunError(Cause.MERGE, f"cannot read {part}: {error}") from error
            with stream:
                for block in blocks(stream):
                    out.write(block)
                    md5.update(block)
        out.flush()
        os.fsync(out.fileno())
        return out.tell(), md5.hexdigest()
