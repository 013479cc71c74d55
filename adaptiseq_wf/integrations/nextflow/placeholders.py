"""How -resume finds the tasks of released reads in its cache. Every call blocks.

Nextflow hashes an input's path, size and time. So reads that will be released are emitted through
links, and in a later run a link gives way to a placeholder: a file of the same size and time that
takes no room and that nobody may read. Every channel is then as full as in the first run.

A placeholder is used only if nothing suggests that a task would read it; otherwise the reads are
fetched again. A task that was given one all the same fails the run, even if it could read it, as
root can, and its result is never used again.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import msgspec
from msgspec import Struct

from adaptiseq_wf.integrations.nextflow.fingerprint import REST, Fingerprint, Pipeline
from adaptiseq_wf.integrations.nextflow.finished import ReleaseInput, is_finished, result_paths
from adaptiseq_wf.integrations.nextflow.tables import Item, Tables
from adaptiseq_wf.integrations.nextflow.work_dir import Task, WorkDir
from adaptiseq_wf.model.errors import writing
from adaptiseq_wf.model.results import DeliveredFile, Delivery
from adaptiseq_wf.model.samples import local_deliveries
from adaptiseq_wf.pipeline.plan.units import Unit
from adaptiseq_wf.pipeline.queue import release
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.cache import Cache
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.output_reader import STATE
from adaptiseq_wf.system.drafts import replace_file, replacing

USED_BY = "nextflow"
LINKS = f"{STATE}/nextflow/reads"
_NEW_PIPELINE = "the pipeline or its parameters have changed, or it was started without -resume"
_BLOCKS = 64  # more than a file of holes takes for its own bookkeeping


class PipelineRun(Struct, frozen=True):
    """The run of the pipeline that is using the folder."""

    fingerprint: Fingerprint
    work_dir: str


class Released(Struct, frozen=True):
    file: DeliveredFile
    real_path: str  # by which tasks were given it
    modified: int


class ReleasedUnit(Struct, frozen=True):
    """What a unit's reads were, and what had been done with them, when they were released."""

    fingerprint: str
    items: list[Item]
    files: list[Released]
    has_results: bool
    readers: list[str]  # the folders of tasks that read them and led to the results


