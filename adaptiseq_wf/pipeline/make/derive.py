"""The way of every output that we make ourselves: by conversion, cutting or merging.

Take its lock, look in the folder and the cache, produce a draft, then name and record its files.
"""

import asyncio
import os
from collections.abc import Awaitable, Callable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.flags import is_partial
from adaptiseq_wf.model.results import Delivery
from adaptiseq_wf.pipeline.job import Job
from adaptiseq_wf.pipeline.make.download import link_out
from adaptiseq_wf.store import disk, keys
from adaptiseq_wf.store.cache import PARTS, Cache
from adaptiseq_wf.store.collect import clear
from adaptiseq_wf.store.locks import release_all, take_all
from adaptiseq_wf.store.outputs import Output, VerifiedFile
from adaptiseq_wf.system.drafts import draft_folder

PREFIX = "partial_"


class Draft(Struct, frozen=True):
    """Checked files that do not have their names yet."""

    delivery: Delivery
    checked: bool = True  # False if they were made of a download whose md5 was skipped


Produce = Callable[
    [Path], Awaitable[Draft | None]
]  # It fills a folder, or gives None if it cannot.
Approve = Callable[[Delivery], Awaitable[None]]  # It sees the files before they get their names.


async def derive(
    job: Job,
    output: Output,
    places: asyncio.Semaphore,
    produce: Produce | None,
    approve: Approve | None = None,
) -> Delivery | None:
    """With nothing to `produce` it, only an output that was made before is found."""
    cache = job.cache if output.kind == "convert" else None
    locks = [job.folder.lock(f"make/{output.id}"), *([cache.lock(output.key)] if cache else [])]
    async with job.holding(locks, places, output.id):
        for found, holder in await job.disk(_earlier, job, output, cache):
            if approve:
                await approve(found.delivery)
            if await job.disk(_reuse, job, output, found, holder):
                return replace(found.delivery, origin="cache" if holder else "present")
        if produce is None:
            return None
        with draft_folder(cache.root / PARTS if cache else job.folder.state_dir) as folder:
            if (draft := await produce(folder)) is None:
                return None
            if approve:
                await approve(draft.delivery)
            return await job.disk(_publish, job, output, draft, folder, cache)


def cache_key(output: Output, *, checked: bool) -> str:
    return output.key if checked else keys.unchecked(output.key)


def _earlier(job: Job, output: Output, cache: Cache | None) -> list[tuple[Draft, Cache | None]]:
    """What the output came to before, in the folder and in the cache."""
    folder, found = job.folder, list[tuple[Draft, Cache | None]]()
    with folder.locked():
        made, checked = folder.made(output), folder.is_checked(output)
    is_there = made and all(folder.file_stat(file.name) for file in made.files)
    if made and is_there and (checked or not output.needs_md5):
        found.append((Draft(made, checked), None))
    for key in keys.accepted(output.key, output.needs_md5):
        if cache and (made := cache.conversion(key)):
            found.append((Draft(made, key == output.key), cache))
    return found


def _files(output: Output, draft: Draft) -> list[VerifiedFile]:
    key, made = cache_key(output, checked=draft.checked), draft.delivery
    return [
        VerifiedFile(f.name, keys.derived_file_key(key, f.name), made.id, f.md5, (made.check,))
        for f in made.files
    ]


def _record(job: Job, output: Output, draft: Draft) -> None:
    """This comes before the files get their names or enter the cache, so no kill hides them."""
    named = tuple((file.name, file.key) for file in _files(output, draft))
    job.folder.record_made(output, draft.delivery, named, checked=draft.checked)


def _is_there(job: Job, file: VerifiedFile, made: Delivery) -> bool:
    folder = job.folder
    if (known := folder.unchanged(file.name, [file.key])) and known.md5 == file.md5:
        return True
    other = folder.files.get(file.name)
    if is_partial(made) and not (other and other.key == file.key):
        return False  # The whole file of a short run can have the same bytes.
    size = next(one.size for one in made.files if one.name == file.name)
    return folder.adopt(file, size) is not None


def _reuse(job: Job, output: Output, draft: Draft, cache: Cache | None) -> bool:
    """Check the files in the folder, and link from `cache` those that are not there."""
    if cache:
        _record(job, output, draft)
    for file in _files(output, draft):
        if _is_there(job, file, draft.delivery):
            continue
        if cache is None:
            return False
        with cache.lock(file.key).held():
            entry = cache.check(file.key, thorough=os.path.lexists(job.folder.data / file.name))
            if entry is None or entry.md5 != file.md5:
                return False
            clear(job.holds, file.name)
            link_out(job, output, cache, entry, file, job.settings.link)
    return True


def _publish(job: Job, output: Output, draft: Draft, folder: Path, cache: Cache | None) -> Delivery:
    for one in draft.delivery.files:
        disk.sync(folder / one.name)
    if cache:
        _record(job, output, draft)
        for file in _files(output, draft):
            with cache.lock(file.key).held():
                cache.prepare(file.key)
                (folder / file.name).replace(cache.path(file.key))
                cache.seal(file.key, file.name, file.md5, file.checks)
        stored = replace(draft.delivery, origin="present")
        cache.add_conversion(cache_key(output, checked=draft.checked), stored)
        if not _reuse(job, output, draft, cache):
            raise RunError(Cause.CONVERSION, "its files were pruned from the cache at once")
    elif is_partial(draft.delivery) and job.folder.layout == "flat":
        return _publish_beside_whole(job, output, draft, folder)
    else:
        _rename(job, output, draft, folder)
    return draft.delivery


def _rename(job: Job, output: Output, draft: Draft, drafts: Path) -> None:
    folder = job.folder
    _record(job, output, draft)
    for file in _files(output, draft):
        if not _is_there(job, file, draft.delivery):
            with folder.locked():
                clear(job.holds, file.name)
                folder.expect(file, drafts / file.name)
                (drafts / file.name).replace(folder.data / file.name)
                folder.record_file(file)


def _publish_beside_whole(job: Job, output: Output, draft: Draft, drafts: Path) -> Delivery:
    """A trial's files get a prefix if whole ones have their names, or are being downloaded.

    That is not so in a workflow, whose rules need the usual names and whose cache has the whole.
    """
    folder, made = job.folder, draft.delivery
    names = [file.name for file in made.files]
    locks = [folder.lock(name) for name in names]
    try:
        with folder.locked():
            taken = (name for name in names if os.path.lexists(folder.data / name))
            if not (take_all(locks) and all(map(folder.is_trial_file, taken))):
                for name in names:
                    (drafts / name).rename(drafts / f"{PREFIX}{name}")
                files = tuple(replace(file, name=PREFIX + file.name) for file in made.files)
                draft = Draft(replace(made, files=files))
            _rename(job, output, draft, drafts)
    finally:
        release_all(locks)
    return draft.delivery
