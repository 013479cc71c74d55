"""Takes units in turn, as far as the limit on disk allows, and hands each to the user's step."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import nullcontext

from msgspec.structs import replace

from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.events import Notice
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import OUTDATED, Failure
from adaptiseq_wf.pipeline.job import Job, together
from adaptiseq_wf.pipeline.plan.outputs import plan_run
from adaptiseq_wf.pipeline.plan.space import Space
from adaptiseq_wf.pipeline.plan.units import Unit, refusal, units
from adaptiseq_wf.pipeline.queue import release
from adaptiseq_wf.pipeline.queue.run_queue import WINDOW
from adaptiseq_wf.pipeline.queue.step import Outcomes, Step, is_in_use, locked_for_use
from adaptiseq_wf.pipeline.queue.unit_delivery import UnitDelivery, drop, refuse
from adaptiseq_wf.pipeline.resolve.resolution import Resolution
from adaptiseq_wf.report.quantities import size_text

LookUpAgain = Callable[[Resolution, Collection[str]], Awaitable[tuple[Resolution, list[Run]]]]
_MOST_LOCKED = 200  # units, each of which keeps a file open


class UnitQueue:
    def __init__(
        self, job: Job, resolution: Resolution, step: Step | None, look_up_again: LookUpAgain
    ) -> None:
        self._job, self._step, self._look_up_again = job, step, look_up_again
        self._delivery = UnitDelivery(job, resolution)
        self._limit = job.settings.disk_limit or 0
        self._releases = job.releases = bool(step and self._limit)
        self._outcomes = Outcomes()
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
        every = await job.disk(self._units)
        ours = [u for u in every if u.id in names or any(r.accession in asked for r in u.runs)]
        held = await job.disk(release.held, job.folder, job.cache, ours)
        self._taken = {id: size for id, size in held.items() if size}
        await self._line_up(await self._unused(ours))
        async with together() as tasks:
            while self._waiting or self._active:
                self._changed.clear()
                if self._waiting and (unit := await self._admit()):
                    self._active += 1
                    self._arriving += len(unit.runs)
                    tasks.create_task(self._work(unit, self._is_in_place(unit)))
                elif self._active:
                    await self._changed.wait()

    def _units(self) -> list[Unit]:
        return units(self._delivery.resolution, self._job.folder, self._job.settings, "name")

    def _removable(self, unit: Unit) -> Unit:
        """The unit, less the runs that the folder had in their own right. Only use takes those."""
        folder = self._job.folder
        runs = (
            r for r in unit.fetched if r.accession in folder.record.removable or not folder.holds(r)
        )
        return replace(unit, runs=tuple(runs))

    async def _unused(self, ours: list[Unit]) -> list[Unit]:
        """Announce the units that are used and gone, or can never fit, and give the others."""
        job, left = self._job, []
        for unit in ours:
            if self._step and self._step.key and job.folder.record.released:
                await job.disk(release.restore_lines, job.folder, unit, self._step.key)
            if self._is_used(unit) and (self._releases or not self._is_in_place(unit)):
                async with locked_for_use(job, unit) if unit.id in self._taken else nullcontext():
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
        if (usable := space.usable_limit(sum(self._taken.values()))) < self._limit:
            job.emit(
                Notice(f"the disk has room for only {size_text(usable)}, so that is the limit")
            )
            self._limit = usable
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
        if self._arriving >= WINDOW or (self._releases and self._active >= _MOST_LOCKED):
            return None
        if (error := self._outcomes.hopeless) and self._releases and not self._is_in_place(unit):
            await self._refuse(self._waiting.popleft(), error)
            return None
        if not self._limit or self._is_in_place(unit):
            return self._waiting.popleft()
        wanted = min(unit.peak, self._limit)
        while self._room_for(unit) < wanted and self._releases and self._failed:
            failed, why = self._failed.pop(next(iter(self._failed)))
            if not await self._job.disk(is_in_use, self._job, failed.id):
                await drop(self._job, self._removable(failed), why)
            self._taken.pop(failed.id, None)
        if self._room_for(unit) < wanted and self._active:
            return None
        self._waiting.remove(unit)  # a unit that has to try again may have gone before it
        for later in reversed(self._waiting) if self._releases else ():
            if self._room_for(unit) >= wanted:
                break
            if self._taken.pop(later.id, 0) and self._has_come_for_use(later):
                await self._delivery.put_off(self._removable(later))
        if (room := min(wanted, self._room_for(unit))) < unit.least:
            needs = f"needs at least {size_text(unit.least)}, and {size_text(max(0, room))} is left"
            await self._refuse(unit, RunError(Cause.NO_ROOM, f"{unit.id} {needs}"))
            return None
        self._taken[unit.id] = max(room, self._taken.get(unit.id, 0))
        return replace(unit, peak=room)

    def _has_come_for_use(self, unit: Unit) -> bool:
        """Anything else was on disk before, and is no longer counted once it is in the way."""
        is_ours = not self._job.folder.record.removable.isdisjoint(unit.ids)
        return is_ours and not is_in_use(self._job, unit.id)

    async def _refuse(self, unit: Unit, error: RunError) -> None:
        await refuse(self._job, unit, Failure(unit.id, error.cause, str(error)))
        self._changed.set()

    def _room_for(self, unit: Unit) -> int:
        return self._limit - sum(self._taken.values()) + self._taken.get(unit.id, 0)

    async def _work(self, unit: Unit, was_in_place: bool) -> None:
        async with locked_for_use(self._job, unit) if self._releases else nullcontext():
            # Another process may have used it meanwhile.
            is_gone = not self._is_in_place(unit)
            if is_gone and self._releases and self._is_used(unit):
                self._arriving -= len(unit.runs)
                await self._release(unit)
                self._taken.pop(unit.id, None)
                self._delivery.announce(unit)
            elif is_gone and was_in_place:
                self._arriving -= len(unit.runs)
                self._waiting.appendleft(unit)  # it has no room yet
            else:
                await self._bring_and_use(unit)
        self._active -= 1
        self._changed.set()

    async def _bring_and_use(self, unit: Unit) -> None:
        job = self._job
        again = await self._bring(unit)
        self._arriving -= len(unit.runs)
        if self._limit:
            self._taken |= await job.disk(release.held, job.folder, job.cache, [unit])
        self._changed.set()
        if again:
            self._waiting.appendleft(again)
        elif failure := self._delivery.obstacle(unit) or await self._use(unit):
            if self._step and failure not in job.result.failed:
                await job.fail([failure], overrule=True)
            # Last, or our own lock would pass for another's, and its reads would stay uncounted.
            self._failed[unit.id] = unit, failure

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
        once = step.key and not self._releases  # also if another process has the same step
        async with self._users, locked_for_use(job, unit) if once else nullcontext():
            if not self._is_used(unit):
                await job.disk(job.folder.commit, release.use_entries(unit, ""))
                try:
                    await step.use(await job.disk(self._delivery.sample, unit))
                except RunError as error:
                    self._outcomes.add(error)
                    return Failure(unit.id, error.cause, str(error))
                self._outcomes.add(None)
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
        return release.is_in_place(self._job.folder, unit)