class Placeholders:
    def __init__(self, folder: OutputDir, tables: Tables) -> None:
        self._folder, self._tables = folder, tables
        self.state, self.links = (folder.root / LINKS).parent, folder.root / LINKS
        self._fingerprints: dict[str, Fingerprint] = {}

    def begin(self, pipeline: Pipeline, now: Fingerprint) -> None:
        for name in ("reads", "uses", "fingerprints"):
            with writing(self.state):
                (self.state / name).mkdir(parents=True, exist_ok=True)
        replace_file(self.state / "fingerprints" / keys.digest(now), msgspec.json.encode(now))
        replace_file(
            self.state / "run.json", msgspec.json.encode(PipelineRun(now, pipeline.work_dir))
        )

    def hand_over(self, unit: Unit) -> list[Item]:
        """Link the unit's reads. Fetched again, they get their old time, and tasks stay cached."""
        use = self._use(unit)
        times = {one.file: one.modified for one in use.files if one.file.md5} if use else {}
        for file in self._files(unit):
            path, link = self._folder.data / file.name, self.links / file.name
            # The time of a file in the cache is that of other projects' files too.
            if file in times and not path.is_symlink() and path.stat().st_nlink == 1:
                os.utime(path, ns=(times[file], times[file]))
                known = self._folder.record.files[file.name]
                self._folder.record_file(file.name, known.key, known.owner, known.md5, known.checks)
            with writing(link), replacing(link) as draft:
                draft.symlink_to(os.path.relpath(path, self.links))
        return self.items(unit)

    def release(self, unit: Unit, cache: Cache | None, sent: ReleaseInput) -> bool:
        """Whether its reads are gone, which they are once all its items have arrived."""
        links = {file: self.links / file.name for file in self._files(unit)}
        with self._folder.locked():
            if not (links and all(link.is_symlink() and link.exists() for link in links.values())):
                return True  # released already
            release_inputs = [*self.release_inputs(unit), sent]
            own = () if unit.id in unit.groups else unit.runs  # or they are in the merge
            local = self._tables.items(own, local_deliveries(own))
            if not is_finished(self.items(unit), local, release_inputs, self._work):
                replace_file(self._inputs_path(unit), msgspec.json.encode(release_inputs))
                return False
        results = [value for one in release_inputs for value in one.results]
        files = [Released(f, str(p.resolve()), p.stat().st_mtime_ns) for f, p in links.items()]
        paths = {one.real_path for one in files}
        made = result_paths(results)
        readers = [str(t.folder) for t in self._work.upstream(made) if paths & {*t.inputs}]
        has_results = bool({*results} - {*map(str, links.values())})
        key = keys.digest(self._run.fingerprint)
        use = ReleasedUnit(key, self.items(unit), files, has_results, readers)
        replace_file(self._use_path(unit), msgspec.json.encode(use))
        release.release(self._folder, cache, unit, USED_BY)
        for path in (*links.values(), self._inputs_path(unit)):
            path.unlink(missing_ok=True)
        return True

    def release_inputs(self, unit: Unit) -> list[ReleaseInput]:
        """What the release step has had of a unit that is still in use."""
        with suppress(FileNotFoundError):
            return msgspec.json.decode(
                self._inputs_path(unit).read_bytes(), type=list[ReleaseInput]
            )
        return []

    def place(self, units: Iterable[Unit]) -> dict[str, str]:
        """Put placeholders for the units that need no reads. Gives the others, and why not."""
        uses = {unit.id: (unit, use) for unit in units if (use := self._use(unit))}
        released = {one.real_path for _, use in uses.values() for one in use.files}
        needed = {}
        for id, (unit, use) in uses.items():
            if why := self._doubt(unit, use, released) or self._place(use):
                needed[id] = why
        return needed

    def misled(self, units: Iterable[Unit]) -> dict[str, str]:
        """The units whose placeholder was given to a task, each with the process."""
        found = {}
        for unit in units:
            use = self._use(unit)
            for one in use.files if use else ():
                tasks = self._given.get(str(self._real_links / one.file.name), [])
                if tasks and tasks[-1].started >= self._released_at(unit):
                    found[unit.id] = tasks[-1].process
        return found

    def forget(self, unit: Unit) -> None:
        """Its reads will get a new time, so that all its tasks run again."""
        self._use_path(unit).unlink(missing_ok=True)

    def is_used(self, unit: Unit) -> bool:
        return release.is_used(self._folder, unit, USED_BY) and self._use(unit) is not None

    def items(self, unit: Unit) -> list[Item]:
        return self._tables.items(unit.runs, self._deliveries(unit), self.links)

    def _doubt(self, unit: Unit, use: ReleasedUnit, released: set[str]) -> str:
        """Why a task may read the unit again."""
        if use.items != self.items(unit):
            return "their meta has changed"
        now, readers = self._run.fingerprint, self._readers(use)
        if key := keys.digest(now) != use.fingerprint and use.fingerprint:
            needing = self._work.upstream(task.folder for task in readers)
            harmless = self._processes - {now.declared(task.process) for task in needing}
            if changed := now.changes(self._fingerprint(key)) - harmless:
                return _NEW_PIPELINE if REST in changed else f"{min(changed)} has changed"
        if (use.has_results and not readers) or not all(map(self._work.task_of, use.readers)):
            return "their tasks have left the work folder"
        since = self._released_at(unit)
        for task in self._work.upstream(task.folder for task in readers):
            if task.started > since:
                return f"{task.process} has run again since their release"
            if task.folder.stat().st_mtime_ns > since:
                return f"results of {task.process} have left the work folder"
            for path in set(task.inputs) - released:
                if self._has_changed(path, since):
                    return f"{Path(path).name}, an input of {task.process}, has changed"
        return ""

    def _has_changed(self, path: str, since: int) -> bool:
        try:
            info = Path(path).stat()
        except OSError:
            return True
        # A file can be replaced by an older one. But publishing a task's file moves its ctime.
        return max(info.st_mtime_ns, 0 if self._work.task_of(path) else info.st_ctime_ns) > since

    def _readers(self, use: ReleasedUnit) -> list[Task]:
        """Those that led to the results, and each process's latest task that was given them."""
        given = (task for one in use.files for task in self._given.get(one.real_path, []))
        latest = {task.process: task for task in sorted(given, key=lambda task: task.started)}
        return [*latest.values(), *filter(None, map(self._work.task_of, use.readers))]

    def _place(self, use: ReleasedUnit) -> str:
        for one in use.files:
            path = self.links / one.file.name
            if not self._has_holes:
                return "this file system cannot hold files that take no room"
            with writing(path):
                with path.open("wb") as stream:
                    stream.truncate(one.file.size)
                os.utime(path, ns=(one.modified, one.modified))
                path.chmod(0)
            for task in self._given.get(one.real_path, []):
                _relink(task.folder, one.real_path, path)
        return ""

    @cached_property
    def _has_holes(self) -> bool:
        path = self.links / ".probe"
        with writing(path), path.open("wb") as stream:
            stream.truncate(4 * 512 * _BLOCKS)
            path.unlink()
            return os.fstat(stream.fileno()).st_blocks <= _BLOCKS

    def _deliveries(self, unit: Unit) -> dict[str, Delivery]:
        lines = filter(None, map(self._folder.done, unit.groups or unit.ids))
        return {line.outcome.id: line.outcome for line in lines}

    def _files(self, unit: Unit) -> list[DeliveredFile]:
        return [file for one in self._deliveries(unit).values() for file in one.files]

    def _use_path(self, unit: Unit) -> Path:
        return self.state / "uses" / f"{keys.digest(unit.id)}.json"

    def _inputs_path(self, unit: Unit) -> Path:
        return self.links / f".{keys.digest(unit.id)}.json"  # so it goes when the next run begins

    def _use(self, unit: Unit) -> ReleasedUnit | None:
        with suppress(FileNotFoundError, msgspec.MsgspecError):
            return msgspec.json.decode(self._use_path(unit).read_bytes(), type=ReleasedUnit)
        return None

    def _released_at(self, unit: Unit) -> int:
        return self._use_path(unit).stat().st_mtime_ns

    def _fingerprint(self, key: str) -> Fingerprint:
        if key not in self._fingerprints:
            data = (self.state / "fingerprints" / key).read_bytes()
            self._fingerprints[key] = msgspec.json.decode(data, type=Fingerprint)
        return self._fingerprints[key]

    @cached_property
    def _run(self) -> PipelineRun:
        return msgspec.json.decode((self.state / "run.json").read_bytes(), type=PipelineRun)

    @cached_property
    def _work(self) -> WorkDir:
        return WorkDir(Path(self._run.work_dir))

    @cached_property
    def _given(self) -> dict[str, list[Task]]:
        return self._work.by_input()

    @cached_property
    def _processes(self) -> set[str]:
        return {self._run.fingerprint.declared(task.process) for task in self._work.tasks()} - {""}

    @cached_property
    def _real_links(self) -> Path:
        return self.links.resolve()


def _relink(folder: Path, old: str, new: Path) -> None:
    """A task that passes reads on as an output is cached only while its link leads somewhere."""
    before = folder.stat()
    for link in folder.iterdir():
        if link.is_symlink() and str(link.readlink()) == old:
            with replacing(link) as draft:
                draft.symlink_to(new)
    os.utime(folder, ns=(before.st_atime_ns, before.st_mtime_ns))
