"""Resolving a request into a folder: its runs, its failures and its tables."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence
from typing import TYPE_CHECKING

from msgspec.structs import replace

from adaptiseq_wf.model.accessions import Kind, Request, kind_of
from adaptiseq_wf.model.file_names import is_safe_name
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import UNANSWERED, UNRESOLVED, Failure
from adaptiseq_wf.pipeline.documents import Row, Tables, spare_lists, widened
from adaptiseq_wf.pipeline.job import Job, together
from adaptiseq_wf.pipeline.name_claims import NameClaims
from adaptiseq_wf.pipeline.run_plan import settled
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.output_reader import STATE, OutputDirReader
from adaptiseq_wf.store.record import Failed, Forgotten

if TYPE_CHECKING:
    from adaptiseq_wf.archives import Answer

Take = Callable[[list[Run]], Awaitable[None]]

_WORKBOOK = ".metadata.xlsx"


class Resolution:
    reader: OutputDirReader  # these two once the folder is open
    names: NameClaims

    def __init__(self, job: Job, *, fetching: bool) -> None:
        self._job, self._fetching = job, fetching
        self.tables = Tables()
        self.runs: dict[str, Run] = {}
        self._rows: dict[str, Row] = {}
        self._asked: frozenset[str] = frozenset()
        self._failed: dict[str, Failure] = {}
        self._attachments: dict[str, bytes] = {}

    async def ask(self, request: Request, take: Take) -> None:
        """Hand runs to `take` as the archives answer, then write the tables."""
        job = self._job
        accessions: Sequence[str] = request.accessions
        self._asked = frozenset(accessions)
        if not job.settings.dry_run:
            spare_lists(request.lists, job.root, fetching=self._fetching)
        # A new folder has nothing to say, so it is set up while the first look-up is under way.
        used = (job.root / STATE).exists()
        if used:
            await self._open()
            if self._fetching:
                await job.disk(self._recall, accessions)
                accessions = [id for id in accessions if id not in self.runs]
        async with together() as tasks:
            answers = self._answers(accessions, tasks)
            if not used:
                await self._open()
            await self._fail(request.malformed)
            if self.runs:
                await take(list(self.runs.values()))
            if self._fetching and accessions:
                await job.preload("adaptiseq_wf.pipeline.downloader")
            async for answer in answers:
                if new := await self._note(answer):
                    await take(new)
        await self.write()

    async def ask_again(self, accessions: Sequence[str]) -> list[Run]:
        """Those of these runs whose files the archive now describes differently."""
        fresh: list[Run] = []
        async with together() as tasks:
            async for answer in self._answers(accessions, tasks):
                fresh += answer.runs
        changed = {
            run.accession: replace(widened(run, old), asked=old.asked)
            for run in fresh
            if (old := self.runs.get(run.accession)) and set(run.files) != set(old.files)
        }
        passed, _ = self.names.screen(changed.values())
        self.runs.update((run.accession, run) for run in passed)
        return passed

    async def write(self) -> None:
        job = self._job
        job.result.metadata = [self._rows[id] for id in sorted(self._rows)]
        if job.settings.dry_run:
            job.result.runs = [self.runs[id] for id in sorted(self.runs)]
        else:
            job.result.runs = await job.disk(self._write)

    async def _open(self) -> None:
        job = self._job
        if job.settings.dry_run:
            self.reader = await job.disk(OutputDirReader, job.root)
        else:
            await job.open()
            self.reader = job.folder
        self.names = await job.disk(NameClaims, self.reader)

    def _recall(self, accessions: Iterable[str]) -> None:
        """Runs that were delivered for the same question, and are in place, need no look-up."""
        reader, settings = self.reader, self._job.settings
        resolve_key = keys.resolve_key(settings)
        done = [
            id for id in accessions if (line := reader.done(id)) and line.resolve_key == resolve_key
        ]
        if not done:
            return
        runs, rows = self.tables.runs(reader), self.tables.rows(reader)
        for id in done:
            plan = settled(reader, runs[id], settings, converted=True) if id in runs else None
            if plan and id in rows and reader.is_logged(id, plan.output_key):
                self.runs[id], self._rows[id] = replace(plan.run, asked=(id,)), rows[id]

    def _answers(
        self, accessions: Sequence[str], tasks: asyncio.TaskGroup
    ) -> AsyncIterator["Answer"]:
        """Start resolving. Answers that come while the last is dealt with are joined."""
        job = self._job
        queue: asyncio.Queue[Answer | None] = asyncio.Queue()

        async def produce() -> None:
            if accessions:
                from adaptiseq_wf.archives import resolve

                async for answer in resolve(accessions, job.settings, job.emit):
                    queue.put_nowait(answer)
            queue.put_nowait(None)

        async def consume() -> AsyncIterator["Answer"]:
            while joined := await queue.get():
                while not queue.empty():
                    if (answer := queue.get_nowait()) is None:
                        queue.put_nowait(None)
                        break
                    joined.runs.extend(answer.runs)
                    joined.failures.extend(answer.failures)
                    joined.metadata.extend(answer.metadata)
                    joined.attachments.update(answer.attachments)
                yield joined

        tasks.create_task(produce())
        return consume()

    async def _note(self, answer: "Answer") -> list[Run]:
        """Keep an answer, and give those of its runs that are new."""
        self._rows.update((row["run"], row) for row in answer.metadata)
        self._attachments.update(answer.attachments)
        latest = {run.accession: run for run in answer.runs if run.accession not in self._failed}
        for id in latest.keys() & self.runs.keys():
            self.runs[id] = widened(self.runs[id], latest.pop(id))
        new, clashes = self.names.screen(latest.values())
        self.runs.update((run.accession, run) for run in new)
        await self._fail([*map(self._attributed, answer.failures), *clashes])
        return new

    def _attributed(self, failure: Failure) -> Failure:
        """A GSA dataset that nobody asked for fails only for its workbook, under -m."""
        if kind_of(failure.id) is Kind.GSA_DATASET and failure.id not in self._asked:
            return replace(failure, id=failure.id + _WORKBOOK)
        return failure

    async def _fail(self, failures: Iterable[Failure]) -> None:
        new = {f.id: f for f in failures if f.id not in self._failed and f.id not in self.runs}
        self._failed.update(new)
        await self._job.fail(list(new.values()), overrule=self._fetching)

    def _write(self) -> list[Run]:
        job, folder = self._job, self._job.folder
        answered = {*self._asked, *self._attachments}
        for run in self.runs.values():
            answered.update(run.geo_samples, () if self._fetching else (run.accession,))
        if self._fetching:  # a run's line is then the download's business
            answered -= self.runs.keys()
        with folder.locked():
            states = (folder.record.states.get(id) for id in answered.difference(self._failed))
            over = [s.outcome for s in states if isinstance(s, Failed)]
            folder.commit([Forgotten(f.id) for f in over if f.cause in UNRESOLVED])
            for name, data in self._attachments.items():
                if is_safe_name(name):
                    folder.write(name, data)
            # An outage takes away no run that an earlier request found.
            gone = {id for id, failure in self._failed.items() if failure.cause not in UNANSWERED}
            return self.tables.add(folder, self.runs, self._rows, gone, job.settings)
