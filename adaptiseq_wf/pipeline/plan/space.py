"""The sum of what a request needs, held against the free space before anything is fetched."""

import shutil
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from adaptiseq_wf.fastq.merge import group_of
from adaptiseq_wf.model.errors import DiskFullError
from adaptiseq_wf.model.events import Planned
from adaptiseq_wf.model.results import Estimate
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.plan.on_disk import OnDisk
from adaptiseq_wf.pipeline.plan.sizes import copies_from_cache, fastq_size, scratch_size
from adaptiseq_wf.report.quantities import size_text
from adaptiseq_wf.store.cache import Cache
from adaptiseq_wf.store.disk import has_reflinks, nearest
from adaptiseq_wf.store.output_reader import OutputDirReader

_USABLE = 0.95  # of the free space, as the tables and logs grow too
_CONVERSION_TIGHT = (
    "conversion may need more space than is free: the FASTQ comes beside its .sra or BAM, and an "
    "aligned run takes 14 times its .sra while it is converted (--scratch moves that)"
)
_MERGE_TIGHT = "merging may need more space than is free: as much again as the runs, which are kept"


class Space:
    def __init__(self, settings: Settings, reader: OutputDirReader, cache: Cache | None) -> None:
        self._settings, self._reader, self._by_content = settings, reader, cache is not None
        self._output = nearest(reader.data)
        self._store = nearest(cache.root) if cache else self._output
        self._apart = self._output.stat().st_dev != self._store.stat().st_dev
        self._copies = bool(cache) and copies_from_cache(settings)
        self._runs: set[str] = set()
        # Runs can share a file, which a cache knows by its key and a folder by its name.
        self._fetched: set[str] = set()
        self._copied_names: set[str] = set()
        self._files = self._size = self._present = self._cached = self._partial = 0
        self._absent_files = self._absent = self._converted = self._scratch = self._merged = 0
        self.measure()

    def measure(self) -> None:
        """Start from the present free space. What was added before must be on disk by now."""
        self._free = {place: _free(place) for place in (self._output, self._store)}
        self._written, self._copied, self._guessed = self._absent - self._partial, 0, 0

    def add(self, found: Iterable[OnDisk], *, converting: bool) -> None:
        for one in found:
            run = one.run
            self._runs.add(run.accession)
            self._files += len(run.files)
            self._size += run.download_size
            self._merged += self._to_merge(one)
            if one.at_hand == "cache":
                self._cached += run.download_size
                continue
            if one.ready or one.at_hand:
                self._present += run.download_size
                continue
            for file in one.files:
                size = run.wanted_of(file.listed)
                if file.present:
                    self._present += size
                    continue
                is_linked = not (run.convert or run.first_reads)
                if self._copies and is_linked and _is_new(file.listed.name, self._copied_names):
                    self._copied += size
                if file.cached:
                    self._cached += size
                elif _is_new(file.key if self._by_content else file.listed.name, self._fetched):
                    self._absent_files += 1
                    self._absent += size
                    self._guessed += size * bool(run.first_reads and not run.convert)
                    self._partial += min(file.held, size)
            if run.convert and converting:
                self._converted += fastq_size(run)
                self._scratch = max(self._scratch, scratch_size(run))

    def forget_files(self) -> None:
        """Runs that are added later share no file with those so far."""
        self._fetched.clear()
        self._copied_names.clear()

    def _to_merge(self, found: OnDisk) -> int:
        by, made = self._settings.merge, found.ready and self._reader.made(found.ready)
        if by is None or (made and self._reader.delivery(group_of(found.run, by))):
            return 0
        return made.size if made else fastq_size(found.run)

    @property
    def planned(self) -> Planned:
        return Planned(len(self._runs), self._absent_files, self._absent)

    @property
    def estimate(self) -> Estimate:
        return Estimate(
            runs=len(self._runs),
            files=self._files,
            size=self._size,
            present=self._present,
            cached=self._cached,
            partial=self._partial,
            needed=self._absent - self._partial,
            converted=self._converted,
            merged=self._merged,
            free=self._free[self._store] or 0,
        )

    def usable_limit(self, held: int) -> int:
        """--max-disk, or less if the disk has no more room beside the bytes that are `held`."""
        free = min(sys.maxsize if free is None else free for free in self._free.values())
        return min(self._settings.disk_limit or 0, max(1, int(_USABLE * free) + held))

    def check(self) -> None:
        """Refuse what is certain not to fit."""
        needed = self._absent - self._partial - self._written - self._guessed
        if self._apart:
            _require(self._store, needed, self._free[self._store])
            _require(self._output, self._copied, self._free[self._output])
        else:
            copied = self._copied if self._copied and not has_reflinks(self._output) else 0
            _require(self._store, needed + copied, self._free[self._store])

    def warnings(self) -> Iterator[str]:
        """What may not fit: conversion can only be guessed, and a group may yet be refused."""
        estimate, store, output = self.estimate, self._free[self._store], self._free[self._output]
        working = 0 if self._settings.scratch else self._scratch
        if self._converted and store is not None and self._converted + working > store:
            yield _CONVERSION_TIGHT
        first = 0 if self._apart else estimate.needed - self._written + self._converted
        if self._merged and output is not None and first + self._copied + self._merged > output:
            yield _MERGE_TIGHT


def _is_new(name: str, counted: set[str]) -> bool:
    new = name not in counted
    counted.add(name)
    return new


def require_room(place: Path, size: int) -> None:
    _require(place, size, _free(place))


def _require(place: Path, size: int, free: int | None) -> None:
    if free is not None and size > free:
        raise DiskFullError(
            f"the disk at {place} is too full: this request needs at least "
            f"{size_text(size)} of space, and {size_text(free)} is free. Partial data is "
            "kept, so free some space, or ask for fewer runs, and run the command again"
        )


def _free(place: Path) -> int | None:
    """None where the file system does not say, as many that are mounted through FUSE do not."""
    usage = shutil.disk_usage(place)
    return usage.free if usage.total else None
