"""One run under -d any: ENA's FASTQ and NCBI's copy, started and stopped as its Assignment says.

Only one of them publishes. NCBI's copy first stops ENA's download and takes its locks.
"""

import asyncio
import time
from collections.abc import Coroutine
from contextlib import ExitStack
from functools import partial

from msgspec.structs import replace

from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.events import Notice
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Delivery
from adaptiseq_wf.pipeline.cleanup import remove_partials
from adaptiseq_wf.pipeline.job import Job
from adaptiseq_wf.pipeline.make.download import Fetched
from adaptiseq_wf.pipeline.make.equal_copies import is_equal
from adaptiseq_wf.pipeline.make.maker import Maker, Options
from adaptiseq_wf.pipeline.plan.allowance import Allowance
from adaptiseq_wf.pipeline.plan.on_disk import FileOnDisk, OnDisk
from adaptiseq_wf.schedule.archive_choice import ArchiveChoice, Assignment
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.locks import release_all, take_all

Side = asyncio.Task[Delivery]


class _Needless(Exception):
    """ENA's files have come, or another job is bringing them."""


class RunRace:
    def __init__(
        self,
        job: Job,
        maker: Maker,
        choice: ArchiveChoice,
        found: OnDisk,
        allowance: Allowance | None,
    ) -> None:
        self._job, self._maker, self._choice = job, maker, choice
        self.run, self._output, self._first_look = found.run, found.output, [found]
        self._left = {one.listed.name: _left(one) for one in found.files}
        self.assignment = Assignment(sum(self._left.values()))
        self._copy: Run | None = None
        self._allowance = allowance
        self._part: Allowance | None = None  # of that, for NCBI's copy
        self._ena: Side | None = None
        self._ncbi: Side | None = None
        self._ena_may_start = True
        self._has_downloaded_sra = False
        self._changed = asyncio.Event()

    def offer(self, found: OnDisk) -> None:
        """Let NCBI's copy take part, if the limit on disk leaves room for it."""
        copy, assignment = found.run, self.assignment
        if self._allowance:
            if not self._allowance.fits_copy(self.run, copy.size, beside=False):
                return
            assignment.lacks_room = not self._allowance.fits_copy(self.run, copy.size, beside=True)
        self._copy, assignment.sra_size = copy, copy.size
        assignment.sra_left = self._left[copy.files[0].name] = (
            0 if found.at_hand or found.ready else _left(found.files[0])
        )

    def report(self) -> None:
        job, left = self._job, self._left
        for run in filter(None, (self.run, self._copy)):
            for file in run.files:
                known = job.folder.files.get(file.name)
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
        if self._has_downloaded_sra:  # Nobody asked for it, and it would double the run's size.
            output = self._job.output_for(self.run)
            await self._job.disk(self._maker.end_sources, [output], evict=True)
        return delivery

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
        found = self._first_look.pop() if self._first_look else await self._look()
        return await self._maker.make(found, self._allowance)

    async def _look(self) -> OnDisk:
        return await self._job.disk(self._maker.look, self._output)

    async def _from_ncbi(self, copy: Run) -> Delivery:
        job = self._job
        if self._allowance and not self._part:
            self._part = self._allowance.lend(self.run, copy.size)
        with ExitStack() as locks:
            options = Options(
                self._part, partial(self._replace_ena, locks), self._before_converting
            )
            delivery = await self._maker.make_copy(self._output, copy, options)
        # The conversion may be one that was made for another reason, and kept in the cache.
        flags = tuple(dict.fromkeys((*delivery.flags, Flag.NCBI_FOR_SPEED)))
        await job.disk(job.folder.log_flags, {delivery.id: flags})
        return replace(delivery, flags=flags)

    async def _before_converting(self, sra: Fetched) -> int:
        self._has_downloaded_sra |= sra[1] == "downloaded"
        self.assignment.fetched_at = time.monotonic()
        if self._part and self.assignment.lacks_room:
            await self._make_room(self._part)
        return self._choice.cpus_to_convert

    async def _stop_ena(self) -> None:
        self._ena_may_start = False
        await _stop(self._ena)
        job = self._job
        await job.disk(remove_partials, job.folder, job.cache, self._output.files)

    async def _make_room(self, part: Allowance) -> None:
        await self._stop_ena()
        files = (await self._look()).files
        absent = (one.listed.size for one in files if not (one.taken or one.cached or one.held))
        part.add_fastq(-sum(absent))
        self._left |= {one.listed.name: _left(one) for one in files}

    async def _replace_ena(self, held: ExitStack, made: Delivery) -> None:
        job = self._job
        if not is_equal(self.run, made):
            raise RunError(Cause.CONVERSION, "its files would not be the same as ENA's")
        await self._stop_ena()
        held.close()
        locks = [job.folder.lock(file.name) for file in self.run.files]
        held.callback(release_all, locks)
        if not await job.disk(lambda: take_all(locks) and not self._has_all_of_ena()):
            raise _Needless

    def _has_all_of_ena(self) -> bool:
        """Blocks."""
        folder = self._job.folder
        with folder.locked():
            there = [file for file in folder.files_of(self._output) if folder.file_stat(file.name)]
        return len(there) == len(self.run.files)


def _left(found: FileOnDisk) -> int:
    return 0 if found.present or found.cached else max(1, found.listed.size - found.held)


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
