"""What a request came to. One value feeds the API, the summary, the logs and the exit status."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from msgspec import Struct

from adaptiseq_wf.model.errors import Cause, InputError
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.metadata_frame import metadata_frame
from adaptiseq_wf.model.text import counted, first_few, size_text
from adaptiseq_wf.version import VERSION

if TYPE_CHECKING:
    import pandas

# The archive did not say, so the accession may well have runs.
UNANSWERED = frozenset((Cause.LOOKUP, Cause.BROWSER_CHECK, Cause.CERTIFICATE))
# These failures end once the accession resolves. Others last until it is delivered.
UNRESOLVED = UNANSWERED.union(
    (Cause.NOT_FOUND, Cause.NO_FILES, Cause.CONTROLLED, Cause.LITE_ONLY),
    (Cause.NAME_CLASH, Cause.OTHER),
)
# A new look-up may cure these.
OUTDATED = frozenset((Cause.STALE, Cause.MISSING_FILE))


class Failure(Struct, frozen=True):
    """A line of fail.log. `id` is a run, a merge group or an accession that did not resolve."""

    id: str
    cause: Cause
    message: str

    @property
    def detail(self) -> str:
        return f"{self.cause}: {self.message}"


class DeliveredFile(Struct, frozen=True, gc=False):
    name: str
    role: str
    size: int
    md5: str = ""


class Provenance(Struct, frozen=True, omit_defaults=True, gc=False):
    """When a run's files came, and through which programs. Earlier releases recorded none of it."""

    date: str = ""  # as YYYY-MM-DD, in UTC
    version: str = ""  # of adaptiseq-wf
    sra_tools: str = ""  # their version, if they converted the run

    @classmethod
    def now(cls) -> "Provenance":
        return cls(time.strftime("%Y-%m-%d", time.gmtime()), VERSION)


class Delivery(Struct, frozen=True, gc=False):
    """A line of success.log: a run, or a merge group, whose files are all in place."""

    id: str
    files: tuple[DeliveredFile, ...]
    check: str
    flags: tuple[str, ...] = ()
    origin: Literal["downloaded", "converted", "merged", "cut", "cache", "present", "used"] = (
        "downloaded"
    )
    parts: tuple[str, ...] = ()  # the runs of a merge group, in the order of their reads
    provenance: Provenance = Provenance()

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)


ChangeKind = Literal["added", "replaced", "withdrawn"]


class Change(Struct, frozen=True):
    """Something that an archive has changed about a run, since an earlier look-up."""

    id: str
    kind: ChangeKind
    text: str  # a whole sentence, which names the run
    date: str  # when it was found, as YYYY-MM-DD


class Sample(Struct, frozen=True, kw_only=True):
    """Reads that are used together: those of a run, a merged group or a named sample."""

    id: str
    r1: tuple[Path, ...]  # a file for each run or lane; `r2` has their mates in the same order
    r2: tuple[Path, ...]
    single: tuple[Path, ...]  # reads with no mate
    unpaired: tuple[Path, ...] = ()  # the files of `single` that lie beside the mates of their run
    barcode: tuple[Path, ...] = ()  # scATAC's, in the order of `r1`
    files: tuple[Path, ...]  # all of these, and any others
    runs: tuple[Run, ...]
    flags: tuple[str, ...] = ()  # as in success.log, such as that these are only the first reads
    row: dict[str, str] = {}  # the user's own cells in the sample sheet, titled as there
    attributes: dict[str, str] = {}  # the cells of metadata.tsv on which its runs agree
    on_end: Callable[[BaseException | None], None] | None = None

    def __hash__(self) -> int:
        """A sample can be a key, although it holds dictionaries."""
        return hash((self.id, self.files))

    def release(self) -> None:
        """Say that your work on this sample has succeeded. Any thread or process may do so."""
        self.__exit__(None, None, None)

    def __enter__(self) -> "Sample":
        """The block releases the sample. After an error it counts as failed, and frees its room."""
        return self

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if self.on_end is None:
            raise InputError('a sample is released by hand only under release="manual"')
        self.on_end(error)


class FileProgress(Struct, frozen=True):
    name: str
    held: int
    size: int


class HostLoad(Struct, frozen=True):
    host: str
    level: int
    connections: int
    refusals: int  # since the start


class Traffic(Struct, frozen=True):
    """The state of the pool, twice a second while it has work, and once at its end."""

    seconds: float  # since the pool opened
    received: int  # network bytes since then; a cache hit or a resumed range is not among them
    finished: int  # the sizes of the files whose transfer is complete
    files: tuple[FileProgress, ...]
    hosts: tuple[HostLoad, ...]


