"""The roles of files on disk, with their first reads as the evidence."""

import itertools
import statistics
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from adaptiseq_wf.fastq.counts import mates_of
from adaptiseq_wf.fastq.inspect import first_lines
from adaptiseq_wf.model.file_names import is_fastq
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import DeliveredFile
from adaptiseq_wf.model.spot import Evidence, Read, are_crosswise, describe

_SAMPLED_READS = 1000
_MARKS = {"R1": "R1", "R2": "R2", "index": "I1"}


def evidence_of(run: Run, reads: Sequence[Read]) -> Evidence:
    return Evidence(
        reads=tuple(reads),
        single_cell=run.single_cell,
        paired=run.layout == "PAIRED",
        platform=run.platform,
    )


def with_roles(
    run: Run, files: Sequence[DeliveredFile], folder: Path, technical: Collection[str] = ()
) -> tuple[DeliveredFile, ...]:
    """`files`, with a role for each that is only numbered by its place in the spot. Blocks."""
    numbered = sorted(
        (file for file in files if file.role[1:].isdecimal()), key=lambda f: int(f.role[1:])
    )
    reads = [Read(usual_length(folder / f.name), technical=f.name in technical) for f in numbered]
    roles = dict(zip(numbered, describe(evidence_of(run, reads)).roles, strict=True))
    return tuple(replace(file, role=roles.get(file, file.role)) for file in files)


def as_single_cell(
    run: Run, files: Sequence[DeliveredFile], folder: Path
) -> tuple[DeliveredFile, ...]:
    """`files`, told apart anew for a run that the user knows to have barcodes. Blocks.

    They keep their roles if they are several lanes, or cannot be read from here.
    """
    spot = [f for f in files if f.role in ("R1", "R2", "barcode", "index") and is_fastq(f.name)]
    spot.sort(key=lambda file: file.role)
    reads = [
        Read(usual_length(folder / file.name), mark=_MARKS.get(file.role, "")) for file in spot
    ]
    if [file.role for file in spot].count("R1") != 1 or not all(read.length for read in reads):
        return tuple(files)
    roles = describe(replace(evidence_of(run, reads), single_cell=True)).roles
    new = dict(zip(spot, roles, strict=True))
    return tuple(replace(file, role=new.get(file, file.role)) for file in files)


def has_crosswise_mates(runs: Iterable[Sequence[DeliveredFile]], folder: Path) -> bool:
    """Whether a merge would put one run's barcodes in the file of another's cDNA. Blocks."""
    pairs = (lane[:2] for files in runs for lane in mates_of(files))
    return are_crosswise((usual_length(folder / a), usual_length(folder / b)) for a, b in pairs)


def usual_length(path: Path) -> int:
    """0 if the file cannot be read. Blocks."""
    with suppress(OSError), path.open("rb") as file:
        bases = itertools.islice(first_lines(file), 1, 4 * _SAMPLED_READS, 4)
        return statistics.median_high([*map(len, bases)] or [0])
    return 0
