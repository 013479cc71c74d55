"""Shares out the limit on disk among units."""

import asyncio
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.events import Notice
from adaptiseq_wf.model.results import Failure
from adaptiseq_wf.pipeline.job import Job
from adaptiseq_wf.pipeline.plan.allowance import Allowance
from adaptiseq_wf.pipeline.plan.on_disk import OnDisk, bytes_on_disk
from adaptiseq_wf.pipeline.plan.sizes import Size, Sizes
from adaptiseq_wf.pipeline.plan.space import Space
from adaptiseq_wf.pipeline.plan.units import Unit, is_in_place, reads_of
from adaptiseq_wf.report.quantities import size_text
from adaptiseq_wf.store.outputs import Output

_UNITS_ON_DISK = 4  # so that downloads overlap the pipeline, which comes before spare room
_KEPT_FILL_LIMIT = (
    "the limit is filled by reads that failed and that you keep, so one sample at a time is "
    "fetched beyond it"
)


@dataclass(slots=True)
class Turn:
    """A unit on its way through the queue."""

    unit: Unit
    found: Sequence[OnDisk] | None = None  # its runs that are to be made, once they are held
    room: int = 0
    needs_more_room: bool = False
    was_looked_up: bool = False
    problems: Mapping[str, RunError] | None = None  # of runs that wait for a new look-up


class Budget:
    """That of a job with no limit, where any unit may start."""

    has_order = False  # whether a unit that has to wait keeps back all later ones

    def __init__(self, job: Job) -> None:
        self._job = job
        self.handed_over: dict[str, Unit] = {}  # Their room comes back when someone releases them.

    async def in_order(self, turns: list[Turn], space: Space) -> list[Turn]:
        return turns

    async def admit(self, turn: Turn, *, is_alone: bool) -> bool:
        """Reserve the unit's room, unless it has to wait. Raises RunError if it cannot have any."""
        return True

    @asynccontextmanager
    async def room_for(self, turn: Turn) -> AsyncIterator[Allowance | None]:
        """The unit is made inside this block."""
        yield None

    def has_more_room(self, turn: Turn) -> bool:
        """Whether a unit that outgrows its room can try again with more."""
        return False

    async def fail(self, unit: Unit, why: Failure) -> None:
        pass

    def finish(self, unit: Unit, *, is_handed_over: bool = False) -> None:
        pass


class _Limit(Budget):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self._sizes = Sizes(job.resolution, job.folder, job.settings)

    def _outputs(self, unit: Unit) -> Sequence[Output]:
        return reads_of(unit, self._job.folder, self._job.settings).outputs

    def _on_disk(self, unit: Unit) -> int:
        return bytes_on_disk(self._job.folder, self._job.cache, self._outputs(unit))

    def _is_in_place(self, unit: Unit) -> bool:
        return is_in_place(unit, self._job.folder, self._job.settings)

    def _allowance(self, unit: Unit, room: int) -> Allowance:
        allowance = Allowance(unit, self._sizes.of(unit), room, self._sizes.copies)
        for output in self._outputs(unit):
            if (
                output.run
                and output.kind != "download"
                and self._job.folder.state(output) == "ready"
            ):
                made = self._job.folder.made(output)
                allowance.add_fastq(made.size if made else 0)
        return allowance

    async def _drop(self, unit: Unit, why: Failure | None) -> list[str]:
        """Remove what was fetched only for this unit's step. Gives the IDs that have gone."""
        job, folder = self._job, self._job.folder

        def drop() -> list[str]:
            with folder.locked():
                there = [
                    id for id in unit.ids if folder.delivery(id) and not folder.is_released(id)
                ]
                job.holds.drop(unit.ids)
            job.collect()
            return [id for id in there if not folder.delivery(id)]

        gone = await job.disk(drop)
        for id in gone:
            job.delivered.pop(id, None)
        if why:
            message = f"its reads were removed to make room, as {why.id} failed"
            lost = (id for id in gone if id not in job.failed)
            await job.fail([Failure(id, Cause.INCOMPLETE, message) for id in lost], overrule=True)
        return gone