class Measured(Struct, frozen=True):
    """A step of a controller's trajectory."""

    host: str
    level: int
    rate: float  # bytes a second
    phase: str


class Estimate(Struct, frozen=True, kw_only=True):
    """What a request would take. Sizes are in bytes, of the files as the archives hold them."""

    runs: int
    files: int
    size: int
    present: int  # in the output folder already
    cached: int  # in the cache already
    partial: int  # held by .part files
    needed: int  # still to download
    converted: int  # a guess at the size of the FASTQ still to be made from .sra
    merged: int  # the merged files still to be made
    free: int  # where the downloads go: the cache, or else the output folder
    refusal: str = ""  # why the request does not fit --max-disk


class Result(Struct, kw_only=True):
    """The outcome of one request, whatever else its folder holds."""

    output: str
    runs: list[Run] = []
    delivered: list[Delivery] = []
    released: list[str] = []  # the delivered IDs whose files were used, and have gone
    failed: list[Failure] = []
    changes: list[Change] = []
    notices: list[str] = []
    received: int = 0  # network bytes
    seconds: float = 0
    timeline: list[Traffic] = []  # thinned to a few hundred readings, without their `files`
    measured: list[Measured] = []
    estimate: Estimate | None = None  # only of a dry run
    metadata: list[dict[str, str]] = []  # the request's rows of metadata.tsv

    @property
    def ok(self) -> bool:
        return not (self.failed or (self.estimate and self.estimate.refusal))

    @property
    def paths(self) -> dict[str, list[Path]]:
        """The delivered files of each run or merge group, unless they were released."""
        gone = set(self.released)
        there = (one for one in self.delivered if one.id not in gone)
        return {one.id: [Path(self.output, file.name) for file in one.files] for one in there}

    def to_pandas(self) -> "pandas.DataFrame":
        """`metadata` as a table with a row for each run. Numbers are numbers, and gaps are NA."""
        return metadata_frame(self.metadata)

    def __repr__(self) -> str:
        """A few lines however large the request, since a notebook prints a cell's last value."""
        runs = counted(max(len(self.runs), len(self.metadata)), "run")
        lines = [f"Result: {runs}, {'ok' if self.ok else 'not ok'}"]
        if self.delivered:
            size = size_text(sum(one.size for one in self.delivered))
            lines.append(f"delivered: {len(self.delivered):,} ({size}) in {self.output}")
        if self.released:
            lines.append(f"released: {len(self.released):,}")
        if self.estimate:
            refusal = ", which does not fit max_disk" * bool(self.estimate.refusal)
            lines.append(f"estimate: {size_text(self.estimate.needed)} to download{refusal}")
        if self.failed:
            failures = [f"{one.id} ({one.cause})" for one in self.failed]
            lines.append(f"failed: {first_few(failures, 3)}")
        if self.changes:
            lines.append(f"changes at the archives: {len(self.changes):,}")
        if self.notices:
            lines.append(f"notices: {len(self.notices):,}")
        return "\n  ".join(lines)


class Pending(Struct, frozen=True):
    """A run that is neither delivered nor failed."""

    id: str
    held: int
    size: int


class Status(Struct, frozen=True, kw_only=True):
    """The state of an output folder, over all the requests made into it."""

    output: str
    done: list[Delivery]
    released: list[Delivery]  # delivered, used, and deleted since
    partial: list[Pending]
    failed: list[Failure]
    waiting: list[Pending]


class Verification(Struct, frozen=True, kw_only=True):
    """What came of hashing a folder's deliveries again."""

    output: str
    runs: int
    groups: int  # of merged runs
    files: int
    size: int
    damaged: list[Failure]
    notices: list[str]

    @property
    def ok(self) -> bool:
        return not self.damaged


class CacheInfo(Struct, frozen=True, kw_only=True):
    path: str
    version: int
    locks: str  # "flock" or "lease"
    files: int
    size: int
    linked_files: int  # those that a project still links to
    linked_size: int
    partial_files: int
    partial_size: int
    free: int


class Pruned(Struct, frozen=True, kw_only=True):
    """What pruning a cache removed, or in a dry run would remove."""

    path: str
    dry_run: bool
    removed: list[str]  # the files' names at the archive
    freed: int
    kept_linked: int  # files that were due, but that a project links to
    kept_busy: int  # files that were due, but that a job is working on
    size: int  # of what is left
