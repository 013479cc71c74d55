"""Checks of a file's inner structure, beside its size and md5."""

import os
from pathlib import Path

from adaptiseq_wf.fastq import sratools
from adaptiseq_wf.model.errors import Cause, RunError, StorageError
from adaptiseq_wf.system import subprocesses
from adaptiseq_wf.system.threads import blocks, in_thread

_SRA_MAGIC = b"NCBI.sra"
_REJECTED = 3  # the exit status of sra-tools for any fault in the data
_GZIP_MAGIC = b"\x1f\x8b"


async def validate_sra(path: Path) -> str:
    """Check an .sra file, under any name, and return the name of the check.

    The cause of its error is MISSING_PROGRAM if vdb-validate gave no verdict on the file.
    """
    require_sra(path)
    if advice := sratools.missing("vdb-validate"):
        raise RunError(Cause.MISSING_PROGRAM, advice)
    with sratools.plainly(path) as plain:
        environ = sratools.environment(home=Path(os.devnull))
        finished = await subprocesses.run(
            ["vdb-validate", plain], cwd=plain.parent, environ=environ
        )
    if finished.status == _REJECTED:
        raise RunError(Cause.DAMAGED, f"vdb-validate rejects it: {sratools.complaint(finished)}")
    if finished.status:
        raise RunError(Cause.MISSING_PROGRAM, f"vdb-validate did not run ({finished.last_words})")
    return "vdb-validate"


def require_sra(path: Path) -> None:
    """vdb-validate passes an empty file or a web page in silence."""
    if not _starts_with(path, _SRA_MAGIC):
        raise RunError(Cause.DAMAGED, f"{path.name} is not an .sra file")


async def check_gzip(path: Path) -> None:
    """Unpack every member, which checks its length and CRC."""
    if not _starts_with(path, _GZIP_MAGIC):
        raise RunError(Cause.DAMAGED, f"{path.name} is not a gzip file")
    await in_thread(lambda: _unpack(path))


def _unpack(path: Path) -> None:
    from isal import igzip, isal_zlib

    try:
        with igzip.open(path) as stream:  # type: ignore[no-untyped-call]
            for _ in blocks(stream):
                pass
    except (igzip.BadGzipFile, EOFError, isal_zlib.error) as error:  # type: ignore[misc]
        raise RunError(Cause.DAMAGED, f"{path.name} is not whole gzip data: {error}") from error
    except OSError as error:
        raise StorageError(f"cannot read {path}: {error.strerror or error}") from error


def _starts_with(path: Path, magic: bytes) -> bool:
    try:
        with path.open("rb") as stream:
            return stream.read(len(magic)) == magic
    except FileNotFoundError as error:
        raise RunError(Cause.NOT_DOWNLOADED, f"{path} is not there") from error
    except OSError as error:
        raise StorageError(f"cannot read {path}: {error.strerror or error}") from error
