"""One run under -d any: ENA's FASTQ and NCBI's copy, started and stopped as its Assignment says.

Only one of them publishes. NCBI's copy first stops ENA's download and takes its locks.
"""

import asyncio
import time
from collections.abc import Coroutine
from contextlib import ExitStack

from msgspec.structs import replace

from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.events import Notice
from adaptiseq_wf.model.flags import Flag, as_of_now
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Delivery
from adaptiseq_wf.pipeline.job import Job
from adaptiseq_wf.pipeline.make.download import FileFetcher
from adaptiseq_wf.pipeline.make.equal_copies import is_equal
from adaptiseq_wf.pipeline.make.maker import RunDelivery
from adaptiseq_wf.pipeline.plan.outputs import FilePlan, RunPlan, plan_run
from adaptiseq_wf.pipeline.plan.units import Allowance
from adaptiseq_wf.pipeline.queue.release import remove_cached, remove_partials
from adaptiseq_wf.schedule.archive_choice import ArchiveChoice, Assignment
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.locks import release_all, take_all
from adaptiseq_wf.store.record import Switched

Side = asyncio.Task[Delivery]


class _Needless(Exception):
    """ENA's files have come, or another job is bringing them."""


class RunRace:
    def __init__(
        self, job: Job, delivery: RunDelivery, choice: ArchiveChoice, plan: RunPlan
    ) -> None:
        self._job, self._delivery, self._choice = job, delivery, choice
        self.run, self._first_plan = plan.run, [plan]
        self._left = {one.file.name: _left(one) for one in plan.files}
        self.assignment = Assignment(sum(self._left.values()))
        self._copy: Run | None = None
        self._allowance = job.allowances.get(plan.run.accession)
        self._part: Allowance | None = None  # of that, for NCBI's copy
        self._ena: Side | None = None
        self._ncbi: Side | None = None
        self._ena_may_start = True
        self._downloaded_key = ""  # of the .sra, if it came for this race
        self._changed = asyncio.Event()

    def offer(self, plan: RunPlan) -> None:
        """Let NCBI's copy take part, if the limit on disk leaves room for it."""
        copy, assignment = plan.run, self.assignment
        if self._allowance:
            if not self._allowance.fits_copy(self.run, copy.size, beside=False):
                return
            assignment.lacks_room = not self._allowance.fits_copy(self.run, copy.size, beside=True)
        self._copy, assignment.sra_size = copy, copy.size
        assignment.sra_left = self._left[copy.files[0].name] = (
            0 if plan.made else _left(plan.files[0])
        )

    def report(self) -> None:
        job, left = self._job, self._left
        for run in filter(None, (self.run, self._copy)):
            for file in run.files:
                known = job.folder.record.files.get(file.name)
                if transfer := job.downloader.transfers.get(file.name):
                    left[file.name] = transfer.remaining
                elif known and keys.plain(known.key) == keys.file_key(run, file):
                    left[file.name] = 0
        ena_left = sum(left[file.name] for file in self.run.files)
        self._choice.report(self.assignment, ena_left, sum(left.values()) - ena_left)

    def obey(self) -> None:
        if (self.assignment.at_ena, self.assignment.at_ncbi) != (bool(self._ena), bool(self._ncbi)):
            self._changed.set()

    @property
    def has_place_at_ena(self) -> bool:
        return any(file.name in self._job.downloader.transfers for file in self.run.files)

    @property
    def lacks_place_at_ncbi(self) -> bool:
        if not (self._copy and self._ncbi and self.assignment.sra_left):
            return False
        return self._copy.files[0].name not in self._job.downloader.transfers

    def give_up_place(self) -> None:
        """ENA's download goes to the end of the line, with the bytes that it has."""
        _cancel(self._ena)

    async def deliver(self) -> Delivery:
        try:
            while not (delivery := await self._follow()):
                await self._changed.wait()
        except BaseException:
            await _stop(self._ena, self._ncbi)
            # After a failure at ENA, NCBI's copy is fetched with the room of the whole unit.
            if self._allowance and self._part:
                self._allowance.take_back(self._part)
            raise
        await _stop(self._ena, self._ncbi)
        if self._copy and self._downloaded_key:
            await self._job.disk(self._remove_sra, self._copy)
        return delivery

    def _remove_sra(self, copy: Run) -> None:
        """Nobody asked for it, and in a cache it would double the run's size."""
        self._delivery.remove_sources(copy)
        remove_cached(self._job.folder, self._job.cache, [self._downloaded_key])

    async def _follow(self) -> Delivery | None:
        """Do as the assignment says. A failure at ENA is raised, to be dealt with as ever."""
        self._changed.clear()
        assignment = self.assignment
        await _stop(
            None if assignment.at_ena else self._ena, None if assignment.at_ncbi else self._ncbi
        )
        if (side := self._ena) and side.done():
            self._ena = None
            if not side.cancelled():
                return side.result()
        if (side := self._ncbi) and side.done():
            self._ncbi, self._ena_may_start = None, True
            try:
                if not side.cancelled():
                    return side.result()
            except (RunError, _Needless) as error:
                self._withdraw(error)
        if assignment.at_ncbi and self._copy and not self._ncbi:
            self._ncbi = self._start(self._from_ncbi(self._copy))
        if assignment.at_ena and self._ena_may_start and not self._ena:
            self._ena = self._start(self._from_ena())
        return None

    def _start(self, work: Coroutine[None, None, Delivery]) -> Side:
        self._job.downloader.forget_turn(self.run.accession)
        side = asyncio.create_task(work)
        side.add_done_callback(lambda _: self._changed.set())
        return side

    def _withdraw(self, why: Exception) -> None:
        if isinstance(why, RunError):
            self._job.emit(Notice(f"{self.run.accession} is left to ENA; at NCBI: {why}"))
        self._choice.leave_ncbi(self.assignment, time.monotonic())
        self.assignment.sra_size = 0

    async def _from_ena(self) -> Delivery:
        plan = self._first_plan.pop() if self._first_plan else await self._plan(self.run)
        return plan.delivery or await self._delivery.deliver(plan, converting=True)

    async def _plan(self, run: Run) -> RunPlan:
        job = self._job
        return await job.disk(plan_run, job.folder, job.cache, run, job.settings, True)

    async def _from_ncbi(self, copy: Run) -> Delivery:
        job, converter = self._job, self._delivery.converter
        if self._allowance and not self._part:
            self._part = self._allowance.lend(self.run, copy.size)
        # First, so that whatever a kill leaves of this copy is found again.
        await job.disk(job.folder.commit, [Switched(tuple(f.name for f in self.run.files), copy)])
        plan = await self._plan(copy)
        with ExitStack() as locks:

            async def approve(made: Delivery) -> None:
                await self._replace_ena(made, locks)

            found = await converter.reuse(copy, approve) if plan.made or plan.delivery else None
            if not found:
                fetcher = FileFetcher(job, copy.accession, plan.files[0], passing=True, source=True)
                sra, origin = await fetcher.fetch(online=True)
                if origin == "downloaded":
                    self._downloaded_key = sra.key
                self.assignment.fetched_at = time.monotonic()
                if self._part and self.assignment.lacks_room:
                    await self._make_room(self._part)
                threads = self._choice.cpus_to_convert
                found = await converter.convert(copy, sra, approve, self._part, threads)
            flags = dict.fromkeys((*as_of_now(found[0].flags, copy.flags), Flag.NCBI_FOR_SPEED))
            delivery = replace(found[0], flags=tuple(flags))
            await job.disk(job.log_delivery, delivery, found[1])
        await job.disk(self._delivery.remove_sources, copy)
        return delivery

    async def _stop_ena(self) -> None:
        self._ena_may_start = False
        await _stop(self._ena)

    async def _make_room(self, part: Allowance) -> None:
        job = self._job
        await self._stop_ena()
        await job.disk(remove_partials, job.folder, job.cache, [self.run])
        plan = await self._plan(self.run)
        absent = (one.file.size for one in plan.files if not (one.taken or one.cached or one.held))
        part.add_fastq(-sum(absent))
        self._left |= {one.file.name: _left(one) for one in plan.files}

    async def _replace_ena(self, made: Delivery, held: ExitStack) -> None:
        job = self._job
        if not is_equal(self.run, made):
            raise RunError(Cause.CONVERSION, "its files would not be the same as ENA's")
        await self._stop_ena()
        await job.disk(remove_partials, job.folder, job.cache, [self.run])
        locks = [job.folder.lock(file.name) for file in self.run.files]
        held.callback(release_all, locks)
        if not await job.disk(lambda: take_all(locks) and self._mark_replaceable()):
            raise _Needless

    def _mark_replaceable(self) -> bool:
        """A mate that has come from ENA may go, unless all have. Blocks."""
        folder, run, mates = self._job.folder, self.run, []
        folder.catch_up()
        for file in run.files:
            key = keys.file_key(run, file)
            known = folder.unchanged(file.name, keys.accepted(key, self._job.settings))
            if file.md5 and not known:  # it may have been stopped between its rename and its record
                known = folder.adopt(file.name, key, run.accession, file.size, file.md5, ("md5",))
            mates += [replace(known, temporary=True)] if known else []
        if is_needed := len(mates) < len(run.files):
            folder.commit(mates)
        return is_needed


def _left(plan: FilePlan) -> int:
    return 0 if plan.present or plan.cached else max(1, plan.file.size - plan.held)


def _cancel(side: Side | None) -> None:
    if side and not side.cancelling():  # a second one would cut short the saving of its bytes
        side.cancel()


async def _stop(*sides: Side | None) -> None:
    for side in sides:
        _cancel(side)
    if running := [side for side in sides if side]:
        await asyncio.wait(running)
    for side in running:
        if not side.cancelled():
            side.exception()  # heard of, even if nobody needs it any more
