"""A folder that processes share: its format version, and the kind of lock that all must use."""

import os
import stat
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Literal

import msgspec

from adaptiseq_wf.model.errors import FormatVersionError, StorageError, writing
from adaptiseq_wf.store import disk
from adaptiseq_wf.store.locks import Flock, Lease, Lock, LockKind, kind_for
from adaptiseq_wf.system.drafts import replacing

Layout = Literal["flat", "workflow"]


class Marker(msgspec.Struct, frozen=True, omit_defaults=True):
    format: int
    locks: LockKind
    layout: Layout | None = None  # of an output folder
    path: str = ""  # where an output folder was when its links were registered


class _Version(msgspec.Struct):
    format: int


def read_marker(path: Path, newest: int) -> Marker | None:
    try:
        data = path.read_bytes()
        version = msgspec.json.decode(data, type=_Version).format
        if version > newest:
            raise FormatVersionError(
                f"{path.parent} has format version {version}, and this release reads up to "
                f"{newest}; it was left as it is. Upgrade adaptiseq-wf, or use another folder"
            )
        return msgspec.json.decode(data, type=Marker)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except (OSError, msgspec.DecodeError) as error:
        raise StorageError(f"cannot read {path}: {error}") from error


class LockDir:
    """Opens the folder of `marker_path`, and on first use marks it."""

    def __init__(self, marker_path: Path, version: int) -> None:
        self._marker_path = marker_path
        self.root = marker_path.parent
        with writing(self.root):
            # Files are as open as the folder, so that its owner decides who shares it.
            info = self.root.stat()
            self.mode, self._group = stat.S_IMODE(info.st_mode) & 0o666, info.st_gid
            found = read_marker(marker_path, version)
            # Racing jobs see one file system, so they write the same marker.
            self.marker = found or Marker(version, kind_for(self.root))
            if not found:
                self.mark(self.marker)
            disk.make_folder(self.root / "locks")

    def mark(self, marker: Marker) -> None:
        self.marker = marker
        self.write(self._marker_path, msgspec.json.encode(marker) + b"\n", durable=True)

    def lock(self, name: str, *, lasting: bool = False) -> Lock:
        path = self.root.joinpath("locks", f"{name}.lock")
        if self.marker.locks == "lease":
            return Lease(path, self.mode)
        return Flock(path, self.mode, lasting=lasting)

    def write(self, path: Path, data: bytes | Iterable[bytes], *, durable: bool = False) -> None:
        """Replace a file atomically, with the folder's mode and group."""
        with replacing(path) as draft, draft.open("wb") as stream:
            stream.writelines([data] if isinstance(data, bytes) else data)
            stream.flush()
            with suppress(OSError):
                os.fchmod(stream.fileno(), self.mode)
                os.fchown(stream.fileno(), -1, self._group)
            if durable:
                os.fsync(stream.fileno())
