"""The tasks in Nextflow's work folder, and the files that each was given. Every call blocks."""

import os
import re
import shlex
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

_WRAPPER = ".command.run"
_NAME = re.compile(r"^### name: '(?:[\w:]+:)?(\w+)", re.M)
_STAGING = re.compile(r"^nxf_stage\(\) \{$(.*?)^\}", re.M | re.S)
_COPYING = re.compile(r"\b(?:ln|cp)(?: -\w+)* ((?:\\.|\S)+)")  # whatever the stageInMode


class Task(Struct, frozen=True):
    folder: Path
    process: str
    inputs: tuple[str, ...]  # with their links resolved
    started: int  # ns


class WorkDir:
    def __init__(self, root: Path) -> None:
        self._root = root.resolve()
        self._tasks: dict[Path, Task | None] = {}

    def tasks(self) -> list[Task]:
        return list(filter(None, map(self.task_of, self._root.glob("[0-9a-f][0-9a-f]/*"))))

    def by_input(self) -> dict[str, list[Task]]:
        """The tasks that were given each file, the oldest first."""
        found = defaultdict(list)
        for task in sorted(self.tasks(), key=lambda task: task.started):
            for path in task.inputs:
                found[path].append(task)
        return found

    def task_of(self, path: str | Path) -> Task | None:
        """The task in whose folder `path` lies."""
        if not Path(path).is_relative_to(self._root):
            return None
        folder = self._root.joinpath(*Path(path).relative_to(self._root).parts[:2])
        if folder not in self._tasks:
            self._tasks[folder] = _read(folder)
        return self._tasks[folder]

    def upstream(
        self, paths: Iterable[str | Path], until: Set[str] = frozenset()
    ) -> Iterator[Task]:
        """The tasks that made these files, those that made their inputs, and so on.

        The way back ends at a task that was given one of `until`.
        """
        waiting, seen = list(paths), set()
        while waiting:
            if (task := self.task_of(waiting.pop())) and task.folder not in seen:
                seen.add(task.folder)
                waiting += task.inputs if until.isdisjoint(task.inputs) else ()
                yield task


def _read(folder: Path) -> Task | None:
    try:
        text = (folder / _WRAPPER).read_text(errors="surrogateescape")
        started = (folder / _WRAPPER).stat().st_mtime_ns
    except OSError:  # it was never started, or is no task's folder
        return None
    name, staging, inputs = _NAME.search(text), _STAGING.search(text), []
    for word in _COPYING.findall(staging[1] if staging else ""):
        with suppress(ValueError):
            inputs.append(os.path.normpath(folder / shlex.split(word)[0]))
    return Task(folder, name[1] if name else "", tuple(inputs), started)
