"""One unit's way onto the disk: its runs downloaded, converted and merged within its room."""

from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.events import Notice
from adaptiseq_wf.model.results import Failure, Sample
from adaptiseq_wf.model.samples import local_deliveries
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.pipeline.job import Job
from adaptiseq_wf.pipeline.make.merge import merge_groups
from adaptiseq_wf.pipeline.plan.units import Allowance, Unit, refusal
from adaptiseq_wf.pipeline.queue.release import discard
from adaptiseq_wf.pipeline.queue.run_queue import RunQueue
from adaptiseq_wf.pipeline.queue.spare_room import borrowing
from adaptiseq_wf.pipeline.resolve.groups import incomplete_groups
from adaptiseq_wf.pipeline.resolve.resolution import Resolution
from adaptiseq_wf.report.read_files import all_reads
from adaptiseq_wf.report.samplesheet import GONE
from adaptiseq_wf.store import keys


class UnitDelivery:
    def __init__(self, job: Job, resolution: Resolution) -> None:
        self._job, self.resolution = job, resolution
        self._queue = RunQueue(job, online=True, converting=True)

    async def deliver(self, unit: Unit, spare: int) -> bool:
        """Whether it has arrived, with the `spare` room if need be. If not, it is removed."""
        job = self._job
        if failure := refusal(unit, job.settings):
            await refuse(job, unit, failure)
        elif await self.bring(unit, (Cause.NO_ROOM,) if spare else ()):
            async with borrowing(job, unit, spare) as more:
                await self.bring(
                    replace(unit, peak=min(unit.peak + more, job.settings.disk_limit or 0))
                )
                return await self._keep_if_whole(unit)
        return await self._keep_if_whole(unit, failure)

    async def _keep_if_whole(self, unit: Unit, failure: Failure | None = None) -> bool:
        if failure := failure or self.obstacle(unit):
            await drop(self._job, unit, failure)
        return not failure

    async def bring(
        self, unit: Unit, deferring: Collection[Cause] = (), failed: Mapping[str, RunError] = {}
    ) -> dict[str, RunError]:
        """Errors of the `deferring` causes are given back, not logged; then nothing is merged.

        Runs that have `failed` already are not downloaded again, but NCBI's copy may stand in.
        """
        job, settings = self._job, self._job.settings
        if settings.disk_limit:
            allowance = Allowance(unit, settings)
            job.allowances |= dict.fromkeys(unit.ids, allowance)
            for run in map(job.folder.as_delivered, unit.fetched):
                if made := job.folder.made(keys.conversion_key(run)):
                    allowance.add_fastq(sum(file.size for file in made.files))
        told = {one.id for one in job.result.failed} | {one.id for one in job.result.delivered}
        runs = [run for run in unit.fetched if run.accession not in told]
        deferred = await self._queue.deliver(runs, deferring, failed)
        if settings.merge and unit.ids and not deferred:
            groups = unit.groups or ("",)  # which fails, for want of a group
            await merge_groups(job, settings.merge, self.resolution, self._queue.names, groups)
        return deferred

    def obstacle(self, unit: Unit) -> Failure | None:
        """Why a unit that was brought cannot be used."""
        ids = set(unit.ids)
        failures = {one.id: one for one in self._job.result.failed if one.id in ids}
        if unit.id in failures:
            return failures[unit.id]
        if failures:
            return Failure(unit.id, Cause.INCOMPLETE, f"it lacks {first_few(list(failures))}")
        if gap := self._gaps.get(unit.id):
            return Failure(unit.id, Cause.INCOMPLETE, gap.message)
        return None

    def sample(self, unit: Unit) -> Sample:
        """The files of a unit that has arrived. Blocks."""
        folder = self._job.folder
        found = {id: line.outcome for id in unit.ids if (line := folder.done(id))}
        if len(found) < len(unit.ids) or not all(map(folder.is_whole, found.values())):
            raise RunError(Cause.CHANGED, "its files were removed before they could be used")
        found |= local_deliveries(unit.runs)
        parts = all_reads(unit.runs, found)
        if sum(len(part.runs) for part in parts) < len(unit.runs):
            raise RunError(Cause.INCOMPLETE, GONE)
        # Among further read files, the first two need not be the mates.
        placed = [] if any(part.further for part in parts) else parts
        lanes = [lane for part in placed for lane in part.lanes]
        single = [first for first, second in lanes if not second]
        unpaired = [name for part in placed for name in part.unpaired_files]
        single += unpaired
        files = [name for lane in lanes if lane[1] for name in lane] + single
        files += (f.name for part in parts for f in found[part.id].files if f.name not in files)

        def paths(names: Iterable[str]) -> tuple[Path, ...]:
            return tuple(folder.data / name for name in names)

        return Sample(
            id=unit.id,
            r1=paths(first for first, second in lanes if second),
            r2=paths(second for _, second in lanes if second),
            single=paths(single),
            unpaired=paths(unpaired),
            files=paths(files),
            runs=tuple(unit.fetched),
            flags=tuple(dict.fromkeys(flag for part in parts for flag in part.flags)),
        )

    def announce(self, unit: Unit) -> None:
        """Of a unit that was used earlier, and needs nothing."""
        for line in filter(None, map(self._job.folder.done, unit.ids)):
            self._job.emit(replace(line.outcome, origin="used"))

    async def put_off(self, unit: Unit) -> None:
        """Remove what a unit has on disk while it waits, as an earlier one needs the room."""
        job = self._job
        if unit.fetched:
            job.emit(Notice(f"{unit.id} is removed to make room, and will be fetched again"))
        job.result.delivered = [one for one in job.result.delivered if one.id not in unit.ids]
        await job.disk(discard, job.folder, job.cache, unit)

    @cached_property
    def _gaps(self) -> dict[str, Failure]:
        named = {sample.name for sample in self.resolution.samples}
        gaps = incomplete_groups(self.resolution, "name") if named else {}
        return {name: gap for name, gap in gaps.items() if name in named}


async def refuse(job: Job, unit: Unit, why: Failure) -> None:
    await job.fail([replace(why, id=id) for id in unit.ids], overrule=True)


async def drop(job: Job, unit: Unit, why: Failure) -> None:
    """Remove what a failed unit has on disk. Its runs that had arrived then fail with it."""
    message = f"its reads were removed to make room, as {why.id} failed"
    lines = filter(None, map(job.folder.done, unit.ids))
    lost = [line.outcome.id for line in lines if not line.released]
    await job.fail([Failure(id, Cause.INCOMPLETE, message) for id in lost], overrule=True)
    await job.disk(discard, job.folder, job.cache, unit)
