"""What can go wrong, typed by its consequence."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path

from adaptiseq_wf.model.secrets import redact as redact


class Cause(StrEnum):
    """Why an accession was not delivered. The value opens its detail in fail.log."""

    MALFORMED = "not an accession"
    NOT_FOUND = "not found"
    NO_FILES = "no files"
    CONTROLLED = "controlled access"
    LITE_ONLY = "SRA Lite only"
    LOOKUP = "could not ask"
    BROWSER_CHECK = "browser check"
    CERTIFICATE = "bad certificate"
    MISSING_FILE = "file missing at the archive"
    TRANSFER = "transfer failed"
    DAMAGED = "arrived damaged"
    STALE = "manifest may be stale"
    LOCKED = "locked copy unavailable"
    NAME_CLASH = "file name clash"
    MISSING_PROGRAM = "program missing"
    CONVERSION = "conversion failed"
    MERGE = "not merged"
    NOT_DOWNLOADED = "not downloaded"
    CHANGED = "changed on disk"
    NO_ROOM = "over the limit on disk"
    INCOMPLETE = "sample incomplete"
    COMMAND = "your command failed"
    OTHER = "failed"

    @property
    def code(self) -> str:
        """What is stored, so that the words can change. A member's name must not."""
        return self.name.lower()

    @classmethod
    def _missing_(cls, value: object) -> "Cause | None":
        return cls.__members__.get(str(value).upper())


class AdaptiseqError(Exception):
    """Base of every error that this package raises on purpose."""

    def __init__(self, message: str) -> None:
        super().__init__(redact(message))


class InputError(AdaptiseqError):
    """A list, manifest or setting that cannot be used. Nothing was started."""


class StorageError(AdaptiseqError):
    """A folder that cannot be written or read. It stops the run, since no retry can help."""


class DiskFullError(StorageError):
    """A full disk or quota. Partial data is kept."""


class FormatVersionError(StorageError):
    """A cache or record written by a newer release. It is left as it is."""


class NotDeliveredError(AdaptiseqError):
    """A loop over samples has ended without some of them, which fail.log names."""


class RunError(AdaptiseqError):
    """A fault that costs one accession and no other."""

    def __init__(self, cause: Cause, message: str) -> None:
        super().__init__(message)
        self.cause = cause


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Name the system's refusal to write `path` as a StorageError."""
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DiskFullError(
                f"the disk or quota is full at {path}; partial data is kept, "
                "so free some space and run the same command again"
            ) from error
        raise StorageError(f"cannot write {path}: {error.strerror or error}") from error
