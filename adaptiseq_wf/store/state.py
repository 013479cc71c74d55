"""Whether an output is ready. No other module compares the keys or the stamps of files."""

import os
import stat
from abc import ABC, abstractmethod
from collections.abc import Iterable
from pathlib import Path
from typing import Literal

from msgspec.structs import replace

from adaptiseq_wf.model.flags import as_of_now
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import DeliveredFile, Delivery
from adaptiseq_wf.store.disk import FileStat, stat_of
from adaptiseq_wf.store.entries import Delivered
from adaptiseq_wf.store.outputs import Output, VerifiedFile, output_of
from adaptiseq_wf.store.record import Record, StoredOutput

# missing:  it was never made, or one of its files is gone or has another size or content
# changed:  its files have their sizes, but must be hashed before they are trusted
# touched:  only a ctime differs, as after chmod
# released: its files are gone because they were used, which is no fault
State = Literal["missing", "changed", "touched", "ready", "released"]
PRESENT = ("changed", "touched", "ready")

_WORST_FIRST: tuple[State, ...] = ("missing", "changed", "touched", "ready")


class OutputStates(ABC):
    data: Path  # the folder of the data files
    layout: str

    @property
    @abstractmethod
    def record(self) -> Record:
        """Only store/ may look into it."""

    @property
    @abstractmethod
    def read_by_rules(self) -> set[str]:
        """The IDs whose files a Snakemake pipeline has had, and so may have removed."""

    def state(self, output: Output) -> State:
        return self.stored_state(self.record.output(output.id, output.key), output.needs_md5)

    def delivered_state(self, id: str) -> State:
        """The state of the output that `id` was last delivered as."""
        return self.stored_state(self.record.delivered(id))

    def stored_state(self, stored: StoredOutput | None, needs_md5: bool = False) -> State:
        if not (stored and stored.delivery):
            return "missing"
        worst: State = "changed" if needs_md5 and not stored.checked else "ready"
        for file in stored.delivery.files:
            worst = min(worst, self._file_state(file, stored), key=_WORST_FIRST.index)
        outcome = self.record.outcomes.get(stored.id)
        if worst == "missing" and isinstance(outcome, Delivered) and outcome.key == stored.key:
            is_used = self.record.was_used(stored) or stored.id in self.read_by_rules
            is_gone = not all(self.file_stat(name) for name, _ in stored.files)
            return "released" if outcome.released or (is_used and is_gone) else worst
        return worst

    def _file_state(self, file: DeliveredFile, stored: StoredOutput) -> State:
        key = dict(stored.files).get(file.name)
        now, known = self.file_stat(file.name), self.record.files.get(file.name)
        if (
            not now
            or now.size != file.size
            or (known and known.key != key and not stored.has(known))
        ):
            return "missing"
        if not known or (stored.checked and known.key != key) or not is_same(known.file_stat, now):
            return "changed"
        return "ready" if known.file_stat == now else "touched"

    def has_changed_file(self, output: Output) -> bool:
        """Whether a file under one of its names is not as it was made, whatever others are gone."""
        stored = self.record.output(output.id, output.key)
        if not (stored and stored.delivery):
            return False
        there = (file for file in stored.delivery.files if self.file_stat(file.name))
        return any(self._file_state(file, stored) in ("missing", "changed") for file in there)

    def is_present(self, output: Output) -> bool:
        return self.state(output) in PRESENT

    def has(self, run: Run) -> bool:
        """Whether the files that `run` describes are there."""
        return self.is_present(self.output_for(run))

    def made(self, output: Output) -> Delivery | None:
        """What the output came to when it was last made, whether or not that is still there."""
        stored = self.record.output(output.id, output.key)
        if not (stored and (made := stored.delivery)):
            return None
        is_logged = self.record.delivered(output.id) is stored
        made = (is_logged and self.record.delivery(output.id)) or made
        flags = as_of_now(made.flags, output.run.flags) if output.run else made.flags
        return made if flags == made.flags else replace(made, flags=flags)

    def is_checked(self, output: Output) -> bool:
        """False if an md5 was skipped on its way."""
        stored = self.record.output(output.id, output.key)
        return stored is None or stored.checked

    def is_delivered(self, output: Output) -> bool:
        """Whether its ID was last delivered as this output."""
        stored = self.record.delivered(output.id)
        return stored is not None and stored.key == output.key

    def output_for(self, run: Run, *, needs_md5: bool = False) -> Output:
        """The output of `run`, or of NCBI's copy if that was delivered in place of ENA's FASTQ."""
        own, copy = output_of(run, needs_md5=needs_md5), self.copy_of(run)
        if not copy:
            return own
        other = output_of(copy, needs_md5=needs_md5)
        forms = (output_of(copy), output_of(copy.whole))
        is_made = any(self.is_delivered(form) or self.is_present(form) for form in forms)
        # One job of a workflow may fetch the copy's .sra, and leave its conversion to another.
        is_begun = self.layout == "workflow" and other.source and self.is_present(other.source)
        if other.source and self.made(other):  # A kill may have come as its files got their names.
            is_begun = is_begun or any(self.file_stat(f.name) for f in self.files_of(other.source))
        # A trial may have had the run's line since a step used the copy.
        is_used = not run.first_reads and self._was_used(other) and not self._was_used(own)
        if is_made or ((is_begun or is_used) and not self.is_present(own)):
            return replace(other, alternative=own)
        return replace(own, alternative=other)

    def _was_used(self, output: Output) -> bool:
        return (output.id, output.key) in self.record.used

    def as_delivered(self, run: Run) -> Run:
        return (run.accession in self.record.switched and self.output_for(run).run) or run

    def copy_of(self, run: Run) -> Run | None:
        """NCBI's copy of `run`, if it was ever turned to."""
        switch = self.record.switched.get(run.accession)
        if not switch or run.locked or run.source != "ena":
            return None
        if switch.names != tuple(file.name for file in run.files):
            return None
        about = {name: getattr(run, name) for name in ("asked", "geo_samples", "batch", "name")}
        copy = switch.run.with_first_reads(run.first_reads)
        return replace(copy, **about, flags=as_of_now(copy.flags, run.flags))

    def files_of(self, output: Output) -> list[VerifiedFile]:
        """The files of an output that are in the record, even if they have changed since."""
        stored = self.record.output(output.id, output.key)
        return self.stored_files(stored or StoredOutput(output.id, output.key, output.files))

    def stored_files(self, stored: StoredOutput) -> list[VerifiedFile]:
        known = (self.record.files.get(name) for name, _ in stored.files)
        return [file for file in known if file and stored.has(file)]

    def unchanged(self, name: str, accepted: Iterable[str]) -> VerifiedFile | None:
        """The record of `name`, if it holds one of these contents and has not been touched."""
        known = self.record.files.get(name)
        is_right = known and known.key in accepted and known.file_stat == self.file_stat(name)
        return known if is_right else None

    def file_stat(self, name: str) -> FileStat | None:
        """None unless `name` is a file, or a link to one."""
        return stamp_of(f"{self.data}/{name}")  # A Path would cost more than the call.


def stamp_of(path: str | Path) -> FileStat | None:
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


def is_same(then: FileStat, now: FileStat | None) -> bool:
    """The ctime is not compared, since chmod or a user's own hard link moves it."""
    return now is not None and (then.size, then.modified) == (now.size, now.modified)
