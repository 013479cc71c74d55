"""What --first-reads and --first-runs deliver takes no whole file's place, and goes when outdated.

Such files are recorded as temporary, and never enter a cache. All calls block.
"""

import os
from collections.abc import Iterable, Set
from pathlib import Path

from msgspec.structs import replace

from adaptiseq_wf.model.flags import is_partial
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Delivery
from adaptiseq_wf.pipeline.make.derived_files import is_there
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.record import Forgotten, Waiting

PREFIX = "partial_"


def beside_whole(folder: OutputDir, made: Delivery, staged: Path) -> Delivery:
    """Rename partial files in `staged` whose names other files have.

    A workflow's rules need the usual names, and its whole reads are safe in its cache.
    """

    def is_taken(name: str) -> bool:
        known = folder.record.files.get(name)
        return os.path.lexists(folder.data / name) and not (known and known.temporary)

    with folder.locked():
        is_free = not any(is_taken(file.name) for file in made.files)
    if is_free or folder.layout == "workflow" or not is_partial(made):
        return made
    for file in made.files:
        (staged / file.name).rename(staged / f"{PREFIX}{file.name}")
    return replace(made, files=tuple(replace(f, name=PREFIX + f.name) for f in made.files))


def remove_outdated(folder: OutputDir, runs: Iterable[Run], *, others: bool = False) -> None:
    """Remove the partial files that `runs` no longer ask for, and with `others` any other run's."""
    with folder.locked():
        partial = folder.record.partial
        wanted = dict.fromkeys(partial if others else (), "")
        for run in (run for run in runs if run.accession in partial):
            wanted[run.accession] = keys.output_keys(folder.as_delivered(run))[-1]
        gone = set()
        for key, made in _held(folder, wanted):
            if not made.parts and key != wanted[made.id]:
                gone.add(made.id)
                _remove(folder, key, made)
        if gone:
            remove_trial_merges(folder, gone)


def remove_trial_merges(folder: OutputDir, gone: Set[str] = frozenset()) -> None:
    """Remove those that have lost their line, or of which a part is `gone`."""
    with folder.locked():
        for key, made in _held(folder, folder.record.partial):
            is_coming = isinstance(folder.record.states.get(made.id), Waiting)
            is_current = is_coming or folder.is_logged(made.id, key)
            if made.parts and not (is_current and gone.isdisjoint(made.parts)):
                _remove(folder, key, made)


def _held(folder: OutputDir, ids: Iterable[str]) -> list[tuple[str, Delivery]]:
    record = folder.record
    found = ((key, record.made[key]) for id in ids for key in record.partial[id])
    return [
        (key, made) for key, made in found if is_partial(made) and _has_files(folder, key, made)
    ]


def _has_files(folder: OutputDir, key: str, made: Delivery) -> bool:
    """After a kill, one may be in place and not recorded yet."""
    return any(
        known.key == keys.derived_file_key(key, file.name)
        if (known := folder.record.files.get(file.name))
        else folder.file_stat(file.name)
        for file in made.files
    )


def _remove(folder: OutputDir, key: str, made: Delivery) -> None:
    if folder.is_logged(made.id, key):
        folder.commit([Forgotten(made.id) if made.parts else Waiting(made.id)])
    for file in made.files:
        if is_there(folder, key, made, file):
            folder.remove_temporary(file.name)
