"""What the user does with each sample's reads: the command of --exec, or the body of a loop."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Mapping
from contextlib import asynccontextmanager
from functools import lru_cache
from pathlib import Path

from msgspec import Struct

from adaptiseq_wf.model.errors import Cause, InputError, RunError, redact
from adaptiseq_wf.model.results import Failure, Sample
from adaptiseq_wf.model.samples import NamedSample, local_deliveries
from adaptiseq_wf.pipeline import cleanup
from adaptiseq_wf.pipeline.folder.documents import withdraw_outdated_rows
from adaptiseq_wf.pipeline.job import Job
from adaptiseq_wf.pipeline.plan.units import Unit
from adaptiseq_wf.report.read_files import all_reads
from adaptiseq_wf.report.samplesheet import GONE
from adaptiseq_wf.store import uses
from adaptiseq_wf.store.cache import Cache
from adaptiseq_wf.store.holds import Holds
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.output_reader import OutputDirReader
from adaptiseq_wf.store.uses import Given

_locked: set[tuple[Path, str]] = set()  # by this process
os.register_at_fork(after_in_child=_locked.clear)


class CannotStart(RunError):
    """A failure that is the step's own, whatever the sample."""


class Step(Struct, frozen=True):
    use: Callable[[Sample], Awaitable[None]]  # It raises RunError if it fails.
    key: str  # names the work, so that a rerun skips what it has finished; "" for no skipping
    at_once: int = 1
    # If this is set, `use` only hands a sample over, and its work ends with `sample.release()`.
    # It is called while such samples fill the limit, and says whether to go on waiting for them.
    waits_for: Callable[[list[str]], bool] | None = None
    needs_attributes: bool = False  # If so, the first sample waits for the archives to give them.


class Receipt(Struct, frozen=True):
    """Ends the step on a sample that was handed over. It can be sent to another process."""

    root: str
    cache: str
    holder: str  # the job's
    reader: str  # the holder of the step, which may outlast the job
    step: str
    given: Given
    releases: bool

    def __call__(self, error: BaseException | None) -> None:
        folder, given = _open(self.root, os.getpid()), self.given
        cache = Cache(Path(self.cache)) if self.cache else None
        holds, reading = Holds(folder, cache, self.holder), Holds(folder, cache, self.reader)
        with folder.locked():
            if uses.is_begun(reading, given):
                reading.end(given.outputs, "step")
                if error is None:
                    uses.succeed(holds, given, self.step, releases=self.releases)
                else:
                    why = redact(f"{type(error).__name__}: {error}")
                    uses.fail(holds, given, self.step, Failure(given.name, Cause.COMMAND, why))
                    holds.drop(output.id for output in given.outputs)
        cleanup.collect(folder, cache)
        # A job that is still running writes the samplesheet at its end.
        if self.releases and not Holds(folder, cache).is_alive(self.holder):
            withdraw_outdated_rows(folder)


@lru_cache(maxsize=1)
def _open(root: str, process: int) -> OutputDir:
    """A process opens the folder once, since that reads its whole record."""
    return OutputDir(Path(root), lambda notice: None, tidy=False)


def sample_of(
    unit: Unit, given: Given, reader: OutputDirReader, named: Mapping[str, NamedSample]
) -> Sample:
    """The files of the outputs that are `given`, whatever else has been delivered meanwhile."""
    found = {output.id: made for output in given.outputs if (made := reader.made(output))}
    found |= local_deliveries(unit.runs)
    parts = all_reads(unit.runs, found)
    if sum(len(part.runs) for part in parts) < len(unit.runs):
        raise RunError(Cause.INCOMPLETE, GONE)
    # Among further read files, the first two need not be the mates.
    placed = [] if any(part.further for part in parts) else parts
    lanes = [lane for part in placed for lane in part.lanes]
    unpaired = [name for part in placed for name in part.unpaired_files]
    single = [first for first, second in lanes if not second] + unpaired
    barcodes = [name for part in placed for name in part.barcodes]
    files = [name for lane in lanes if lane[1] for name in lane] + single + barcodes
    files += (file.name for part in parts for file in found[part.id].files)

    # A merged group that spans several samples of the sheet has no one row.
    names = {run.name for run in unit.runs}
    owner = named.get(names.pop()) if len(names) == 1 else None

    def paths(names: Iterable[str]) -> tuple[Path, ...]:
        return tuple(reader.data / name for name in names)

    return Sample(
        id=unit.id,
        r1=paths(first for first, second in lanes if second),
        r2=paths(second for _, second in lanes if second),
        single=paths(single),
        unpaired=paths(unpaired),
        barcode=paths(barcodes),
        files=paths(dict.fromkeys(files)),
        runs=tuple(unit.fetched),
        flags=tuple(dict.fromkeys(flag for part in parts for flag in part.flags)),
        row=dict(owner.cells_for(unit.runs)) if owner else {},
    )


@asynccontextmanager
async def locked_for_use(job: Job, unit: Unit) -> AsyncIterator[None]:
    """One step at a time has a name, so that the same work is done once and the latest is known."""
    key = (job.folder.real_root, unit.id)
    if key in _locked:  # A loop that was left open would never let go.
        raise InputError(
            f"an earlier loop in this program is still at {unit.id} in {job.root}; "
            "finish or close() it first"
        )
    _locked.add(key)
    try:
        async with job.holding([job.folder.lock(f"use/{unit.id}")], asyncio.Semaphore(), unit.id):
            yield
    finally:
        _locked.discard(key)
