"""The one place where delivered reads are deleted. Every call blocks.

The log changes first, then the files and last the record, so what a kill leaves is found again.
"""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from adaptiseq_wf.store import disk, keys
from adaptiseq_wf.store.cache import Cache
from adaptiseq_wf.store.entries import Collected, Delivered, Dropped, Entry, Forgotten, Waiting
from adaptiseq_wf.store.holds import Holds
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.outputs import Files, VerifiedFile, output_of
from adaptiseq_wf.store.prune import let_go
from adaptiseq_wf.store.record import StoredOutput
from adaptiseq_wf.store.state import is_same

RemovePartials = Callable[[OutputDir, Cache | None, Files], None]


class InUse(Exception):
    """Another job's step is reading the file under a name that we need."""

    def __init__(self, name: str, holder: str) -> None:
        self.name, self.holder = name, holder


def collect(folder: OutputDir, cache: Cache | None, remove_partials: RemovePartials) -> None:
    """Delete the unchanged files of the outputs whose holds have all ended."""
    if not folder.record.unheld:
        return
    with folder.locked():
        files = [(one, f) for one in folder.record.unheld for f in folder.stored_files(one)]
        due = {(one.id, one.key) for one in folder.record.unheld}
    # Hashing may take long, so it is done without the lock.
    hashed = {
        file: folder.file_stat(file.name) for one, file in files if _needs_hash(folder, one, file)
    }
    right = {f: stamp for f, stamp in hashed.items() if _has_its_md5(folder, f)}
    with folder.locked():
        outputs = [one for one in folder.record.unheld if (one.id, one.key) in due]
        folder.commit([entry for one in outputs for entry in _withdrawn(folder, one)])
        unwanted = {one: _unwanted(folder, one) for one in outputs}
        caches = {one: _caches(folder, cache, one) for one in outputs}
        own = ((one, file) for one in outputs for file in folder.stored_files(one))
        gone = {file.name: file for one, file in own if file.name in dict(unwanted[one])}
        for file in gone.values():
            _delete(folder, file, right.get(file) or file.file_stat)
        folder.commit([*map(Dropped, gone)])
        evicted = [one for one in outputs if one.ended and one.ended.evict]
    for one in (one for one in outputs if keys.is_download(one.key)):
        remove_partials(folder, cache_at(folder, one.cache), unwanted[one])
    for one in evicted:
        for other in caches[one]:
            _evict(folder, other, (key for _, key in unwanted[one]))
    with folder.locked():  # A new hold may have come and ended meanwhile.
        left = (folder.record.output(one.id, one.key) for one in outputs)
        over = (one for one in left if one and not _has_unwanted_files(folder, one))
        folder.commit([Collected(one.id, one.key) for one in over])


def _needs_hash(folder: OutputDir, stored: StoredOutput, file: VerifiedFile) -> bool:
    """An unused download with a new date may be a copy that the user has put there, so it stays."""
    now = folder.file_stat(file.name)
    may_go = not keys.is_download(stored.key) or bool(stored.ended and stored.ended.released)
    is_doubtful = now and now.size == file.file_stat.size and not is_same(file.file_stat, now)
    return bool(is_doubtful and may_go and file.md5) and not folder.is_our_link(file)


def _has_its_md5(folder: OutputDir, file: VerifiedFile) -> bool:
    with suppress(FileNotFoundError):  # Another job has just collected it.
        return disk.md5_of(folder.data / file.name) == file.md5
    return False


def _withdrawn(folder: OutputDir, stored: StoredOutput) -> list[Entry]:
    line = folder.record.outcomes.get(stored.id)
    if not (isinstance(line, Delivered) and line.key == stored.key) or line.released:
        return []
    if stored.ended and stored.ended.released:
        return [replace(line, released=True)]
    made = stored.delivery
    return [Forgotten(stored.id) if made and made.parts else Waiting(stored.id)]


def _unwanted(folder: OutputDir, stored: StoredOutput) -> Files:
    """Its files, but none that an output with a hold has too."""
    is_released = stored.ended is not None and stored.ended.released

    def is_wanted(file: tuple[str, str]) -> bool:
        others = (one for one in folder.record.naming(file[0]) if one.claims and file in one.files)
        # A release also takes a file that an unfinished download of the same run has named.
        return any(one.delivery or one.id != stored.id or not is_released for one in others)

    return tuple(file for file in stored.files if not is_wanted(file))


def _has_unwanted_files(folder: OutputDir, stored: StoredOutput) -> bool:
    names = dict(_unwanted(folder, stored)) if stored.ended else {}
    return any(file.name in names for file in folder.stored_files(stored))


