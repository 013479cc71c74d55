"""Whether ENA's FASTQ has all of a run's reads. Only NCBI can tell, so a bulk run is not asked."""

import re
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from adaptiseq_wf.archives.records import RunRecord
from adaptiseq_wf.model.manifest import File
from adaptiseq_wf.model.spot import Evidence, describe

_TEXTS = ("library_source", "library_strategy", "library_name", "experiment_title", "sample_title")
_SINGLE_CELL = re.compile(
    r"(?i)single[ _-]?(cell|nucle)|10x[ _-]?(genomics|chromium)"
    r"|(?<![a-z])(s[cn](rna|atac)|multiome|drop-?seq|indrop)"
)
_MAY_BE_SINGLE_CELL = re.compile(rf"{_SINGLE_CELL.pattern}|(?<!\d)10x|chromium")
# Their genomic mates come with no further read. Any other kind may be single-cell ATAC.
_BULK_GENOMIC = (
    *("WGS", "WXS", "WGA", "WCS", "AMPLICON", "ChIP-Seq", "Bisulfite-Seq", "RAD-Seq", "GBS"),
    *("Targeted-Capture", "Hi-C", "MNase-Seq", "DNase-Hypersensitivity", "MeDIP-Seq", "Tn-Seq"),
)
_TWO_INDEXES = 24  # bases


def is_single_cell(about: Mapping[str, str]) -> bool:
    """A study's title does not count, since a study can have bulk runs too."""
    return any(_SINGLE_CELL.search(about.get(column, "")) for column in _TEXTS)


def may_lack_a_read(about: Mapping[str, str], files: Sequence[File]) -> bool:
    """Whether these files of ENA's look like those of the runs whose barcodes it leaves out.

    With no `files`, only the labels count.
    """
    numbers = [file.name.removeprefix(about["run"]).partition(".")[0] for file in files]
    mates = sorted(filter(None, numbers)) or [""]
    strategy, is_paired = about.get("library_strategy"), about.get("layout") == "PAIRED"
    usual = [["_1", "_2"]] if is_paired else [["_1", "_2"], [""], ["_1"]]
    bases, reads = _count(about, "base_count"), _count(about, "read_count")
    may_be_atac = strategy == "ATAC-seq" or (
        about.get("library_source") == "GENOMIC" and strategy not in _BULK_GENOMIC
    )
    return (
        (bool(files) and mates not in usual)
        or any(_MAY_BE_SINGLE_CELL.search(about.get(c, "")) for c in (*_TEXTS, "study_title"))
        or (may_be_atac and is_paired)
        or 0 < bases <= reads * _TWO_INDEXES
    )


def evidence_of(ena: RunRecord | None, ncbi: RunRecord) -> Evidence:
    about, fastq = (ena or ncbi).about, ena.fastq if ena else ()
    return replace(
        ncbi.evidence or Evidence(),
        spots=ncbi.spots,
        bases=_count(ncbi.about, "base_count"),
        ena_bases=_count(about, "base_count") if ena else 0,
        ena_files=sum(file.role != "unpaired" for file in fastq),
        single_cell=is_single_cell(about) or is_single_cell(ncbi.about),
        paired=about["layout"] == "PAIRED",
        platform=about["platform"],
    )


def with_described_roles(files: Sequence[File], evidence: Evidence) -> tuple[File, ...]:
    """Two files that lack no read are the mates in the order of the spot, or else the indexes."""
    numbered = sorted((f for f in files if f.role in ("R1", "R2")), key=lambda file: file.role)
    roles = [role for role in describe(evidence).roles if role]
    roles = [role for role in roles if role != "index"] or roles
    if not (len(numbered) == len(roles) == evidence.ena_files == 2) or "other" in roles:
        return tuple(files)
    new = dict(zip(numbered, roles, strict=True))
    return tuple(replace(file, role=new.get(file, file.role)) for file in files)


def _count(about: Mapping[str, str], column: str) -> int:
    return int(text) if (text := about.get(column, "")).isdecimal() else 0
