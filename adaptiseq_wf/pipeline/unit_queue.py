"""Takes units in turn, as far as the limit on disk allows, and hands each to the user's step."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Sequence

from msgspec import Struct
from msgspec.structs import replace

from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.events import Notice
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import OUTDATED, Failure, Sample
from adaptiseq_wf.pipeline import release
from adaptiseq_wf.pipeline.job import Job, together
from adaptiseq_wf.pipeline.resolution import Resolution
from adaptiseq_wf.pipeline.run_plan import plan_run
from adaptiseq_wf.pipeline.run_queue import WINDOW
from adaptiseq_wf.pipeline.space import Space
from adaptiseq_wf.pipeline.unit_delivery import UnitDelivery, drop, refuse
from adaptiseq_wf.pipeline.units import Unit, refusal, units
from adaptiseq_wf.report.units import size_text

LookUpAgain = Callable[[Resolution, Collection[str]], Awaitable[tuple[Resolution, list[Run]]]]
USABLE = 0.95  # of the free space, as the tables and logs grow too


class Step(Struct, frozen=True):
    """What the user does with the reads. It raises RunError if it fails."""

    use: Callable[[Sample], Awaitable[None]]
    key: str  # names the work, so that a rerun skips what it has finished; "" for no skipping
    at_once: int = 1


class UnitQueue:
    def __init__(
        self, job: Job, resolution: Resolution, step: Step | None, look_up_again: LookUpAgain
    ) -> None:
        self._job, self._step, self._look_up_again = job, step, look_up_again
        self._delivery = UnitDelivery(job, resolution)
        self._limit = job.settings.disk_limit or 0
        self._releases = bool(step and self._limit)
        self._waiting: deque[Unit] = deque()
        self._taken: dict[str, int] = {}  # reserved for a unit, or held by it
        self._failed: dict[str, tuple[Unit, Failure]] = {}  # their reads stay until room is short
        self._asked_again: set[str] = set()
        self._active = self._arriving = 0
        self._changed, self._asking = asyncio.Event(), asyncio.Lock()
        self._users = asyncio.Semaphore(step.at_once if step else 1)

    async def run(self, names: Collection[str]) -> None:
        """See through the job's runs, and the local samples of these `names`."""
        job = self._job
        asked = {run.accession for run in job.result.runs}
        ours = [
            unit
            for unit in await job.disk(self._units)
            if unit.id in names or any(run.accession in asked for run in unit.runs)
        ]
        held = await job.disk(release.held, job.folder, job.cache, ours)
        self._taken = {id: size for id, size in held.items() if size}
        await job.disk(self._delivery.forget_failed_samples, ours)
        await self._line_up(await self._unused(ours))
        async with together() as tasks:
            while self._waiting or self._active:
                self._changed.clear()
                if self._waiting and (unit := await self._admit()):
                    self._active += 1
                    self._arriving += len(unit.runs)
                    tasks.create_task(self._work(unit))
                elif self._active:
                    await self._changed.wait()

    def _units(self) -> list[Unit]:
        return units(self._delivery.resolution, self._job.folder, self._job.settings, "name")

    async def _unused(self, ours: list[Unit]) -> list[Unit]:
        """Announce the units that are used and gone, or can never fit, and give the others."""
        job, left = self._job, []
        for unit in ours:
            if self._is_used(unit) and (self._releases or not self._is_in_place(unit)):
                await self._release(unit)
                self._delivery.announce(unit)
            elif (failure := refusal(unit, job.settings)) and self._step:
                if self._is_in_place(unit):
                    left.append(unit)
                else:
                    await refuse(job, unit, failure)
                    self._failed[unit.id] = unit, failure
            else:
                left.append(unit)
        return left

    async def _line_up(self, left: list[Unit]) -> None:
        job = self._job
        space = await job.disk(self._space, [run for unit in left for run in unit.fetched])
        job.emit(replace(space.planned, runs=space.planned.runs + len(job.result.released)))
        if not self._releases:
            space.check()
            for warning in space.warnings():
                job.emit(Notice(warning))
        if (usable := int(USABLE * space.least_free) + sum(self._taken.values())) < self._limit:
            job.emit(
                Notice(f"the disk has room for only {size_text(usable)}, so that is the limit")
            )
            self._limit = max(1, usable)
        # What an earlier start left comes first, since using it makes room.
        order = {u.id: (not self._is_in_place(u), u.id not in self._taken) for u in left}
        self._waiting.extend(sorted(left, key=lambda unit: order[unit.id]))

    def _space(self, runs: Sequence[Run]) -> Space:
        job = self._job
        space = Space(job.settings, job.folder, job.cache)
        plans = (plan_run(job.folder, job.cache, run, job.settings, True) for run in runs)
        space.add(plans, converting=True)
        return space

    async def _admit(self) -> Unit | None:
        """The next unit with the room that it gets, unless it has to wait or has failed."""
        unit = self._waiting[0]
        if self._arriving >= WINDOW:
            return None
        if not self._limit or self._is_in_place(unit):
            return self._waiting.popleft()
        wanted = min(unit.peak, self._limit)
        while self._room_for(unit) < wanted and self._releases and self._failed:
            failed, why = self._failed.pop(next(iter(self._failed)))
            await drop(self._job, failed, why)
            self._taken.pop(failed.id, None)
        if self._room_for(unit) < wanted and self._active:
            return None
        self._waiting.remove(unit)  # a unit that has to try again may have gone before it
        for later in reversed(self._waiting) if self._releases else ():
            if self._room_for(unit) >= wanted:
                break
            if self._taken.pop(later.id, 0):
                await self._delivery.put_off(later)
        if (room := min(wanted, self._room_for(unit))) < unit.least:
            needs = f"needs at least {size_text(unit.least)}, and {size_text(max(0, room))} is left"
            await refuse(self._job, unit, Failure(unit.id, Cause.NO_ROOM, f"{unit.id} {needs}"))
            self._changed.set()
            return None
        self._taken[unit.id] = max(room, self._taken.get(unit.id, 0))
        return replace(unit, peak=room)

    def _room_for(self, unit: Unit) -> int:
        return self._limit - sum(self._taken.values()) + self._taken.get(unit.id, 0)

    async def _work(self, unit: Unit) -> None:
        job = self._job
        again = await self._bring(unit)
        self._arriving -= len(unit.runs)
        if self._limit:
            self._taken |= await job.disk(release.held, job.folder, job.cache, [unit])
        self._changed.set()
        if again:
            self._waiting.appendleft(again)
        elif failure := self._delivery.obstacle(unit) or await self._use(unit):
            self._failed[unit.id] = unit, failure
            if self._step and failure not in job.result.failed:
                await job.fail([failure], overrule=True)
        self._active -= 1
        self._changed.set()

    async def _bring(self, unit: Unit) -> Unit | None:
        """Gives the unit back if it is to try again, with more room or with other files."""
        can_grow = unit.peak < self._limit and unit.id not in self._asked_again
        tight = (Cause.NO_ROOM,) * can_grow
        patient = OUTDATED if self._asked_again.isdisjoint(unit.ids) else ()
        errors = await self._delivery.bring(unit, (*tight, *patient))
        if outdated := {id: error for id, error in errors.items() if error.cause in OUTDATED}:
            self._asked_again.update(unit.ids)
            async with self._asking:
                found, changed = await self._look_up_again(self._delivery.resolution, outdated)
                self._delivery.resolution = found
            if changed:
                return next(u for u in await self._job.disk(self._units) if u.id == unit.id)
            errors = await self._delivery.bring(unit, tight, outdated)
        if errors:
            self._asked_again.add(unit.id)
            return replace(unit, peak=self._limit)
        return None

    async def _use(self, unit: Unit) -> Failure | None:
        job, step = self._job, self._step
        if step is None:
            return None
        # Another process with the same step may share the folder.
        async with job.holding([job.folder.lock(f"use/{unit.id}")], self._users, unit.id):
            await job.disk(job.folder.catch_up)
            if not self._is_used(unit):
                await job.disk(job.folder.commit, release.use_entries(unit, ""))
                try:
                    await step.use(await job.disk(self._delivery.sample, unit))
                except RunError as error:
                    return Failure(unit.id, error.cause, str(error))
                await job.disk(job.folder.commit, release.use_entries(unit, step.key))
            await self._release(unit)
        return None

    async def _release(self, unit: Unit) -> None:
        job = self._job
        lines = filter(None, map(job.folder.done, unit.ids))
        if self._releases and (unit.id in self._taken or not all(one.released for one in lines)):
            await job.disk(release.release, job.folder, job.cache, unit)
            self._taken.pop(unit.id, None)
        if not self._is_in_place(unit):
            job.result.released += unit.ids

    def _is_used(self, unit: Unit) -> bool:
        key = self._step.key if self._step else ""
        return bool(key) and release.is_used(self._job.folder, unit, key)

    def _is_in_place(self, unit: Unit) -> bool:
        folder = self._job.folder
        merges = map(folder.done, unit.groups)
        return all(map(folder.holds, unit.fetched)) and all(
            line and folder.is_whole(line.outcome) for line in merges
        )