def _delete(folder: OutputDir, file: VerifiedFile, stamp: disk.FileStat) -> None:
    path = folder.data / file.name
    _unlink_read(folder, file.name)
    now = folder.file_stat(file.name)
    if folder.is_our_link(file) or is_same(stamp, now):
        path.unlink(missing_ok=True)
    elif now and now.size == stamp.size:
        folder.notify(f"{path} has been changed or copied, so it is not deleted")
    elif os.path.lexists(path):
        folder.notify(f"{path} has been changed, so it is not deleted")


def _unlink_read(folder: OutputDir, name: str) -> None:
    """Remove a workflow's link to a data file. What a user put there stays."""
    link = folder.reads / name
    is_link = folder.layout == "workflow" and link.is_symlink()
    if is_link and (folder.is_linked(name) or not link.exists()):
        link.unlink(missing_ok=True)


def cache_at(folder: OutputDir, path: str | Path) -> Cache | None:
    cache = Cache(folder.root / path, folder.notify) if path else None
    return cache if cache and cache.marker_path.exists() else None


def _caches(folder: OutputDir, cache: Cache | None, stored: StoredOutput) -> list[Cache]:
    """The request may have named another cache since the output was made."""
    if not (stored.ended and stored.ended.evict):
        return []
    links = (folder.data.resolve() / file.link for file in folder.stored_files(stored) if file.link)
    paths: list[str | Path] = [stored.cache, *(link.parents[2] for link in links)]
    others = filter(None, (cache_at(folder, path) for path in paths))
    return [*{one.root: one for one in (*others, *filter(None, [cache]))}.values()]


def _evict(folder: OutputDir, cache: Cache, content: Iterable[str]) -> None:
    is_private = cache.root.is_relative_to(folder.real_root)
    for key in content:
        for form in keys.accepted(key, needs_md5=False):
            let_go(cache, form, folder.data.resolve(), is_private=is_private)


def reader_of(holds: Holds, name: str) -> str | None:
    """The other job whose step is reading the file `name`, if there is one."""
    folder = holds.folder
    with folder.locked():
        owners = folder.record.owners(folder.files[name]) if name in folder.files else []
        holders = (c.holder for stored in owners for c in stored.claims if c.purpose == "step")
        return next(filter(holds.is_alive, holders), None)


def clear(holds: Holds, name: str) -> None:
    """Free a data file's name. Only what we can bring back, and nobody changed, is deleted."""
    folder, path = holds.folder, holds.folder.data / name
    if not os.path.lexists(path):
        return
    with folder.locked():
        if holder := reader_of(holds, name):
            raise InUse(name, holder)
        known = folder.files.get(name)
        may_go = known is not None and _may_go(folder, known)
        owners = folder.record.owners(known) if known else []
        _forget_file(folder, name)
        if may_go:
            path.unlink()
        elif os.path.lexists(path):
            folder.move_aside(path, "is not the file that was asked for")
            holds.end_found(owners)


def _may_go(folder: OutputDir, known: VerifiedFile) -> bool:
    def is_replaceable(stored: StoredOutput) -> bool:
        switch = folder.record.switched.get(stored.id)
        is_copy = switch is not None and output_of(switch.run).key == stored.key
        is_unlisted_copy = is_copy and folder.record.delivered(stored.id) is not stored
        is_unkept = bool(stored.claims or stored.ended) and not stored.is_kept
        return is_unkept or stored.is_partial or is_unlisted_copy

    if folder.is_our_link(known):
        return True
    owners = folder.record.owners(known)
    is_ours = known.copied or (bool(owners) and all(map(is_replaceable, owners)))
    return is_ours and is_same(known.file_stat, folder.file_stat(known.name))


def _forget_file(folder: OutputDir, name: str) -> None:
    _unlink_read(folder, name)
    if name in folder.files:
        named = folder.record.naming(name)
        listed = (one.id for one in named if folder.record.delivered(one.id) is one)
        folder.commit(
            [Dropped(name), *(Waiting(id) for id in listed if not folder.is_released(id))]
        )


def rename(holds: Holds, name: str, new_name: str, key: str) -> None:
    """Give a data file another name and key, unless it has been touched or is in use."""
    folder = holds.folder
    known = folder.files.get(name)
    if not (known and folder.unchanged(name, [known.key])):
        return
    if reader_of(holds, name) or reader_of(holds, new_name):
        return
    clear(holds, new_name)
    _forget_file(folder, name)
    path = (folder.data / name).rename(folder.data / new_name)
    key = key if keys.plain(known.key) == known.key else keys.unchecked(key)
    folder.record_file(replace(known, name=new_name, key=key))
    if known.link:
        Cache.register(path)
    folder.notify(f"{name} is now called {new_name}, so that each run's name is its own")
