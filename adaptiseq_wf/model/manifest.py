"""A run and its files."""

from typing import Literal

from msgspec import Struct

# R1 and R2 are mates; "single" is a run's only read file and "unpaired" the one beside mates.
# Further reads are R3, R4 and so on; other files are "sra", "bam", "index" or "other".
Role = str


class File(Struct, frozen=True):
    name: str
    role: Role
    url: str
    size: int = 0  # 0 when the archive gives none
    md5: str = ""
    # The same bytes elsewhere, best first: https://, ftp://, or fasp://user@host/path for Aspera.
    mirrors: tuple[str, ...] = ()
    archive_name: str = ""  # if it had to be renamed


class Run(Struct, frozen=True, kw_only=True):
    accession: str
    files: tuple[File, ...]
    asked: tuple[str, ...] = ()  # the accessions of the request that led here
    source: str = ""  # "ena", "ncbi" or "gsa"
    convert: Literal["", "fastq", "fastq.gz"] = ""  # what the run's .sra file is to become
    batch: str = ""
    name: str = ""  # that the user's sheet gives to its sample
    experiment: str = ""
    sample: str = ""
    study: str = ""
    geo_samples: tuple[str, ...] = ()
    layout: str = ""  # as the archive labels it: "PAIRED" or "SINGLE"
    spots: int = 0  # 0 when unknown
    aligned: bool = False  # conversion needs reference sequences
    platform: str = ""
    organism: str = ""
    sample_title: str = ""
    flags: tuple[str, ...] = ()  # what the user should know, such as a switch of source
    options: tuple[
        str, ...
    ] = ()  # NAME=JSON, for the settings that shape its files after resolving

    @property
    def roles_need_reads(self) -> bool:
        """With more than two reads, their numbers do not say which are the mates."""
        return any(file.role == "R3" for file in self.files)

    @property
    def label(self) -> str:
        """What its sample is called in a samplesheet."""
        return self.name or self.experiment or self.accession

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)
