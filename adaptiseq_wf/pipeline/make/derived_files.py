"""Files that we make ourselves, by conversion or merging: staged, then published and recorded."""

import os
from pathlib import Path

from msgspec.structs import replace

from adaptiseq_wf.model.flags import is_partial
from adaptiseq_wf.model.results import DeliveredFile, Delivery
from adaptiseq_wf.pipeline.job import Job
from adaptiseq_wf.pipeline.make.download import link_out
from adaptiseq_wf.store import disk, keys
from adaptiseq_wf.store.cache import Cache
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.record import Made


def reuse(job: Job, output_key: str, cache: Cache | None) -> Delivery | None:
    """What `output_key` came to before, if the folder or the cache still has it. Blocks."""
    with job.folder.locked():
        made = job.folder.record.made.get(output_key)
    if made and all(is_there(job.folder, output_key, made, file) for file in made.files):
        return made
    made = cache.conversion(output_key) if cache else None
    if cache and made and _link_all(job, cache, output_key, made):
        return replace(made, origin="cache")
    return None


def publish(job: Job, output_key: str, made: Delivery, folder: Path, cache: Cache | None) -> bool:
    """Give the staged files their names. Blocks. False if the cache lost one meanwhile."""
    made = replace(made, origin="present")
    for file in made.files:
        disk.sync(folder / file.name)
    if cache:
        for file in made.files:
            key = keys.derived_file_key(output_key, file.name)
            with cache.lock(key).held():
                cache.prepare(key)
                (folder / file.name).replace(cache.path(key))
                cache.seal(key, file.name, file.md5, (made.check,))
        cache.add_conversion(output_key, made)
        return _link_all(job, cache, output_key, made)
    job.folder.commit([Made(output_key, made)])  # first, so that after a kill the files are known
    for file in made.files:
        if not is_there(job.folder, output_key, made, file):
            job.folder.clear(file.name)
            (folder / file.name).replace(job.folder.data / file.name)
            key = keys.derived_file_key(output_key, file.name)
            job.folder.record_file(
                file.name, key, made.id, file.md5, (made.check,), temporary=is_partial(made)
            )
    return True


def is_there(folder: OutputDir, output_key: str, made: Delivery, file: DeliveredFile) -> bool:
    key = keys.derived_file_key(output_key, file.name)
    known = folder.unchanged(file.name, [key])
    if known and known.md5 == file.md5:
        return True
    other = folder.record.files.get(file.name)
    if is_partial(made) and other and other.key != key:
        return False  # the whole file of a short run can have the same bytes
    known = folder.adopt(file.name, key, made.id, file.size, file.md5, (made.check,))
    if known and is_partial(made):
        folder.commit([replace(known, temporary=True)])
    return bool(known)


def _link_all(job: Job, cache: Cache, output_key: str, made: Delivery) -> bool:
    for file in made.files:
        if is_there(job.folder, output_key, made, file):
            continue
        key = keys.derived_file_key(output_key, file.name)
        with cache.lock(key).held():
            entry = cache.check(key, thorough=os.path.lexists(job.folder.data / file.name))
            if entry is None or entry.md5 != file.md5:
                return False
            job.folder.clear(file.name)
            link_out(job, cache, key, entry, file.name, made.id)
    job.folder.commit([Made(output_key, made)])
    return True