class SharedLimit(_Limit):
    """Units take turns at --max-disk. What they have on disk counts, so it survives a restart."""

    has_order = True

    def __init__(self, job: Job, in_use: Iterable[Unit] = ()) -> None:
        """The units `in_use` were handed over by an earlier job."""
        super().__init__(job)
        self.handed_over = {unit.id: unit for unit in in_use}
        self._limit, self._total = job.settings.disk_limit or 0, 0
        self._taken: dict[str, tuple[Unit, int]] = {}  # reserved for a unit, or filled by it
        self._failed: dict[str, tuple[Unit, Failure]] = {}  # Their reads stay until room is short.
        self._kept = 0  # the bytes of failed units that the user keeps, which stay for good

    def _take(self, unit: Unit, size: int) -> None:
        self._total += size - self._taken.pop(unit.id, (unit, 0))[1]
        if size:
            self._taken[unit.id] = unit, size

    def _left_for(self, unit: Unit) -> int:
        return self._limit - self._kept - self._total + self._taken.get(unit.id, (unit, 0))[1]

    async def in_order(self, turns: list[Turn], space: Space) -> list[Turn]:
        """What an earlier start left comes first, since using it makes room."""

        def measure() -> list[Turn]:
            for unit in (*self.handed_over.values(), *(turn.unit for turn in turns)):
                self._take(unit, self._on_disk(unit))
            begun = [turn for turn in turns if turn.unit.id in self._taken or not turn.unit.ids]
            begun.sort(key=lambda turn: not self._is_in_place(turn.unit))
            return begun + [
                turn for turn in turns if turn.unit.id not in self._taken and turn.unit.ids
            ]

        turns = await self._job.disk(measure)
        if (usable := space.usable_limit(self._total)) < self._limit:
            self._job.emit(
                Notice(f"the disk has room for only {size_text(usable)}, so that is the limit")
            )
            self._limit = usable
        return turns

    async def admit(self, turn: Turn, *, is_alone: bool) -> bool:
        job, unit, size = self._job, turn.unit, self._sizes.of(turn.unit)
        turn.room = self._limit if turn.needs_more_room else min(size.largest, self._limit)
        if not (turn.needs_more_room or turn.problems) and self._is_in_place(unit):
            turn.room = min(turn.room, size.certain)  # If it needs more after all, it asks again.
            return True
        if refusal := self._sizes.refusal(unit):
            raise refusal
        if self.handed_over and self._left_for(unit) < turn.room:
            await self._free_released()
        while self._left_for(unit) < turn.room and job.mode.releases and self._failed:
            failed, why = self._failed.pop(next(iter(self._failed)))
            await self._drop(failed, why)
            self._take(failed, 0)
            if kept := [*filter(job.holds.is_kept, self._outputs(failed))]:
                self._kept += await job.disk(bytes_on_disk, job.folder, job.cache, kept)
        if self._left_for(unit) < turn.room and (self.handed_over or not is_alone):
            return False
        needed = turn.room if turn.needs_more_room else size.least
        if self._kept and self._left_for(unit) < needed:
            job.emit(Notice(_KEPT_FILL_LIMIT))
            self._kept = max(0, self._kept - turn.room + self._left_for(unit))
        is_short = job.mode.releases and self._left_for(unit) < turn.room
        for later, _ in reversed([*self._taken.values()]) if is_short else ():
            if self._left_for(unit) < turn.room and later.id != unit.id:
                if await self._drop(later, None):
                    job.emit(
                        Notice(f"{later.id} is removed to make room, and will be fetched again")
                    )
                self._take(later, 0)
        turn.room = min(turn.room, self._left_for(unit))
        if turn.room < size.least:
            left = size_text(max(0, turn.room))
            raise RunError(
                Cause.NO_ROOM,
                f"{unit.id} needs at least {size_text(size.least)}, and {left} is left",
            )
        self._take(unit, max(turn.room, self._taken.get(unit.id, (unit, 0))[1]))
        return True

    async def _free_released(self) -> None:
        job = self._job

        def released(units: list[Unit]) -> list[Unit]:
            job.folder.catch_up()
            gone = [u for u in units if not any(map(job.holds.has, self._outputs(u)))]
            job.collect()  # Whoever released them may not have deleted them yet.
            return gone

        for unit in await job.disk(released, [*self.handed_over.values()]):
            del self.handed_over[unit.id]
            self._take(unit, 0)

    @asynccontextmanager
    async def room_for(self, turn: Turn) -> AsyncIterator[Allowance | None]:
        yield self._allowance(turn.unit, turn.room)
        self._take(turn.unit, await self._job.disk(self._on_disk, turn.unit))

    def has_more_room(self, turn: Turn) -> bool:
        return turn.room < self._limit and not turn.needs_more_room

    async def fail(self, unit: Unit, why: Failure) -> None:
        if self._job.mode.holder:  # The workflow's next job would not know of this failure.
            await self._drop(unit, why)
            self._take(unit, 0)
        else:
            self._failed[unit.id] = unit, why

    def finish(self, unit: Unit, *, is_handed_over: bool = False) -> None:
        if self._job.mode.releases and is_handed_over and unit.ids:
            self.handed_over[unit.id] = unit
        elif self._job.mode.releases:
            self._take(unit, 0)


