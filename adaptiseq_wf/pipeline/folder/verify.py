"""Checking the files of an output folder again."""

from collections import Counter
from pathlib import Path

from msgspec.structs import asdict

from adaptiseq_wf.fastq.counts import count_reads
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.events import Listener, Notice, Planned
from adaptiseq_wf.model.flags import Flag, is_partial
from adaptiseq_wf.model.manifest import File
from adaptiseq_wf.model.results import (
    DeliveredFile,
    Delivery,
    Failure,
    Verification,
)
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.pipeline.folder.checksums import write_checksums
from adaptiseq_wf.pipeline.folder.read_counts import ReadCounts, is_countable
from adaptiseq_wf.pipeline.folder.status import existing_folder, folder_status
from adaptiseq_wf.pipeline.job import Job, together
from adaptiseq_wf.pipeline.make.content_checks import check_content
from adaptiseq_wf.pipeline.resolve.resolution import stored_resolution
from adaptiseq_wf.store import disk
from adaptiseq_wf.store.output_reader import OutputDirReader


class CountedVerification(Verification, frozen=True, kw_only=True):
    """What came of hashing a folder's deliveries and counting their reads."""

    reads: dict[str, int]  # by file name
    # By ID, what is wrong. The files are the archive's own, so a new download would not help.
    miscounted: dict[str, str]

    @property
    def ok(self) -> bool:
        return not (self.damaged or self.miscounted)


async def verify_folder(
    settings: Settings, listener: Listener, *, reads: bool = False
) -> Verification:
    """Hash every delivered file again. A damaged run moves to fail.log until it is mended.

    With `reads`, the reads of each sound FASTQ file are counted too.
    """
    async with Job(settings, listener) as job:
        reader = await job.disk(existing_folder, job.root)
        done = (one for one in map(reader.delivery, reader.ids) if one and one.files)
        runs = [one for one in done if reader.delivered_state(one.id) != "released"]
        # What was found before stays damage until it is mended.
        earlier = {one.id: one for one in reader.failures() if one.cause is Cause.CHANGED}
        others = (id for id in reader.ids if id not in earlier)
        former = [one for id in others for one in reader.other_formats(id)]
        files = list({f.name: (run, f) for run in former + runs for f in run.files}.values())
        size = sum(file.size for _, file in files)
        groups = sum(1 for run in runs if run.parts)
        job.emit(Planned(len(runs) - groups, len(files), size))
        left = Counter(run.id for run, _ in files)
        faults: dict[str, dict[str, str]] = {}
        counts: dict[str, int] = {}
        unreadable: dict[str, str] = {}
        waiting = iter(sorted(files, key=lambda pair: -pair[1].size))

        async def work() -> None:
            for run, file in waiting:
                if fault := await _fault(job, reader, file):
                    faults.setdefault(run.id, {})[file.name] = f"{file.name} {fault}"
                elif reads and is_countable(file):
                    try:
                        count = await job.disk(count_reads, reader.data / file.name)
                        counts[file.name] = count.reads
                    except RunError as error:
                        unreadable[run.id] = str(error)
                left[run.id] -= 1
                if not left[run.id] and run.id not in faults:
                    job.emit(run)

        async with together() as tasks:
            for _ in range(settings.cpus):
                tasks.create_task(work())

        damaged = [Failure(id, Cause.CHANGED, "; ".join(f.values())) for id, f in faults.items()]
        if damaged:  # so a sound folder need not be writable
            await job.open(any_layout=True)
            await job.disk(
                job.folder.distrust, [name for found in faults.values() for name in found]
            )
        await job.fail(damaged, overrule=True)
        if damaged:
            await job.disk(write_checksums, job.folder)
        for failure in earlier.values():
            job.emit(failure)
        merged = reader.merged_groups().keys()
        groups += len(merged & earlier.keys())
        now = await job.disk(folder_status, job.root)
        if pending := [run.id for run in (*now.partial, *now.waiting)]:
            job.emit(Notice(f"not delivered yet, so not checked: {first_few(pending, 6)}"))
        if partial := [run.id for run in runs if is_partial(run)]:
            job.emit(
                Notice(f"partial, so the archive's md5 does not apply: {first_few(partial, 6)}")
            )
        miscounted = await _miscounted(job, reader, runs, counts) if reads else {}
        result = await job.finish()
        found = Verification(
            output=result.output,
            runs=len(runs) + len(earlier) - groups,
            groups=groups,
            files=len(files),
            size=size,
            damaged=result.failed,
            notices=result.notices,
        )
        if not reads:
            return found
        return CountedVerification(
            **asdict(found),
            reads=dict(sorted(counts.items())),
            miscounted=dict(sorted((miscounted | unreadable).items())),
        )


async def _miscounted(
    job: Job, reader: OutputDirReader, runs: list[Delivery], reads: dict[str, int]
) -> dict[str, str]:
    counts = ReadCounts(runs, reads, await job.disk(stored_resolution, reader))
    counted = counts.counted.values()
    if others := [one.id for one in runs if not any(map(is_countable, one.files))]:
        job.emit(Notice(f"not FASTQ, so its reads were not counted: {first_few(others, 6)}"))
    if alone := [one.id for one in counted if not (counts.has_figure(one) or is_partial(one))]:
        job.emit(Notice(f"the archive has no count to compare: {first_few(alone, 6)}"))
    uneven = [one for one in counted if counts.uneven(one) and Flag.UNEVEN_MATES not in one.flags]
    if uneven:  # The flag keeps their files out of the paired rows of later samplesheets.
        await job.open(any_layout=True)
        flags = {one.id: (*one.flags, Flag.UNEVEN_MATES) for one in uneven}
        await job.disk(job.folder.log_flags, flags)
    return {
        one.id: why for one in counted if (why := counts.uneven(one) or counts.disagreement(one))
    }


async def _fault(job: Job, reader: OutputDirReader, file: DeliveredFile) -> str | None:
    path = reader.data / file.name
    file_stat = await job.disk(reader.file_stat, file.name)
    if file_stat is None:
        return "is gone"
    if file_stat.size != file.size:
        return f"has {file_stat.size} bytes, not {file.size}"
    known = reader.files.get(file.name)
    md5 = file.md5 or (known.md5 if known else "")  # under -k, the archive's
    if md5:
        found = await job.disk(_md5, path)
        return None if found == md5 else f"has md5 {found}, not {md5}"
    try:
        checks = await check_content(job, File(file.name, file.role, "", file.size), path)
    except RunError as error:
        return f"is damaged: {error}"
    job.emit(Notice(f"{file.name} has no checksum; it passed: {', '.join(checks)}"))
    return None


def _md5(path: Path) -> str:
    try:
        return disk.md5_of(path) or "unknown (it keeps changing)"
    except OSError as error:
        return f"unknown ({error.strerror})"
