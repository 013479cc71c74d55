"""One unit's way onto the disk: its runs downloaded, converted and merged within its room."""

from collections.abc import Collection, Mapping
from functools import cached_property

from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.results import Failure
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.pipeline.incomplete_groups import incomplete_groups
from adaptiseq_wf.pipeline.job import Job
from adaptiseq_wf.pipeline.merging import merge_groups
from adaptiseq_wf.pipeline.release import discard
from adaptiseq_wf.pipeline.resolution import Resolution
from adaptiseq_wf.pipeline.run_queue import RunQueue
from adaptiseq_wf.pipeline.units import Allowance, Unit


class UnitDelivery:
    def __init__(self, job: Job, resolution: Resolution) -> None:
        self._job, self.resolution = job, resolution
        self._queue = RunQueue(job, online=True, converting=True)

    async def bring(
        self, unit: Unit, deferring: Collection[Cause] = (), failed: Mapping[str, RunError] = {}
    ) -> dict[str, RunError]:
        """Errors of the `deferring` causes are given back, not logged; then nothing is merged.

        Runs that have `failed` already are not downloaded again, but NCBI's copy may stand in.
        """
        job, settings = self._job, self._job.settings
        if settings.disk_limit:
            job.allowances |= dict.fromkeys(unit.ids, Allowance(unit, settings))
        told = {one.id for one in job.result.failed} | {one.id for one in job.result.delivered}
        runs = [run for run in unit.fetched if run.accession not in told]
        deferred = await self._queue.deliver(runs, deferring, failed)
        if settings.merge and unit.ids and not deferred:
            groups = unit.groups or ("",)  # which fails, for want of a group
            await merge_groups(job, settings.merge, self.resolution, self._queue.names, groups)
        return deferred

    def obstacle(self, unit: Unit) -> Failure | None:
        """Why a unit that was brought cannot be used."""
        failures = {one.id: one for one in self._job.result.failed if one.id in unit.ids}
        if unit.id in failures:
            return failures[unit.id]
        if failures:
            return Failure(unit.id, Cause.INCOMPLETE, f"it lacks {first_few(list(failures))}")
        if gap := self._gaps.get(unit.id):
            return Failure(unit.id, Cause.INCOMPLETE, gap.message)
        return None

    @cached_property
    def _gaps(self) -> dict[str, Failure]:
        named = {sample.name for sample in self.resolution.samples}
        gaps = incomplete_groups(self.resolution, "name") if named else {}
        return {name: gap for name, gap in gaps.items() if name in named}


async def drop(job: Job, unit: Unit, why: Failure) -> None:
    """Remove what a failed unit has on disk. Its runs that had arrived then fail with it."""
    message = f"its reads were removed to make room, as {why.id} failed"
    lines = filter(None, map(job.folder.done, unit.ids))
    lost = [line.outcome.id for line in lines if not line.released]
    await job.fail([Failure(id, Cause.INCOMPLETE, message) for id in lost], overrule=True)
    await job.disk(discard, job.folder, job.cache, unit)
