"""What the stand-in holds: runs, their files, and GEO series."""

import bisect
import hashlib
import itertools
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import quote

from adaptiseq_wf.testing import reads

Layout = Literal["paired", "single", "three", "10x"]
AtEna = Literal["fastq", "one-file", "no-fastq", "absent"]
Qualities = Literal["real", "Q30", "Q3"]
Links = Literal["all", "workbook", "none"]
AtNcbi = Literal["full", "lite", "controlled", "absent"]

FLAT = {"real": b"", "Q30": b"?", "Q3": b"$"}
_LETTERS = {"S": ("N", "NA"), "E": ("EA", "EB"), "D": ("D", "DB")}  # after SAM and after PRJ


class File:
    """A file on one of the hosts. Its bytes are made when they are first needed."""

    def __init__(
        self, base: str, path: str, role: str, make: Callable[[int], Sequence[bytes]]
    ) -> None:
        self.path = path
        self.name = path.rpartition("/")[2]
        self.url = base + quote(path)
        self.role = role
        self.edition = 0
        self._make = make
        self._lock = threading.Lock()
        self._pieces: Sequence[bytes] = ()
        self._ends: list[int] = []
        self._md5 = ""
        self._listed: tuple[int, str] | None = None

    @property
    def size(self) -> int:
        return self._content()[1][-1]

    @property
    def data(self) -> bytes:
        return b"".join(self._content()[0])

    @property
    def md5(self) -> str:
        if not self._md5:
            digest = hashlib.md5(usedforsecurity=False)
            for piece in self._content()[0]:
                digest.update(piece)
            self._md5 = digest.hexdigest()
        return self._md5

    @property
    def is_made(self) -> bool:
        return bool(self._pieces)

    @property
    def listed(self) -> tuple[int, str]:
        """The size and md5 that look-ups give, which can lag behind the file."""
        return self._listed or (self.size, self.md5)

    def read(self, offset: int, most: int) -> memoryview:
        """Up to `most` bytes from `offset`; none past the end."""
        pieces, ends = self._content()
        index = bisect.bisect_right(ends, offset)
        if index == len(pieces):
            return memoryview(b"")
        start = offset - ends[index] + len(pieces[index])
        return memoryview(pieces[index])[start : start + most]

    def change(self, data: bytes | None = None, *, announce: bool = True) -> None:
        """Serve `data`, or newly made-up reads. Unannounced, look-ups describe the old file."""
        self._listed = None if announce else self.listed
        with self._lock:
            if data is not None:
                self._make = given(data)
            self.edition += 1
            self._pieces, self._md5 = (), ""

    def mislist(self, *, size: int | None = None, md5: str | None = None) -> None:
        """Let look-ups give this size or md5, and serve the file as before."""
        self._listed = (self.size if size is None else size, self.md5 if md5 is None else md5)

    def _content(self) -> tuple[Sequence[bytes], list[int]]:
        with self._lock:
            if not self._pieces:
                self._pieces = self._make(self.edition)
                self._ends = list(itertools.accumulate(map(len, self._pieces)))
            return self._pieces, self._ends


def given(data: bytes) -> Callable[[int], list[bytes]]:
    return lambda edition: [data]


@dataclass(kw_only=True, eq=False)
class Run:
    """A run as the archives describe it. All but the accessions may be changed while serving."""

    accession: str
    experiment: str
    sample: str
    biosample: str
    study: str
    project: str
    title: str
    library_layout: str
    spots: int
    bases: int
    ena: AtEna
    ncbi: AtNcbi
    cloud: bool
    checksums: bool
    links: Links = "all"
    reads: Sequence[tuple[int, int]] = ()  # the count and length of each read of a spot
    attributes: Mapping[str, str] = field(default_factory=dict)
    pubmed_ids: Sequence[str] = ()  # that NCBI links to its study
    geo_sample: str = ""
    assembly: str = ""  # that an aligned run was aligned to
    files: list[File] = field(default_factory=list)
    submitted: list[File] = field(default_factory=list)
    library_strategy: str = "RNA-Seq"
    label: str = ""  # its library source, if not the usual one for its reads
    technical_bases: int = 0  # ENA leaves them out.
    loader_options: str = ""
    originals: list[File] = field(default_factory=list)  # the submitter's files at NCBI
    sra: File = field(init=False)
    lite: File = field(init=False)

    @property
    def at_gsa(self) -> bool:
        return self.accession.startswith(("C", "H"))

    @property
    def library_source(self) -> str:
        usual = "TRANSCRIPTOMIC SINGLE CELL" if len(self.reads) > 2 else "TRANSCRIPTOMIC"
        return self.label or usual

    @property
    def ena_bases(self) -> int:
        """ENA counts the bases in its own files, which have no technical reads."""
        if self.ena != "one-file" or not self.reads:
            return self.bases - self.technical_bases
        count, length = self.reads[-1]
        return count * length

    @property
    def submission(self) -> str:
        return f"{self.accession[0]}RA{self.study[3:]}"

    @property
    def accessions(self) -> set[str]:
        return {
            *(self.accession, self.experiment, self.sample),
            *(self.biosample, self.study, self.project, self.submission),
        }


