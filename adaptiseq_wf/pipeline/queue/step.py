"""What the user does with each sample's reads: the command of --exec, or the body of a loop."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from pathlib import Path

from msgspec import Struct

from adaptiseq_wf.fastq.merge import group_of
from adaptiseq_wf.model.errors import Cause, InputError, RunError
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Sample
from adaptiseq_wf.pipeline.job import Job
from adaptiseq_wf.pipeline.plan.units import Unit

_TRIES = 3  # of a step that cannot start, before no more is downloaded for it
_locked: set[tuple[Path, str]] = set()  # by this process


class CannotStart(RunError):
    """A failure that is the step's own, whatever the sample."""


class Step(Struct, frozen=True):
    use: Callable[[Sample], Awaitable[None]]  # it raises RunError if it fails
    key: str  # names the work, so that a rerun skips what it has finished; "" for no skipping
    at_once: int = 1


class Outcomes:
    """Tells a mistyped command from one that fails on some samples."""

    def __init__(self) -> None:
        self._errors: list[RunError | None] = []

    def add(self, error: RunError | None) -> None:
        self._errors.append(error)

    @property
    def hopeless(self) -> RunError | None:
        errors = self._errors
        if len(errors) < _TRIES or not all(isinstance(one, CannotStart) for one in errors):
            return None
        return RunError(Cause.COMMAND, f"not fetched, as the command cannot start: {errors[0]}")


@asynccontextmanager
async def locked_for_use(job: Job, unit: Unit) -> AsyncIterator[None]:
    """Keep other steps in this folder from the unit, since they may release its reads."""
    key = (job.folder.real_root, unit.id)
    if key in _locked:  # a loop that was left open would never let go
        raise InputError(
            f"an earlier loop in this program is still at {unit.id} in {job.root}; "
            "finish or close() it first"
        )
    _locked.add(key)
    try:
        async with job.holding([job.folder.lock(f"use/{unit.id}")], asyncio.Semaphore(), unit.id):
            await job.disk(job.folder.catch_up)
            yield
    finally:
        _locked.discard(key)


def is_run_in_use(job: Job, run: Run) -> bool:
    """In any unit that another command may have put it into. Blocks."""
    ids = {run.accession, *(group_of(run, by) for by in ("ex", "sa", "st", "name"))}
    return any(is_in_use(job, id) for id in ids if id)


def is_in_use(job: Job, id: str) -> bool:
    """Whether another process is at work on this unit. Blocks."""
    lock = job.folder.lock(f"use/{id}")
    try:
        return not lock.take()
    finally:
        lock.release()
