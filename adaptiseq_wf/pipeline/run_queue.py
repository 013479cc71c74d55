"""Takes runs in as they become known, and sees each through to its line in a log."""

import asyncio
import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import count

from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.events import Notice
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import OUTDATED, Failure
from adaptiseq_wf.pipeline.better_copy import UNAVAILABLE
from adaptiseq_wf.pipeline.job import Job
from adaptiseq_wf.pipeline.name_claims import NameClaims
from adaptiseq_wf.pipeline.run_delivery import RunDelivery
from adaptiseq_wf.pipeline.run_plan import RunPlan, plan_run
from adaptiseq_wf.pipeline.space import Space
from adaptiseq_wf.store import logs
from adaptiseq_wf.store.record import Done, Entry, Failed, Waiting
from adaptiseq_wf.system.threads import pause

# Runs under way for each archive. The rest wait as data, not as tasks, and one archive's
# long list does not keep another's host idle.
WINDOW = 500


class RunQueue:
    def __init__(self, job: Job, *, online: bool, converting: bool, patient: bool = False) -> None:
        """A `patient` queue keeps failures that a new look-up may cure in `outdated`."""
        self._job, self._online, self._converting = job, online, converting
        self.seen: set[str] = set()
        self.patient = patient
        self.outdated: dict[str, RunError] = {}
        self._delivery = RunDelivery(job, online=online)
        self._queues: defaultdict[str, list[tuple[int, int, RunPlan]]] = defaultdict(list)
        self._workers: Counter[str] = Counter()
        self._order = count()
        self._earlier: dict[str, Failure] = {}

    @cached_property
    def names(self) -> NameClaims:
        return NameClaims(self._job.folder)

    @cached_property
    def _space(self) -> Space:
        job = self._job
        return Space(job.settings, job.folder, job.cache)

    async def admit(self, runs: Sequence[Run], tasks: asyncio.TaskGroup) -> None:
        job = self._job
        if not runs:
            return
        self.seen.update(run.accession for run in runs)
        runs, clashes = self.names.screen(runs)
        await job.fail(clashes, overrule=True)
        plans, refused = await job.disk(self._enter, runs)
        job.emit(self._space.planned)
        if refused:
            job.emit(Notice(refused[0].message))
            await job.fail(refused, overrule=True)
        if self._online:
            self._space.check()
        for warning in self._space.warnings():
            job.emit(Notice(warning))
        for plan in plans:
            if plan.delivery and not (
                self._online and Flag.QUALITIES_UNCHECKED in plan.delivery.flags
            ):
                job.emit(plan.delivery)
                continue
            source = plan.run.source
            heapq.heappush(self._queues[source], (-plan.run.size, next(self._order), plan))
            if self._workers[source] < WINDOW:
                self._workers[source] += 1
                tasks.create_task(self._work(source))

    def _enter(self, runs: Sequence[Run]) -> tuple[list[RunPlan], list[Failure]]:
        """Plan the runs, and in one change withdraw the old lines of those with work to do."""
        job, folder = self._job, self._job.folder
        plans, refused = [], []
        entries: list[Entry] = []
        # Before the plans, or what another job writes in between would count twice.
        if not self._workers.total():
            self._space.measure()
        with folder.locked():
            for run in runs:
                pause()
                plan = plan_run(folder, job.cache, run, job.settings, self._converting)
                state = folder.record.states.get(run.accession)
                if plan.delivery:
                    if plan.output_key in folder.record.made:  # a kill may have come between
                        self._delivery.remove_sources(run)
                    done = folder.done(run.accession)
                    if not done or done.output_key != plan.output_key or done.released:
                        entries.append(Done(logs.now(), plan.delivery, plan.output_key))
                elif (
                    run.convert
                    and self._converting
                    and not plan.made
                    and self._delivery.missing_tools
                ):
                    reason = self._delivery.missing_tools
                    refused.append(Failure(run.accession, Cause.MISSING_PROGRAM, reason))
                    continue
                else:
                    if isinstance(state, Failed) and not self._online:
                        self._earlier[run.accession] = state.outcome
                    waiting = self._waiting(plan)
                    entries += [waiting] if waiting != state else []
                plans.append(plan)
            folder.commit(entries)
        self._space.add(plans, converting=self._converting)
        return plans, refused

    def _waiting(self, plan: RunPlan) -> Waiting:
        cache = self._job.cache
        files = tuple(
            (file_plan.file.name, file_plan.key, str(cache.part(file_plan.key)) if cache else "")
            for file_plan in plan.files
        )
        return Waiting(plan.run.accession, plan.run.size, files)

    async def _work(self, source: str) -> None:
        queue = self._queues[source]
        while queue:
            plan = heapq.heappop(queue)[2]
            try:
                self._job.emit(await self._delivery.deliver(plan, converting=self._converts(plan)))
            except RunError as error:
                await self.fail(plan.run, error)
        self._workers[source] -= 1

    def _converts(self, plan: RunPlan) -> bool:
        """The manifest does not know of a switch to NCBI, so no later step would convert it."""
        return self._converting or plan.run.accession in self._job.folder.record.switched

    async def fail(self, run: Run, error: RunError) -> None:
        """Log a failure, unless a new look-up or NCBI's copy may yet cure it."""
        if self.patient and error.cause in OUTDATED:
            self.outdated[run.accession] = error
            return
        if error.cause in UNAVAILABLE and self._delivery.better.may_replace(run):
            try:
                self._job.emit(await self._delivery.switch(run, Flag.NCBI_FOR_UNAVAILABLE, error))
                return
            except RunError as later:
                error = later
        failure = Failure(run.accession, error.cause, str(error))
        if failure.cause is Cause.NOT_DOWNLOADED:
            failure = self._earlier.get(failure.id, failure)  # which says why not
        await self._job.fail([failure], overrule=error.cause is Cause.MISSING_PROGRAM)
