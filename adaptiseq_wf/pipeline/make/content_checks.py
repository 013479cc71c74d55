"""The tests of a file's content, beside the size and md5 that the transfer checks."""

from pathlib import Path

from adaptiseq_wf.fastq.integrity import check_gzip, require_sra, validate_sra
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.events import Notice
from adaptiseq_wf.model.interning import interned
from adaptiseq_wf.model.manifest import File
from adaptiseq_wf.pipeline.job import Job

_GZIP = (".gz", ".bam")  # BAM is a series of gzip blocks


async def check_content(job: Job, file: File, path: Path) -> tuple[str, ...]:
    """Test `path`, a copy of `file`, and name all the checks that it has now passed."""
    hashed = bool(file.md5) and not job.settings.skip_md5
    checks = ["md5" if hashed else "size" if file.size else "length of the reply"]
    if file.md5 and file.size and not hashed:
        return tuple(checks)  # -k
    if not hashed and not path.stat().st_size:
        raise RunError(Cause.DAMAGED, "it is empty")
    if file.role == "sra":
        checks += await _validate(job, file, path, hashed)
    elif not hashed and file.name.lower().endswith(_GZIP):
        await check_gzip(path)
        checks.append("gzip")
    return interned(tuple(checks))


async def _validate(job: Job, file: File, path: Path, hashed: bool) -> list[str]:
    """Bytes with the archive's md5 would be the same again, so no verdict makes them DAMAGED."""
    try:
        return [await validate_sra(path)]
    except RunError as error:
        if error.cause is Cause.MISSING_PROGRAM:
            job.emit(Notice(f"vdb-validate, a further check of .sra files, was skipped: {error}"))
            return []
        if error.cause is not Cause.DAMAGED or not hashed:
            raise
        objection = f"{file.name} has the archive's md5, but {error}"
    try:
        require_sra(path)
    except RunError as error:
        raise RunError(Cause.NO_FILES, objection) from error
    job.emit(Notice(objection))  # it does so for some runs that convert well
    return ["vdb-validate objected"]
