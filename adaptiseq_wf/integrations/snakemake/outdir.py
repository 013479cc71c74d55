"""The workflow's output folder: where things lie, and the links that pipelines read.

Jobs deliver into a hidden folder that Snakemake knows nothing of, since it deletes a job's outputs
before the job and after a failure. The links in fastq/ lead to the same files.
"""

import os
import re
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from pathlib import Path

from adaptiseq_wf.model.errors import writing
from adaptiseq_wf.model.results import Failure
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.store.disk import move_aside
from adaptiseq_wf.store.output_reader import WORKFLOW_FILES, OutputDirReader
from adaptiseq_wf.store.record import Failed


def stem(name: str) -> str:
    """The run or merge group that a file is named after, if it is one that we name."""
    return re.sub(r"(_\d+)?\.fastq(\.[a-z0-9]+)?$|\.failed$", "", name)


class Outdir:
    def __init__(self, settings: Settings) -> None:
        self.root = Path(settings.output)
        self.fastq = self.root / "fastq"
        self.files = self.root / WORKFLOW_FILES
        self.work = self.files.parent
        self.attempts = self.work / "attempts"
        self.manifests = self.work / "manifests"
        self.answers = self.work / "answers.json"
        self._stores = [self.files, *([Path(settings.cache)] if settings.cache else [])]

    def last_attempt(self) -> int:
        """Each start of Snakemake that has work to do is an attempt, with logs of its own."""
        return max((int(path.name) for path in self.attempts.glob("[0-9]*")), default=0)

    def failures(self) -> list[Failure]:
        """The lines of fail.log, which the jobs keep true as they go."""
        states = OutputDirReader(self.root).record.states.values()
        return [state.outcome for state in states if isinstance(state, Failed)]

    def target(self, name: str) -> str:
        """What the link `name` is to hold. It is relative, so the folder can be moved."""
        return os.path.relpath((self.files / name).resolve(), self.fastq.resolve())

    def is_linked(self, name: str) -> bool:
        link = f"{self.fastq}/{name}"  # asked for every file at each start; a Path would be slow
        try:
            same = os.path.samefile(link, f"{self.files}/{name}")  # noqa: PTH121
        except OSError:
            return False
        return same and os.path.islink(link)  # noqa: PTH114

    def link(self, names: Iterable[str], notify: Callable[[str], None]) -> None:
        """Make the links that no rule has asked for."""
        missing = [name for name in names if not self.is_linked(name)]
        self.make_way(missing, notify)
        with writing(self.fastq):
            self.fastq.mkdir(exist_ok=True)
            for name in missing:
                with suppress(FileExistsError):  # a job of Snakemake's was quicker
                    (self.fastq / name).symlink_to(self.target(name))

    def make_way(self, names: Iterable[str], notify: Callable[[str], None]) -> None:
        """Free names that hold anything but the right link, before Snakemake deletes it."""
        for name in names:
            path = self.fastq / name
            with writing(path):
                if not os.path.lexists(path) or self.is_linked(name):
                    continue
                if self._is_ours(path):
                    path.unlink(missing_ok=True)
                else:
                    notify(f"{path} is not our link; it is kept as {move_aside(path).name}")

    def keep_only(self, names: Collection[str]) -> None:
        """Remove our other links and merged files. What a user made or changed stays."""
        self._unlink(path for path in self.fastq.glob("*") if path.name not in names)
        reader = OutputDirReader(self.root)
        for name, known in reader.record.files.items():
            if name not in names and not known.link and reader.unchanged(name, [known.key]):
                with writing(self.files / name):
                    (self.files / name).unlink()

    def unlink_dangling(self) -> None:
        """Or else a job would revive them, and Snakemake warn of outputs that it did not make."""
        self._unlink(path for path in self.fastq.glob("*") if not path.exists())

    def _unlink(self, paths: Iterable[Path]) -> None:
        for path in filter(self._is_ours, paths):
            with writing(path):
                path.unlink(missing_ok=True)

    def _is_ours(self, path: Path) -> bool:
        if not path.is_symlink():
            return False
        target = Path(os.path.realpath(path))
        # A link that a user made to our files under a name of their own is theirs.
        known = os.path.lexists(self.files / path.name)
        if known and target == Path(os.path.realpath(self.files / path.name)):
            return True
        inside = any(target.is_relative_to(store.resolve()) for store in self._stores)
        return inside and (known or not target.exists())
