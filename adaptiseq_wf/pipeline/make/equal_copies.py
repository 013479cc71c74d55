"""Whether NCBI's copy of a run, once converted, has the files and reads of ENA's FASTQ."""

import asyncio
from collections.abc import Iterable, Mapping
from functools import cached_property

from msgspec.structs import replace

from adaptiseq_wf.model.events import Notice, ignore
from adaptiseq_wf.model.flags import NOT_IN_STEP, Flag
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.platforms import LONG_READS
from adaptiseq_wf.model.results import UNANSWERED, Delivery
from adaptiseq_wf.pipeline.job import Job
from adaptiseq_wf.pipeline.make.alternatives import full_copies, in_place_of
from adaptiseq_wf.pipeline.resolve.answers import ask_archives
from adaptiseq_wf.pipeline.resolve.resolution import stored_resolution

_CONVERTED_ENDS = ({""}, {"_1", "_2"}, {"", "_1", "_2"})
_ODD_PLATFORMS = (*LONG_READS, "ABI_SOLID")  # whose reads have more than one form
_DOUBTS = {Flag.READ_MISSING, Flag.READS_UNCHECKED, Flag.RENAMED}
_DIFFERENCES = {Flag.FLAT_QUALITIES, Flag.TECHNICAL_LEFT_OUT, *NOT_IN_STEP}


def may_be_equal(run: Run) -> bool:
    """By what ENA says of FASTQ that it has made.

    NCBI's copy of an ERR or DRR run can have other read names or another order, and a conversion
    may give the reads of a single-cell run other roles.
    """
    ends = {file.name.removeprefix(run.accession).partition(".")[0] for file in run.files}
    return (
        run.accession.startswith("SRR")
        and not run.single_cell
        and ends in _CONVERTED_ENDS
        and run.platform not in _ODD_PLATFORMS
        and not _DOUBTS.intersection(run.flags)
        and all(file.size for file in run.files)
    )


def is_equal(run: Run, converted: Delivery) -> bool:
    """By what a conversion came to."""
    files = {(file.name, file.role) for file in converted.files}
    is_plain = not _DIFFERENCES.intersection(converted.flags)
    return is_plain and files == {(file.name, file.role) for file in run.files}


class EqualCopies:
    def __init__(self, job: Job) -> None:
        self._job = job

    async def find(self, runs: Iterable[Run]) -> dict[str, Run | None]:
        """NCBI's full files with as many bases as ENA's FASTQ. Unanswered runs are left out."""
        job, asked = self._job, {run.accession: run for run in runs}
        at_ena = await job.disk(lambda: dict(self._stored_bases))
        settings = replace(job.settings, database="ena", no_sra_fallback=True, metadata=True)
        ena, ncbi = await asyncio.gather(
            ask_archives(asked.keys() - at_ena.keys(), settings, ignore),
            full_copies(set(asked), job.settings),
        )
        at_ena |= _bases(ena.metadata)
        at_ncbi = _bases(ncbi.metadata)
        found: dict[str, Run | None] = dict.fromkeys(asked)
        for full in ncbi.runs:
            id = full.accession
            # An aligned run needs its references, and many times its size on disk.
            is_plain = id in asked and full.source == "ncbi" and full.size and not full.aligned
            if is_plain and at_ncbi.get(id) and at_ncbi[id] == at_ena.get(id):
                found[id] = in_place_of(asked[id], full, Flag.NCBI_FOR_SPEED, job.settings)
        for failure in (*ena.failures, *ncbi.failures):
            if failure.cause in UNANSWERED and found.pop(failure.id, True) is None:
                job.emit(Notice("-d any could not compare some runs yet; ENA serves them for now"))
        return found

    @cached_property
    def _stored_bases(self) -> dict[str, int]:
        """So that an ENA that is ailing need not be asked again."""
        stored = stored_resolution(self._job.folder)
        from_ena = {run.accession for run in stored.runs if run.source == "ena"}
        return _bases(row for row in stored.metadata if row["run"] in from_ena)


def _bases(rows: Iterable[Mapping[str, str]]) -> dict[str, int]:
    counts = ((row["run"], row.get("base_count", "")) for row in rows)
    return {id: int(count) for id, count in counts if count.isdecimal()}
