"""The one queue: it takes units in, makes each when there is room, and hands it to the step."""

import asyncio
import heapq
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import asynccontextmanager, suppress
from functools import cached_property, partial
from itertools import count

from msgspec.structs import replace

from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.events import Notice
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import OUTDATED, Failure
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.pipeline.job import Job, together
from adaptiseq_wf.pipeline.make.delivery import RunDelivery
from adaptiseq_wf.pipeline.make.merge import Merger
from adaptiseq_wf.pipeline.plan.allowance import Allowance
from adaptiseq_wf.pipeline.plan.on_disk import OnDisk
from adaptiseq_wf.pipeline.plan.space import Space
from adaptiseq_wf.pipeline.plan.units import Unit, is_in_place
from adaptiseq_wf.pipeline.queue.budget import Budget, Turn
from adaptiseq_wf.pipeline.queue.step import Step
from adaptiseq_wf.pipeline.queue.step_runner import StepRunner
from adaptiseq_wf.pipeline.resolve.groups import groups_with_trials, incomplete_groups

LookUpAgain = Callable[[Collection[str]], Awaitable[list[Run]]]  # It gives the runs that changed.

# Runs under way for each archive. The rest wait as data, not as tasks, and one archive's
# long list does not keep another's host idle.
WINDOW = 500
_LOT = 5000  # units that are looked at in one go
_POLL = 0.05  # seconds between two looks for a release by another thread or process


