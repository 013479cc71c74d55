"""NCBI's full file of a run, for when ENA's FASTQ cannot be had or has made-up qualities."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterable

from msgspec.structs import replace

from adaptiseq_wf.archives import Answer
from adaptiseq_wf.fastq.inspect import is_flat
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.events import ignore
from adaptiseq_wf.model.file_names import made_names
from adaptiseq_wf.model.flags import LAYOUT_FLAGS, NCBI_UNHEARD, Flag
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import UNANSWERED
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.job import Job
from adaptiseq_wf.pipeline.resolve.answers import ask_archives
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.output_reader import OutputDirReader

# A directory or a 404; a wrong size, or the same wrong md5; a host that stays down.
UNAVAILABLE = (Cause.MISSING_FILE, Cause.STALE, Cause.TRANSFER)
_SUBMITTED = re.compile(r"/vol1/(run/|[EDS]RA\d)")  # a manifest does not say what was asked for


class FlatQualities(RunError):
    def __init__(self) -> None:
        super().__init__(Cause.LITE_ONLY, "ENA's FASTQ has made-up base qualities")


async def full_copies(ids: set[str], settings: Settings) -> Answer:
    at_ncbi = replace(settings, database="sra", format="fastq.gz", fastq=False, allow_lite=False)
    answer = await ask_archives(ids, at_ncbi, ignore)
    # A BAM file gives other reads than ENA's FASTQ has, so it is no copy of that.
    return replace(answer, runs=[run for run in answer.runs if not run.is_from_bam])


def lack_real_qualities(
    runs: Iterable[Run], reader: OutputDirReader, settings: Settings
) -> set[str]:
    """The runs that came with made-up qualities when NCBI was not heard about better ones."""
    if settings.allow_lite or settings.no_sra_fallback:
        return set()
    lines = filter(None, (reader.delivery(run.accession) for run in runs if not run.locked))
    return {one.id for one in lines if not NCBI_UNHEARD.isdisjoint(one.flags)}


def in_place_of(run: Run, full: Run, why: Flag, settings: Settings) -> Run:
    """`run` with the file of NCBI's `full` copy."""
    flags = (*(flag for flag in run.flags if flag not in LAYOUT_FLAGS), why)
    facts = {name: getattr(full, name) for name in ("files", "source", "convert", "spots")}
    return keys.with_options(replace(run, **facts, aligned=full.aligned, flags=flags), settings)


def may_switch(run: Run, settings: Settings, *, flat: bool = False) -> bool:
    """Whether this is FASTQ that ENA made, and the settings let NCBI's file take its place."""
    return (
        run.source == "ena"
        and not run.locked
        and {file.name for file in run.files}.issubset(made_names(run.accession, "fastq.gz"))
        and settings.wanted != "submitted"
        and not any(_SUBMITTED.search(file.url) for file in run.files)
        and not (settings.no_sra_fallback or (flat and settings.allow_lite))
    )


def is_flat_accepted(run: Run, settings: Settings) -> bool:
    """Whether only the settings keep NCBI's file from taking the place of made-up qualities."""
    strict = replace(settings, allow_lite=False, no_sra_fallback=False)
    return may_switch(run, strict) and not may_switch(run, settings, flat=True)


class RunLookups:
    """Runs that ask while a look-up is under way go into the next one together."""

    def __init__(self, ask: Callable[[set[str]], Awaitable[Answer]]) -> None:
        self._ask = ask
        self._found: dict[str, Run | None] = {}
        self._waiting: set[str] = set()
        self._asking = asyncio.Lock()
        self.unanswered: set[str] = set()

    async def find(self, id: str) -> Run | None:
        self._waiting.add(id)
        async with self._asking:
            if id not in self._found:
                ids, self._waiting = self._waiting - self._found.keys() | {id}, set()
                answer = await self._ask(ids)
                self._found |= dict.fromkeys(ids) | {run.accession: run for run in answer.runs}
                self.unanswered.update(f.id for f in answer.failures if f.cause in UNANSWERED)
        return self._found[id]


class BetterCopies:
    def __init__(self, job: Job) -> None:
        self._job = job
        self._lookups = RunLookups(lambda ids: full_copies(ids, job.settings))
        self.unanswered = self._lookups.unanswered

    async def find(self, run: Run, why: Flag) -> Run | None:
        full = await self._lookups.find(run.accession)
        if not full and run.accession in self.unanswered:
            # An outage must not put made-up qualities where the folder has had real ones.
            full = self._job.folder.copy_of(run)
        return full and in_place_of(run, full, why, self._job.settings)

    async def stop_if_flat(self, run: Run, start: bytes) -> bool:
        """Look at the start of a download, so that 50 GB are not fetched in vain.

        True if it is flat, but goes on for want of a better copy.
        """
        flat = await self._job.disk(is_flat, start)
        if flat and await self.find(run, Flag.NCBI_FOR_QUALITIES):
            raise FlatQualities
        return flat
