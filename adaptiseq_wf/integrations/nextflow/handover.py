"""What a pipeline was given of each unit, and what its release step got back. Every call blocks."""

import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec import Struct

from adaptiseq_wf.integrations.nextflow.items import Item
from adaptiseq_wf.integrations.nextflow.tables import Tables
from adaptiseq_wf.model.errors import writing
from adaptiseq_wf.model.results import DeliveredFile, Delivery
from adaptiseq_wf.model.samples import local_deliveries
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.plan.units import Unit, reads_of
from adaptiseq_wf.store import keys, uses
from adaptiseq_wf.store.holds import Holds
from adaptiseq_wf.system.drafts import replace_file


class Start(Struct, frozen=True):
    """One start of a pipeline. To the record, each start is a step of its own, named by `key`."""

    task: str = ""
    release_steps: list[str] = []  # by their full names
    resume: bool = False
    key: str = msgspec.field(default_factory=lambda: f"nextflow {os.urandom(8).hex()}")


class Returned(Struct):
    """An item that reached a release step."""

    start: str  # its key
    step: str
    names: list[str]  # the runs that its meta names, or else its sample
    encoded: str  # "" if the item cannot be stored
    paths: list[str]
    stamp: str | None = None


class Handover(Struct):
    start: Start
    items: list[Item]
    times: list[tuple[DeliveredFile, int]]
    returned: list[Returned] = []

    @property
    def is_complete(self) -> bool:
        """Whether every item has come back. A sample's name will do if it has only one item."""
        names = {name for one in self.returned for name in one.names}
        if len(self.items) == 1:
            return bool(names)
        return all(names.intersection(item.meta["run"].split(";")) for item in self.items)


class Handovers:
    def __init__(self, holds: Holds, tables: Tables, settings: Settings) -> None:
        self._holds, self._folder = holds, holds.folder
        self._tables, self._settings = tables, settings
        self._path = holds.folder.state_dir / "nextflow" / "handovers"

    def give(self, unit: Unit, start: Start) -> list[Item]:
        """Note that the pipeline gets the unit, whose earlier results then no longer count."""
        earlier, items = self.load(unit), self._items(unit)
        if earlier and earlier.start == start:  # Nextflow has retried the task
            return items
        old_times, times = dict(earlier.times if earlier else ()), []
        for file in (file for one in self._deliveries(unit).values() for file in one.files):
            if file.md5 and file in old_times:
                self._set_time(file.name, old_times[file])
            times.append((file, (self._folder.data / file.name).stat().st_mtime_ns))
        self._save(unit, Handover(start, items, times))
        return items

    def take_back(self, unit: Unit, item: Returned) -> bool:
        """Whether all the unit's items are back, so that its reads may go."""
        item.stamp = _stamp(item.paths)
        with self._folder.locked():
            handover, given = self.load(unit), self._given(unit)
            if not (handover and handover.start.key == item.start):
                return False
            if item not in handover.returned:
                handover.returned.append(item)
                self._save(unit, handover)
            if handover.is_complete and uses.is_begun(self._holds, given):
                uses.succeed(self._holds, given, item.start, releases=True)
            return uses.has_succeeded(self._folder, given, item.start)

    def skip(self, unit: Unit, start: Start) -> list[Returned]:
        """Skip the unit if its stored items still count, and give those."""
        handover = self.load(unit) if start.task and start.resume else None
        if not (handover and handover.is_complete and handover.start.task == start.task):
            return []
        given, key = self._given(unit), handover.start.key
        is_current = [one.meta for one in handover.items] == [one.meta for one in self._items(unit)]
        is_intact = all(
            one.encoded
            and one.step in start.release_steps
            and one.stamp
            and one.stamp == _stamp(one.paths)
            for one in handover.returned
        )
        if not (is_current and is_intact and uses.has_succeeded(self._folder, given, key)):
            return []
        uses.restore(self._holds, given, key, releases=True)
        return handover.returned

    def withdraw_results(self, units: Iterable[Unit]) -> None:
        """For a start that releases nothing, and so does not tell us what it makes of the reads."""
        for unit in units if self._path.exists() else ():
            if (handover := self.load(unit)) and handover.returned:
                handover.returned = []
                self._save(unit, handover)

    def load(self, unit: Unit) -> Handover | None:
        with suppress(FileNotFoundError, msgspec.MsgspecError):
            return msgspec.json.decode(self._file(unit).read_bytes(), type=Handover)
        return None

    def _save(self, unit: Unit, handover: Handover) -> None:
        with writing(self._path):
            self._path.mkdir(parents=True, exist_ok=True)
        replace_file(self._file(unit), msgspec.json.encode(handover))

    def _file(self, unit: Unit) -> Path:
        return self._path / f"{keys.digest(unit.id)}.json"

    def _items(self, unit: Unit) -> list[Item]:
        return self._tables.items(unit.runs, self._deliveries(unit) | local_deliveries(unit.runs))

    def _deliveries(self, unit: Unit) -> dict[str, Delivery]:
        """Of the unit's merges if it has any, or else of its runs."""
        outputs = (one for one in self._given(unit).outputs if not (unit.groups and one.run))
        return {one.id: made for one in outputs if (made := self._folder.made(one))}

    def _given(self, unit: Unit) -> uses.Given:
        return reads_of(unit, self._folder, self._settings)

    def _set_time(self, name: str, modified: int) -> None:
        """Nextflow hashes a file's time. The old one keeps the tasks of these bytes cached."""
        path = self._folder.data / name
        info = path.lstat()
        # A file that is linked from a cache shares its time with other projects.
        if info.st_mtime_ns != modified and not path.is_symlink() and info.st_nlink == 1:
            os.utime(path, ns=(modified, modified))
            self._folder.record_file(self._folder.files[name])


def _stamp(paths: Iterable[str]) -> str | None:
    """Changes with any of these files or the files in these folders. None if one is missing."""
    files = (one for path in map(Path, paths) for one in (path, *sorted(path.rglob("*"))))
    try:
        stats = [(str(file), file.stat()) for file in files if not file.is_dir()]
    except OSError:
        return None
    return keys.digest([(name, info.st_size, info.st_mtime_ns) for name, info in stats])
