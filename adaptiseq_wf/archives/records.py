"""What an archive says about runs, in words that all archives share."""

from collections.abc import Iterable

from msgspec import Struct

from adaptiseq_wf.model.errors import RunError
from adaptiseq_wf.model.manifest import File
from adaptiseq_wf.model.spot import Evidence

ID_COLUMNS = ("run", "experiment", "sample", "secondary_sample", "study", "secondary_study")


class RunRecord(Struct, kw_only=True):
    """One archive's account of one run. Files bear the archive's names, not yet made safe."""

    about: dict[str, str]  # a row of METADATA_COLUMNS
    fastq: tuple[File, ...] = ()
    submitted: tuple[File, ...] = ()
    sra: File | None = None
    lite: File | None = None
    spots: int = 0
    evidence: Evidence | None = None  # of NCBI's full record; None if that was not had
    bam: File | None = None  # a 10x BAM file that is free to fetch
    attributes: tuple[tuple[str, str], ...] = ()  # of its sample, under the archive's names
    pubmed_ids: tuple[str, ...] = ()  # of its study
    aligned: bool = False
    controlled: bool = False
    lookup_error: RunError | None = None  # why its list of files may be incomplete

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
    """What became of some accessions. A partly answered one has matches and a problem."""

    matches: list[RunMatch] = []
    problems: dict[str, RunError] = {}
    attachments: dict[str, bytes] = {}
    failed_samples: dict[str, list[str]] = {}  # by GEO series: its samples that are in `problems`
    unchecked: list[str] = []  # may have more runs, but the archive that knows did not answer
    unconfirmed: list[str] = []  # runs that one of the archive's lists has, and another lacks

    def absorb(self, other: "Findings") -> None:
        self.matches += other.matches
        self.problems |= other.problems
        self.unchecked += other.unchecked


def by_accession(
    accessions: Iterable[str], records: Iterable[RunRecord]
) -> dict[str, list[RunRecord]]:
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
