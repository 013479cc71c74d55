"""Which of a run's reads are index, barcode and cDNA. Their place in the spot does not say."""

import itertools
import statistics
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from adaptiseq_wf.fastq.inspect import first_lines
from adaptiseq_wf.model.manifest import Role
from adaptiseq_wf.model.results import DeliveredFile

K = TypeVar("K")

UNKNOWN = "other"  # the role of reads that cannot be told apart
LONGEST_INDEX = 12  # 6 to 10 bases, and a cycle or two to spare
_BARCODE = range(24, 41)  # a cell barcode and UMI, of 26 or 28 bases
_ATAC_BARCODE = (16, 24)  # read as an index, beside two genomic reads
_SHORTEST_MATE = 20
_SAMPLED_READS = 1000


def roles_by_length(lengths: Mapping[K, int], technical: Collection[K] = ()) -> dict[K, Role]:
    """The role of each read of a spot, given in order, from its usual number of bases."""
    reads = [key for key, length in lengths.items() if not 0 < length <= LONGEST_INDEX]
    biological = [key for key in reads if key not in technical]
    marked = [lengths[key] for key in reads if key in technical]
    if len(biological) == 2 and len(marked) == 1 and marked[0] in _ATAC_BARCODE:
        reads = biological
    roles = dict.fromkeys(lengths, "index" if reads else UNKNOWN)
    if len(reads) == 1:
        return roles | {reads[0]: "single"}
    if len(reads) == 2 and (mates := _mates(reads, lengths, technical)):
        return roles | dict(zip(mates, ("R1", "R2"), strict=True))
    return roles | dict.fromkeys(reads, UNKNOWN)


def _mates(reads: list[K], lengths: Mapping[K, int], technical: Collection[K]) -> list[K] | None:
    """The barcode first. With two long reads, order is all that there is to go by."""
    shorter, longer = sorted(reads, key=lengths.__getitem__)
    if lengths[shorter] in _BARCODE and lengths[longer] > _BARCODE[-1]:
        return [shorter, longer]
    marked = [key for key in reads if key in technical]
    # A short technical read is an adapter or a primer.
    if lengths[shorter] < (_BARCODE[0] if marked else _SHORTEST_MATE):
        return None
    return sorted(reads, key=lambda key: key not in marked)


def with_roles(
    files: Sequence[DeliveredFile], folder: Path, technical: Collection[str] = ()
) -> tuple[DeliveredFile, ...]:
    """`files`, with a role for each that is only numbered by its place in the spot. Blocks."""
    numbered = sorted(
        (file for file in files if file.role[1:].isdecimal()), key=lambda f: int(f.role[1:])
    )
    lengths = {file.name: _usual_length(folder / file.name) for file in numbered}
    roles = roles_by_length(lengths, technical)
    return tuple(replace(file, role=roles.get(file.name, file.role)) for file in files)


def _usual_length(path: Path) -> int:
    with suppress(OSError), path.open("rb") as file:
        bases = itertools.islice(first_lines(file), 1, 4 * _SAMPLED_READS, 4)
        return statistics.median_high([*map(len, bases)] or [0])
    return 0
