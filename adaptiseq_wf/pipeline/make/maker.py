"""Makes a run's output and logs it. If ENA's FASTQ will not do, NCBI's copy takes its place."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from functools import cached_property, partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.events import Notice
from adaptiseq_wf.model.flags import NCBI_UNHEARD, Flag
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import OUTDATED, Delivery
from adaptiseq_wf.pipeline.job import Job
from adaptiseq_wf.pipeline.make import head
from adaptiseq_wf.pipeline.make.alternatives import (
    UNAVAILABLE,
    BetterCopies,
    FlatQualities,
    is_flat_accepted,
    may_switch,
)
from adaptiseq_wf.pipeline.make.convert import convert_into
from adaptiseq_wf.pipeline.make.derive import Approve, Draft, derive
from adaptiseq_wf.pipeline.make.download import (
    Fetched,
    SwitchedMeanwhile,
    described,
    download,
    is_checked,
)
from adaptiseq_wf.pipeline.make.references import fetch_references, release_references
from adaptiseq_wf.pipeline.plan.allowance import Allowance
from adaptiseq_wf.pipeline.plan.on_disk import OnDisk, on_disk
from adaptiseq_wf.store.outputs import Output, output_of
from adaptiseq_wf.transfer.part_meta import part_of, remove_partial

_USER_CAN_MEND = (Cause.MISSING_PROGRAM, Cause.NO_ROOM)


class RemovedMeanwhile(RunError):
    """Another command has released a run's files before we could log them."""

    def __init__(self) -> None:
        super().__init__(Cause.CHANGED, "another job removed its files at once")


class Options(Struct, frozen=True):
    allowance: Allowance | None = None
    approve: Approve | None = None
    # It is called once the .sra is there, and gives the threads to convert it with.
    before_converting: Callable[[Fetched], Awaitable[int]] | None = None


