"""Merges the delivered runs of a request, a group at a time."""

import asyncio
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TypeVar

from msgspec.structs import replace

from adaptiseq_wf.fastq import merge
from adaptiseq_wf.fastq.concatenate import (
    concatenate,
    count_part,
    is_counted,
    parts_to_count,
    repacked_copies,
)
from adaptiseq_wf.fastq.counts import uneven_mates
from adaptiseq_wf.fastq.roles import has_crosswise_mates
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.file_names import is_index_run
from adaptiseq_wf.model.flags import Flag, as_of_now, is_partial
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import DeliveredFile, Delivery, Failure
from adaptiseq_wf.model.samples import is_local, local_deliveries
from adaptiseq_wf.pipeline.job import Job, together
from adaptiseq_wf.pipeline.make.delivery import when_name_is_free
from adaptiseq_wf.pipeline.make.derive import Draft, derive
from adaptiseq_wf.pipeline.plan.space import require_room
from adaptiseq_wf.pipeline.resolve.groups import (
    groups_that_blend,
    groups_with_trials,
    incomplete_groups,
)
from adaptiseq_wf.pipeline.resolve.names import NameClaims
from adaptiseq_wf.store.output_reader import has_reads
from adaptiseq_wf.store.outputs import Output, merge_output

T = TypeVar("T")


