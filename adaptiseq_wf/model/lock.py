"""What a lock file holds: the runs of each accession, and the files that each run came as."""

from msgspec import Struct

from adaptiseq_wf.model.manifest import Run


class Choice(Struct, frozen=True, order=True):
    """How an accession's runs and files were chosen."""

    settings: str  # those that change content
    where: str = ""
    is_complete: bool = True  # False if an outage may have hidden some of its runs


class LockedAccession(Struct, frozen=True):
    choice: Choice
    runs: tuple[str, ...]


class LockedRun(Struct, frozen=True):
    run: Run  # It has no files until a copy has been delivered.
    row: dict[str, str]  # of metadata.tsv
    hosts: tuple[str, ...] = ()  # NAME=URL, for each mirror of the user's in its addresses


class LockFile(Struct, frozen=True):
    accessions: dict[str, LockedAccession] = {}
    runs: dict[tuple[str, str], LockedRun] = {}  # by `Choice.settings` and run
