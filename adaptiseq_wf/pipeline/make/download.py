"""One file's way into the output folder: from where it lies, the cache or the archive."""

import os
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.results import Delivery
from adaptiseq_wf.pipeline.job import Job
from adaptiseq_wf.pipeline.make.content_checks import check_content
from adaptiseq_wf.pipeline.plan.outputs import FilePlan, is_cached
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.cache import Cache, CacheEntry
from adaptiseq_wf.store.locks import release_all, take_all
from adaptiseq_wf.store.record import VerifiedFile
from adaptiseq_wf.transfer.part_meta import part_of, remove_partial

Origin = Literal["downloaded", "cache", "present"]
StartCheck = Callable[[bytes], Awaitable[None]]


class SwitchedMeanwhile(Exception):
    """Another job has delivered NCBI's copy under the name of this file."""

    def __init__(self, delivery: Delivery) -> None:
        self.delivery = delivery


class FileFetcher:
    """Brings one file.

    A `source` is an .sra that is wanted only to be converted; it is `passing` if this job does so.
    Conversion removes it if it was passing, or if the cache has it too.
    """

    def __init__(
        self, job: Job, owner: str, file_plan: FilePlan, *, passing: bool, source: bool
    ) -> None:
        self._job, self._folder, self._cache = job, job.folder, job.cache
        self._owner, self._file_plan, self._file = owner, file_plan, file_plan.file
        self._passing, self._source = passing, source
        self._target = job.folder.data / file_plan.file.name
        self._part = part_of(self._target)
        self._accepted = keys.accepted(file_plan.key, job.settings)
        self._skipped = job.settings.skip_md5 and bool(file_plan.file.md5)
        self._locks = [job.folder.lock(file_plan.file.name)]
        if job.cache:
            self._locks.append(job.cache.lock(file_plan.key))

    async def fetch(
        self, *, online: bool, early: StartCheck | None = None
    ) -> tuple[VerifiedFile, Origin]:
        job, file_plan = self._job, self._file_plan
        if file_plan.known and (self._source or not file_plan.known.temporary):
            return file_plan.known, "present"
        look = file_plan.taken or file_plan.cached or not online
        while True:
            if look:
                async with job.holding(self._locks, job.hashing, self._file.name):
                    is_taken = os.path.lexists(self._target)  # what comes later is not judged yet
                    if known := await self._adopt():
                        await job.disk(remove_partial, self._part)
                        return known, "present"
                    await job.disk(self._require_not_switched)
                    if known := await job.disk(self._from_cache):
                        return known, "cache"
                    if not online:
                        raise RunError(
                            Cause.NOT_DOWNLOADED,
                            f"{self._file.name} is missing or damaged; run `download` first",
                        )
                    if is_taken:
                        await job.disk(self._folder.clear, self._file.name)
            if known := await self._download(early):
                return known, "downloaded"
            look = True

    async def _adopt(self) -> VerifiedFile | None:
        """Take a right file that is there already, even under -k only after hashing it."""
        job, file, folder = self._job, self._file, self._folder
        known = await job.disk(self._recognise)
        earlier = folder.record.files.get(file.name)
        if known or file.md5 or (earlier and (earlier.md5 or earlier.key != self._file_plan.key)):
            return known
        # With no checksum to go by, it needs its size and a test of its content.
        file_stat = await job.disk(folder.file_stat, file.name)
        if file_stat is None or not file.size or file_stat.size != file.size:
            return None
        try:
            checks = await check_content(job, file, self._target)
        except RunError:
            return None
        if checks == ("size",) or await job.disk(folder.file_stat, file.name) != file_stat:
            return None
        return await job.disk(
            folder.record_file, file.name, self._file_plan.key, self._owner, "", checks
        )

    def _recognise(self) -> VerifiedFile | None:
        folder, file, key = self._folder, self._file, self._file_plan.key
        if not os.path.lexists(self._target):
            return None
        with folder.locked():
            earlier = folder.record.files.get(file.name)
        known = folder.unchanged(file.name, self._accepted)
        same = earlier if earlier and earlier.key == key else None
        md5 = file.md5 or (same.md5 if same else "")
        if known is None and md5:
            checks = same.checks if same else ("md5",)
            known = folder.adopt(file.name, key, self._owner, file.size, md5, checks)
        if known and known.temporary and not self._source:  # now it is asked for in its own right
            known = replace(known, temporary=False)
            folder.commit([known])
        return known

    def _require_not_switched(self) -> None:
        folder = self._folder
        switch, done = folder.record.switched.get(self._owner), folder.done(self._owner)
        if switch and done and self._file.name in switch.names:
            is_copy = done.output_key in keys.accepted(
                keys.conversion_key(switch.run), self._job.settings
            )
            if is_copy and folder.made(done.output_key):
                raise SwitchedMeanwhile(done.outcome)

    def _from_cache(self) -> VerifiedFile | None:
        cache, key = self._cache, self._file_plan.key
        if cache is None:
            return None
        # If our own copy has gone bad, the cache's may be the same decayed file.
        thorough = self._file_plan.taken
        if entry := cache.check(key, thorough=thorough):
            return self._link(cache, key, entry)
        if self._skipped:
            key = keys.unchecked(key)
            entry = cache.check(key, thorough=thorough)
        else:
            entry = cache.promote(key)
        return self._link(cache, key, entry) if entry else None

    async def _download(self, early: StartCheck | None) -> VerifiedFile | None:
        """None if another process is at work on the file, or has just finished it."""
        job = self._job
        key = keys.unchecked(self._file_plan.key) if self._skipped else self._file_plan.key
        checks: tuple[str, ...] = ()

        async def check(part: Path) -> None:
            nonlocal checks
            checks = await check_content(job, self._file, part)

        allowance = None if self._file.size else job.allowances.get(self._owner)

        async def look(start: bytes, size: int) -> None:
            if allowance:
                allowance.add_download(size)
            if early:
                await early(start)

        try:
            async with job.downloader.turn(self._file, self._owner) as turn:
                part = await job.disk(self._claim)
                if part is None:
                    return None
                arrival = await turn.fetch(part, check, look if early or allowance else None)
                if self._cache is None and os.path.lexists(self._target):
                    if known := await self._adopt():  # from a process that the lock did not stop
                        return known
                    await job.disk(self._folder.clear, self._file.name)
                # The archive's, if it gives one, has just been seen to be right, or was skipped.
                md5 = self._file.md5 or arrival.md5
                await arrival.move_to(self._cache.path(key) if self._cache else self._target)
                return await job.disk(self._publish, key, md5, checks)
        finally:  # after the turn, which saves the partial file for the next holder
            release_all(self._locks)

    def _claim(self) -> Path | None:
        if not take_all(self._locks):
            return None
        if os.path.lexists(self._target) or is_cached(self._cache, self._file_plan.key):
            return None
        if self._cache:
            return self._cache.prepare(self._file_plan.key)
        return self._part

    def _publish(self, key: str, md5: str, checks: tuple[str, ...]) -> VerifiedFile:
        name = self._file.name
        if self._cache:
            return self._link(self._cache, key, self._cache.seal(key, name, md5, checks))
        return self._folder.record_file(
            name, key, self._owner, md5, checks, temporary=self._passing
        )

    def _link(self, cache: Cache, key: str, entry: CacheEntry) -> VerifiedFile:
        job, name, owner = self._job, self._file.name, self._owner
        remove_partial(self._part)  # of an attempt without the cache
        if os.path.lexists(self._target):
            if known := self._recognise():  # from a process that the lock did not stop
                return known
            self._folder.clear(name)
        return link_out(
            job, cache, key, entry, name, owner, passing=self._passing, temporary=self._source
        )


def link_out(
    job: Job,
    cache: Cache,
    key: str,
    entry: CacheEntry,
    name: str,
    owner: str,
    *,
    passing: bool = False,
    temporary: bool = False,
) -> VerifiedFile:
    """Put a sound entry of the cache under a name that is free. Blocks; its lock is held."""
    folder = job.folder
    kind = "symlink" if passing else job.settings.link
    inside = cache.root.is_relative_to(folder.real_root)  # then the two can be moved as one
    cache.link(key, entry, folder.data / name, kind, relative=inside)
    return folder.record_file(
        name, key, owner, entry.md5, entry.checks, linked=True, temporary=temporary
    )
