"""An output folder as a reader sees it: no lock is taken and nothing is written."""

import hashlib
import os
import stat
from collections.abc import Iterable
from pathlib import Path

from adaptiseq_wf.model.results import Delivery
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.disk import FileStat, stat_of
from adaptiseq_wf.store.lock_dir import read_marker
from adaptiseq_wf.store.record import Done, Record, VerifiedFile

STATE = ".adaptiseq-wf"
# Snakemake deletes and remakes its outputs, so the workflow keeps ours here and links to them.
WORKFLOW_FILES = Path(".work", "files")


class OutputDirReader:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.state = root / STATE
        self.data = root / WORKFLOW_FILES if os.path.isdir(root / WORKFLOW_FILES) else root  # noqa: PTH112
        self.marker_path = self.state / "format.json"
        self.exists = read_marker(self.marker_path) is not None
        self.record = Record(self.state / "record.jsonl")
        if self.exists:
            self.record.catch_up()

    def file_stat(self, name: str) -> FileStat | None:
        """None unless `name` is a file, or a link to one."""
        path = f"{self.data}/{name}"  # a Path would cost more than the call
        try:
            info = os.lstat(path)
            linked = stat.S_ISLNK(info.st_mode) or info.st_nlink > 1
            if stat.S_ISLNK(info.st_mode):
                info = os.stat(path)  # noqa: PTH116
        except OSError:
            return None
        if not stat.S_ISREG(info.st_mode):
            return None
        # A shared file's ctime moves whenever another project links to it.
        return FileStat(info.st_size, info.st_mtime_ns, 0) if linked else stat_of(info)

    def unchanged(self, name: str, accepted: Iterable[str]) -> VerifiedFile | None:
        """The record of `name`, if it holds one of these contents and has not been touched."""
        known = self.record.files.get(name)
        return (
            known
            if known and known.key in accepted and known.file_stat == self.file_stat(name)
            else None
        )

    def made(self, output_key: str) -> Delivery | None:
        """What `output_key` came to, if all of it is still standing."""
        delivery = self.record.made.get(output_key)
        if delivery and all(
            self.unchanged(file.name, [keys.derived_file_key(output_key, file.name)])
            for file in delivery.files
        ):
            return delivery
        return None

    def has_made(self, output_key: str) -> bool:
        """Whether its files are there, though they may have been touched."""
        return output_key in self.record.made and self.is_whole(self.record.made[output_key])

    def is_whole(self, delivery: Delivery) -> bool:
        """Whether every file is there, with its size."""
        file_stats = ((self.file_stat(file.name), file.size) for file in delivery.files)
        return all(file_stat and file_stat.size == size for file_stat, size in file_stats)

    def done(self, id: str) -> Done | None:
        state = self.record.states.get(id)
        return state if isinstance(state, Done) else None

    def is_logged(self, id: str, output_key: str) -> bool:
        """Whether success.log has `id`, with the files that `output_key` names."""
        done = self.done(id)
        return done is not None and done.output_key == output_key

    def deliveries(self) -> dict[str, Delivery]:
        return {
            id: state.outcome
            for id, state in self.record.states.items()
            if isinstance(state, Done) and state.outcome.files and self.is_whole(state.outcome)
        }

    def is_ours(self, name: str) -> bool:
        """Whether the table or report `name` is there, and as we wrote it."""
        written = self.record.written.get(name)
        return written is not None and self.digest(name) in written.digests

    def digest(self, name: str) -> str | None:
        try:
            with (self.root / name).open("rb") as stream:
                return hashlib.file_digest(stream, "sha256").hexdigest()
        except OSError:
            return None
