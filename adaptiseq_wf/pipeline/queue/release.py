"""Taking a unit's reads off the disk, after use or to make room. Every call blocks.

The logs change first and the record of the files last, so what a kill leaves is found again.
"""

import os
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from adaptiseq_wf.model.file_names import compression_of
from adaptiseq_wf.model.flags import lacks_reads
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.samples import is_local
from adaptiseq_wf.pipeline.plan.outputs import partial_size
from adaptiseq_wf.pipeline.plan.units import SLACK, Unit
from adaptiseq_wf.store import disk, keys
from adaptiseq_wf.store.cache import Cache
from adaptiseq_wf.store.locks import release_all, take_all
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.output_reader import OutputDirReader
from adaptiseq_wf.store.prune import let_go
from adaptiseq_wf.store.record import Done, Dropped, Entry, Used, VerifiedFile, Waiting
from adaptiseq_wf.transfer.part_meta import part_of, remove_partial

Owned = dict[str, list[VerifiedFile]]


def is_used(reader: OutputDirReader, unit: Unit, used_by: str) -> bool:
    """Whether `used_by` has finished with just these reads."""
    key, used = _use_key(unit, used_by), reader.record.used
    return all(used.get(id) == key for id in unit.ids or [unit.id]) and all(
        map(reader.done, unit.ids)
    )


def restore_lines(folder: OutputDir, unit: Unit, used_by: str) -> None:
    """Another request may have withdrawn the lines of reads that `used_by` has finished with."""
    key, record = _use_key(unit, used_by), folder.record
    if all(record.used.get(id) == key and id in record.released for id in unit.ids):
        lines = (record.released[id] for id in unit.ids)
        folder.commit(
            [one for one in lines if not folder.is_logged(one.outcome.id, one.output_key)]
        )


def is_in_place(reader: OutputDirReader, unit: Unit) -> bool:
    merges = map(reader.done, unit.groups)
    return all(map(reader.holds, unit.fetched)) and all(
        line and reader.is_whole(line.outcome) for line in merges
    )


def use_entries(unit: Unit, used_by: str) -> list[Entry]:
    """What the record is to say once `used_by` has finished; with "", that nothing has."""
    key = used_by and _use_key(unit, used_by)
    return [Used(id, key) for id in unit.ids or [unit.id]]


def _use_key(unit: Unit, used_by: str) -> str:
    contents = sorted(keys.output_keys(run)[-1] for run in unit.fetched)
    local = sorted(run.accession for run in unit.runs if is_local(run.accession))
    return keys.digest(used_by, unit.id, unit.groups, contents, local)


def release(folder: OutputDir, cache: Cache | None, unit: Unit, used_by: str = "") -> None:
    """Delete reads that have been used. Their lines stay in success.log, and say so."""
    with folder.locked():
        lines = filter(None, map(folder.done, unit.ids))
        entries: list[Entry] = [replace(line, released=True) for line in lines if not line.released]
        folder.commit(entries + (use_entries(unit, used_by) if used_by else []))
    remove(folder, cache, unit)


def discard(folder: OutputDir, cache: Cache | None, unit: Unit) -> None:
    """Delete reads that have not been used. Those that had arrived wait for their turn again."""
    with folder.locked():
        lines = filter(None, map(folder.done, unit.ids))
        folder.commit([Waiting(line.outcome.id) for line in lines if not line.released])
    remove(folder, cache, unit)


def held(reader: OutputDirReader, cache: Cache | None, units: Iterable[Unit]) -> dict[str, int]:
    """The bytes that each unit has on disk, in the folder and the cache."""
    owned, sizes = _by_owner(reader), {}
    for unit in units:
        files = _files(reader, unit, owned)
        paths = [reader.data / file.name for file in files]
        paths += (cache.path(key) for key in _cache_keys(reader, unit, files) if cache)
        paths += (c.path(f.key) for f in files if (c := _former_cache(reader, cache, f)))
        found = {}
        for path in paths:
            with suppress(OSError):
                info = path.lstat()
                found[info.st_dev, info.st_ino] = max(info.st_size, 512 * info.st_blocks)
        partial = (partial_size(part) for _, _, part in _parts(reader, cache, _forms(reader, unit)))
        sizes[unit.id] = sum(found.values()) + sum(size + SLACK for size in partial if size)
    return sizes


def remove(folder: OutputDir, cache: Cache | None, unit: Unit) -> None:
    """Delete its files. The logs are the caller's business."""
    with folder.locked():
        needed = _needed_by_others(folder, unit)
        files = [f for f in _files(folder, unit, _by_owner(folder)) if f.name not in needed]
    remove_partials(folder, cache, _forms(folder, unit))
    delete(folder, cache, files, _cache_keys(folder, unit, files))


def delete(
    folder: OutputDir, cache: Cache | None, files: list[VerifiedFile], cached: set[str]
) -> None:
    folder.unlink_reads(file.name for file in files)
    for file in files:
        path = folder.data / file.name
        if _is_as_delivered(folder, file):
            path.unlink(missing_ok=True)
        elif os.path.lexists(path):
            folder.notify(f"{path} has been changed, so it is not deleted")
    remove_cached(folder, cache, cached)
    for file in files:
        remove_cached(folder, _former_cache(folder, cache, file), [file.key])
    folder.commit([Dropped(file.name) for file in files])


