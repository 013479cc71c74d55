"""One run's way to its line in success.log: its files, their conversion, or a better copy."""

from functools import cached_property, partial

from msgspec.structs import replace

from adaptiseq_wf.fastq.roles import UNKNOWN, with_roles
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.events import Notice
from adaptiseq_wf.model.flags import Flag, as_of_now
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import DeliveredFile, Delivery
from adaptiseq_wf.pipeline.job import Job, together
from adaptiseq_wf.pipeline.make.alternatives import BetterCopies, FlatQualities
from adaptiseq_wf.pipeline.make.convert import Converter, flags_of
from adaptiseq_wf.pipeline.make.download import FileFetcher, Origin, SwitchedMeanwhile
from adaptiseq_wf.pipeline.make.head import FirstReads
from adaptiseq_wf.pipeline.plan.outputs import FilePlan, RunPlan, plan_run
from adaptiseq_wf.pipeline.queue.release import remove_partials
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.record import Switched, VerifiedFile
from adaptiseq_wf.transfer.part_meta import part_of, remove_partial

Fetched = list[tuple[VerifiedFile, Origin]]
_OURS = (Cause.MISSING_PROGRAM, Cause.NO_ROOM)  # the user can mend these


class RunDelivery:
    def __init__(self, job: Job, *, online: bool) -> None:
        self._job, self._online = job, online
        self.converter, self.better = Converter(job), BetterCopies(job)
        self._first_reads = FirstReads(job, self.converter, online=online)
        self._brought: set[str] = set()  # the names that this job has put into the folder

    @cached_property
    def missing_tools(self) -> str | None:
        from adaptiseq_wf.fastq.convert import missing_tools

        return missing_tools()

    async def deliver(self, plan: RunPlan, *, converting: bool) -> Delivery:
        job, run = self._job, plan.run
        if plan.delivery:  # flat, and NCBI could not be asked at the time
            return await self._ask_again(run, plan.delivery)
        maker = self._first_reads if run.first_reads else self.converter
        found = await maker.reuse(run) if plan.made else None
        if found is None and run.first_reads and not run.convert:
            found = await self._first_reads.fetch(run)
        if found is None:
            converting &= bool(run.convert)
            if converting and self.missing_tools:
                raise RunError(Cause.MISSING_PROGRAM, self.missing_tools)
            try:
                fetched = await self._fetch(plan, passing=converting and self._online)
            except FlatQualities as error:
                return await self.switch(run, Flag.NCBI_FOR_QUALITIES, error)
            except SwitchedMeanwhile as switched:
                return switched.delivery
            if not converting:
                return await self._unless_flat(run, await job.disk(self._described, run, fetched))
            sra = next(k for f, (k, _) in zip(run.files, fetched, strict=True) if f.role == "sra")
            found = await maker.convert(run, sra)
        delivery = replace(found[0], flags=as_of_now(found[0].flags, run.flags))
        for file in () if run.first_reads else delivery.files:  # ENA's FASTQ may have been begun
            await job.disk(remove_partial, part_of(job.folder.data / file.name))
        await job.disk(job.log_delivery, delivery, found[1])
        await job.disk(self.remove_sources, run)
        return delivery

    async def _ask_again(self, run: Run, delivery: Delivery) -> Delivery:
        """The flagged files stay unless the better ones arrive."""
        self._brought.update(file.name for file in run.files)
        try:
            return await self._unless_flat(run, delivery)
        except RunError as error:
            self._job.emit(Notice(f"{run.accession} stays as it is: {error}"))
            await self._job.disk(self._mark, run, temporary=False)
            return delivery

    async def _unless_flat(self, run: Run, delivery: Delivery) -> Delivery:
        """Log a download. Files that were in the folder already stay, whatever their qualities."""
        flags = tuple(flag for flag in delivery.flags if flag != Flag.QUALITIES_UNCHECKED)
        is_new = self._online and any(file.name in self._brought for file in run.files)
        if Flag.FLAT_QUALITIES in flags and is_new and self.better.may_replace(run, flat=True):
            if await self.better.find(run, Flag.NCBI_FOR_QUALITIES):
                return await self.switch(run, Flag.NCBI_FOR_QUALITIES, FlatQualities())
            if run.accession in self.better.unanswered:
                flags += (Flag.QUALITIES_UNCHECKED,)
        delivery = replace(delivery, flags=flags)
        await self._job.disk(self._job.log_delivery, delivery, keys.download_key(run))
        self._brought.difference_update(file.name for file in run.files)
        return delivery

    async def switch(self, run: Run, why: Flag, problem: RunError) -> Delivery:
        """Deliver NCBI's full file, converted, in place of ENA's FASTQ; or raise `problem`."""
        job = self._job
        better = await self.better.find(run, why) if self._online else None
        if better is None:
            raise problem
        job.emit(Notice(f"{run.accession}: {problem}; taking NCBI's copy"))
        await job.disk(job.folder.commit, [Switched(tuple(f.name for f in run.files), better)])
        await job.disk(self._mark, run, temporary=True)
        try:
            if allowance := job.allowances.get(run.accession):
                allowance.add_sra(better.size)
            plan = await job.disk(plan_run, job.folder, job.cache, better, job.settings, True)
            if plan.delivery:
                await job.disk(job.log_delivery, plan.delivery, plan.output_key)
            delivery = plan.delivery or await self.deliver(plan, converting=True)
        except RunError as error:
            cause = error.cause if error.cause in _OURS else problem.cause
            raise RunError(cause, f"{problem}, and for NCBI's copy: {error}") from error
        finally:
            # Or the next start would take flat files that were never delivered as given.
            if isinstance(problem, FlatQualities) and not job.folder.done(run.accession):
                await job.disk(self.remove_sources, run)
        await job.disk(self.remove_sources, run)
        for file in run.files:
            await job.disk(remove_partial, part_of(job.folder.data / file.name))
        return delivery

    def _mark(self, run: Run, *, temporary: bool) -> None:
        """What we have fetched from ENA may be replaced. Anything else is moved aside."""
        folder = self._job.folder
        with folder.locked():
            ours = (folder.record.files.get(f.name) for f in run.files if f.name in self._brought)
            folder.commit([replace(known, temporary=temporary) for known in ours if known])

    def remove_unused_copy(self, run: Run) -> None:
        """What has come from NCBI for a run that is delivered. Blocks."""
        job = self._job
        if switch := job.folder.record.switched.get(run.accession):
            remove_partials(job.folder, job.cache, [switch.run])
            self.remove_sources(switch.run)

    def remove_sources(self, run: Run) -> None:
        folder = self._job.folder
        for file in run.files:
            known = folder.record.files.get(file.name)
            if known and keys.plain(known.key) == keys.file_key(run, file):  # not its first reads
                folder.remove_temporary(file.name)

    async def _fetch(self, plan: RunPlan, *, passing: bool) -> Fetched:
        """Every file of a run. One that fails does not stop its mate, whose bytes will keep."""
        run, errors = plan.run, []
        may_be_flat = self.better.may_replace(run, flat=True)
        early = partial(self.better.stop_if_flat, run) if may_be_flat else None

        async def fetch(file_plan: FilePlan) -> tuple[VerifiedFile, Origin] | None:
            source = bool(run.convert) and file_plan.file.role == "sra"
            fetcher = FileFetcher(
                self._job, run.accession, file_plan, passing=passing and source, source=source
            )
            try:
                known, origin = await fetcher.fetch(online=self._online, early=early)
            except RunError as error:
                errors.append(error)
                return None
            if origin != "present":
                self._brought.add(known.name)
            return known, origin

        async with together() as tasks:
            mates = [tasks.create_task(fetch(file_plan)) for file_plan in plan.files[1:]]
            first = await fetch(plan.files[0])
        if errors:
            raise max(errors, key=lambda error: isinstance(error, FlatQualities))
        return [file for file in (first, *(mate.result() for mate in mates)) if file]

    def _described(self, run: Run, fetched: Fetched) -> Delivery:
        folder = self._job.folder.data
        files = tuple(
            DeliveredFile(
                file.name,
                file.role,
                known.file_stat.size,
                known.md5 if keys.plain(known.key) == known.key else "",
            )
            for file, (known, _) in zip(run.files, fetched, strict=True)
        )
        unclear: tuple[str, ...] = ()
        if run.roles_need_reads:
            files = with_roles(files, folder)
            unclear = (Flag.READS_NOT_TOLD_APART,) * any(file.role == UNKNOWN for file in files)
        checks = {known.name: ", ".join(known.checks) for known, _ in fetched}
        if len(set(checks.values())) == 1:
            check = checks[files[0].name]
        else:
            check = "; ".join(f"{name}: {made}" for name, made in checks.items())
        origins = {origin for _, origin in fetched}
        order: tuple[Origin, ...] = ("downloaded", "cache", "present")
        origin = next(origin for origin in order if origin in origins)
        return Delivery(run.accession, files, check, flags_of(run, files, folder) + unclear, origin)
