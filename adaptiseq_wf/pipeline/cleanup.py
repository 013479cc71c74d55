"""Removing partial files, and having the store delete what nobody holds. Every call blocks."""

import os
from collections.abc import Iterable
from pathlib import Path

from adaptiseq_wf.store import collect as store
from adaptiseq_wf.store.cache import Cache
from adaptiseq_wf.store.disk import occupied
from adaptiseq_wf.store.holds import Holds
from adaptiseq_wf.store.locks import release_all, take_all
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.output_reader import OutputDirReader
from adaptiseq_wf.store.outputs import Files, Output
from adaptiseq_wf.transfer.part_meta import held_bytes, part_of, program_dir_of, remove_partial


def collect(folder: OutputDir, cache: Cache | None) -> None:
    store.collect(folder, cache, remove_partials)


def take_over(holds: Holds, outputs: Iterable[Output]) -> set[str]:
    """Of the reads that dead jobs fetched for a step, keep only those that these outputs need.

    Gives the IDs that had others.
    """
    folder = holds.folder
    wanted = {(one.id, one.key) for output in outputs for one in output.related()}
    for files, cache in holds.take_over(wanted):  # These would never be resumed.
        remove_partials(folder, store.cache_at(folder, cache), files)
    dropped = holds.due()
    collect(folder, holds.cache)
    return dropped


def part_path(reader: OutputDirReader, cache: Cache | None, name: str, key: str) -> Path:
    return cache.part(key) if cache else part_of(reader.data / name)


def partial_size(part: Path) -> int:
    """What a transfer has on disk: ours, recorded or not, and that of wget, axel or ascp."""
    paths = list(filter(os.path.lexists, (part, program_dir_of(part))))
    # The resume record counts too, since a file system may compress or report blocks late.
    return max(sum(map(occupied, paths)), held_bytes(part)) if paths else 0


def remove_partials(folder: OutputDir, cache: Cache | None, files: Files) -> None:
    """Those that another job is working on stay."""
    for name, key in files:
        part = part_path(folder, cache, name, key)
        if key and (os.path.lexists(part) or partial_size(part)):
            locks = [folder.lock(name), *([cache.lock(key)] if cache else [])]
            try:
                if take_all(locks):
                    remove_partial(part)
            finally:
                release_all(locks)
