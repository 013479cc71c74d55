"""-d any: looks up NCBI's copies of the runs that are under way, and lets ArchiveChoice decide."""

import asyncio
import math
import time
from collections.abc import Coroutine
from functools import cached_property

from adaptiseq_wf.model.events import Notice
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Delivery
from adaptiseq_wf.net.rate import WINDOW
from adaptiseq_wf.pipeline.job import Job
from adaptiseq_wf.pipeline.make.equal_copies import EqualCopies, may_be_equal
from adaptiseq_wf.pipeline.make.maker import Maker
from adaptiseq_wf.pipeline.make.race import RunRace
from adaptiseq_wf.pipeline.plan.allowance import Allowance
from adaptiseq_wf.pipeline.plan.on_disk import OnDisk, on_disk
from adaptiseq_wf.schedule.archive_choice import ArchiveChoice
from adaptiseq_wf.store.outputs import output_of
from adaptiseq_wf.system.tasks import cancel_and_wait

TICK = 0.1
ASK_AGAIN = 30.0  # seconds after a look-up that had no answer


class BothArchives:
    def __init__(self, job: Job, maker: Maker) -> None:
        self._job, self._maker, self._copies = job, maker, EqualCopies(job)
        self._choice = ArchiveChoice(job.settings.cpus, time.monotonic())
        self._races: dict[RunRace, asyncio.Event] = {}  # set once its copy has been asked for
        self._unasked: dict[RunRace, float] = {}  # and from when on it may be
        self._helpers: list[asyncio.Task[None]] = []
        self._callers: set[asyncio.Task[object]] = set()
        self._fault: BaseException | None = None
        job.at_exit(self._close)

    async def deliver(self, found: OnDisk, allowance: Allowance | None) -> Delivery:
        """Deliver a run that ENA's FASTQ is to be downloaded for."""
        run, choice = found.run, self._choice
        race = RunRace(self._job, self._maker, choice, found, allowance)
        self._races[race] = asked = asyncio.Event()
        # What lies under one of its names may be the user's, and has to be looked at first.
        is_new = not any(one.taken and not one.known for one in found.files)
        is_new |= found.output.alternative is not None
        if is_new and race.assignment.ena_left and may_be_equal(run):
            self._unasked[race] = 0
        self._helpers = self._helpers or [self._start(self._tick()), self._start(self._look_up())]
        self._callers.add(caller := asyncio.current_task())  # type: ignore[arg-type]
        converted = False
        try:
            if race in self._unasked and run.accession in self._converted:
                await asked.wait()
            choice.assignments[race.assignment] = None
            delivery = await race.deliver()
            race.report()
            converted = delivery.origin == "converted"
            return delivery
        except asyncio.CancelledError:
            if self._fault:
                raise self._fault from None
            raise
        finally:
            self._callers.discard(caller)
            choice.leave_ncbi(race.assignment, time.monotonic(), converted=converted)
            choice.assignments.pop(race.assignment, None)
            self._unasked.pop(race, None)
            del self._races[race]

    async def _close(self) -> None:
        await cancel_and_wait(*self._helpers)

    @cached_property
    def _converted(self) -> set[str]:
        """For these the cache may hold NCBI's copy, so nothing is fetched until that is known."""
        return self._job.cache.converted_runs() if self._job.cache else set()

    def _start(self, work: Coroutine[None, None, None]) -> asyncio.Task[None]:
        def pass_on(helper: asyncio.Task[None]) -> None:
            if not helper.cancelled() and (fault := helper.exception()):
                self._fault = fault
                for caller in self._callers:
                    caller.cancel()

        helper = asyncio.create_task(work)
        helper.add_done_callback(pass_on)
        return helper

    async def _tick(self) -> None:
        while True:
            await asyncio.sleep(TICK)
            for race in self._races:
                race.report()
            # -j bounds the files of both archives together.
            most = self._job.settings.jobs or math.inf
            is_full = len(self._job.downloader.transfers) >= most
            at_ena = [race for race in self._races if race.has_place_at_ena]
            self._choice.tick(time.monotonic(), ena_is_kept_out=is_full and not at_ena)
            if is_full and at_ena and any(race.lacks_place_at_ncbi for race in self._races):
                max(at_ena, key=lambda race: race.assignment.ena_left).give_up_place()
            for race in self._races:
                race.obey()

    async def _look_up(self) -> None:
        job = self._job
        while True:
            now = time.monotonic()
            races = [race for race, since in self._unasked.items() if since <= now]
            if not races:
                await asyncio.sleep(TICK)
                continue
            if advice := await job.disk(lambda: self._maker.missing_tools):
                job.emit(
                    Notice(f"-d any uses ENA alone, as NCBI's files need converting: {advice}")
                )
            runs = [race.run for race in races]
            found = dict.fromkeys(run.accession for run in runs)
            found = found if advice else await self._copies.find(runs)
            copies = await job.disk(self._look, [*filter(None, found.values())])
            for race in filter(self._races.__contains__, races):
                id = race.run.accession
                self._unasked[race] = time.monotonic() + ASK_AGAIN
                if id in found:
                    del self._unasked[race]
                if copy := copies.get(id):
                    race.offer(copy)
                    if race.assignment.sra_size and (copy.at_hand or copy.ready):
                        self._choice.give_to_ncbi(race.assignment, time.monotonic())
                self._races[race].set()
            await asyncio.sleep(WINDOW)  # each look-up has rate limits of its own

    def _look(self, copies: list[Run]) -> dict[str, OnDisk]:
        job = self._job
        outputs = (output_of(copy, needs_md5=not job.settings.skip_md5) for copy in copies)
        return {output.id: on_disk(job.folder, job.cache, output) for output in outputs}
