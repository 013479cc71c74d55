"""Brings a download's files into the folder: from where they lie, the cache or the archive."""

import os
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Literal

from adaptiseq_wf.fastq.roles import with_roles
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.interning import with_interned
from adaptiseq_wf.model.results import DeliveredFile, Delivery, Provenance
from adaptiseq_wf.model.spot import UNKNOWN
from adaptiseq_wf.pipeline.job import Job, together
from adaptiseq_wf.pipeline.make.alternatives import FlatQualities
from adaptiseq_wf.pipeline.make.content_checks import check_content
from adaptiseq_wf.pipeline.make.convert import flags_of
from adaptiseq_wf.pipeline.plan.allowance import Allowance
from adaptiseq_wf.pipeline.plan.on_disk import FileOnDisk, OnDisk, is_cached
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.cache import Cache, CacheEntry, LinkKind
from adaptiseq_wf.store.collect import clear
from adaptiseq_wf.store.locks import release_all, take_all
from adaptiseq_wf.store.outputs import Output, VerifiedFile
from adaptiseq_wf.transfer.part_meta import part_of, remove_partial

Origin = Literal["downloaded", "cache", "present"]
Fetched = tuple[VerifiedFile, Origin]
StartCheck = Callable[[bytes], Awaitable[bool]]  # True if a better copy may replace the file later


class SwitchedMeanwhile(Exception):
    """Another job has delivered NCBI's copy under the name of this file."""


async def download(
    job: Job, found: OnDisk, allowance: Allowance | None, early: StartCheck | None = None
) -> list[Fetched]:
    """Every file of a run. One that fails does not stop its mate, whose bytes will keep."""
    errors = []

    async def fetch(file: FileOnDisk) -> Fetched | None:
        try:
            return await _FileFetcher(job, found.output, file).fetch(allowance, early)
        except RunError as error:
            errors.append(error)
            return None

    async with together() as tasks:
        mates = [tasks.create_task(fetch(file)) for file in found.files[1:]]
        first = await fetch(found.files[0])
    if errors:
        raise max(errors, key=lambda error: isinstance(error, FlatQualities))
    return [file for file in (first, *(mate.result() for mate in mates)) if file]


def described(job: Job, found: OnDisk, fetched: Sequence[Fetched]) -> Delivery:
    """What a download came to. Blocks."""
    run, folder = found.run, job.folder.data
    files = tuple(
        DeliveredFile(
            known.name, file.listed.role, known.file_stat.size, known.md5 * (known.key == file.key)
        )
        for file, (known, _) in zip(found.files, fetched, strict=True)
    )
    unclear: tuple[str, ...] = ()
    if run.roles_need_reads:
        files = with_roles(run, files, folder)
        unclear = (Flag.READS_NOT_TOLD_APART,) * any(file.role == UNKNOWN for file in files)
    checks = {known.name: ", ".join(known.checks) for known, _ in fetched}
    if len(set(checks.values())) == 1:
        check = checks[files[0].name]
    else:
        check = "; ".join(f"{name}: {made}" for name, made in checks.items())
    origins = {origin for _, origin in fetched}
    order: tuple[Origin, ...] = ("downloaded", "cache", "present")
    origin = next(origin for origin in order if origin in origins)
    flags = flags_of(run, files, folder) + unclear
    earlier = job.folder.made(found.output.source or found.output) if origin == "present" else None
    provenance = earlier.provenance if earlier else Provenance.now()
    made = Delivery(run.accession, files, check, flags, origin, provenance=provenance)
    return with_interned(made, "provenance")


def is_checked(found: OnDisk, fetched: Sequence[Fetched]) -> bool:
    """False if an md5 was skipped."""
    return all(known.key == file.key for file, (known, _) in zip(found.files, fetched, strict=True))


