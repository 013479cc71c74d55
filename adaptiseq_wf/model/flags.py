"""What a user should know about a run that was delivered. People see words; files hold codes."""

from collections.abc import Collection, Iterable
from enum import StrEnum

from adaptiseq_wf.model.accessions import Kind, kind_of
from adaptiseq_wf.model.file_names import holds_reads
from adaptiseq_wf.model.manifest import Role
from adaptiseq_wf.model.results import Delivery


class Flag(StrEnum):
    """A member's name, in lower case, is its stored code and must never change."""

    NCBI_FOR_FASTQ = "from NCBI, as ENA has no FASTQ"
    NCBI_FOR_SUBMITTED = "from NCBI, as ENA has no submitted files"
    NCBI_FOR_RECORD = "from NCBI, as ENA has no record of it"
    NCBI_FOR_READ = "from NCBI, as ENA's FASTQ lacks one of its reads"
    NCBI_FOR_UNAVAILABLE = "from NCBI, as ENA's FASTQ could not be had"
    NCBI_FOR_QUALITIES = "from NCBI, as ENA's FASTQ has made-up base qualities"
    NCBI_FOR_SPEED = "from NCBI, which was quicker than ENA (-d any)"
    FROM_BAM = "from the submitter's 10x BAM, as no other copy has its barcodes"
    BARCODES_IN_BAM = "its .sra lacks the barcodes; -g rebuilds them from the submitter's 10x BAM"
    SEVERAL_LIBRARIES = "its BAM holds several libraries; each has its own files, and no role"
    QUALITIES_UNCHECKED = "NCBI could not be asked for a copy with real qualities"
    QUALITIES_ACCEPTED = "NCBI was not asked for a copy with real qualities, by your settings"
    READ_MISSING = "its files lack a read that NCBI has, such as a barcode (--include-technical)"
    READS_UNCHECKED = "NCBI could not be asked whether ENA's FASTQ lacks a read"
    RUNS_UNCHECKED = "its project, sample or experiment may have more runs; the check failed"
    WITHDRAWN = "no longer listed by its archive; the reads that were fetched are kept"
    LITE = "SRA Lite: base qualities are made up"
    FLAT_QUALITIES = "flat base qualities, as in SRA Lite: they are made up"
    RENAMED = "files renamed, as the archive's names clash or are unsafe"
    NO_MATES = "labelled PAIRED, but has no pair of mates"
    NO_MATES_AT_ENA = f"{NO_MATES} at ENA"  # only earlier releases set it
    UNEXPECTED_MATES = "labelled SINGLE, but has several files of reads"
    TECHNICAL_LEFT_OUT = "technical reads, such as barcodes, were left out (--include-technical)"
    BY_POSITION = (  # only earlier releases set it
        "files are numbered by position in the spot, so R1 and R2 may be barcodes or indexes"
    )
    READS_NOT_TOLD_APART = "which of its files are the mates could not be told from their reads"
    OUT_OF_STEP = "its files hold different numbers of reads, so they do not pair up line by line"
    UNEVEN_MATES = "its mates hold different numbers of reads, so they do not pair up"
    NAMES_OUT_OF_STEP = "the first reads of its mates have different names, so they do not pair up"
    INTERLEAVED = "its one file holds both mates in turn (interleaved)"
    COLOUR_SPACE = "its reads are in colour space, not in bases"
    PHRED_64 = "its base qualities are in the old encoding phred+64"
    GSA_UNLISTED = "files that GSA's run table does not list were left out"
    GSA_NO_MD5 = "no md5 could be had from GSA"
    GSA_NO_FASTQ = "none of the files that were submitted to GSA is named as FASTQ reads"
    FIRST_READS = "partial: the files hold only the first reads (--first-reads)"
    SAMPLE_CUT = "partial sample: --first-runs left out some of its runs"
    STUDY_CUT = "--first-runs left out other runs of its study"


LAYOUT_FLAGS = (Flag.NO_MATES, Flag.NO_MATES_AT_ENA, Flag.UNEXPECTED_MATES)
NO_PAIR = frozenset((Flag.UNEVEN_MATES, Flag.NAMES_OUT_OF_STEP))
NOT_IN_STEP = NO_PAIR | {Flag.OUT_OF_STEP}  # With that flag, the short file may be an index.
NCBI_UNHEARD = frozenset((Flag.QUALITIES_UNCHECKED, Flag.QUALITIES_ACCEPTED))
CUT_FLAGS = (Flag.SAMPLE_CUT, Flag.STUDY_CUT)
# These flags describe a look-up, not the files, so the latest look-up decides.
_OF_A_LOOKUP = (
    *(Flag.RUNS_UNCHECKED, Flag.READS_UNCHECKED, Flag.READ_MISSING, *CUT_FLAGS),
    Flag.WITHDRAWN,
)
_STUDIES = (Kind.STUDY, Kind.BIOPROJECT, Kind.GSA_PROJECT, Kind.GSA_DATASET)
_CODES: dict[str, str] = {flag: flag.name.lower() for flag in Flag}
_FLAGS = {code: flag for flag, code in _CODES.items()}


def to_codes(flags: Iterable[str]) -> tuple[str, ...]:
    """Text that is no flag of ours, as in a hand-made manifest, stays as it is."""
    return tuple(_CODES.get(flag, flag) for flag in flags)


def from_codes(codes: Iterable[str]) -> tuple[str, ...]:
    return tuple(_FLAGS.get(code, code) for code in codes)


def as_of_now(flags: tuple[str, ...], resolved: Collection[str]) -> tuple[str, ...]:
    """A delivery's `flags`, given those that its run was last `resolved` with."""
    kept = [flag for flag in flags if flag in resolved or flag not in _OF_A_LOOKUP]
    return (*kept, *(flag for flag in _OF_A_LOOKUP if flag in resolved and flag not in kept))


def lacks_reads(id: str, flags: Collection[str]) -> bool:
    """Whether --first-reads or --first-runs has taken reads from this sample or merge group."""
    if Flag.FIRST_READS in flags or Flag.SAMPLE_CUT in flags:
        return True
    return Flag.STUDY_CUT in flags and kind_of(id) in _STUDIES


def is_partial(delivery: Delivery) -> bool:
    """Whether its files hold less than their names say."""
    if delivery.parts:
        return lacks_reads(delivery.id, delivery.flags)
    return Flag.FIRST_READS in delivery.flags


def layout_flag(layout: str, roles: Collection[Role]) -> Flag | None:
    """The flag for a run whose FASTQ files contradict the archive's label."""
    mates = sum(role.startswith("R") for role in roles)
    if layout == "PAIRED" and mates < 2 and any(map(holds_reads, roles)):
        return Flag.NO_MATES
    return Flag.UNEXPECTED_MATES if layout == "SINGLE" and mates >= 2 else None
