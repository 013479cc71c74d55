"""Gives the samples of a loop their attributes, which are asked for beside the downloads."""

import asyncio
from functools import cached_property

from msgspec.structs import replace

from adaptiseq_wf.model.events import Notice
from adaptiseq_wf.model.results import Sample
from adaptiseq_wf.pipeline.job import Job
from adaptiseq_wf.pipeline.queue.step import Step
from adaptiseq_wf.pipeline.resolve.attributes import KnownAttributes, patience
from adaptiseq_wf.pipeline.resolve.resolution import Row

# These columns describe one run, so they say nothing of a sample even where its runs agree.
_OF_A_RUN = ("run", "read_count", "base_count", "bytes", "remarks")


class SampleAttributes:
    def __init__(self, job: Job, known: KnownAttributes) -> None:
        self._job, self._known = job, known
        self._is_wait_over = asyncio.Event()

    def given_to(self, step: Step) -> Step:
        async def use(sample: Sample) -> None:
            await self._is_wait_over.wait()
            attributes = await self._job.disk(self._shared_by_runs, sample)
            await step.use(replace(sample, attributes=attributes))

        return replace(step, use=use)

    async def wait_for(self, asking: "asyncio.Task[dict[str, str]]", runs: int) -> None:
        """All samples share one wait, so a silent archive delays only the first."""
        await asyncio.wait([asking], timeout=patience(runs))
        if not asking.done():
            self._job.emit(Notice("The sample attributes are late, so samples come without them."))
        self._is_wait_over.set()

    @cached_property
    def _rows(self) -> dict[str, Row]:
        return {row["run"]: row for row in self._job.resolution.metadata}

    def _shared_by_runs(self, sample: Sample) -> Row:
        ids = (run.accession for run in sample.runs)
        rows = [self._known.of(id) | self._rows.get(id, {}) for id in ids]
        return {
            column: value
            for column, value in (rows[0].items() if rows else ())
            if value and column not in _OF_A_RUN and all(row.get(column) == value for row in rows)
        }
