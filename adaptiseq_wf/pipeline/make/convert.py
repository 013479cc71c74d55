"""A run's way from .sra to published FASTQ."""

import asyncio
from collections.abc import Awaitable, Callable
from pathlib import Path

from msgspec.structs import replace

from adaptiseq_wf.fastq import inspect
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import DeliveredFile, Delivery
from adaptiseq_wf.pipeline.job import Job
from adaptiseq_wf.pipeline.make import derived_files
from adaptiseq_wf.pipeline.plan.units import Allowance
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.cache import PARTS
from adaptiseq_wf.store.locks import Lock
from adaptiseq_wf.store.record import VerifiedFile
from adaptiseq_wf.system.drafts import draft_folder

Approve = Callable[[Delivery], Awaitable[None]]  # before files get their names; it may raise


class Converter:
    def __init__(self, job: Job) -> None:
        self._job = job
        self.one_at_a_time = asyncio.Semaphore(1)  # each has all the threads that -t allows

    async def reuse(self, run: Run, approve: Approve | None = None) -> tuple[Delivery, str] | None:
        """An earlier conversion and its key, from the folder or the cache."""
        job = self._job
        async with job.holding(self._locks(run), job.hashing, run.accession):
            return await self._reuse(run, approve)

    async def convert(
        self,
        run: Run,
        sra: VerifiedFile,
        approve: Approve | None = None,
        allowance: Allowance | None = None,
        threads: int = 0,
    ) -> tuple[Delivery, str]:
        job, cache = self._job, self._job.cache
        output_key = keys.conversion_key(run)
        if keys.plain(sra.key) != sra.key:
            output_key = keys.unchecked(output_key)
        async with job.holding(self._locks(run), self.one_at_a_time, run.accession):
            if found := await self._reuse(run, approve):
                return found
            with draft_folder(cache.root / PARTS if cache else job.folder.state) as folder:
                made = await self.convert_into(run, sra, folder, allowance, threads)
                if approve:
                    await approve(made)
                if not await job.disk(derived_files.publish, job, output_key, made, folder, cache):
                    raise RunError(Cause.CONVERSION, "its files were pruned from the cache at once")
        return replace(made, origin="converted"), output_key

    async def convert_into(
        self,
        run: Run,
        sra: VerifiedFile,
        folder: Path,
        allowance: Allowance | None = None,
        threads: int = 0,
    ) -> Delivery:
        from adaptiseq_wf.fastq.convert import convert

        job = self._job
        settings = keys.settings_for(run, job.settings)
        settings = replace(settings, threads=threads or settings.threads)
        allowance = allowance or job.allowances.get(run.accession)
        source = job.folder.data / sra.name
        room = allowance.for_fastq if allowance else None
        converted = await convert(run, source, folder, settings, room)
        if allowance:
            allowance.add_fastq(sum(file.size for file in converted.files))
        seen = await job.disk(flags_of, run, converted.files, folder)
        check = f"{', '.join(sra.checks)}; {converted.check}"
        flags = tuple(dict.fromkeys((*seen, *converted.flags)))
        return Delivery(run.accession, converted.files, check, flags)

    async def _reuse(self, run: Run, approve: Approve | None) -> tuple[Delivery, str] | None:
        job = self._job
        for output_key in keys.accepted(keys.conversion_key(run), job.settings):
            if approve:
                if not (known := await job.disk(self._known, output_key)):
                    continue
                await approve(known)
            if made := await job.disk(derived_files.reuse, job, output_key, job.cache):
                return made, output_key
        return None

    def _known(self, output_key: str) -> Delivery | None:
        folder, cache = self._job.folder, self._job.cache
        folder.catch_up()
        if folder.has_made(output_key):
            return folder.record.made[output_key]
        return cache.conversion(output_key) if cache else None

    def _locks(self, run: Run) -> list[Lock]:
        job = self._job
        shared = [job.cache.lock(keys.conversion_key(run))] if job.cache else []
        return [job.folder.lock(f"make/{run.accession}"), *shared]


def flags_of(run: Run, files: tuple[DeliveredFile, ...], folder: Path) -> tuple[str, ...]:
    """What the resolver said of a run, and what a look at its files shows. Blocks."""
    seen = inspect.flags(run, {file.role: folder / file.name for file in files})
    return tuple(dict.fromkeys((*run.flags, *seen)))
