"""NAME.part.meta: which ranges of NAME.part are safely on disk."""

import hashlib
import os
import shutil
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from adaptiseq_wf.model.errors import FormatVersionError
from adaptiseq_wf.model.manifest import File

FORMAT_VERSION = 1
SAMPLE_BYTES = 4096
LABEL = "file"  # in NAME.part.d: which file the outside programs are fetching


class Header(Struct):
    format: Literal["adaptiseq-wf part"]
    version: int


class PartMeta(Header):
    size: int
    identity: str  # tells this file from another under the same name
    validator: str  # the host's ETag or date, which stands in when there is no md5 to check
    ranges: list[tuple[int, int]]
    fingerprint: int
    writer: str  # "pid@host", and empty once the file is closed


def identity(file: File) -> str:
    """The archive's md5, or else the address, as a digest since it may hold a password."""
    return file.md5 or f"url-{hashlib.sha256(file.url.encode()).hexdigest()[:32]}"


def part_of(target: Path) -> Path:
    return target.with_name(f"{target.name}.part")


def record_path(part: Path) -> Path:
    return part.with_name(f"{part.name}.meta")


def read_record(path: Path) -> PartMeta | None:
    """The record at `path`, or None if it is absent, damaged or another program's."""
    try:
        data = path.read_bytes()
        version = msgspec.json.decode(data, type=Header).version
        if version > FORMAT_VERSION:
            raise FormatVersionError(
                f"{path} has format version {version}, and this release reads {FORMAT_VERSION}; "
                "upgrade adaptiseq-wf to go on with it"
            )
        return msgspec.json.decode(data, type=PartMeta)
    except (FileNotFoundError, PermissionError, IsADirectoryError):
        return None
    except (msgspec.DecodeError, UnicodeDecodeError):
        return None


def held_bytes(part: Path) -> int:
    """How much of a partial file a later run can keep."""
    record = read_record(record_path(part))
    return sum(end - start for start, end in record.ranges) if record and part.exists() else 0


def program_dir_of(part: Path) -> Path:
    """Where outside programs keep their partial data."""
    return part.with_name(f"{part.name}.d")


def claim_path(part: Path) -> Path:
    """Where the record lies for the moment in which a new writer takes the file over."""
    return part.with_name(f"{part.name}.meta.claimed")


def foreign_files(part: Path) -> list[Path]:
    """What lies under the names of this partial file, and cannot be shown to be ours.

    Browsers and other downloaders use the same names. Ours is empty until it has a record.
    """
    meta, program_dir = record_path(part), program_dir_of(part)
    if not any(map(os.path.lexists, (part, meta, program_dir))):
        return []
    record = read_record(meta)
    ours: dict[Path, Callable[[], object]] = {
        part: lambda: _is_empty(part) or _describes(record or read_record(claim_path(part)), part),
        meta: lambda: record or _is_empty(meta),
        program_dir: lambda: (program_dir / LABEL).is_file() or not any(program_dir.iterdir()),
    }
    foreign = []
    for path, is_ours in ours.items():
        try:
            if path.is_symlink() or not is_ours():
                foreign.append(path)
        except FileNotFoundError:
            pass
        except (PermissionError, IsADirectoryError, NotADirectoryError):
            foreign.append(path)
    return foreign


def remove_partial(part: Path) -> None:
    """Remove all traces of our transfer of a file that has come by some other way."""
    foreign = foreign_files(part)
    for path in (part, record_path(part), claim_path(part)):
        if path not in foreign:
            path.unlink(missing_ok=True)
    if program_dir_of(part) not in foreign:
        shutil.rmtree(program_dir_of(part), ignore_errors=True)


def _is_empty(path: Path) -> bool:
    return not path.stat().st_size and path.is_file()


def _describes(record: PartMeta | None, part: Path) -> bool:
    if record is None or not all(0 <= start < end for start, end in record.ranges):
        return False
    with part.open("rb") as data:
        return record.fingerprint == fingerprint(data.fileno(), record.ranges)


def fingerprint(descriptor: int, ranges: Iterable[tuple[int, int]]) -> int:
    """A checksum of both ends of each range, which ties a record to its data cheaply."""
    value = 0
    for start, end in ranges:
        length = min(SAMPLE_BYTES, end - start)
        for offset in (start, end - length):
            value = zlib.crc32(os.pread(descriptor, length, offset), value)
    return value
