"""An output folder as a reader sees it: no lock is taken and nothing is written."""

import hashlib
import os
import stat
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path

from msgspec.structs import replace

from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.file_names import holds_reads
from adaptiseq_wf.model.flags import as_of_now
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import DeliveredFile, Delivery, Failure
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.disk import FileStat, stat_of
from adaptiseq_wf.store.lock_dir import Layout, read_marker
from adaptiseq_wf.store.record import Arrived, Done, Failed, Record, VerifiedFile

STATE = ".adaptiseq-wf"
FORMAT = 2
WORK = ".work"
USED = f"{WORK}/used.txt"  # the runs and merge groups that a pipeline's rules read


class OutputDirReader:
    def __init__(self, root: Path, layout: Layout = "flat") -> None:
        """`layout` is for a folder that has none yet."""
        self.root = root
        self.state = root / STATE
        self.marker_path = self.state / "format.json"
        self.marker = marker = read_marker(self.marker_path, FORMAT)
        self.record = Record(self.state / "record.jsonl")
        if marker:
            self.record.catch_up()
        self.layout: Layout = marker.layout if marker and marker.layout else layout
        if marker and marker.format == 1:  # which recorded neither the layout nor arrivals
            self.layout = "workflow" if (root / WORK / "files").is_dir() else "flat"
            for id in self.record.states if self.layout == "workflow" else ():
                if done := self.done(id):
                    self.record.arrived[id] = Arrived(id, done.output_key, "")
        if not self.record.files and self.layout == "flat":
            self.layout = layout
        # Snakemake deletes and remakes its outputs, so it gets links to files that it cannot see.
        self.data = root / WORK / "files" if self.layout == "workflow" else root
        self.reads = root / "fastq" if self.layout == "workflow" else root

    def require_layout(self, layout: Layout) -> None:
        """A workflow makes its folder cover its config alone, so it shares it with nobody."""
        if layout != self.layout:
            owner = "a Snakemake workflow" if self.layout == "workflow" else "the command"
            raise InputError(
                f"{self.root} is an output folder of {owner}; choose another folder. "
                "Give both the same cache, and nothing is downloaded twice"
            )

    @staticmethod
    def exists_at(root: Path) -> bool:
        return (root / STATE).exists()

    @cached_property
    def used(self) -> set[str]:
        path = self.root / USED
        ids = set(path.read_text().split()) if path.exists() else set()
        return ids.union(*(done.outcome.parts for id in ids if (done := self.done(id))))

    def is_released(self, done: Done) -> bool:
        """Whether its files were deleted after use, which is no fault."""
        id, files = done.outcome.id, done.outcome.files
        is_used = done.released or id in self.used or bool(self.record.used.get(id))
        return is_used and not all(self.file_stat(file.name) for file in files)

    def is_linked(self, name: str) -> bool:
        """Whether the user's way to the data file `name` is as we would make it."""
        link = f"{self.reads}/{name}"  # asked for every file at each start; a Path would be slow
        try:
            same = os.path.samefile(link, f"{self.data}/{name}")  # noqa: PTH121
        except OSError:
            return False
        return same and (self.layout == "flat" or os.path.islink(link))  # noqa: PTH114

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

    def failure(self, id: str) -> Failure | None:
        state = self.record.states.get(id)
        return state.outcome if isinstance(state, Failed) else None

    def is_logged(self, id: str, output_key: str) -> bool:
        """Whether success.log has `id`, with the files that `output_key` names."""
        done = self.done(id)
        return done is not None and done.output_key == output_key

    def as_delivered(self, run: Run) -> Run:
        """`run`, or NCBI's copy of it, if that was delivered in place of ENA's FASTQ."""
        switch = self.record.switched.get(run.accession)
        if not switch or run.source != "ena" or switch.names != tuple(f.name for f in run.files):
            return run
        better = switch.run.with_first_reads(run.first_reads)
        made = {keys.conversion_key(better), keys.conversion_key(better.whole)}
        made.update([keys.unchecked(key) for key in made])
        if any(self.is_logged(run.accession, key) or self.has_made(key) for key in made):
            about = {name: getattr(run, name) for name in ("asked", "geo_samples", "batch", "name")}
            return replace(better, **about, flags=as_of_now(better.flags, run.flags))
        return run

    def holds(self, run: Run) -> bool:
        """Whether the files that `run` describes were delivered, and are there."""
        id, key = run.accession, keys.output_keys(self.as_delivered(run))[-1]
        lines = [self.done(id), *self.record.former.get(id, {}).values()]
        return any(
            d and keys.plain(d.output_key) == key and self.is_whole(d.outcome) for d in lines
        )

    def superseded(self, *, intact: bool = True) -> Iterator[Done]:
        """Deliveries that a request in another format has taken the line of, but not the files."""
        for lines in self.record.former.values() if self.layout == "flat" else ():
            for line in lines.values():
                if all(self._has(line.outcome.id, file, intact) for file in line.outcome.files):
                    yield line

    def _has(self, owner: str, file: DeliveredFile, intact: bool) -> bool:
        known, file_stat = self.record.files.get(file.name), self.file_stat(file.name)
        if not (known and file_stat and known.owner == owner and file.md5 in ("", known.md5)):
            return False
        return not known.temporary and (known.file_stat == file_stat or not intact)

    def deliveries(self) -> dict[str, Delivery]:
        """The files that are there of each run, FASTQ if it has any, and of each current merge."""
        found = {
            line.outcome.id: line.outcome for line in self.superseded() if has_reads(line.outcome)
        }
        lines = [line for line in map(self.done, self.record.states) if line and line.outcome.files]
        for line in sorted(lines, key=lambda line: bool(line.outcome.parts)):
            one = line.outcome
            if self.layout == "workflow":
                is_there = all(self.is_linked(file.name) for file in one.files)
            elif one.parts:
                parts = [found.get(id) or self._released(id) for id in one.parts]
                is_there = self.is_whole(one) and keys.merge_key(one.id, parts) == line.output_key
            else:
                is_there = self.is_whole(one) and (has_reads(one) or one.id not in found)
            if is_there:
                found[one.id] = one
        return found

    def _released(self, id: str) -> Delivery:
        """A merge outlives its released parts."""
        line = self.done(id)
        return line.outcome if line and line.released else Delivery(id, (), "")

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


def has_reads(delivery: Delivery | None) -> bool:
    return delivery is not None and any(holds_reads(file.role) for file in delivery.files)
