"""Reads that an interrupted start fetched only to be used, and a new request has no use for.

Every call blocks.
"""

from collections.abc import Callable
from pathlib import Path

from adaptiseq_wf.fastq import merge
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Delivery
from adaptiseq_wf.model.samples import is_local
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.make import derived_files
from adaptiseq_wf.pipeline.plan.units import Unit
from adaptiseq_wf.pipeline.queue import release
from adaptiseq_wf.pipeline.resolve.resolution import Resolution, stored_resolution
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.cache import Cache
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.record import Failed, Forgotten, Waiting


def clear_leftovers(
    folder: OutputDir,
    cache: Cache | None,
    resolution: Resolution,
    settings: Settings,
    is_in_use: Callable[[Run], bool] = lambda run: False,
) -> None:
    """Call it before `resolution` is stored, as only the last one tells how those reads came."""
    folder.catch_up()
    record = folder.record
    # A kill can come in the middle of a release.
    owners = filter(None, map(folder.done, {file.owner for file in record.files.values()}))
    came = record.removable | {line.outcome.id for line in owners if line.released}
    if not came:
        return
    earlier = {r.accession: r for r in stored_resolution(folder).runs if r.accession in came}
    came -= {id for id, run in earlier.items() if is_in_use(run)}
    now = {run.accession: keys.output_keys(run) for run in resolution.runs if run.accession in came}
    gone = {id: r for id, r in earlier.items() if id in came and now.get(id) != keys.output_keys(r)}
    for id in came & earlier.keys() & record.removable:
        _record_arrived(folder, earlier[id])
        _remove_stray_partials(folder, cache, earlier[id])
    by = settings.merge
    groups = merge.groups(resolution.runs + resolution.local, by) if by else {}
    for key, made in list(record.made.items()):
        parts = tuple(run.accession for run in groups.get(made.id, ()))
        is_wanted = made.parts == parts and gone.keys().isdisjoint(parts)
        if not (is_wanted or came.isdisjoint(made.parts)):
            _remove_merge(folder, cache, key, made, came)
    unused = sorted(record.removable & gone.keys())
    unused = [id for id in unused if not isinstance(record.states.get(id), Failed)]
    folder.commit([Waiting(id, removable=True) for id in unused])
    release.remove(folder, cache, Unit("", tuple(gone.values()), (), 0, 0, 0))
    folder.commit([Waiting(id) for id in unused])


def _record_arrived(folder: OutputDir, run: Run) -> None:
    """A kill can come between a file's getting its name and its entry in the record."""
    for file in run.files if run.convert or not run.first_reads else ():
        if file.md5 and file.name not in folder.record.files:
            key = keys.file_key(run, file)
            folder.adopt(file.name, key, run.accession, file.size, file.md5, ("md5",))
    key = keys.output_keys(run)[-1]
    if made := folder.record.made.get(key):
        for one in (one for one in made.files if one.name not in folder.record.files):
            derived_files.is_there(folder, key, made, one)


def _remove_stray_partials(folder: OutputDir, cache: Cache | None, run: Run) -> None:
    """Those that were begun with another cache, or with none, are never resumed."""
    state = folder.record.states.get(run.accession)
    if isinstance(state, Waiting) and state.files:
        part = state.files[0][2]
        other = Cache(Path(part).parents[1]) if part else None
        is_there = other is None or other.marker_path.exists()
        if is_there and (other and other.root) != (cache and cache.root):
            release.remove_partials(folder, other, [run])


def _remove_merge(
    folder: OutputDir, cache: Cache | None, key: str, made: Delivery, came: set[str]
) -> None:
    """Unless it is of other reads than those that `came`, or may be the only copy of a part."""
    lines = ((id, folder.done(id)) for id in made.parts)
    parts = [line.outcome if line else Delivery(id, (), "") for id, line in lines]
    others = (part for part in parts if part.id not in came and not is_local(part.id))
    if key != keys.merge_key(made.id, parts) or not all(map(folder.is_whole, others)):
        return
    known = filter(None, (folder.record.files.get(file.name) for file in made.files))
    files = [file for file in known if file.key == keys.derived_file_key(key, file.name)]
    folder.commit([Forgotten(made.id)] if folder.is_logged(made.id, key) else [])
    release.delete(folder, cache, files, {file.key for file in files})
