"""A folder that processes share: its format version, and the kind of lock that all must use."""

import os
import stat
from contextlib import suppress
from pathlib import Path

import msgspec

from adaptiseq_wf.model.errors import FormatVersionError, StorageError, writing
from adaptiseq_wf.store import disk
from adaptiseq_wf.store.locks import Flock, Lease, Lock, LockKind, kind_for
from adaptiseq_wf.system.drafts import replacing

FORMAT = 1


class Marker(msgspec.Struct, frozen=True):
    format: int
    locks: LockKind


class _Version(msgspec.Struct):
    format: int


def read_marker(path: Path) -> Marker | None:
    try:
        data = path.read_bytes()
        version = msgspec.json.decode(data, type=_Version).format
        if version > FORMAT:
            raise FormatVersionError(
                f"{path.parent} has format version {version}, and this release reads up to "
                f"{FORMAT}; it was left as it is. Upgrade adaptiseq-wf, or use another folder"
            )
        return msgspec.json.decode(data, type=Marker)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, msgspec.DecodeError) as error:
        raise StorageError(f"cannot read {path}: {error}") from error


class LockDir:
    """Opens the folder of `marker_path`, and on first use marks it."""

    def __init__(self, marker_path: Path) -> None:
        self.root = marker_path.parent
        with writing(self.root):
            # Files are as open as the folder, so that its owner decides who shares it.
            info = self.root.stat()
            self.mode, self._group = stat.S_IMODE(info.st_mode) & 0o666, info.st_gid
            self.marker = read_marker(marker_path) or self._mark(marker_path)
            disk.make_folder(self.root / "locks")

    def _mark(self, path: Path) -> Marker:
        # Racing jobs see one file system, so they write the same marker.
        marker = Marker(FORMAT, kind_for(self.root))
        self.write(path, msgspec.json.encode(marker) + b"\n", durable=True)
        return marker

    def lock(self, name: str, *, lasting: bool = False) -> Lock:
        path = self.root.joinpath("locks", f"{name}.lock")
        if self.marker.locks == "lease":
            return Lease(path, self.mode)
        return Flock(path, self.mode, lasting=lasting)

    def write(self, path: Path, data: bytes, *, durable: bool = False) -> None:
        """Replace a small file atomically, with the folder's mode and group."""
        with replacing(path) as draft, draft.open("wb") as stream:
            stream.write(data)
            stream.flush()
            with suppress(OSError):
                os.fchmod(stream.fileno(), self.mode)
                os.fchown(stream.fileno(), -1, self._group)
            if durable:
                os.fsync(stream.fileno())
