"""A locked run gets the very bytes that the lock names, from any address, or it fails."""

from collections.abc import Awaitable, Callable
from functools import partial

from msgspec.structs import replace

from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.events import ignore
from adaptiseq_wf.model.file_names import made_names
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import OUTDATED, Delivery
from adaptiseq_wf.model.settings import Format, Settings
from adaptiseq_wf.pipeline.job import Job
from adaptiseq_wf.pipeline.make.alternatives import UNAVAILABLE, RunLookups
from adaptiseq_wf.pipeline.resolve.answers import ask_archives
from adaptiseq_wf.pipeline.resolve.changes import differing_files
from adaptiseq_wf.store.collect import clear
from adaptiseq_wf.store.disk import md5_of, moved_aside


class LockedCopies:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._lookups: dict[tuple[str, Format], RunLookups] = {}

    async def make_elsewhere(
        self, run: Run, error: RunError, make: Callable[[Run], Awaitable[Delivery]]
    ) -> Delivery:
        """After `error` at the locked addresses, try those that the archive gives today."""
        if not (self._job.mode.online and error.cause in (*UNAVAILABLE, Cause.DAMAGED)):
            raise error
        lookups = self._lookups_for(run)
        now = await lookups.find(run.accession)
        if now is None and run.accession not in lookups.unanswered:
            raise RunError(Cause.LOCKED, f"the archive no longer lists this copy ({error})")
        if now and (names := differing_files(run, now)):
            raise RunError(Cause.LOCKED, f"the archive has replaced {', '.join(names)}")
        if now and (moved := _at_addresses_of(now, run)) != run:
            try:
                return await make(moved)
            except RunError as second:
                error = second
        # An outage or a damaged transfer says nothing against the locked bytes.
        raise RunError(Cause.LOCKED, str(error)) if error.cause in OUTDATED else error

    def _lookups_for(self, run: Run) -> RunLookups:
        """A job that has only a manifest does not know which settings chose the run's files."""
        database, format = "sra" if run.source == "ncbi" else "ena", _format_of(run)
        if (database, format) not in self._lookups:
            settings: Settings = replace(
                self._job.settings,
                **dict.fromkeys(("gzip", "fastq", "include_technical"), False),
                database=database,
                format=format,
                no_sra_fallback=run.source == "ena" and not run.convert,
                allow_lite=True,
            )
            ask = partial(ask_archives, settings=settings, listener=ignore)
            self._lookups[database, format] = RunLookups(ask)
        return self._lookups[database, format]


def bring_back(job: Job, run: Run) -> bool:
    """Give their names back to locked files that were moved aside for newer ones. Blocks."""
    folder, has_any = job.folder, False
    for file in (file for file in run.files if file.md5 and not run.first_reads):
        path, known = folder.data / file.name, folder.files.get(file.name)
        if known and known.md5 == file.md5 and path.exists():
            continue
        aside = (one for one in moved_aside(path) if one.is_file() and not one.is_symlink())
        same_size = (one for one in aside if one.stat().st_size == file.size)
        if right := next((one for one in same_size if md5_of(one) == file.md5), None):
            with folder.lock(file.name).held():
                clear(job.holds, file.name)
                right.rename(path)
            folder.notify(f"{right.name} is the locked file, so it is {file.name} again")
            has_any = True
    return has_any


def _format_of(run: Run) -> Format:
    names = {file.name for file in run.files}
    if run.is_from_bam or names.issubset(made_names(run.accession, "fastq.gz")):
        return "fastq.gz"
    return "sra" if names == {f"{run.accession}.sra"} else "submitted"


def _at_addresses_of(now: Run, run: Run) -> Run:
    found = {file.archive_name or file.name: file for file in now.files}
    pairs = ((file, found[file.archive_name or file.name]) for file in run.files)
    return replace(run, files=tuple(replace(a, url=b.url, mirrors=b.mirrors) for a, b in pairs))
