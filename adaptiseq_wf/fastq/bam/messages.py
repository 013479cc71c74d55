"""What the process that rebuilds a BAM file's reads is told, and what it answers."""

from msgspec import Struct

from adaptiseq_wf.fastq.pack import Packed
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.manifest import Run


class CannotRebuild(RunError):
    def __init__(self, reason: str) -> None:
        super().__init__(
            Cause.CONVERSION,
            f"its reads cannot be rebuilt from the submitter's BAM: {reason}; "
            "--format submitted delivers that file as it is",
        )


class BadBam(ValueError):
    """The reason for a CannotRebuild, in a form that a worker can send."""


class Order(Struct, frozen=True):
    """Paths are bytes, as they need not be UTF-8."""

    bam: bytes
    folder: bytes
    scratch: bytes
    run: Run
    cpus: int
    room: int | None


class Rebuilt(Struct, frozen=True):
    """One read of one library."""

    name: str  # of its file, for now
    library: str
    number: int  # among the recipe's reads, from 1
    mark: str  # such as R1
    is_index: bool
    packed: Packed


class Outcome(Struct, frozen=True):
    files: list[Rebuilt] = []
    libraries: list[str] = []
    spots: int = 0
    lacking: int = 0  # records without a tag that the recipe needs
    is_whole: bool = True  # False if a trial stopped early
    problem: str = ""
    cause: Cause | None = None  # None for a problem of the disk
    is_disk_full: bool = False
