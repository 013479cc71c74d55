"""Runs the user's step on units that have arrived, and skips those that it has finished."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from functools import cached_property

from msgspec.structs import replace

from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.results import Failure, Sample
from adaptiseq_wf.model.samples import NamedSample
from adaptiseq_wf.pipeline.job import Job
from adaptiseq_wf.pipeline.make.alternatives import may_switch
from adaptiseq_wf.pipeline.make.doubts import unchecked_reads
from adaptiseq_wf.pipeline.make.maker import Maker
from adaptiseq_wf.pipeline.plan.units import Unit, reads_of
from adaptiseq_wf.pipeline.queue.step import CannotStart, Receipt, Step, locked_for_use, sample_of
from adaptiseq_wf.store import uses
from adaptiseq_wf.store.holds import Holds
from adaptiseq_wf.store.uses import Given

_TRIES = 3  # of a step that cannot start, and of reads that another command keeps replacing


class StepRunner:
    def __init__(self, job: Job, step: Step, maker: Maker) -> None:
        self._job, self.step, self._maker = job, step, maker
        self._places = asyncio.Semaphore(step.at_once)
        self._not_started: list[RunError] | None = []  # None once the step has started

    @property
    def cannot_start(self) -> RunError | None:
        """Tells a mistyped command from one that fails on some samples."""
        if self._not_started is None or len(self._not_started) < _TRIES:
            return None
        why = f"not fetched, as the command cannot start: {self._not_started[0]}"
        return RunError(Cause.COMMAND, why)

    @cached_property
    def _reading(self) -> Holds:
        """A loop's samples stay until they are released, even if the loop has ended. Blocks."""
        is_manual = self.step.waits_for and not self._job.mode.holder
        return self._job.holds.of_this_process() if is_manual else self._job.holds

    @cached_property
    def _named(self) -> dict[str, NamedSample]:
        return {sample.name: sample for sample in self._job.resolution.samples}

    def _reads(self, unit: Unit) -> Given:
        return reads_of(unit, self._job.folder, self._job.settings)

    async def skips(self, unit: Unit) -> bool:
        """Announce a unit that needs nothing: the step has finished with it, and it may go."""
        job, given = self._job, self._reads(unit)
        if not uses.has_succeeded(job.folder, given, self.step.key):
            return False
        if not job.mode.releases and await job.disk(self._has_files, given):
            return False  # Reads that stay are checked and mended like any others.
        if await self._has_better_reads(given):
            return False
        await job.disk(self._restore, given)
        for delivery in filter(None, map(job.folder.delivery, unit.ids)):
            job.emit(replace(delivery, origin="used"))
        return True

    def _has_files(self, given: Given) -> bool:
        """False if they were released, or if the step has moved any away."""
        folder = self._job.folder
        files = [file for one in map(folder.made, given.outputs) if one for file in one.files]
        is_released = any(folder.state(output) == "released" for output in given.outputs)
        return not is_released and all(folder.file_stat(file.name) for file in files)

    async def _has_better_reads(self, given: Given) -> bool:
        """Whether NCBI, which could not be asked when the step ran, has real qualities."""
        copies = self._maker.copies
        for output in filter(self._maker.needs_second_look, given.outputs):
            run, why, settings = output.run, Flag.NCBI_FOR_QUALITIES, self._job.settings
            if run and may_switch(run, settings, flat=True) and await copies.find(run, why):
                return True
        return False

    def _restore(self, given: Given) -> None:
        job = self._job
        uses.restore(job.holds, given, self.step.key, releases=job.mode.releases)
        job.collect()

    async def use(
        self, unit: Unit, bring_again: Callable[[], Awaitable[Failure | None]]
    ) -> Failure | None:
        """Gives the unit's failure, which has been logged if it is the step's."""
        job, step = self._job, self.step
        is_exclusive = step.key or job.mode.releases
        async with self._places, locked_for_use(job, unit) if is_exclusive else nullcontext():
            for _ in range(_TRIES):
                given, is_due = await job.disk(self._begin, unit)
                if given:
                    return await self._run(unit, given) if is_due else None
                if failure := await bring_again():
                    return failure
        return Failure(unit.id, Cause.CHANGED, "its files keep changing before they can be used")

    def _begin(self, unit: Unit) -> tuple[Given | None, bool]:
        """The unit's reads unless one has changed or gone, and whether the step is to run."""
        job, key = self._job, self.step.key
        with job.folder.locked():
            given = self._reads(unit)
            if not uses.has_succeeded(job.folder, given, key):
                is_whole = len(given.outputs) == len(unit.ids)
                return given if is_whole and uses.begin(self._reading, given, key) else None, True
        self._succeed(given)
        return given, False

    async def _run(self, unit: Unit, given: Given) -> Failure | None:
        job, step = self._job, self.step
        try:
            if doubts := unchecked_reads(unit.runs):  # An earlier request has fetched the files.
                raise RunError(Cause.INCOMPLETE, f"{doubts[0].id}: {doubts[0].message}")
            await step.use(await job.disk(self._sample, unit, given))
        except RunError as error:
            if isinstance(error, CannotStart) and self._not_started is not None:
                self._not_started.append(error)
            else:
                self._not_started = None
            failure = Failure(unit.id, error.cause, str(error))
            await job.disk(uses.fail, self._reading, given, step.key, failure)
            job.delivered.pop(unit.id, None)
            job.emit(failure)
            return failure
        self._not_started = None
        if not step.waits_for:
            await job.disk(self._succeed, given)
        return None

    def _sample(self, unit: Unit, given: Given) -> Sample:
        job = self._job
        sample = sample_of(unit, given, job.folder, self._named)
        if not self.step.waits_for:
            return sample
        cache = str(job.cache.root) if job.cache else ""
        receipt = Receipt(
            str(job.root),
            cache,
            job.holds.holder,
            self._reading.holder,
            self.step.key,
            given,
            job.mode.releases,
        )
        return replace(sample, on_end=receipt)

    def _succeed(self, given: Given) -> None:
        job = self._job
        uses.succeed(job.holds, given, self.step.key, releases=job.mode.releases)
        job.collect()
