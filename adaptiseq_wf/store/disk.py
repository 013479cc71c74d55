"""Small operations on files, shared by the output folder and the cache. All of them block."""

import fcntl
import hashlib
import os
import stat
import tempfile
from contextlib import suppress
from itertools import count
from pathlib import Path

from msgspec import Struct

from adaptiseq_wf.system.drafts import draft_beside
from adaptiseq_wf.system.threads import blocks

_FICLONE = 0x40049409


class FileStat(Struct, frozen=True, array_like=True, gc=False):
    """What a file looked like when it was checked. Any difference means "hash it again"."""

    size: int
    modified: int
    changed: int  # the ctime, which no tool can set back; 0 where it is not compared


DISTRUSTED = FileStat(-1, 0, 0)  # matches no file


def stat_of(info: os.stat_result) -> FileStat:
    return FileStat(info.st_size, info.st_mtime_ns, info.st_ctime_ns)


def md5_of(path: Path) -> str:
    """The digest of what is at `path` when this returns, or "" if that keeps changing."""
    for _ in range(2):
        before, digest = _content(path.stat()), hashlib.md5(usedforsecurity=False)
        with path.open("rb", buffering=0) as stream:
            for block in blocks(stream):
                digest.update(block)
        if _content(path.stat()) == before:
            return digest.hexdigest()
    return ""


def _content(info: os.stat_result) -> tuple[int, int, int]:
    return info.st_ino, info.st_size, info.st_mtime_ns


def occupied(path: Path) -> int:
    """The space that a file with holes, or a folder of such files, takes up."""
    size = 0
    for inner in (path, *path.rglob("*")):
        with suppress(OSError):  # its writer is at work, or it is another user's
            info = inner.lstat()
            size += min(info.st_size, 512 * info.st_blocks) * stat.S_ISREG(info.st_mode)
    return size


def nearest(path: Path) -> Path:
    """`path`, or the closest folder above it that exists."""
    return next(place for place in (path, *path.parents) if os.path.exists(place))  # noqa: PTH110


def copy(source: Path, target: Path) -> None:
    """As a reflink, which takes no space, where the file system has them."""
    with source.open("rb", buffering=0) as original, target.open("wb") as stream:
        try:
            fcntl.ioctl(stream, _FICLONE, original.fileno())
        except OSError:
            stream.writelines(blocks(original))
    sync(target)


def has_reflinks(folder: Path) -> bool:
    with (
        suppress(OSError),
        tempfile.TemporaryFile(dir=folder) as original,
        tempfile.TemporaryFile(dir=folder) as clone,
    ):
        fcntl.ioctl(clone, _FICLONE, original.fileno())
        return True
    return False


def sync(path: Path) -> None:
    with path.open("rb") as stream:
        os.fsync(stream.fileno())


def append(path: Path, data: bytes) -> int:
    """Add whole lines, or on a full disk none. Gives the place at which they end."""
    with path.open("ab", buffering=0) as stream:
        start = stream.tell()
        try:
            while data:
                data = data[stream.write(data) :]
        except OSError:
            stream.truncate(start)
            raise
        return stream.tell()


def move_aside(path: Path, folder: Path | None = None) -> Path:
    """Rename `path` to the first free NAME.kept-N, which no pattern for reads matches."""
    names = ((folder or path.parent) / f"{path.name}.kept-{n}" for n in count(1))
    return path.rename(next(name for name in names if not os.path.lexists(name)))


def moved_aside(path: Path) -> list[Path]:
    """What `move_aside` has made of `path`, as far as the numbers have no long gap."""
    found: list[Path] = []
    for start in count(1, 10):
        names = (path.with_name(f"{path.name}.kept-{n}") for n in range(start, start + 10))
        if not (there := [*filter(os.path.lexists, names)]):
            break
        found += there
    return found


def make_folder(path: Path) -> None:
    """Make a folder as open as its parent, whatever the umask, so that a group can share it."""
    if path.is_dir():
        return
    parent = path.parent.stat()
    # Under another name first: nobody may meet it before it has its mode.
    draft = draft_beside(path)
    draft.mkdir()
    with suppress(OSError):  # not a member of that group, or a file system without owners
        os.chown(draft, -1, parent.st_gid)
    inherit = stat.S_ISGID if parent.st_mode & stat.S_IWGRP else 0  # new files join the group
    set_mode(draft, stat.S_IMODE(parent.st_mode) & ~stat.S_ISVTX | inherit)
    try:
        draft.rename(path)
    except OSError:
        draft.rmdir()
        if not path.is_dir():
            raise


def default_mode(folder: Path) -> int:
    """What the umask, or a default ACL, leaves of mode 777 in this folder."""
    probe = draft_beside(folder / "probe")
    probe.touch(0o777, exist_ok=False)
    try:
        return stat.S_IMODE(probe.stat().st_mode)
    finally:
        probe.unlink()


def set_mode(path: Path, mode: int) -> None:
    with suppress(OSError):  # another user's file, or a file system without modes
        path.chmod(mode)