class _FileFetcher:
    def __init__(self, job: Job, output: Output, found: FileOnDisk) -> None:
        self._job, self._folder, self._cache = job, job.folder, job.cache
        self._output, self._found, self._file = output.source or output, found, found.listed
        # An .sra that goes as soon as this job has converted it need not be copied from the cache.
        self._link = "symlink" if output.source and job.mode.converts else job.settings.link
        self._target = job.folder.data / self._file.name
        self._part = part_of(self._target)
        self._is_md5_skipped = job.settings.skip_md5 and bool(self._file.md5)
        self._may_be_replaced = False
        self._locks = [job.folder.lock(self._file.name)]
        if job.cache:
            self._locks.append(job.cache.lock(found.key))

    def _as_verified(self, key: str, md5: str, checks: tuple[str, ...]) -> VerifiedFile:
        return VerifiedFile(self._file.name, key, self._output.id, md5, checks)

    async def fetch(self, allowance: Allowance | None, early: StartCheck | None) -> Fetched:
        job, found, name = self._job, self._found, self._file.name
        if found.known and self._folder.files.get(name) == found.known:
            return found.known, "present"
        self._may_be_replaced = early is not None
        look = found.taken or found.cached or not job.mode.online
        while True:
            if look:
                async with job.holding(self._locks, job.hashing, name):
                    is_taken = os.path.lexists(self._target)  # What comes later is not judged yet.
                    if known := await self._adopt():
                        await job.disk(remove_partial, self._part)
                        return known, "present"
                    await job.disk(self._require_not_switched)
                    if known := await job.disk(self._from_cache):
                        return known, "cache"
                    if not job.mode.online:
                        why = f"{name} is missing or damaged; run `download` first"
                        raise RunError(Cause.NOT_DOWNLOADED, why)
                    if is_taken:
                        await job.disk(clear, job.holds, name)
            if known := await self._download(allowance, early):
                return known, "downloaded"
            look = True

    async def _adopt(self) -> VerifiedFile | None:
        """Take a right file that is there already, even under -k only after hashing it."""
        job, file, folder = self._job, self._file, self._folder
        known = await job.disk(self._recognise)
        earlier = folder.files.get(file.name)
        if known or file.md5 or (earlier and (earlier.md5 or earlier.key != self._found.key)):
            return known
        # With no checksum to go by, a file needs its size and a test of its content.
        file_stat = await job.disk(folder.file_stat, file.name)
        if file_stat is None or not file.size or file_stat.size != file.size:
            return None
        try:
            checks = await check_content(job, file, self._target)
        except RunError:
            return None
        if checks == ("size",) or await job.disk(folder.file_stat, file.name) != file_stat:
            return None
        return await job.disk(folder.record_found, self._as_verified(self._found.key, "", checks))

    def _recognise(self) -> VerifiedFile | None:
        folder, file, key = self._folder, self._file, self._found.key
        if not os.path.lexists(self._target):
            return None
        with folder.locked():
            earlier = folder.files.get(file.name)
        if known := folder.unchanged(file.name, keys.accepted(key, self._output.needs_md5)):
            return known
        same = earlier if earlier and earlier.key == key else None
        md5, checks = file.md5 or (same.md5 if same else ""), same.checks if same else ("md5",)
        return folder.adopt(self._as_verified(key, md5, checks), file.size) if md5 else None

    def _require_not_switched(self) -> None:
        run, folder = self._output.run, self._folder
        if run and folder.copy_of(run):
            chosen = self._job.output_for(run)
            if chosen.source and folder.state(chosen) == "ready":
                raise SwitchedMeanwhile

    def _from_cache(self) -> VerifiedFile | None:
        cache, key = self._cache, self._found.key
        if cache is None:
            return None
        # If our own copy has gone bad, the cache's may be the same decayed file.
        thorough = self._found.taken
        if entry := cache.check(key, thorough=thorough):
            return self._link_out(cache, key, entry)
        if self._is_md5_skipped:
            key = keys.unchecked(key)
            entry = cache.check(key, thorough=thorough)
        else:
            entry = cache.promote(key)
        return self._link_out(cache, key, entry) if entry else None

    async def _download(
        self, allowance: Allowance | None, early: StartCheck | None
    ) -> VerifiedFile | None:
        """None if another process is at work on the file, or has just finished it."""
        job, cache = self._job, self._cache
        key = keys.unchecked(self._found.key) if self._is_md5_skipped else self._found.key
        checks: tuple[str, ...] = ()
        allowance = None if self._file.size else allowance

        async def check(part: Path) -> None:
            nonlocal checks
            checks = await check_content(job, self._file, part)

        async def look(start: bytes, size: int) -> None:
            if allowance:
                allowance.add_download(size)
            if early:
                self._may_be_replaced = await early(start)

        try:
            async with job.downloader.turn(self._file, self._output.id) as turn:
                part = await job.disk(self._claim)
                if part is None:
                    return None
                arrival = await turn.fetch(part, check, look if early or allowance else None)
                # The archive's md5, if it gives one, has just been seen to be right or was skipped.
                md5 = self._file.md5 or arrival.md5
                if cache:
                    await arrival.move_to(cache.path(key))
                    return await job.disk(self._seal, cache, key, md5, checks)
                if os.path.lexists(self._target):
                    if known := await self._adopt():  # from a process that the lock did not stop
                        return known
                    await job.disk(clear, job.holds, self._file.name)
                file = self._as_verified(key, md5, checks)
                if self._may_be_replaced or _may_have_to_go(job, self._output):
                    await job.disk(self._folder.expect, file, part)
                await arrival.move_to(self._target)
                return await job.disk(self._folder.record_file, file)
        finally:  # This follows the turn, which saves the partial file for the next holder.
            release_all(self._locks)

    def _claim(self) -> Path | None:
        if not take_all(self._locks):
            return None
        if os.path.lexists(self._target) or is_cached(self._cache, self._found.key):
            return None
        return self._cache.prepare(self._found.key) if self._cache else self._part

    def _seal(self, cache: Cache, key: str, md5: str, checks: tuple[str, ...]) -> VerifiedFile:
        return self._link_out(cache, key, cache.seal(key, self._file.name, md5, checks))

    def _link_out(self, cache: Cache, key: str, entry: CacheEntry) -> VerifiedFile:
        remove_partial(self._part)  # of an attempt without the cache
        if os.path.lexists(self._target):
            if known := self._recognise():  # from a process that the lock did not stop
                return known
            clear(self._job.holds, self._file.name)
        file = self._as_verified(key, entry.md5, entry.checks)
        job, output, kind = self._job, self._output, self._link
        return link_out(job, output, cache, entry, file, kind, may_go=self._may_be_replaced)


def _may_have_to_go(job: Job, output: Output) -> bool:
    """Whether it matters, after a kill, that we put its files there. Recording that costs time."""
    return job.settings.database == "any" or not job.holds.is_kept(output)


def link_out(
    job: Job,
    output: Output,
    cache: Cache,
    entry: CacheEntry,
    file: VerifiedFile,
    kind: LinkKind | None,
    *,
    may_go: bool = False,
) -> VerifiedFile:
    """Put a sound entry of the cache under a name that is free. Blocks; its lock is held."""
    folder = job.folder
    inside = cache.root.is_relative_to(folder.real_root)  # The two can then be moved as one.
    may_go = may_go or _may_have_to_go(job, output)
    expect = partial(folder.expect, file, linked=True) if may_go else None
    cache.link(
        file.key, entry, folder.data / file.name, kind, relative=inside, before_rename=expect
    )
    return folder.record_file(file, linked=True)
