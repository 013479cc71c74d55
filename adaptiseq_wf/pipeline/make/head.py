"""A run's first spots: from the start of its FASTQ, from its .sra, or from whole files at hand."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from adaptiseq_wf.fastq.counts import mates_of, uneven_mates
from adaptiseq_wf.fastq.head import Head
from adaptiseq_wf.fastq.roles import with_roles
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.file_names import holds_reads, is_fastq
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.manifest import File, Run
from adaptiseq_wf.model.results import DeliveredFile, Delivery, Provenance
from adaptiseq_wf.model.spot import UNKNOWN
from adaptiseq_wf.pipeline.job import Job, together
from adaptiseq_wf.pipeline.make.convert import convert_into, flags_of
from adaptiseq_wf.pipeline.make.derive import Draft, cache_key
from adaptiseq_wf.pipeline.plan.allowance import Allowance
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.outputs import Output, VerifiedFile, output_of

NewHead = Callable[[], Head]
Fill = Callable[[DeliveredFile, Head], object]  # It gives a false value if it lacks the file.

_MATES = ("R1", "R2")
_STARTS = "no md5, as only the start was fetched"


class Taken(Struct, frozen=True):
    """The first reads of one file."""

    file: DeliveredFile
    reads: int
    spot: int  # of the last
    check: str  # of the bytes that they came from
    is_fetched: bool = False


async def from_fastq(job: Job, run: Run, allowance: Allowance | None, folder: Path) -> Draft:
    """The spots that the files of mates lack are in that of unpaired reads."""
    if odd := [f.name for f in run.files if not (holds_reads(f.role) or is_fastq(f.name))]:
        raise RunError(Cause.NO_FILES, f"--first-reads works only on FASTQ, and {odd[0]} is not")
    lone = [file for file in run.files if file.role == "unpaired"]
    rest = [file for file in run.files if file.role != "unpaired"]
    share, limit = run.first_reads_of_lane, run.first_reads
    room = allowance.for_fastq // len(run.files) if allowance else None
    numbered = run.accession if lone and share == limit else ""

    async def take_mates(numbered: str) -> list[Taken]:
        async with together() as tasks:
            heads = {f: partial(Head, folder / f.name, share, room, numbered) for f in rest}
            taking = [tasks.create_task(_take(job, run, *pair)) for pair in heads.items()]
        return [task.result() for task in taking]

    taken = await take_mates(numbered)
    if numbered and not all(one.reads for one in taken):
        taken = await take_mates("")  # The first spots are all unpaired, so take the first pairs.
    if empty := [one.file.name for one in taken if one.file.role in _MATES and not one.reads]:
        raise RunError(Cause.NO_FILES, f"it has no read in {empty[0]}")
    spots = sum(one.reads for one in taken if one.file.role in ("R1", "single"))
    spots = spots or max((one.reads for one in taken), default=0)
    for file in lone:
        head = partial(Head, folder / file.name, max(0, limit - spots), room)
        taken.append(await _take(job, run, file, head))
        spots += taken[-1].reads
    return _counted(await job.disk(_described, run, taken, spots, folder), allowance)


async def from_conversion(
    job: Job, output: Output, allowance: Allowance | None, folder: Path
) -> Draft | None:
    """None unless the folder or the cache has the whole conversion."""
    assert output.run
    run, whole = output.run, output_of(output.run.whole)
    own_key = cache_key(whole, checked=job.folder.is_checked(whole))
    for key in keys.accepted(whole.key, output.needs_md5):

        def fill(file: DeliveredFile, head: Head, key: str = key) -> object:
            return _from_whole(job, run, file, keys.derived_file_key(key, file.name), head)

        made = job.folder.made(whole) if key == own_key else None
        if job.cache and not made:
            made = await job.disk(job.cache.conversion, key)
        if made and (cut := await job.disk(_cut, run, made, fill, folder, allowance)):
            return _counted(cut, allowance)
    return None


async def from_sra(
    job: Job, run: Run, sra: VerifiedFile, folder: Path, allowance: Allowance | None
) -> Delivery:
    staged = folder / ".converted"

    def fill(file: DeliveredFile, head: Head) -> bool:
        head.copy(staged / file.name)
        return True

    await job.disk(staged.mkdir)
    converted = await convert_into(job, run, sra, staged, allowance)
    made = await job.disk(_cut, run, converted, fill, folder, allowance)
    assert made
    return replace(made, origin="converted")


def _counted(made: Delivery, allowance: Allowance | None) -> Draft:
    if allowance:
        allowance.add_fastq(made.size)
    return Draft(made)


async def _take(job: Job, run: Run, file: File, new_head: NewHead) -> Taken:
    head = await job.disk(new_head)
    check: str | None = ""
    if not head.is_done:
        check = await job.disk(_from_whole, job, run, file, keys.file_key(run, file), head)
    if is_fetched := check is None:
        if not job.mode.online:
            why = f"{file.name} is missing or damaged; run `download` first"
            raise RunError(Cause.NOT_DOWNLOADED, why)
        head, has_md5 = await job.downloader.start_of(run, file, new_head)
        check = "md5" if has_md5 else _STARTS if head.is_done else "size"
    return await job.disk(_taken, file, head, check or "", is_fetched)


def _from_whole(job: Job, run: Run, file: File | DeliveredFile, key: str, head: Head) -> str | None:
    """Fill `head` from a verified copy, and name its checks; None if there is none. Blocks."""
    folder, cache, name = job.folder, job.cache, file.name
    accepted, earlier = keys.accepted(key, not job.settings.skip_md5), folder.files.get(name)
    known = folder.unchanged(name, accepted)
    if not known and file.md5 and not folder.is_trial_file(name):
        checks = earlier.checks if earlier and earlier.key == key else ("md5",)
        known = folder.adopt(VerifiedFile(name, key, run.accession, file.md5, checks), file.size)
    if known:
        with suppress(FileNotFoundError):  # Another command has just released it.
            return _copy(head, folder.data / name, name, known.checks)
    for held in filter(cache.has, accepted) if cache else ():
        assert cache
        with cache.lock(held).held():
            if entry := cache.check(held):
                return _copy(head, cache.path(held), name, entry.checks)
    return None


def _cut(
    run: Run, whole: Delivery, fill: Fill, folder: Path, allowance: Allowance | None
) -> Delivery | None:
    """The start of a conversion. Blocks."""
    taken, room = [], allowance.for_fastq if allowance else None
    for file in whole.files:
        # A BAM's reads have the submitter's names, which do not number the spots.
        numbered = "" if run.is_from_bam else run.accession
        head = Head(folder / file.name, run.first_reads, room, numbered)
        if not fill(file, head):
            return None
        if head.reads:  # A conversion makes no empty file.
            taken.append(_taken(file, head, whole.check))
            room = room if room is None else room - head.output.size
    files = [one.file for one in taken]
    if [file.role for file in files] == ["unpaired"]:
        files = [replace(files[0], role="single")]
    check = _check(run, max((one.spot for one in taken), default=0), taken)
    flags = (*flags_of(run, tuple(files), folder), *whole.flags, Flag.FIRST_READS)
    flags = tuple(dict.fromkeys(flags))
    return Delivery(run.accession, tuple(files), check, flags, "cut", provenance=whole.provenance)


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
        files = with_roles(run, files, folder)
        flags += [Flag.READS_NOT_TOLD_APART] * any(file.role == UNKNOWN for file in files)
    lanes = mates_of(files)
    in_step = not uneven_mates(files, {name: one.reads for name, one in by_name.items()})
    flags += [Flag.OUT_OF_STEP] * (not in_step)
    check = _check(run, spots, taken, ", as many reads in each mate" * bool(lanes and in_step))
    is_fetched = any(one.is_fetched for one in taken)
    seen = (*flags_of(run, files, folder), *flags, Flag.FIRST_READS)
    made = Delivery(run.accession, files, check, seen, "downloaded" if is_fetched else "cut")
    return replace(made, provenance=Provenance.now())


def _check(run: Run, spots: int, taken: list[Taken], mates: str = "") -> str:
    if not spots:
        raise RunError(Cause.NO_FILES, f"it has no read in its first {run.first_reads:,} spots")
    sources = dict.fromkeys(one.check for one in taken if one.check)
    return "; ".join([f"first {spots:,} spots: FASTQ structure{mates}", *sources])
