"""A run and its files."""

import re
from typing import Literal

from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import replace

from adaptiseq_wf.model.platforms import LONG_READS, platform_name

# R1 and R2 are mates; "single" is a run's only read file and "unpaired" the one beside mates.
# Further reads are R3, R4 and so on, and "barcode" is the read beside scATAC's mates.
# Other files are "sra", "bam", "index" or "other".
Role = str

_FIRST_READS = re.compile(r"first_reads=([1-9]\d{0,17})")
_PACKED_READ, _PLAIN_READ = 100, 360  # bytes, with 150 bases
_LONG = 100  # times as many, for long reads


class File(Struct, frozen=True, gc=False):
    name: str
    role: Role
    url: str
    size: int = 0  # 0 when the archive gives none
    md5: str = ""
    # The same bytes elsewhere, best first: https://, ftp://, or fasp://user@host/path for Aspera.
    mirrors: tuple[str, ...] = ()
    archive_name: str = ""  # if it had to be renamed


class Run(Struct, frozen=True, kw_only=True, gc=False):
    accession: str
    files: tuple[File, ...]
    asked: tuple[str, ...] = ()  # the accessions of the request that led here
    source: str = ""  # "ena", "ncbi" or "gsa"
    convert: Literal["", "fastq", "fastq.gz"] = ""  # what the run's .sra or BAM file is to become
    batch: str = ""
    name: str = ""  # that the user's sheet gives to its sample
    experiment: str = ""
    sample: str = ""
    study: str = ""
    geo_samples: tuple[str, ...] = ()
    layout: str = ""  # as the archive labels it: "PAIRED" or "SINGLE"
    spots: int = 0  # 0 when unknown
    aligned: bool = False  # conversion needs reference sequences
    single_cell: bool = False  # by the archive's label or titles, which often do not say
    platform: str = ""
    organism: str = ""
    sample_title: str = ""
    flags: tuple[str, ...] = ()  # what the user should know, such as a switch of source
    # NAME=JSON, for the settings that shape its files after resolving.
    options: tuple[str, ...] = ()
    # A lock names these very files. Unset, it is left out of the JSON that Nextflow hashes.
    locked: bool | UnsetType = UNSET

    @property
    def roles_need_reads(self) -> bool:
        """With more than two reads, their numbers do not say which are the mates."""
        return any(file.role == "R3" for file in self.files)

    @property
    def is_from_bam(self) -> bool:
        """Whether its FASTQ is rebuilt from a 10x BAM file, which takes no sra-tools."""
        return bool(self.convert) and any(file.role == "bam" for file in self.files)

    @property
    def first_reads(self) -> int:
        """The spots that are to be delivered, or 0 for all."""
        matches = filter(None, map(_FIRST_READS.fullmatch, self.options))
        return next((int(match[1]) for match in matches), 0) if self.options else 0

    @property
    def whole(self) -> "Run":
        return self.with_first_reads(0)

    def with_first_reads(self, spots: int) -> "Run":
        if spots == self.first_reads:
            return self
        others = [option for option in self.options if not _FIRST_READS.fullmatch(option)]
        return replace(self, options=tuple(sorted(others + [f"first_reads={spots}"] * bool(spots))))

    @property
    def label(self) -> str:
        """What its sample is called in a samplesheet."""
        return self.name or self.experiment or self.accession

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    @property
    def download_size(self) -> int:
        return sum(map(self.wanted_of, self.files))

    @property
    def first_reads_of_lane(self) -> int:
        """Lanes have no order, so each gives an equal share, rounded up."""
        roles = [file.role for file in self.files]
        return -(-self.first_reads // max(roles.count("R1"), roles.count("single"), 1))

    @property
    def share(self) -> float:
        """The share of the run's spots to deliver; 1 if their number is not known."""
        return self.first_reads / self.spots if 0 < self.first_reads < self.spots else 1

    def wanted_of(self, file: File) -> int:
        """The bytes to fetch. For the first reads of FASTQ, that is a rule of thumb."""
        if self.convert or not self.first_reads:
            return file.size
        read = _PACKED_READ if file.name.lower().endswith((".gz", ".bz2")) else _PLAIN_READ
        read *= _LONG if platform_name(self.platform) in LONG_READS else 1
        return min(self.first_reads_of_lane * read, file.size or 1 << 62)
