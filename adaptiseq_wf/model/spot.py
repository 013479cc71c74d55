"""The one description of a run's reads: which it has, their roles, and the copy that has them all.

A spot is all that was read from one cluster. A read's place in the spot does not say what it is.
"""

from collections.abc import Iterable, Sequence
from typing import Literal

from msgspec import Struct

from adaptiseq_wf.model.manifest import Role

UNKNOWN = "other"  # the role of reads that cannot be told apart
_LONGEST_INDEX = 12  # 6 to 10 bases, and a cycle or two to spare
_MOST_INDEXES = 2
_SHORTEST_MATE = 20  # Drop-seq's barcode and UMI
_LONGEST_BARCODE = 32  # 10x's barcode and UMI have 26 or 28 bases.
_ATAC_BARCODE = (16, 24)  # read as an index, beside two genomic reads
# Their technical reads are keys, adapters and linkers. sra-tools and the archives spell them apart.
_NO_BARCODES = (
    *("454", "LS454", "ABSOLID", "ABI_SOLID", "ION_TORRENT", "CAPILLARY"),
    *("PACBIO_SMRT", "OXFORD_NANOPORE"),
)


class Read(Struct, frozen=True):
    """One place in the spot."""

    length: float  # the usual one, in the spots that have it; 0 if that is not known
    share: float = 1  # of the spots that have it
    technical: bool = False
    mark: str = ""  # such as I1 or R2, in the name of the submitter's file that it was loaded from


class Evidence(Struct, frozen=True, kw_only=True):
    """Whatever is not known is 0 or empty."""

    reads: tuple[Read, ...] = ()  # from NCBI's statistics, the .sra file or the first reads
    spots: int = 0
    bases: int = 0  # at NCBI, which counts every read
    ena_bases: int = 0  # ENA counts, and writes, only the biological reads.
    ena_files: int = 0  # not counting one of unpaired reads
    submitted: frozenset[str] = frozenset()  # the marks in the names of the submitter's files
    is_10x_bam: bool = False
    single_cell: bool = False  # by a label or a title, which is often missing
    paired: bool = False  # by the label
    platform: str = ""


class Description(Struct, frozen=True):
    roles: tuple[Role, ...]  # by place in the spot; "" where the spots have no read
    # The first copy that lacks nothing but sample indexes. Both archives' FASTQ lacks a BAM's tags.
    whole: Literal["ena", "sra", "bam"]
    needs_technical: bool  # Whether a conversion has to keep the technical reads.
    may_have_barcodes: bool


def describe(evidence: Evidence) -> Description:
    reads, may_have_barcodes = evidence.reads, evidence.platform not in _NO_BARCODES
    roles = _roles(evidence)
    needed = [read for read, role in zip(reads, roles, strict=True) if role not in ("", "index")]
    # A run of indexes alone has nothing else to give.
    technical = any(read.technical for read in needed or reads if read.share > 0.5)
    whole: Literal["ena", "sra", "bam"] = "ena"
    if evidence.is_10x_bam:
        whole = "bam"
    elif not evidence.ena_files or (may_have_barcodes and _ena_lacks_one(evidence, needed)):
        whole = "sra"
    return Description(roles, whole, may_have_barcodes and technical, may_have_barcodes)


def are_crosswise(pairs: Iterable[tuple[int, int]]) -> bool:
    """Whether one pair of mates of these lengths has a barcode first, and another has it second."""
    orders = {one < other for one, other in pairs if _has_barcode_length(one, other)}
    return len(orders) == 2


def _has_barcode_length(*lengths: float) -> bool:
    return 0 < min(lengths) <= _LONGEST_BARCODE < max(lengths)


def _roles(evidence: Evidence) -> tuple[Role, ...]:
    reads = evidence.reads
    places = [place for place, read in enumerate(reads) if read.share]
    long = [place for place in places if not _is_index(reads[place], evidence)]
    roles = dict.fromkeys(places, "index") | dict.fromkeys(long, UNKNOWN)
    if len(long) == 3:
        short, *mates = sorted(long, key=lambda place: reads[place].length)
        if round(reads[short].length) in _ATAC_BARCODE and reads[mates[0]].length > 24:
            roles[short], long = "barcode", sorted(mates)
            roles |= dict(zip(long, ("R1", "R2"), strict=True))
    elif len(long) == 2:
        roles |= dict(zip(_mates(long, evidence), ("R1", "R2"), strict=False))
    elif len(long) == 1:
        roles[long[0]] = "single"
    elif not long and len(places) > _MOST_INDEXES:
        roles = dict.fromkeys(places, UNKNOWN)
    return tuple(roles.get(place, "") for place in range(len(reads)))


def _is_index(read: Read, evidence: Evidence) -> bool:
    """Some protocols have a barcode as short as an index. It is then one of only two reads."""
    if not 0 < round(read.length) <= _LONGEST_INDEX:
        return False
    lengths = [one.length for one in evidence.reads if one.share]
    is_beside_cdna = len(lengths) == 2 and max(lengths) >= _SHORTEST_MATE
    return not (is_beside_cdna and _is_short_barcode(evidence))


def _is_short_barcode(evidence: Evidence) -> bool:
    if marks := {*evidence.submitted, *(read.mark for read in evidence.reads)} - {""}:
        return marks == {"R1", "R2"}
    return evidence.single_cell and evidence.paired


def _mates(places: list[int], evidence: Evidence) -> list[int]:
    """The barcode first, if more than the lengths shows one. None if these are no mates."""
    reads = evidence.reads
    shorter, longer = sorted(places, key=lambda place: reads[place].length)
    if reads[shorter].length < _SHORTEST_MATE:
        # Beside an index, it is only a part of the barcode, as in inDrops and the first 10x kit.
        is_alone = sum(bool(read.share) for read in reads) == 2
        is_barcode = is_alone and reads[shorter].length and _is_short_barcode(evidence)
        return [shorter, longer] if is_barcode else []
    if evidence.single_cell and _has_barcode_length(reads[shorter].length, reads[longer].length):
        return [shorter, longer]
    if sorted(reads[place].mark for place in places) == ["R1", "R2"]:
        return sorted(places, key=lambda place: reads[place].mark)
    return sorted(places, key=lambda place: not reads[place].technical)


def _ena_lacks_one(evidence: Evidence, needed: Sequence[Read]) -> bool:
    has_counts = evidence.bases and evidence.ena_bases and evidence.spots
    # This is in bases a spot. Averages are rounded, and ENA may leave out a few reads.
    missing = (evidence.bases - evidence.ena_bases) / evidence.spots if has_counts else 0
    if any(read.length for read in evidence.reads):
        spare = sum(read.length * read.share for read in evidence.reads)
        spare -= sum(read.length * read.share for read in needed)
        least = min((read.length * read.share for read in needed if read.share > 0.1), default=0)
        is_short = bool(least) and missing > spare + least / 2
        # Mates that lie in separate spots are all in ENA's one file.
        return is_short or sum(read.share for read in needed) > evidence.ena_files + 0.5
    submitted = sum(mark.startswith("R") for mark in evidence.submitted)
    if missing > _MOST_INDEXES * _LONGEST_INDEX + 1:
        return True
    if submitted:
        return submitted > evidence.ena_files and (missing > 1 or not has_counts)
    return missing > 1 and evidence.paired and evidence.ena_files == 1
