"""How large FASTQ can get, judged from a run's counts."""

from adaptiseq_wf.model.errors import Cause, RunError

_NAMES = 300  # bytes in a spot's name lines: up to four reads, each with an instrument's name


def largest_fastq(bases: int, spots: int, *, gzip: bool) -> int:
    """Packed, a base takes two bits and its quality up to six, and names shrink to a tenth."""
    return bases + spots * _NAMES // 10 if gzip else 2 * bases + spots * _NAMES


def text_on_disk(bases: int, spots: int) -> int:
    """fasterq-dump writes the reads twice: into its scratch files, and then in their order."""
    return 2 * largest_fastq(bases, spots, gzip=False)


def require_within(size: int, room: int | None) -> None:
    if room is not None and size > room:
        raise RunError(Cause.NO_ROOM, "its FASTQ takes more than the limit on disk leaves")
