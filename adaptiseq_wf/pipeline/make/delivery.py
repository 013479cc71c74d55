"""Takes runs from their plan to their lines in the logs."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property

from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.events import Notice
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Delivery, Failure
from adaptiseq_wf.pipeline.job import Job
from adaptiseq_wf.pipeline.make.alternatives import may_switch
from adaptiseq_wf.pipeline.make.both_archives import BothArchives
from adaptiseq_wf.pipeline.make.doubts import unchecked_reads
from adaptiseq_wf.pipeline.make.equal_copies import may_be_equal
from adaptiseq_wf.pipeline.make.locked import LockedCopies, bring_back
from adaptiseq_wf.pipeline.make.maker import Maker, RemovedMeanwhile
from adaptiseq_wf.pipeline.make.references import may_lack_references
from adaptiseq_wf.pipeline.plan.allowance import Allowance
from adaptiseq_wf.pipeline.plan.on_disk import OnDisk
from adaptiseq_wf.pipeline.resolve.names import NameClaims
from adaptiseq_wf.store.collect import InUse, reader_of
from adaptiseq_wf.store.holds import is_in_this_process
from adaptiseq_wf.store.outputs import Output
from adaptiseq_wf.system.threads import pause

_LONGEST_WAIT = 300  # seconds, for another command's step to finish with a file in our way


class RunDelivery:
    def __init__(self, job: Job) -> None:
        self._job, self.maker = job, Maker(job)
        self._locked = LockedCopies(job)
        self._earlier: dict[str, Failure] = {}  # why a run that an offline step lacks never came

    @cached_property
    def names(self) -> NameClaims:
        return NameClaims(self._job.folder)

    def forget_names(self) -> None:
        """Delivered files may have been renamed. The folder knows all names that still matter."""
        vars(self).pop("names", None)

    @cached_property
    def _both(self) -> BothArchives:
        return BothArchives(self._job, self.maker)

    async def enter(self, runs: Sequence[Run]) -> list[OnDisk]:
        """Hold the outputs of runs, and announce those that are ready or cannot be made."""
        job = self._job
        runs, clashes = self.names.screen(runs)
        await job.fail(clashes, overrule=True)
        found, refused = await job.disk(self._enter, runs)
        if refused:
            job.emit(Notice(refused[0].message))
            await job.fail(refused, overrule=True)
        for one in found:
            id = one.output.id
            if not self.is_finished(one):
                job.delivered.pop(id, None)
            elif id not in job.delivered and (delivery := job.folder.delivery(id)):
                job.emit(delivery)
        return found

    def is_finished(self, found: OnDisk) -> bool:
        if found.ready is None or may_lack_references(self._job, found):
            return False
        return not self.maker.needs_second_look(found.ready)

    def _enter(self, runs: Sequence[Run]) -> tuple[list[OnDisk], list[Failure]]:
        """The lines of all runs with work to do are withdrawn at once, which costs one rewrite."""
        job, folder, maker = self._job, self._job.folder, self.maker
        with folder.locked():
            outputs = [job.output_for(run) for run in runs]
            maker.hold(outputs)
            job.holds.end_outdated(outputs)
        job.collect()
        found, refused = [], list[Failure]()
        is_for_use = job.mode.online and (job.mode.has_step or job.settings.feeds_pipeline)
        with folder.locked():
            if job.mode.online:
                folder.forget_failed_steps(output.id for output in outputs)
            for output in outputs:
                pause()
                one = maker.look(output)
                if is_for_use and not one.ready and (doubts := unchecked_reads([one.run])):
                    refused += doubts
                    continue
                needs_tools = output.source and job.mode.converts and not (one.ready or one.at_hand)
                if needs_tools and (advice := maker.missing_for(one.run)):
                    refused.append(Failure(output.id, Cause.MISSING_PROGRAM, advice))
                    continue
                if not job.mode.online and (failure := folder.failure(output.id)):
                    is_unmade = output.source and not (one.at_hand or one.ready is output)
                    if is_unmade and not job.mode.converts:  # A merge mends no conversion.
                        refused.append(failure)
                        continue
                    self._earlier[output.id] = failure
                found.append(one)
            folder.log_delivered(one.ready for one in found if one.ready)
            folder.log_waiting(one.output for one in found if not one.ready)
        # A kill may have come between an output's line and the removal of its sources.
        made = (one.output for one in found if one.ready is one.output)
        maker.end_sources([output for output in made if output.source or output.alternative])
        return found, refused

    async def deliver(
        self, found: OnDisk, allowance: Allowance | None, problem: RunError | None = None
    ) -> None:
        """Make and announce a run. After a `problem` at ENA, only NCBI's copy is tried."""
        job, looks = self._job, [found]

        async def make() -> Delivery:
            now = looks.pop() if looks else await job.disk(self.maker.look, found.output)
            if problem:
                return await self.maker.make_instead(now.output, problem, allowance)
            return await self._make(now, allowance)

        try:
            job.emit(await when_name_is_free(job, make))
        except RemovedMeanwhile:  # A command releases a run only once.
            job.emit(await when_name_is_free(job, make))
        output = found.output
        if output.run and job.folder.copy_of(output.run):
            output = job.output_for(output.run)
        if (output.source or output.alternative) and self._is_made(output):
            await job.disk(self.maker.end_sources, [output])

    def _is_made(self, output: Output) -> bool:
        """False while its .sra or BAM file waits for a later step."""
        return not (output.source and self._job.folder.is_delivered(output.source))

    async def _make(self, found: OnDisk, allowance: Allowance | None) -> Delivery:
        job, run = self._job, found.run
        if run.locked:
            return await self._make_locked(found, allowance)
        has_choice = job.mode.online and not (found.ready or run.first_reads)
        has_choice &= may_switch(run, job.settings)
        if has_choice and job.settings.database == "any" and not job.settings.update_lock:
            return await self._both.deliver(found, allowance)
        with job.slow_ena.watching(
            run.files if has_choice and job.settings.database == "ena" and may_be_equal(run) else ()
        ):
            return await self.maker.make(found, allowance)

    async def _make_locked(self, found: OnDisk, allowance: Allowance | None) -> Delivery:
        job, maker = self._job, self.maker

        async def make(moved: Run) -> Delivery:
            return await maker.make(await job.disk(maker.look, job.output_for(moved)), allowance)

        if not found.ready and await job.disk(bring_back, job, found.run):
            found = await job.disk(maker.look, found.output)
        try:
            return await maker.make(found, allowance)
        except RunError as error:
            return await self._locked.make_elsewhere(found.run, error, make)

    async def fail(self, id: str, error: RunError) -> None:
        failure = Failure(id, error.cause, str(error))
        if failure.cause is Cause.NOT_DOWNLOADED:
            failure = self._earlier.get(id, failure)
        # Flagged reads that came only for a step are about to go, and their line with them.
        is_dropped = error.cause is Cause.NO_ROOM and self._job.mode.releases
        await self._job.fail([failure], overrule=is_dropped or error.cause is Cause.MISSING_PROGRAM)


async def when_name_is_free(job: Job, make: Callable[[], Awaitable[Delivery]]) -> Delivery:
    """Call `make` again if another command's step is reading a file that it has to replace.

    The wait is bounded, since that step may be waiting for us.
    """
    deadline = time.monotonic() + _LONGEST_WAIT
    while True:
        try:
            return await make()
        except InUse as used:
            why = f"another command or loop is reading {used.name}, which has to be replaced"
            job.emit(Notice(f"waiting, as {why}"))
            while await job.disk(reader_of, job.holds, used.name):
                if is_in_this_process(used.holder) or time.monotonic() > deadline:
                    raise RunError(
                        Cause.NAME_CLASH, f"{why}; try again once it has ended"
                    ) from None
                await asyncio.sleep(0.2)
