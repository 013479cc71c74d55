"""Takes runs in as they become known, and sees each through to its line in a log."""

import asyncio
import heapq
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import count

from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.events import Notice
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import OUTDATED, DeliveredFile, Delivery, Failure
from adaptiseq_wf.pipeline.conversion import Converter, flags_of
from adaptiseq_wf.pipeline.file_fetcher import FileFetcher, Origin
from adaptiseq_wf.pipeline.job import Job, together
from adaptiseq_wf.pipeline.name_claims import NameClaims
from adaptiseq_wf.pipeline.run_plan import FilePlan, RunPlan, plan_run
from adaptiseq_wf.pipeline.space import Space
from adaptiseq_wf.store import keys, logs
from adaptiseq_wf.store.record import Done, Entry, Failed, VerifiedFile, Waiting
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
        self.outdated: dict[str, Failure] = {}
        self._converter = Converter(job)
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

    @cached_property
    def _missing_tools(self) -> str | None:
        from adaptiseq_wf.fastq.convert import missing_tools

        return missing_tools()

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
            if plan.delivery:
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
                        self._remove_sources(run)
                    done = folder.done(run.accession)
                    if not done or done.output_key != plan.output_key or done.released:
                        entries.append(Done(logs.now(), plan.delivery, plan.output_key))
                elif run.convert and self._converting and not plan.made and self._missing_tools:
                    reason = self._missing_tools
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
                self._job.emit(await self._deliver(plan))
            except RunError as error:
                await self._fail(Failure(plan.run.accession, error.cause, str(error)))
        self._workers[source] -= 1

    async def _fail(self, failure: Failure) -> None:
        if failure.cause is Cause.NOT_DOWNLOADED:
            failure = self._earlier.get(failure.id, failure)  # which says why not
        if self.patient and failure.cause in OUTDATED:
            self.outdated[failure.id] = failure
        else:
            await self._job.fail([failure])

    async def _deliver(self, plan: RunPlan) -> Delivery:
        job, run = self._job, plan.run
        found = await self._converter.reuse(run) if plan.made else None
        if found is None:
            converting = bool(run.convert) and self._converting
            if converting and self._missing_tools:
                raise RunError(Cause.MISSING_PROGRAM, self._missing_tools)
            fetched = await self._fetch(plan, passing=converting and self._online)
            if not converting:
                return await job.disk(self._log_download, run, fetched)
            sra = next(k for f, (k, _) in zip(run.files, fetched, strict=True) if f.role == "sra")
            found = await self._converter.convert(run, sra)
        await job.disk(self._log_conversion, run, *found)
        return found[0]

    async def _fetch(self, plan: RunPlan, *, passing: bool) -> list[tuple[VerifiedFile, Origin]]:
        """Every file of a run. One that fails does not stop its mate, whose bytes will keep."""
        run, errors = plan.run, []

        async def fetch(file_plan: FilePlan) -> tuple[VerifiedFile, Origin] | None:
            source = bool(run.convert) and file_plan.file.role == "sra"
            fetcher = FileFetcher(
                self._job, run.accession, file_plan, passing=passing and source, source=source
            )
            try:
                return await fetcher.fetch(online=self._online)
            except RunError as error:
                errors.append(error)
                return None

        async with together() as tasks:
            mates = [tasks.create_task(fetch(file_plan)) for file_plan in plan.files[1:]]
            first = await fetch(plan.files[0])
        if errors:
            raise errors[0]
        return [file for file in (first, *(mate.result() for mate in mates)) if file]

    def _log_download(self, run: Run, fetched: list[tuple[VerifiedFile, Origin]]) -> Delivery:
        files = tuple(
            DeliveredFile(
                file.name,
                file.role,
                known.file_stat.size,
                known.md5 if keys.plain(known.key) == known.key else "",
            )
            for file, (known, _) in zip(run.files, fetched, strict=True)
        )
        checks = {known.name: ", ".join(known.checks) for known, _ in fetched}
        if len(set(checks.values())) == 1:
            check = checks[files[0].name]
        else:
            check = "; ".join(f"{name}: {made}" for name, made in checks.items())
        origins = {origin for _, origin in fetched}
        order: tuple[Origin, ...] = ("downloaded", "cache", "present")
        origin = next(origin for origin in order if origin in origins)
        flags = flags_of(run, files, self._job.folder.data)
        delivery = Delivery(run.accession, files, check, flags, origin)
        self._job.log_delivery(delivery, keys.download_key(run))
        return delivery

    def _log_conversion(self, run: Run, delivery: Delivery, output_key: str) -> None:
        self._job.log_delivery(delivery, output_key)
        self._remove_sources(run)

    def _remove_sources(self, run: Run) -> None:
        for file in run.files:
            self._job.folder.remove_temporary(file.name)
