"""The lines of an output folder's record. docs/internals/formats.md describes them."""

from typing import Literal

from msgspec import Struct

from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Delivery, Failure
from adaptiseq_wf.store.outputs import Files, VerifiedFile

# Why an output is wanted: to be kept, until a step has used it, to make another output of it, or
# because a step is reading it now.
Purpose = Literal["keep", "use", "input", "step"]
FOUND = "found"  # The holder of files that we found in the folder, and did not put there.


class _Entry(Struct, frozen=True, omit_defaults=True, tag=str.lower, gc=False):
    pass


class Dropped(_Entry, frozen=True):
    """A data file is gone, or is no longer ours."""

    name: str


class Written(_Entry, frozen=True):
    """A table or report. It is recorded before it is replaced, so the old digest is there too."""

    name: str
    digests: tuple[str, ...]


class Made(_Entry, frozen=True):
    """The files that an output came to."""

    key: str
    delivery: Delivery
    files: Files
    checked: bool = True  # False if an md5 was skipped


class Hold(_Entry, frozen=True):
    """Someone wants an output. This is recorded before its first byte."""

    id: str
    key: str
    purpose: Purpose
    holder: str = ""
    files: Files = ()  # of a download
    cache: str | None = None  # where its files and partial files go; "" for no cache
    is_cached: bool = False  # The cache had it before anyone held it.
    room: int = 0  # the bytes that it has taken of a workflow's spare room


class Ended(_Entry, frozen=True):
    """The end of a hold. The last one of an output says how its files go."""

    id: str
    key: str
    purpose: Purpose
    holder: str = ""
    released: bool = False  # A step has succeeded on the files.
    evict: bool = False  # The cache's copies go too.


class Collected(_Entry, frozen=True):
    """An output with no holds has been deleted."""

    id: str
    key: str


class Delivered(_Entry, frozen=True):
    time: str
    id: str
    key: str
    flags: tuple[str, ...] = ()
    released: bool = False
    resolve_key: str = ""  # Only format 1 kept it here.


class Failed(_Entry, frozen=True):
    time: str
    outcome: Failure


class Waiting(_Entry, frozen=True):
    id: str
    size: int = 0
    key: str = ""  # of the download, whose progress `status` shows


class Forgotten(_Entry, frozen=True):
    id: str
    given_up: bool = False  # The run no longer counts as one of its group.


class Use(_Entry, frozen=True):
    """The user's step on a unit. Only the latest use of a name counts."""

    name: str
    step: str
    reads: tuple[tuple[str, str], ...]  # each ID, with the key of its content if it is a run
    checked: bool = True
    succeeded: bool = False
    failure: Failed | None = None
    released: bool = False


class FormerUse(_Entry, frozen=True):
    """A use as format 2 kept it: one digest of the step, the unit and its reads."""

    id: str
    digest: str


class Switched(_Entry, frozen=True):
    """NCBI's copy of a run may stand in for ENA's files of these names."""

    names: tuple[str, ...]
    run: Run


class Arrived(_Entry, frozen=True, rename={"key": "recipe"}):
    """An output of the Snakemake job that first delivered this content; "" if it is not known."""

    id: str
    key: str
    marker: str


Outcome = Delivered | Failed | Waiting
Entry = (
    VerifiedFile
    | Dropped
    | Written
    | Made
    | Hold
    | Ended
    | Collected
    | Delivered
    | Failed
    | Waiting
    | Forgotten
    | Use
    | FormerUse
    | Switched
    | Arrived
)


def subjects(entry: Entry) -> list[str]:
    """The IDs and the names of data files that the entry ties together."""
    match entry:
        case VerifiedFile():
            return [entry.name, entry.owner]
        case Made():
            return [entry.delivery.id, *entry.delivery.parts, *dict(entry.files)]
        case Hold():
            return [entry.id, *dict(entry.files)]
        case Use():
            return [entry.name, *dict(entry.reads)]
        case Switched():
            return [entry.run.accession]
        case Failed():
            return [entry.outcome.id]
        case Dropped():
            return [entry.name]
        case Written():
            return []
    return [entry.id]


def logged_id(entry: Entry) -> str | None:
    """The ID whose line in the logs the entry may change."""
    match entry:
        case Delivered() | Waiting() | Forgotten():
            return entry.id
        case Made():
            return entry.delivery.id
        case Failed():
            return entry.outcome.id
        case Use():
            return entry.name
    return None
