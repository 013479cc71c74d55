"""The sequences that an aligned run was aligned to, without which its reads cannot be read."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from adaptiseq_wf.fastq import sratools
from adaptiseq_wf.fastq.workspace import ConversionError, Workspace, workspace
from adaptiseq_wf.model.errors import Cause, RunError, writing
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.system.threads import in_thread

_ACCESSION = re.compile(r"\w+(\.\d+)?")
_WGS_CONTIG = re.compile(r"(NZ_)?[A-Z]{4,6}\d{8,}(\.\d+)?")
# A line ends with "local" for a sequence inside the run, else with "remote" and any path.
_LISTED = re.compile(r"^([^,\n]*),.*,(?:true|false),(local|remote):*(.*)$", re.MULTILINE)
_PREFETCH = ("prefetch", "--transport", "http")


async def missing(work: Workspace) -> list[str] | None:
    """The references that sra-tools do not find on disk, or None if they cannot say."""
    if sratools.missing("align-info"):
        return None
    listed = _LISTED.findall(await work.ask("align-info", "--ref"))
    absent = {name for name, kind, path in listed if kind == "remote" and not Path(path).is_file()}
    return sorted(absent) if listed else None


async def fetch(accession: str, sra: Path, folder: Path, mode: int) -> None:
    """Add the references that the run lacks to `folder`. Each file appears whole, with `mode`."""
    if advice := sratools.missing("prefetch", "align-info"):
        raise RunError(Cause.MISSING_PROGRAM, advice)
    opened = partial(workspace, folder, accession, sra, references=[folder])
    keep = partial(_keep, folder=folder, mode=mode)
    with opened() as offline:
        names = await missing(offline)
        if names is None:
            raise ConversionError("align-info does not list them")
        if not names:
            return
        if sratools.is_remote_disabled():  # prefetch itself ignores this setting
            raise ConversionError("your settings of sra-tools turn remote access off")
        with opened(online=True) as work:
            for name in (one for one in names if not _WGS_CONTIG.fullmatch(one)):
                await _fetch_sequence(work, name, keep)
            if any(map(_WGS_CONTIG.fullmatch, names)):
                await _fetch_wgs_projects(work, keep)
        if names := await missing(offline):
            raise ConversionError(f"sra-tools still do not find {first_few(names)}")


async def _fetch_sequence(work: Workspace, name: str, keep: Callable[[Path, str], None]) -> None:
    """prefetch checks the md5 of a reference that it is asked for by name, and of no other."""
    if not _ACCESSION.fullmatch(name):
        raise ConversionError(f"the reference {name!r} has no accession")
    arrivals = work.folder / "arrivals" / name
    finished = await work.run(*_PREFETCH, "--output-directory", arrivals, subject=name)
    files = [path for path in arrivals.rglob("*") if path.is_file()]
    if finished.status or len(files) != 1:
        raise ConversionError(f"{name} did not arrive; prefetch: {sratools.complaint(finished)}")
    await in_thread(partial(keep, files[0], name))


async def _fetch_wgs_projects(work: Workspace, keep: Callable[[Path, str], None]) -> None:
    """A contig comes in the file of its whole project, which prefetch finds from the run."""
    repository = work.folder / "repository"
    work.add_settings(sratools.user_repository(repository.name))
    finished = await work.run(*_PREFETCH)
    if finished.status:
        raise ConversionError(f"prefetch: {sratools.complaint(finished)}")
    for path in [path for path in repository.glob("*/*") if _ACCESSION.fullmatch(path.name)]:
        if (validated := await work.run("vdb-validate", subject=path)).status:
            raise ConversionError(f"{path.name} is damaged: {sratools.complaint(validated)}")
        await in_thread(partial(keep, path, path.name))


def _keep(path: Path, name: str, folder: Path, mode: int) -> None:
    with writing(folder), path.open("rb") as stream:
        os.fsync(stream.fileno())
        with suppress(OSError):  # a file system without modes
            path.chmod(mode)
        path.replace(folder / name)