def remove_cached(folder: OutputDir, cache: Cache | None, cached: Iterable[str]) -> None:
    """The files of these keys, unless another project has had them."""
    if cache:
        is_private = cache.root.is_relative_to(folder.real_root)
        for key in cached:
            let_go(cache, key, folder.data.resolve(), is_private=is_private)


def remove_partials(folder: OutputDir, cache: Cache | None, runs: Iterable[Run]) -> None:
    for name, key, part in _parts(folder, cache, runs):
        locks = [folder.lock(name), *([cache.lock(key)] if cache else [])]
        if os.path.lexists(part) or partial_size(part):
            try:
                if take_all(locks):  # or another job is at work on it
                    remove_partial(part)
            finally:
                release_all(locks)


def _former_cache(reader: OutputDirReader, cache: Cache | None, file: VerifiedFile) -> Cache | None:
    """The one that the file is a link into, if the request has named another since."""
    other = Cache((reader.data / file.link).parents[2]) if file.link else None
    is_former = other and not (cache and cache.root == other.root) and other.marker_path.exists()
    return other if is_former else None


def _is_as_delivered(folder: OutputDir, file: VerifiedFile) -> bool:
    """Not by the ctime, which a user's own hard link to the file moves."""
    now, then = folder.file_stat(file.name), file.file_stat
    if folder.is_our_link(file) or not now:
        return folder.is_our_link(file)
    if (now.size, now.modified) == (then.size, then.modified):
        return True
    return bool(file.md5) and disk.md5_of(folder.data / file.name) == file.md5


def _by_owner(reader: OutputDirReader) -> Owned:
    owned: Owned = defaultdict(list)
    for file in list(reader.record.files.values()):
        owned[file.owner].append(file)
    return owned


def _forms(reader: OutputDirReader, unit: Unit) -> list[Run]:
    """Its runs as they were resolved, and as NCBI's copies that stand in for any."""
    switches = (reader.record.switched.get(run.accession) for run in unit.fetched)
    runs = unit.fetched + [switch.run for switch in switches if switch]
    return [run for run in runs if run.convert or not run.first_reads]  # or no whole file is theirs


def _files(reader: OutputDirReader, unit: Unit, owned: Owned) -> list[VerifiedFile]:
    """Its data files, but none that an earlier request got in another format."""
    record, runs = reader.record, _forms(reader, unit)
    wanted = {keys.output_keys(run)[-1] for run in runs}
    other = {
        (file.name, file.size)
        for id in (run.accession for run in unit.fetched)
        for line in (reader.done(id), *record.former.get(id, {}).values())
        if line and not line.released and keys.plain(line.output_key) not in wanted
        for file in line.outcome.files
    }
    files = {file.name: file for run in unit.fetched for file in owned.get(run.accession, ())}
    files |= {file.name: file for id in unit.groups for file in _merged(unit, owned.get(id, []))}
    # Runs can share a file, which then has only one of them as its owner.
    files |= {f.name: record.files[f.name] for r in runs for f in r.files if f.name in record.files}
    # Beside a trial's files, which are all temporary, whole ones of an earlier request may lie.
    flags = {flag for run in unit.fetched for flag in run.flags}
    is_cut = any(run.first_reads for run in unit.fetched)
    cut = unit.ids if is_cut else [id for id in unit.groups if lacks_reads(id, flags)]
    other |= {(f.name, f.file_stat.size) for f in files.values() if f.owner in cut}
    return [f for f in files.values() if f.temporary or (f.name, f.file_stat.size) not in other]


def _merged(unit: Unit, files: list[VerifiedFile]) -> list[VerifiedFile]:
    """A group can also have a merge that is packed otherwise, or a whole one beside a trial's."""
    packings = {
        compression_of(f"x.{run.convert}" if run.convert else file.name)
        for run in unit.fetched
        for file in run.files
    }
    files = [file for file in files if not packings or compression_of(file.name) in packings]
    is_trial = any(run.first_reads for run in unit.runs) or any(file.temporary for file in files)
    return [file for file in files if file.temporary or not is_trial]


def _needed_by_others(reader: OutputDirReader, unit: Unit) -> set[str]:
    names: set[str] = set()
    ours = set(unit.ids)
    for id, state in reader.record.states.items():
        if id not in ours and isinstance(state, Done) and not state.released:
            names.update(file.name for file in state.outcome.files)
        elif id not in ours and isinstance(state, Waiting):
            names.update(name for name, _, _ in state.files)
    return names


def _cache_keys(reader: OutputDirReader, unit: Unit, files: list[VerifiedFile]) -> set[str]:
    """A conversion's .sra has left the folder, but not the cache."""
    sources = {keys.file_key(run, file) for run in _forms(reader, unit) for file in run.files}
    return {*sources, *map(keys.unchecked, sources), *(file.key for file in files)}


def _parts(
    reader: OutputDirReader, cache: Cache | None, runs: Iterable[Run]
) -> list[tuple[str, str, Path]]:
    named = [(f.name, keys.file_key(run, f)) for run in runs for f in run.files]
    return [
        (name, key, cache.part(key) if cache else part_of(reader.data / name))
        for name, key in named
    ]