class UnitQueue:
    def __init__(
        self, job: Job, step: Step | None = None, look_up_again: LookUpAgain | None = None
    ) -> None:
        self._job, self._look_up_again = job, look_up_again
        self.delivery = RunDelivery(job)
        self._runner = step and StepRunner(job, step, self.delivery.maker)
        self._budget = Budget(job)
        self._lines: dict[str, list[tuple[int, int, Turn]]] = defaultdict(list)  # by archive
        self._order = count()
        self._outdated: list[Turn] = []  # A new look-up may cure these.
        self._arriving: Counter[str] = Counter()
        self._active, self._is_open, self._changed = 0, True, asyncio.Event()
        self._merger: Merger | None = None

    @property
    def waiting(self) -> int:
        return sum(map(len, self._lines.values()))

    @asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Add units inside this block. It ends when all are through, or the step stops waiting."""
        async with together() as tasks:
            tasks.create_task(self._start_units(tasks))
            yield
            self._is_open = False
            self._changed.set()
            self.delivery.forget_names()
            if "_space" in vars(self):
                self._space.forget_files()
        if self._runner:
            job = self._job
            gone = (id for id in job.delivered if job.folder.delivered_state(id) == "released")
            job.result.released = await job.disk(sorted, gone)

    async def run(self, units: Sequence[Unit], budget: Budget | None = None) -> None:
        async with self.running():
            await self.add(units, budget)

    # Taking units in

    @cached_property
    def _space(self) -> Space:
        return Space(self._job.settings, self._job.folder, self._job.cache)

    async def add(self, units: Sequence[Unit], budget: Budget | None = None) -> None:
        """The largest go first, unless someone waits for the reads. A limit needs all at once."""
        job, self._budget = self._job, budget or self._budget
        if self._runner:
            units = [unit for unit in units if not await self._runner.skips(unit)]
        if not (units or (budget and budget.has_order)):
            return
        if not (self._active or self.waiting):  # Later, what is being written would count twice.
            await job.disk(lambda: self._space.measure())
        turns = []
        for start in range(0, len(units), _LOT):
            turns += await self._take_in(units[start : start + _LOT])
        planned = self._space.planned
        job.emit(replace(planned, runs=max(planned.runs, len(job.result.runs))))
        if not job.mode.releases:
            if job.mode.online:
                self._space.check()
            for warning in self._space.warnings():
                job.emit(Notice(warning))
        for turn in await self._budget.in_order(turns, self._space):
            self._line_up(turn, 0 if job.in_turn else -sum(run.size for run in turn.unit.runs))

    async def _take_in(self, units: Sequence[Unit]) -> list[Turn]:
        """Reads that come only for a step are held from their turn on, so others can free them."""
        job, delivery = self._job, self.delivery
        runs = [run for unit in units for run in unit.fetched]
        if job.mode.releases:
            found = await job.disk(lambda: [delivery.maker.look(job.output_for(r)) for r in runs])
        else:
            found = await delivery.enter(runs)
        await job.disk(self._space.add, found, converting=job.mode.converts)
        if job.mode.releases:
            return [Turn(unit) for unit in units]
        left = {one.output.id: one for one in found if not delivery.is_finished(one)}
        turns = []
        for unit in units:
            begun = [left[id] for id in unit.ids if id in left]
            if begun or self._runner or unit.by or self._budget.has_order:
                # A run of which nothing is on disk waits without its details, to save memory.
                turns.append(Turn(unit, tuple(one for one in begun if not one.is_nothing)))
        return turns

    def _line_up(self, turn: Turn, rank: int) -> None:
        source = "" if self._budget.has_order else turn.unit.runs[0].source
        heapq.heappush(self._lines[source], (rank, next(self._order), turn))
        self._changed.set()

    # Starting them

    async def _start_units(self, tasks: asyncio.TaskGroup) -> None:
        while self._is_open or self._active or self._outdated or self.waiting:
            self._changed.clear()
            for source, line in list(self._lines.items()):
                while line and self._arriving[source] < WINDOW:
                    place = heapq.heappop(line)
                    if (is_admitted := await self._admit(place[2])) is False:
                        heapq.heappush(line, place)
                        break
                    if is_admitted:
                        self._active += 1
                        self._arriving[source] += len(place[2].unit.runs)
                        tasks.create_task(self._work(place[2], source))
            if self._outdated and not (self._is_open or self._arriving.total()):
                await self._look_up_outdated()
            elif self.waiting and (handed_over := self._budget.handed_over):
                waits_for = self._runner.step.waits_for if self._runner else None
                if not (self._active or self._is_open or (waits_for and waits_for([*handed_over]))):
                    return
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._changed.wait(), _POLL)
            elif self._is_open or self._active:
                await self._changed.wait()

    async def _admit(self, turn: Turn) -> bool | None:
        """Whether the unit can start now; None if it is over without that."""
        job, unit, runner = self._job, turn.unit, self._runner
        try:
            if runner and job.mode.releases:
                if await runner.skips(unit):  # Another process has used it meanwhile.
                    self._budget.finish(unit)
                    return None
                if runner.cannot_start and not is_in_place(unit, job.folder, job.settings):
                    raise runner.cannot_start
            return await self._budget.admit(turn, is_alone=not self._active)
        except RunError as error:
            absent = [id for id in unit.ids if job.folder.delivered_state(id) != "ready"]
            failures = [Failure(id, error.cause, str(error)) for id in absent]
            await job.fail(failures, overrule=True)
            failure = Failure(unit.id, error.cause, str(error))
            if not absent:  # What was delivered is in another form than is asked for now.
                job.emit(failure)
            await self._budget.fail(unit, failure)
            return None

    async def _look_up_outdated(self) -> None:
        assert self._look_up_again
        turns, self._outdated = self._outdated, []
        ids = [id for turn in turns for id in turn.problems or ()]
        changed = {run.accession: run for run in await self._look_up_again(ids)}
        for turn in turns:
            runs = tuple(changed.get(run.accession, run) for run in turn.unit.runs)
            turn.problems = {id: e for id, e in (turn.problems or {}).items() if id not in changed}
            turn.unit, turn.was_looked_up = replace(turn.unit, runs=runs), True
            self._line_up(turn, -1)

    # One unit's way

    async def _work(self, turn: Turn, source: str) -> None:
        unit, budget = turn.unit, self._budget
        async with budget.room_for(turn) as allowance:
            deferred = await self._bring(turn, allowance)
            if failure := None if deferred else self._obstacle(unit):
                await self._fail(unit, failure)
        self._arriving[source] -= len(unit.runs)
        self._changed.set()
        if any(error.cause in OUTDATED for error in deferred.values()):
            turn.problems = {id: e for id, e in deferred.items() if e.cause in OUTDATED}
            self._outdated.append(turn)
        elif deferred:
            turn.needs_more_room = True
            self._line_up(turn, -1)
        elif self._runner and not failure:
            if failure := await self._runner.use(unit, partial(self._bring_again, turn)):
                await self._fail(unit, failure)
            else:
                budget.finish(unit, is_handed_over=bool(self._runner.step.waits_for))
        self._active -= 1
        self._changed.set()

    async def _bring(self, turn: Turn, allowance: Allowance | None) -> dict[str, RunError]:
        """Make the unit's runs and merges. Gives the errors that another turn may cure."""
        delivery, unit = self.delivery, turn.unit
        deferring = {Cause.NO_ROOM} if self._budget.has_more_room(turn) else set()
        deferring |= OUTDATED if self._look_up_again and not turn.was_looked_up else set()
        problems, deferred = turn.problems or {}, {}

        async def deliver(found: OnDisk) -> None:
            id, problem = found.output.id, problems.get(found.output.id)
            try:
                try:
                    await delivery.deliver(found, allowance, problem)
                except RunError as error:
                    if problem or error.cause in deferring:
                        raise
                    await delivery.deliver(found, allowance, error)
            except RunError as error:
                if error.cause in deferring:
                    deferred[id] = error
                else:
                    await delivery.fail(id, error)

        found = await self._unfinished(turn)
        if len(found) == 1:
            await deliver(found[0])
        else:
            async with together() as tasks:
                for one in found:
                    tasks.create_task(deliver(one))
        if unit.by and unit.ids and not deferred:
            await self.merge(unit.by, unit.groups or ("",))  # With no group, it fails and says so.
        return deferred

    async def _unfinished(self, turn: Turn) -> list[OnDisk]:
        job, delivery = self._job, self.delivery
        runs = [run for run in turn.unit.fetched if run.accession not in job.failed]
        runs = [run for run in runs if turn.found is None or run.accession not in job.delivered]
        # Another command may have turned to NCBI's copy of a run since it was entered.
        if turn.found is None or any(map(job.folder.copy_of, runs)):
            turn.found = None
            return [one for one in await delivery.enter(runs) if not delivery.is_finished(one)]
        begun, turn.found = {one.output.id: one for one in turn.found}, None
        return [begun.get(run.accession) or OnDisk.nothing(job.output_for(run)) for run in runs]

    async def _bring_again(self, turn: Turn) -> Failure | None:
        """Its files have changed since they arrived, so no further turn is given."""
        await self._bring(Turn(turn.unit, None, turn.room, True, True), None)
        return self._obstacle(turn.unit)

    async def merge(self, by: str, groups: Collection[str] | None = None, only: str = "") -> None:
        """Merge these `groups`, or else those of the request."""
        if not (self._merger and self._merger.resolution is self._job.resolution):
            self._merger = Merger(self._job, by)
        groups = self._merger.groups_of_request(only) if groups is None else groups
        await self._merger.merge_groups(groups, self.delivery.names)

    @cached_property
    def _gaps(self) -> dict[str, Failure]:
        named = {sample.name for sample in self._job.resolution.samples}
        gaps = incomplete_groups(self._job.resolution, "name") if named else {}
        if named and not self._job.settings.first_reads:
            gaps |= groups_with_trials(self._job.resolution, "name")
        return {name: gap for name, gap in gaps.items() if name in named}

    def _obstacle(self, unit: Unit) -> Failure | None:
        """Why a unit that was brought cannot be used."""
        job = self._job
        failed = [id for id in unit.ids if id in job.failed]
        if unit.id in failed:
            return job.failed[unit.id]
        if failed:
            return Failure(unit.id, Cause.INCOMPLETE, f"it lacks {first_few(failed)}")
        gap = self._gaps.get(unit.id) if self._runner or job.mode.releases else None
        return gap and Failure(unit.id, Cause.INCOMPLETE, gap.message)

    async def _fail(self, unit: Unit, failure: Failure) -> None:
        """A step's unit has a line of its own in fail.log."""
        if self._runner and self._job.failed.get(unit.id) != failure:
            await self._job.fail([failure], overrule=True)
        await self._budget.fail(unit, failure)
