"""Takes runs in as they become known, and sees each through to its line in a log."""

import asyncio
import heapq
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from itertools import count

from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.events import Notice
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import OUTDATED, Delivery, Failure
from adaptiseq_wf.pipeline.job import Job, together
from adaptiseq_wf.pipeline.make.alternatives import UNAVAILABLE
from adaptiseq_wf.pipeline.make.both_archives import BothArchives
from adaptiseq_wf.pipeline.make.maker import RunDelivery
from adaptiseq_wf.pipeline.make.trial_files import remove_outdated
from adaptiseq_wf.pipeline.plan.outputs import RunPlan, plan_from_scratch, plan_run
from adaptiseq_wf.pipeline.plan.space import Space
from adaptiseq_wf.pipeline.resolve.names import NameClaims
from adaptiseq_wf.store import logs
from adaptiseq_wf.store.record import Done, Entry, Failed, Waiting
from adaptiseq_wf.system.threads import pause

# Runs under way for each archive. The rest wait as data, not as tasks, and one archive's
# long list does not keep another's host idle.
WINDOW = 500
_LOT = 5000  # runs planned at once. One of which nothing is on disk then waits without its plan.


class RunQueue:
    def __init__(self, job: Job, *, online: bool, converting: bool, patient: bool = False) -> None:
        """A `patient` queue keeps failures that a new look-up may cure in `outdated`."""
        self._job, self._online, self._converting = job, online, converting
        self.seen: set[str] = set()
        self.patient = patient
        self.outdated: dict[str, RunError] = {}
        self._delivery = RunDelivery(job, online=online)
        self._queues: defaultdict[str, list[tuple[int, int, RunPlan | Run]]] = defaultdict(list)
        self._workers: Counter[str] = Counter()
        self._order = count()
        self._earlier: dict[str, Failure] = {}

    @cached_property
    def names(self) -> NameClaims:
        return NameClaims(self._job.folder)

    @cached_property
    def _both(self) -> BothArchives:
        return BothArchives(self._job, self._delivery)

    @cached_property
    def _space(self) -> Space:
        job = self._job
        return Space(job.settings, job.folder, job.cache)

    @property
    def waiting(self) -> int:
        return sum(map(len, self._queues.values()))

    def forget_admitted(self) -> None:
        """Free what only tells runs that arrive together apart. The folder will know the rest."""
        self.seen.clear()
        vars(self).pop("names", None)
        self._space.forget_files()

    async def admit(self, runs: Sequence[Run], tasks: asyncio.TaskGroup) -> None:
        """Let `tasks` deliver these runs, the largest first, unless all cannot fit the disk."""
        job = self._job
        if not runs:
            return
        # Before the plans, or what another job writes in between would count twice.
        if not self._workers.total():
            await job.disk(lambda: self._space.measure())
        planned: list[RunPlan | Run] = []
        for start in range(0, len(runs), _LOT):
            plans = await self._plan(runs[start : start + _LOT])
            await job.disk(self._space.add, plans, converting=self._converting)
            planned += (p.run if p == plan_from_scratch(p.run) else p for p in plans)
        job.emit(self._space.planned)
        if self._online:
            self._space.check()
        for warning in self._space.warnings():
            job.emit(Notice(warning))
        for work in filter(self._is_unfinished, planned):
            run = work if isinstance(work, Run) else work.run
            source, rank = run.source, 0 if job.in_turn else -run.size
            heapq.heappush(self._queues[source], (rank, next(self._order), work))
            if self._workers[source] < WINDOW:
                self._workers[source] += 1
                tasks.create_task(self._work(source))

    async def deliver(
        self, runs: Sequence[Run], deferring: Collection[Cause], failed: Mapping[str, RunError]
    ) -> dict[str, RunError]:
        """Deliver runs that have room now. Errors of the `deferring` causes are given back."""
        deferred: dict[str, RunError] = {}

        async def deliver(plan: RunPlan) -> None:
            id = plan.run.accession
            error = failed.get(id) or await self._attempt(plan)
            if error and error.cause not in deferring:
                error = await self._replace(plan.run, error)
            if error and error.cause in deferring:
                deferred[id] = error
            elif error:
                await self._log(plan.run, error)

        async with together() as tasks:
            for plan in filter(self._is_unfinished, await self._plan(runs)):
                tasks.create_task(deliver(plan))
        return deferred

    async def _plan(self, runs: Sequence[Run]) -> list[RunPlan]:
        job = self._job
        self.seen.update(run.accession for run in runs)
        runs, clashes = self.names.screen(runs)
        await job.fail(clashes, overrule=True)
        plans, refused = await job.disk(self._enter, runs)
        if refused:
            job.emit(Notice(refused[0].message))
            await job.fail(refused, overrule=True)
        return plans

    def _is_unfinished(self, plan: RunPlan | Run) -> bool:
        """Announces a run that is in place."""
        if isinstance(plan, Run) or not plan.delivery:
            return True
        if self._online and Flag.QUALITIES_UNCHECKED in plan.delivery.flags:
            return True
        self._job.emit(plan.delivery)
        return False

    def _enter(self, runs: Sequence[Run]) -> tuple[list[RunPlan], list[Failure]]:
        """Plan the runs, and in one change withdraw the old lines of those with work to do."""
        job, folder = self._job, self._job.folder
        plans, refused = [], []
        entries: list[Entry] = []
        with folder.locked():
            remove_outdated(folder, runs)
            for run in runs:
                pause()
                plan = plan_run(folder, job.cache, run, job.settings, self._converting)
                state = folder.record.states.get(run.accession)
                if plan.delivery:
                    if plan.output_key in folder.record.made:  # a kill may have come between
                        self._delivery.remove_sources(run)
                    if run.source == "ena":
                        self._delivery.remove_unused_copy(run)
                    done = folder.done(run.accession)
                    is_kept = self._online and not job.releases
                    if done and is_kept and run.accession in folder.record.removable:
                        entries += [Waiting(run.accession), done]  # now the folder's own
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
        return plans, refused

    def _waiting(self, plan: RunPlan) -> Waiting:
        cache = self._job.cache
        files = tuple(
            (file_plan.file.name, file_plan.key, str(cache.part(file_plan.key)) if cache else "")
            for file_plan in plan.files
            if plan.run.convert or not plan.run.first_reads
        )
        return Waiting(plan.run.accession, plan.run.download_size, files, self._job.releases)

    async def _work(self, source: str) -> None:
        queue = self._queues[source]
        while queue:
            work = heapq.heappop(queue)[2]
            plan = plan_from_scratch(work) if isinstance(work, Run) else work
            if error := await self._attempt(plan):
                await self.fail(plan.run, error)
        self._workers[source] -= 1

    async def _attempt(self, plan: RunPlan) -> RunError | None:
        try:
            self._job.emit(await self._deliver(plan))
        except RunError as error:
            return error
        return None

    async def _deliver(self, plan: RunPlan) -> Delivery:
        job, run, delivery = self._job, plan.run, self._delivery
        has_choice = self._online and not (plan.delivery or run.first_reads)
        has_choice &= delivery.better.may_replace(run)
        waiting = run.size * (has_choice and job.settings.database == "ena")
        job.slow_ena.waiting += waiting
        try:
            if has_choice and job.settings.database == "any":
                delivered = await self._both.deliver(plan)
            else:
                delivered = await delivery.deliver(plan, converting=self._converts(plan))
        finally:
            job.slow_ena.waiting -= waiting
        if has_choice and run.accession in job.folder.record.switched:
            await job.disk(delivery.remove_unused_copy, run)
        return delivered

    def _converts(self, plan: RunPlan) -> bool:
        """The manifest does not know of a switch to NCBI, so no later step would convert it."""
        return self._converting or plan.run.accession in self._job.folder.record.switched

    async def fail(self, run: Run, error: RunError) -> None:
        """Log a failure, unless a new look-up or NCBI's copy may yet cure it."""
        if self.patient and error.cause in OUTDATED:
            self.outdated[run.accession] = error
        elif lasting := await self._replace(run, error):
            await self._log(run, lasting)

    async def _replace(self, run: Run, error: RunError) -> RunError | None:
        """Deliver NCBI's copy of a run that ENA failed to serve, or give the error that stands."""
        is_either = self._job.settings.database == "any" and error.cause is Cause.DAMAGED
        if not (
            (is_either or error.cause in UNAVAILABLE) and self._delivery.better.may_replace(run)
        ):
            return error
        try:
            self._job.emit(await self._delivery.switch(run, Flag.NCBI_FOR_UNAVAILABLE, error))
        except RunError as later:
            return later
        return None

    async def _log(self, run: Run, error: RunError) -> None:
        failure = Failure(run.accession, error.cause, str(error))
        if failure.cause is Cause.NOT_DOWNLOADED:
            failure = self._earlier.get(failure.id, failure)  # which says why not
        await self._job.fail([failure], overrule=error.cause is Cause.MISSING_PROGRAM)