class ReservedRooms(_Limit):
    """Snakemake has reserved each unit's room in its DAG, where the order cannot change.

    A unit that outgrows its room, mostly as NCBI's copy must stand in, borrows from `spare`.
    """

    def __init__(self, job: Job, rooms: Mapping[str, int], spare: int = 0) -> None:
        super().__init__(job)
        self._rooms, self._spare = rooms, spare

    async def admit(self, turn: Turn, *, is_alone: bool) -> bool:
        if self._job.mode.releases and (refusal := self._sizes.refusal(turn.unit)):
            raise refusal
        return True

    @asynccontextmanager
    async def room_for(self, turn: Turn) -> AsyncIterator[Allowance | None]:
        job, unit, room = self._job, turn.unit, self._rooms.get(turn.unit.id)
        if room is None or not turn.needs_more_room:
            yield None if room is None else self._allowance(unit, room)
            return
        # One unit borrows at a time, among all the folder's jobs.
        async with job.holding([job.folder.lock("spare")], asyncio.Semaphore(), unit.id):
            left = max(0, self._spare - await job.disk(job.holds.spare_room_taken))
            yield self._allowance(unit, min(room + left, job.settings.disk_limit or 0))
            await job.disk(self._record_borrowed, unit, room)

    def _record_borrowed(self, unit: Unit, room: int) -> None:
        held = [*filter(self._job.holds.has, self._outputs(unit))]
        self._job.holds.add(held[:1], "use", max(0, self._on_disk(unit) - room))

    def has_more_room(self, turn: Turn) -> bool:
        return bool(self._spare) and not turn.needs_more_room

    async def fail(self, unit: Unit, why: Failure) -> None:
        if self._job.mode.releases:
            await self._drop(unit, why)


def budget_for(job: Job, units: Sequence[Unit]) -> Budget:
    """Units that are all to be kept are refused unless they fit together. Blocks."""
    if not job.settings.disk_limit:
        return Budget(job)
    if not job.mode.releases:
        runs = (run for unit in units for run in unit.runs)
        Sizes(job.resolution, job.folder, job.settings).require_room(runs)
    return SharedLimit(job)


def spare_room(sizes: Iterable[Size], limit: int) -> int:
    """A quarter of the limit if the largest unit leaves that, or half of what none needs."""
    fitting = [size for size in sizes if size.least <= limit]
    left = limit - _UNITS_ON_DISK * max((size.least for size in fitting), default=0)
    return max(0, min(limit // 4, left), (limit - sum(size.largest for size in fitting)) // 2)