@dataclass(frozen=True)
class Series:
    accession: str
    samples: Mapping[str, Sequence[Run]]
    subseries: Sequence["Series"]
    pubmed_ids: Sequence[str] = ()

    @property
    def all_samples(self) -> dict[str, Sequence[Run]]:
        samples = dict(self.samples)
        for part in self.subseries:
            samples |= part.all_samples
        return samples


class Catalog:
    def __init__(self) -> None:
        self.runs: dict[str, Run] = {}
        self.files: dict[str, File] = {}
        self.references: dict[str, File] = {}
        self.series: dict[str, Series] = {}
        self.geo_samples: dict[str, Sequence[Run]] = {}
        self.has_examples = False
        self.originals: dict[str, str] = {}  # by the GEO sample that reanalyses it
        self.stale_links: dict[str, str] = {}  # by GEO sample
        self.umbrellas: dict[str, Sequence[str]] = {}
        self.array_express: dict[str, Sequence[Run]] = {}
        self.experiment_uids: dict[str, str] = {}
        self.uid_experiments: dict[str, str] = {}
        self.searches: dict[str, list[str]] = {}
        self._index: defaultdict[str, list[Run]] = defaultdict(list)

    def add(self, run: Run) -> None:
        if run.accession in self.runs:
            raise ValueError(f"{run.accession} is in the archive already")
        self.runs[run.accession] = run
        for accession in run.accessions:
            self._index[accession].append(run)
        closed = run.at_gsa and run.ncbi == "controlled"
        for file in () if closed else (*run.files, *run.submitted, run.sra, run.lite):
            self.files[file.path] = file
        uid = self.experiment_uids.setdefault(run.experiment, str(len(self.runs) + 1000))
        self.uid_experiments[uid] = run.experiment

    def find(self, accessions: Iterable[str]) -> list[Run]:
        """The runs that any of these accessions covers, each once."""
        return list(dict.fromkeys(run for one in accessions for run in self._index.get(one, ())))


def family(run: str, experiment: str, sample: str, study: str) -> dict[str, str]:
    """A run's other accessions. One name of a sample or study gives its second name too."""
    if not re.fullmatch(r"[SEDCH]RR\d+", run):
        raise ValueError(f"{run!r} is not a run accession")
    home = run[0]
    sample_number = re.sub(r"\D", "", sample or run)
    study_number = re.sub(r"\D", "", study) or "000001"
    letters = _LETTERS.get(home, ("C", "CA"))
    biosample = sample if sample.startswith("SAM") else f"SAM{letters[0]}{sample_number}"
    project = study if study.startswith("PRJ") else f"PRJ{letters[1]}{study_number}"
    if sample in ("", biosample):
        sample = biosample if home == "C" else f"{home}RS{sample_number:0>6}"
    if study in ("", project):
        study = f"{home + ('RA' if home in 'CH' else 'RP')}{study_number:0>6}"
    return {
        "accession": run,
        "experiment": experiment or f"{home}RX{run[3:]}",
        "sample": sample,
        "biosample": biosample,
        "study": study,
        "project": project,
    }


def read_counts(layout: Layout, size: int) -> dict[str, int]:
    """Reads by role, in the order in which ENA lists the files."""
    count = max(1, size // reads.PACKED_READ)
    return {
        "single": {"single": count},
        "paired": {"R1": count, "R2": count},
        "10x": dict.fromkeys(reads.TEN_X, count),
        "three": {"unpaired": max(1, count // 10), "R1": count, "R2": count},
    }[layout]


def read_length(counts: Mapping[str, int], role: str) -> int:
    return reads.TEN_X[role] if "R3" in counts else reads.READ_LENGTH


def fastq_path(run: Run, role: str, folder: str = "") -> str:
    name = run.accession
    if run.at_gsa:
        ending = {"R1": "_f1", "R2": "_r2", "R3": "_r3"}.get(role, "")
        volume = "gsa2" if name.startswith("C") else "gsa-human"
        return "/".join(
            ["", *filter(None, (volume, run.study, folder, name)), f"{name}{ending}.fq.gz"]
        )
    ending = f"_{role[1]}" if role.startswith("R") else ""
    shelf = f"{name[9:]:0>3}/" if name[9:] else ""
    return f"/vol1/fastq/{name[:6]}/{shelf}{name}/{name}{ending}.fastq.gz"


def fastq_maker(
    run: str, counts: Mapping[str, int], role: str, flat: bytes
) -> Callable[[int], list[bytes]]:
    first = counts["R1"] + 1 if role == "unpaired" else 1
    mate = int(role[1]) if role.startswith("R") else 1
    length = read_length(counts, role)
    return lambda edition: reads.fastq_members(
        run, mate, counts[role], first=first, flat=flat, seed=edition, length=length
    )


def sra_maker(run: str, counts: Mapping[str, int], flat: bytes) -> Callable[[int], list[bytes]]:
    def make(edition: int) -> list[bytes]:
        fastqs = {
            role: b"".join(fastq_maker(run, counts, role, flat)(edition)) for role in sorted(counts)
        }
        return [reads.sra_file(run, fastqs)]

    return make