class Merger:
    """Each group is merged from all its runs in the job's resolution."""

    def __init__(self, job: Job, by: str) -> None:
        self._job, self._by, self.resolution = job, by, job.resolution
        self._members = merge.groups(job.resolution.runs + job.resolution.local, by)
        self._cores = asyncio.Semaphore(job.settings.cpus)  # All groups share them.
        self._gaps = incomplete_groups(job.resolution, by)
        if by == "name":
            self._gaps |= groups_that_blend(job.resolution)
        if not job.settings.first_reads:
            self._gaps |= groups_with_trials(job.resolution, by)

    def groups_of_request(self, only: str = "") -> set[str]:
        """Samples of local reads count too, unless the job is `only` for one group."""
        local = [r for r in self.resolution.local if self._by == "name" and only in ("", r.name)]
        return {merge.group_of(run, self._by) for run in self._job.result.runs + local}

    async def merge_groups(self, groups: Collection[str], names: NameClaims) -> None:
        job = self._job
        runs = [run for id in groups for run in self._members.get(id, ())]
        parts = await job.disk(self._parts, runs)
        parts |= local_deliveries(runs)
        merges, failures = merge.plan(runs, self._by, parts)
        refused = {failure.id: failure for failure in failures}
        refused |= {id: self._gaps[id] for id in groups if id in self._gaps}
        for group in merges:
            files = {target.name: "" for target in group.targets}
            if group.id not in refused and (clash := names.claim(group.id, files)):
                refused[group.id] = clash
        await job.fail([f for id, f in refused.items() if id not in job.failed], overrule=True)
        outputs = {
            group: merge_output(group.id, [parts[id] for id in group.runs])
            for group in merges
            if group.id not in refused
        }
        await job.disk(self._enter, outputs)
        waiting = iter(outputs.items())

        async def work() -> None:
            for group, output in waiting:
                make = partial(self._make, group, output, [parts[id] for id in group.runs])
                try:
                    job.emit(await when_name_is_free(job, make))
                except RunError as error:
                    await job.fail([Failure(group.id, error.cause, str(error))], overrule=True)

        async with together() as tasks:
            for _ in range(min(job.settings.cpus, len(outputs))):
                tasks.create_task(work())

    def _parts(self, runs: list[Run]) -> dict[str, Delivery]:
        """The folder knows of runs from earlier requests, and of FASTQ beside a later .sra file."""
        job, found = self._job, {}
        ids = (run.accession for run in runs if not job.folder.lacks_locked_copy(run))
        for id in (id for id in ids if id not in job.failed):
            own = job.delivered.get(id)
            if part := own if has_reads(own) else job.folder.reads_of(id) or own:
                found[id] = part
        return found

    def _enter(self, outputs: Mapping[merge.Merge, Output]) -> None:
        """Withdraw the lines of the groups that will change, and see that they fit."""
        job, folder = self._job, self._job.folder
        with folder.locked():
            job.hold(outputs.values())
            folder.forget_failed_steps(output.id for output in outputs.values())
            folder.log_waiting(one for one in outputs.values() if not folder.is_delivered(one))
            new = [group for group, output in outputs.items() if not folder.is_present(output)]
        parts = (part for group in new for target in group.targets for part in target.parts)
        require_room(folder.data, sum(part.size for part in parts))

    async def _make(self, group: merge.Merge, output: Output, runs: Sequence[Delivery]) -> Delivery:
        job = self._job
        made = await derive(job, output, job.hashing, partial(self._produce, group, output, runs))
        assert made
        made = replace(made, flags=as_of_now(made.flags, group.flags))

        def log() -> None:
            with job.folder.locked():
                job.hold([output])
                job.holds.end_outdated([output])
                job.folder.log_delivered([output])
                job.folder.log_flags({output.id: made.flags})
            job.collect()

        await job.disk(log)
        return made

    async def _on_cores(self, works: Iterable[Callable[[], T]]) -> list[T]:
        async def do(work: Callable[[], T]) -> T:
            async with self._cores:
                return await self._job.disk(work)

        async with together() as tasks:
            doing = [tasks.create_task(do(work)) for work in works]
        return [task.result() for task in doing]

    async def _check(
        self, group: merge.Merge, runs: Sequence[Delivery], copies: Mapping[str, Path]
    ) -> None:
        """Refuse uneven mates, since every pair after them would be out of step too."""
        job = self._job
        if await job.disk(has_crosswise_mates, [run.files for run in runs], job.folder.data):
            why = "some of its runs have the short read first, and others have it second"
            raise RunError(Cause.MERGE, why)
        runs = [run for run in runs if not (is_counted(run) or is_index_run(run.files))]
        names, last = parts_to_count(group, runs), {one.parts[-1].name for one in group.targets}
        counts = await self._on_cores(
            partial(count_part, job.folder.data / name, copies.get(name), is_last=name in last)
            for name in names
        )
        reads = dict(zip(names, counts, strict=True))
        if uneven := {run: why for run in runs if (why := uneven_mates(run.files, reads))}:
            # The flag keeps these runs' own files from getting a paired row.
            flags = {r.id: (*r.flags, Flag.UNEVEN_MATES) for r in uneven if not is_local(r.id)}
            await job.disk(job.folder.log_flags, flags)
            for id in flags.keys() & job.delivered.keys():
                job.delivered[id] = replace(job.delivered[id], flags=flags[id])
            raise RunError(Cause.MERGE, "; ".join(uneven.values()))

    async def _produce(
        self, group: merge.Merge, output: Output, runs: Sequence[Delivery], folder: Path
    ) -> Draft:
        job, copies = self._job, repacked_copies(group, folder)
        await self._check(group, runs, copies)

        def write(target: merge.Target) -> DeliveredFile:
            parts = [copies.get(part.name) or job.folder.data / part.name for part in target.parts]
            size, md5 = concatenate(parts, folder / target.name)
            sizes = {name: copy.stat().st_size for name, copy in copies.items()}
            if size != sum(sizes.get(part.name, part.size) for part in target.parts):
                raise RunError(Cause.MERGE, f"a part of {target.name} changed meanwhile")
            return DeliveredFile(target.name, target.role, size, md5)

        files = await self._on_cores(partial(write, target) for target in group.targets)
        made = Delivery(
            group.id, tuple(files), "size of the parts", group.flags, "merged", group.runs
        )
        if not is_partial(made) or job.folder.layout == "workflow":
            names = {file.name for file in files}
            await job.disk(job.holds.end_outgrown, output, group.runs, names)
        return Draft(made)
