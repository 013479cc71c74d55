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

    def __init__(self, marker_path: Path, version: int, *, is_cache: bool = False) -> None:
        """A cache's files are as open as its folder, so that its owner decides who shares it.

        Other files follow the umask, like the tables in the folder above them.
        """
        self._marker_path = marker_path
        self.root = marker_path.parent
        with writing(self.root):
            found = read_marker(marker_path, version)
            info = self.root.stat()
            mode, self._group = (info.st_mode, info.st_gid) if is_cache else self._follow_umask()
            self.mode = mode & 0o666
            # Racing jobs see one file system, so they write the same marker.
            self.marker = found or Marker(version, kind_for(self.root))
            if not found:
                self.mark(self.marker)
            disk.make_folder(self.root / "locks")

    def _follow_umask(self) -> tuple[int, int]:
        """Give the mode and group for new files, and close ours that are more open than that."""
        mode, above = disk.default_mode(self.root), self.root.parent.stat()
        # Under umask 002 a group can share the folder above, and joining it shows nothing new.
        is_writable = mode & above.st_mode & stat.S_IWGRP and not above.st_mode & stat.S_ISVTX
        is_shared = is_writable and mode & stat.S_IROTH
        group = above.st_gid if is_shared or above.st_mode & stat.S_ISGID else os.getegid()
        for path in (self.root, *self.root.iterdir()):
            with suppress(OSError):  # gone, not our group, or a file system without modes
                info = path.lstat()
                if info.st_uid != os.geteuid() or stat.S_ISLNK(info.st_mode):
                    continue
                inherit = stat.S_ISGID if is_shared and stat.S_ISDIR(info.st_mode) else 0
                wanted = stat.S_IMODE(info.st_mode) & (mode | ~0o077) | inherit
                if wanted != stat.S_IMODE(info.st_mode):
                    path.chmod(wanted)
                if info.st_gid != group:
                    os.chown(path, -1, group)
                    path.chmod(wanted)  # only a member of a folder's group can set its S_ISGID
        return mode, group

    def mark(self, marker: Marker) -> None:
        self.marker = marker
        self.write(self._marker_path, msgspec.json.encode(marker) + b"\n", durable=True)

    def lock(self, name: str, *, lasting: bool = False) -> Lock:
        path = self.root.joinpath("locks", f"{name}.lock")
        if self.marker.locks == "lease":
            return Lease(path, self.mode)
        return Flock(path, self.mode, lasting=lasting)

    def write(self, path: Path, data: bytes | Iterable[bytes], *, durable: bool = False) -> None:
        """Replace a file atomically, with the mode and group of the folder's other files."""
        with replacing(path) as draft, draft.open("wb") as stream:
            stream.writelines([data] if isinstance(data, bytes) else data)
            stream.flush()
            with suppress(OSError):
                os.fchmod(stream.fileno(), self.mode)
                os.fchown(stream.fileno(), -1, self._group)
            if durable:
                os.fsync(stream.fileno())
