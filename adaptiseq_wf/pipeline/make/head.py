"""A run's first spots: from the start of its FASTQ, from its .sra, or from whole files at hand."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from adaptiseq_wf.fastq.head import Head
from adaptiseq_wf.fastq.roles import UNKNOWN, with_roles
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.file_names import holds_reads, is_fastq, lanes_of
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.manifest import File, Run
from adaptiseq_wf.model.results import DeliveredFile, Delivery
from adaptiseq_wf.pipeline.job import Job, together
from adaptiseq_wf.pipeline.make import derived_files
from adaptiseq_wf.pipeline.make.convert import Converter, flags_of
from adaptiseq_wf.pipeline.make.trial_files import beside_whole
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.record import VerifiedFile
from adaptiseq_wf.system.drafts import draft_folder

Found = tuple[Delivery, str]  # with its key
NewHead = Callable[[], Head]

_STARTS = "no md5, as only the start was fetched"


class Taken(Struct, frozen=True):
    """The first reads of one file."""

    file: DeliveredFile
    reads: int
    spot: int  # of the last
    check: str  # of the bytes that they came from
    is_fetched: bool = False


class FirstReads:
    def __init__(self, job: Job, converter: Converter, *, online: bool) -> None:
        self._job, self._converter, self._online = job, converter, online
        self._places = asyncio.Semaphore(
            2 * job.settings.files_at_once
        )  # each holds a lock and a folder

    async def reuse(self, run: Run) -> Found | None:
        """What was delivered before, or else the start of a whole conversion."""
        job, key = self._job, keys.conversion_key(run)
        async with self._working_on(run) as folder:
            if made := await job.disk(derived_files.reuse, job, key, None):
                return made, key
            for whole_key in keys.accepted(keys.conversion_key(run.whole), job.settings):
                whole = job.folder.record.made.get(whole_key)
                if job.cache and not whole:
                    whole = await job.disk(job.cache.conversion, whole_key)
                if whole and (made := await job.disk(self._cut, run, whole, whole_key, folder)):
                    return await self._publish(run, made, folder)
        return None

    async def convert(self, run: Run, sra: VerifiedFile) -> Found:
        job, key = self._job, keys.conversion_key(run)
        async with self._working_on(run) as folder:
            if made := await job.disk(derived_files.reuse, job, key, None):
                return made, key
            async with self._converter.one_at_a_time:
                staged = folder / ".converted"
                await job.disk(staged.mkdir)
                converted = await self._converter.convert_into(run, sra, staged)
                made = await job.disk(self._cut, run, converted, "", folder, staged)
            assert made
            return await self._publish(run, replace(made, origin="converted"), folder)

    async def fetch(self, run: Run) -> Found:
        """The spots that the files of mates lack are in that of unpaired reads."""
        job, key, limit = self._job, keys.conversion_key(run), run.first_reads
        if odd := [f.name for f in run.files if not (holds_reads(f.role) or is_fastq(f.name))]:
            why = f"--first-reads works only on FASTQ, and {odd[0]} is not"
            raise RunError(Cause.NO_FILES, why)
        lone = [file for file in run.files if file.role == "unpaired"]
        rest = [file for file in run.files if file.role != "unpaired"]
        share, room = run.first_reads_of_lane, self._room(run, len(run.files))
        numbered = run.accession if lone and share == limit else ""
        async with self._working_on(run) as folder:
            if made := await job.disk(derived_files.reuse, job, key, None):
                return made, key
            async with together() as tasks:
                heads = {f: partial(Head, folder / f.name, share, room, numbered) for f in rest}
                taking = [tasks.create_task(self._take(run, *pair)) for pair in heads.items()]
            taken = [task.result() for task in taking]
            spots = sum(one.reads for one in taken if one.file.role in ("R1", "single"))
            spots = spots or max((one.reads for one in taken), default=0)
            for file in lone:
                head = partial(Head, folder / file.name, max(0, limit - spots), room)
                taken.append(await self._take(run, file, head))
                spots += taken[-1].reads
            made = await job.disk(_described, run, taken, spots, folder)
            return await self._publish(run, made, folder)

    @asynccontextmanager
    async def _working_on(self, run: Run) -> AsyncIterator[Path]:
        job = self._job
        lock = job.folder.lock(f"make/{run.accession}")
        async with job.holding([lock], self._places, run.accession):
            with draft_folder(job.folder.state) as folder:
                yield folder

    def _room(self, run: Run, files: int) -> int | None:
        """What each file may take under --max-disk."""
        allowance = self._job.allowances.get(run.accession)
        return allowance.for_fastq // files if allowance else None

    async def _take(self, run: Run, file: File, new_head: NewHead) -> Taken:
        job, key = self._job, keys.file_key(run, file)
        head = await job.disk(new_head)
        check: str | None = ""
        if not head.is_done:
            check = await job.disk(self._from_whole, run, file, key, head)
        if is_fetched := check is None:
            if not self._online:
                why = f"{file.name} is missing or damaged; run `download` first"
                raise RunError(Cause.NOT_DOWNLOADED, why)
            head, has_md5 = await job.downloader.start_of(run, file, new_head)
            check = "md5" if has_md5 else _STARTS if head.is_done else "size"
        return await job.disk(_taken, file, head, check or "", is_fetched)

    def _from_whole(self, run: Run, file: File | DeliveredFile, key: str, head: Head) -> str | None:
        """Fill `head` from a verified copy, and name its checks; None if there is none. Blocks."""
        folder, cache, name = self._job.folder, self._job.cache, file.name
        accepted, earlier = keys.accepted(key, self._job.settings), folder.record.files.get(name)
        known = folder.unchanged(name, accepted)
        if not known and file.md5 and not (earlier and earlier.temporary):
            checks = earlier.checks if earlier and earlier.key == key else ("md5",)
            known = folder.adopt(name, key, run.accession, file.size, file.md5, checks)
        if known:
            return _copy(head, folder.data / name, name, known.checks)
        for held in filter(cache.has, accepted) if cache else ():
            assert cache
            with cache.lock(held).held():
                if entry := cache.check(held):
                    return _copy(head, cache.path(held), name, entry.checks)
        return None

    def _cut(
        self, run: Run, whole: Delivery, key: str, folder: Path, staged: Path | None = None
    ) -> Delivery | None:
        """From a conversion that is `staged`, or is kept under `key`. Blocks."""
        taken, room = [], self._room(run, 1)
        for file in whole.files:
            head = Head(folder / file.name, run.first_reads, room, run.accession)
            if staged:
                head.copy(staged / file.name)
            elif not self._from_whole(run, file, keys.derived_file_key(key, file.name), head):
                return None
            if head.reads:  # a conversion makes no empty file
                taken.append(_taken(file, head, whole.check))
                room = room if room is None else room - head.output.size
        files = [one.file for one in taken]
        if [file.role for file in files] == ["unpaired"]:
            files = [replace(files[0], role="single")]
        check = _check(run, max((one.spot for one in taken), default=0), taken)
        flags = (*flags_of(run, tuple(files), folder), *whole.flags, Flag.FIRST_READS)
        return Delivery(run.accession, tuple(files), check, tuple(dict.fromkeys(flags)), "cut")

    async def _publish(self, run: Run, made: Delivery, folder: Path) -> Found:
        job, key = self._job, keys.conversion_key(run)
        made = await job.disk(beside_whole, job.folder, made, folder)
        await job.disk(derived_files.publish, job, key, made, folder, None)
        if (allowance := job.allowances.get(run.accession)) and made.origin != "converted":
            allowance.add_fastq(sum(file.size for file in made.files))
        return made, key


def _copy(head: Head, source: Path, name: str, checks: Sequence[str]) -> str:
    try:
        head.copy(source)
    except RunError as error:
        raise RunError(error.cause, f"{name}: {error}") from error
    return f"cut from a whole file that passed {', '.join(checks)}"


def _taken(file: File | DeliveredFile, head: Head, check: str, is_fetched: bool = False) -> Taken:
    md5 = head.output.finish()
    delivered = DeliveredFile(file.name, file.role, head.output.size, md5)
    return Taken(delivered, head.reads, head.spot, check, is_fetched)


def _described(run: Run, taken: list[Taken], spots: int, folder: Path) -> Delivery:
    by_name = {one.file.name: one for one in taken}
    files, flags = tuple(by_name[file.name].file for file in run.files), []
    if run.roles_need_reads:
        files = with_roles(files, folder)
        flags += [Flag.READS_NOT_TOLD_APART] * any(file.role == UNKNOWN for file in files)
    lanes = lanes_of({file.name: file.role for file in files}) or []
    in_step = all(len({by_name[name].reads for name in lane.values()}) == 1 for lane in lanes)
    flags += [Flag.OUT_OF_STEP] * (not in_step)
    check = _check(run, spots, taken, ", as many reads in each mate" * bool(lanes and in_step))
    is_fetched = any(one.is_fetched for one in taken)
    seen = (*flags_of(run, files, folder), *flags, Flag.FIRST_READS)
    return Delivery(run.accession, files, check, seen, "downloaded" if is_fetched else "cut")


def _check(run: Run, spots: int, taken: list[Taken], mates: str = "") -> str:
    if not spots:
        raise RunError(Cause.NO_FILES, f"it has no read in its first {run.first_reads:,} spots")
    sources = dict.fromkeys(one.check for one in taken if one.check)
    return "; ".join([f"first {spots:,} spots: FASTQ structure{mates}", *sources])