class Maker:
    def __init__(self, job: Job) -> None:
        self._job, self.copies = job, BetterCopies(job)
        self._converting = asyncio.Semaphore(1)  # A conversion has all the threads that -t allows.
        self._cutting = asyncio.Semaphore(2 * job.settings.files_at_once)  # Each takes a folder.

    @cached_property
    def missing_tools(self) -> str | None:
        from adaptiseq_wf.fastq.convert import missing_tools

        return missing_tools()

    def missing_for(self, run: Run) -> str | None:
        """What to install before this run can be converted, or None. The first call blocks."""
        from adaptiseq_wf.fastq.bam import missing_pysam

        return missing_pysam() if run.is_from_bam else self.missing_tools

    def converts(self, output: Output) -> bool:
        """The manifest does not know of a switch to NCBI, so a later step may not convert it."""
        mode = self._job.mode
        return mode.converts or (mode.converts_copies and output.alternative is not None)

    def look(self, output: Output) -> OnDisk:
        """Blocks."""
        return on_disk(self._job.folder, self._job.cache, output, converts=self.converts(output))

    def hold(self, outputs: Sequence[Output]) -> None:
        """Hold these outputs, and the sources of those that are still to be made. Blocks."""
        job = self._job
        with job.folder.locked():
            job.hold(outputs)
            unmade = (one for one in outputs if one.source and job.folder.state(one) != "ready")
            job.holds.add([one.source for one in unmade if one.source], "input")

    def end_sources(self, outputs: Sequence[Output], *, evict: bool = False) -> None:
        """Remove what was needed only on the way to these outputs, which are made. Blocks."""
        job = self._job
        job.holds.end_sources(outputs, evict=evict or job.mode.releases)
        job.collect()
        release_references(job, outputs)

    def needs_second_look(self, output: Output) -> bool:
        """Whether its qualities are made up, and NCBI is still to be heard about better ones."""
        job, run = self._job, output.run
        made = job.folder.made(output) if job.mode.online else None
        if not (made and run):
            return False
        if Flag.QUALITIES_ACCEPTED in made.flags:
            return may_switch(run, job.settings, flat=True)
        return Flag.QUALITIES_UNCHECKED in made.flags

    def _unheard(self, run: Run) -> tuple[str, ...]:
        """The flag that says why NCBI was not heard about a run's made-up qualities, if so."""
        if is_flat_accepted(run, self._job.settings):
            return (Flag.QUALITIES_ACCEPTED,)
        return (Flag.QUALITIES_UNCHECKED,) * (run.accession in self.copies.unanswered)

    async def make(self, found: OnDisk, allowance: Allowance | None) -> Delivery:
        """Make the output from the archive that it names, unless its qualities are made up."""
        job, output, run = self._job, found.output, found.run
        if found.ready:
            await fetch_references(job, found)
            return await self._look_again(found.ready, run, allowance)
        if output.source:
            if allowance and output.alternative and not (job.mode.online or found.at_hand):
                allowance.add_sra(run.size)  # The unit's size is that of ENA's files.
            return await self._convert(found, Options(allowance))
        if output.kind == "head":
            cut = partial(head.from_fastq, job, run, allowance)
            return await self._log(output, await derive(job, output, self._cutting, cut))
        return await self._download(found, allowance)

    async def _download(self, found: OnDisk, allowance: Allowance | None) -> Delivery:
        job, output, run = self._job, found.output, found.run
        may_be_flat = job.mode.online and may_switch(run, job.settings, flat=True)
        early = partial(self.copies.stop_if_flat, run) if may_be_flat else None
        try:
            fetched = await download(job, found, allowance, early)
        except FlatQualities as error:
            return await self._switch(output, Flag.NCBI_FOR_QUALITIES, error, allowance)
        except SwitchedMeanwhile:
            return await self._log(job.output_for(run), None)
        delivery, checked = (
            await job.disk(described, job, found, fetched),
            is_checked(found, fetched),
        )
        if Flag.FLAT_QUALITIES not in delivery.flags:
            return await self._log(output, delivery, checked)
        earlier = job.folder.made(output)
        unheard = NCBI_UNHEARD.intersection(earlier.flags if earlier else ())
        if delivery.origin == "present" and unheard:  # Its files were only touched.
            await self._log(output, replace(delivery, flags=(*delivery.flags, *unheard)), checked)
            return await self._look_again(output, run, allowance)
        # Files that the user had, or has been given before, stay whatever their qualities.
        is_new = delivery.origin != "present" or not (earlier or job.folder.is_found(output))
        if may_be_flat and is_new and await self.copies.find(run, Flag.NCBI_FOR_QUALITIES):
            return await self._switch(output, Flag.NCBI_FOR_QUALITIES, FlatQualities(), allowance)
        flags = delivery.flags + (self._unheard(run) if is_new else ())
        return await self._log(output, replace(delivery, flags=flags), checked)

    async def _convert(self, found: OnDisk, options: Options) -> Delivery:
        """A conversion, or its first reads; or only its source, if a later step converts that."""
        job, output, run, allowance = self._job, found.output, found.run, options.allowance
        is_head = output.kind == "head"
        if found.at_hand or found.ready:
            cut = partial(head.from_conversion, job, output, allowance) if is_head else None
            if made := await derive(job, output, job.hashing, cut, options.approve):
                return await self._log(output, made)
            if not found.files:
                found = OnDisk.nothing(output)
        if self.converts(output) and (advice := self.missing_for(run)):
            raise RunError(Cause.MISSING_PROGRAM, advice)
        fetched = await download(job, found, allowance)
        checked = is_checked(found, fetched)
        if output.source and not self.converts(output):
            await fetch_references(job, found)
            return await self._log(
                output.source, await job.disk(described, job, found, fetched), checked
            )
        role = "bam" if run.is_from_bam else "sra"
        source = next(one for f, one in zip(run.files, fetched, strict=True) if f.role == role)
        threads = await options.before_converting(source) if options.before_converting else 0

        async def produce(folder: Path) -> Draft:
            if is_head:
                return Draft(await head.from_sra(job, run, source[0], folder, allowance))
            converted = await convert_into(job, run, source[0], folder, allowance, threads)
            return Draft(converted, checked)

        made = await derive(job, output, self._converting, produce, options.approve)
        for file in made.files if made and not is_head else ():  # ENA's may have been begun.
            await job.disk(remove_partial, part_of(job.folder.data / file.name))
        return await self._log(output, made)

    async def _log(self, output: Output, made: Delivery | None, checked: bool = True) -> Delivery:
        """With no `made`, another job has made the output."""
        job, folder = self._job, self._job.folder
        is_source = output.kind == "download" and bool(output.run and output.run.convert)

        def log() -> Delivery:
            with folder.locked():
                # Another job may have ended a hold that had no files yet.
                if not (is_source or job.holds.is_kept(output)):
                    job.hold([output])
                if made and output.kind == "download":
                    if not all(folder.file_stat(file.name) for file in made.files):
                        raise RemovedMeanwhile
                    folder.log_download(output, made, checked=checked)
                else:
                    folder.log_delivered([output])
                logged = folder.delivery(output.id)
            if logged is None:
                raise RemovedMeanwhile
            return replace(logged, origin=made.origin) if made else logged

        return await job.disk(log)

    async def _look_again(self, output: Output, run: Run, allowance: Allowance | None) -> Delivery:
        """Flagged files stay unless the better ones arrive."""
        job, id, why = self._job, output.id, Flag.NCBI_FOR_QUALITIES
        if self.needs_second_look(output) and may_switch(run, job.settings, flat=True):
            try:
                if await self.copies.find(run, why):
                    return await self._switch(output, why, FlatQualities(), allowance)
            except RunError as error:
                if error.cause is Cause.NO_ROOM:  # The queue may find it more.
                    raise
                job.emit(Notice(f"{id} stays as it is: {error}"))
                return await self._log(output, None)
        made = job.folder.made(output)
        if made and job.mode.online and not NCBI_UNHEARD.isdisjoint(made.flags):
            flags = tuple(flag for flag in made.flags if flag not in NCBI_UNHEARD)
            await job.disk(job.folder.log_flags, {id: flags + self._unheard(run)})
        return await self._log(output, None)

    async def make_instead(
        self, output: Output, error: RunError, allowance: Allowance | None
    ) -> Delivery:
        """Deliver NCBI's copy of a run that ENA failed to serve, or raise the error that stands."""
        is_either = self._job.settings.database == "any" and error.cause is Cause.DAMAGED
        may_help = is_either or error.cause in UNAVAILABLE
        if self._job.settings.update_lock:  # An outage must not move a lock to NCBI for good.
            may_help = error.cause in OUTDATED
        if not (may_help and output.run and may_switch(output.run, self._job.settings)):
            raise error
        return await self._switch(output, Flag.NCBI_FOR_UNAVAILABLE, error, allowance)

    async def _switch(
        self, output: Output, why: Flag, problem: RunError, allowance: Allowance | None
    ) -> Delivery:
        job = self._job
        copy = await self.copies.find(output.run, why) if job.mode.online and output.run else None
        if copy is None:
            raise problem
        job.emit(Notice(f"{output.id}: {problem}; taking NCBI's copy"))
        try:
            await job.disk(
                self._record_copy, output, copy
            )  # so that more room is reserved next time
            if allowance:
                allowance.add_sra(copy.size)
            return await self.make_copy(output, copy, Options(allowance))
        except RunError as error:
            cause = error.cause if error.cause in _USER_CAN_MEND else problem.cause
            raise RunError(cause, f"{problem}, and for NCBI's copy: {error}") from error
        finally:
            if isinstance(problem, FlatQualities) and not job.folder.is_delivered(output):
                await job.disk(job.holds.end_replaced, output)
                await job.disk(job.collect)

    def _record_copy(self, output: Output, copy: Run) -> None:
        if output.run:
            self._job.folder.record_copy(output.run, copy)

    async def make_copy(self, original: Output, copy: Run, options: Options) -> Delivery:
        """Deliver NCBI's `copy`. ENA's files may go once it is about to take their names."""
        job, original = self._job, replace(original, alternative=None)
        output = replace(output_of(copy, needs_md5=original.needs_md5), alternative=original)

        def enter() -> OnDisk:
            self._record_copy(original, copy)
            self.hold([output])
            return self.look(output)

        async def approve(made: Delivery) -> None:
            if options.approve:
                await options.approve(made)
            await job.disk(job.holds.end_replaced, original, output)

        return await self._convert(await job.disk(enter), replace(options, approve=approve))
