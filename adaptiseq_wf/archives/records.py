"""What an archive says about runs, in words that all archives share."""

import re
from collections.abc import Iterable, Iterator, Sequence
from urllib.parse import quote

from msgspec import Struct
from msgspec.structs import replace

from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.file_names import holds_reads, roles_by_name
from adaptiseq_wf.model.manifest import File

ID_COLUMNS = ("run", "experiment", "sample", "secondary_sample", "study", "secondary_study")


class RunRecord(Struct, kw_only=True):
    """One archive's account of one run. Files bear the archive's names, not yet made safe."""

    about: dict[str, str]  # a row of METADATA_COLUMNS
    fastq: tuple[File, ...] = ()
    submitted: tuple[File, ...] = ()
    sra: File | None = None
    lite: File | None = None
    spots: int = 0
    # How many of a spot's reads are longer than a sample index. None if NCBI was not heard.
    long_reads: int | None = None
    attributes: tuple[tuple[str, str], ...] = ()  # of its sample, under the archive's names
    aligned: bool = False
    controlled: bool = False
    doubt: RunError | None = None  # why files may be missing from this account

    @property
    def run(self) -> str:
        return self.about["run"]


class Offer(Struct, kw_only=True):
    """A run with the files chosen for it, or with the reason why there are none."""

    record: RunRecord
    files: tuple[File, ...] = ()
    source: str = ""
    convert: bool = False
    flags: tuple[str, ...] = ()
    problem: RunError | None = None


class RunMatch(Struct, frozen=True):
    """An accession of the request leads to this run, perhaps through a GEO sample."""

    asked: str
    offer: Offer
    geo_sample: str = ""


class Findings(Struct):
    """What became of some accessions. One that is only partly answered is in both."""

    links: list[RunMatch] = []
    problems: dict[str, RunError] = {}
    attachments: dict[str, bytes] = {}
    failed_samples: dict[str, list[str]] = {}  # by GEO series: those among the problems
    unchecked: list[str] = []  # may have more runs, but the archive that knows did not answer

    def absorb(self, other: "Findings") -> None:
        self.links += other.links
        self.problems |= other.problems
        self.unchecked += other.unchecked


def matches(accessions: Iterable[str], records: Iterable[RunRecord]) -> dict[str, list[RunRecord]]:
    """The records that name each accession as their own. Searches return neighbours too."""
    wanted = set(accessions)
    found: dict[str, list[RunRecord]] = {}
    for record in {record.run: record for record in records}.values():
        ids = {one for c in (*ID_COLUMNS, "submission") for one in record.about[c].split(";")}
        for accession in ids & wanted:
            found.setdefault(accession, []).append(record)
    return found


def by_run(found: dict[str, list[RunRecord]]) -> dict[str, RunRecord]:
    return {record.run: record for records in found.values() for record in records}


def with_roles(files: Sequence[File], all_fastq: bool = False) -> tuple[File, ...]:
    roles = roles_by_name((file.name for file in files), all_fastq)
    if len(roles) < len(files):  # one name in two folders: nothing tells which are mates
        roles = {name: "other" if holds_reads(role) else role for name, role in roles.items()}
    return tuple(replace(file, role=roles[file.name]) for file in files)


def chunks(items: Sequence[str], most: int) -> Iterator[Sequence[str]]:
    """As few pieces as `most` allows, of even length."""
    count = -(-len(items) // most)
    for index in range(count):
        yield items[index * len(items) // count : (index + 1) * len(items) // count]


def address(base: str, path: str) -> str:
    return f"{base.rstrip('/')}/{quote(path.lstrip('/'))}"


def site_of(url: str, path: str) -> str:
    """The site that serves `url` at `path`. A mirror has the site's other services beside it."""
    return url.rstrip("/").removesuffix(path)


def number(text: str) -> int:
    return int(text) if re.fullmatch(r"[0-9]{1,18}", text.strip()) else 0


def checksum(text: str) -> str:
    text = text.strip().lower()
    return text if re.fullmatch(r"[0-9a-f]{32}", text) else ""


def is_lite(name: str) -> bool:
    return bool(re.search(r"\.(lite|sralite|noqual)(\.\d+)?($|\?)", name))


def uneven(archive: str) -> RunError:
    return RunError(Cause.LOOKUP, f"{archive}'s lists of files, sizes and checksums do not line up")


def linked_file(name: str, links: Iterable[str], size: int, md5: str) -> File | None:
    """A file whose whole URLs the archive gives. None if no link is one that we can fetch."""
    urls = [
        quote(link, safe="%/:?=&+,@~")
        for link in dict.fromkeys(links)
        if re.match(r"https?://[\w.:-]+/", link, re.ASCII)
    ]
    return File(name, "other", urls[0], size, md5, tuple(urls[1:])) if urls else None
