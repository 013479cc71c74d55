"""The tests of a file's content, beside the size and md5 that the transfer checks."""

from pathlib import Path

from adaptiseq_wf.fastq.integrity import check_gzip, has_validator, validate_sra
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.events import Notice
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
    if file.role == "sra" and has_validator():
        checks.append(await validate_sra(path))
    elif file.role == "sra":
        job.emit(Notice("vdb-validate (sra-tools) is not installed, so no .sra file was validated"))
    elif not hashed and file.name.lower().endswith(_GZIP):
        await check_gzip(path)
        checks.append("gzip")
    return tuple(checks)
