"""An output folder as a reader sees it: no lock is taken and nothing is written."""

import hashlib
import os
import re
from collections.abc import Collection, Iterator, Mapping, Set
from functools import cached_property, partial
from pathlib import Path

from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.file_names import holds_reads
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Delivery, Failure
from adaptiseq_wf.store import keys, migrate
from adaptiseq_wf.store.entries import FOUND, Arrived, Delivered, Waiting
from adaptiseq_wf.store.journal import FORMAT, Journal
from adaptiseq_wf.store.lock_dir import Layout, read_marker
from adaptiseq_wf.store.outputs import Files, Output, VerifiedFile
from adaptiseq_wf.store.record import Record, StoredOutput
from adaptiseq_wf.store.state import PRESENT, OutputStates

STATE = ".adaptiseq-wf"
WORK = ".work"
USED = f"{WORK}/used.txt"  # the runs and merge groups that a pipeline's rules read


class OutputDirReader(OutputStates):
    def __init__(
        self, root: Path, layout: Layout = "flat", about: Collection[str] | None = None
    ) -> None:
        """`layout` is for a folder that has none yet.

        One job of a workflow says which IDs and file names it is `about`, and sees only what is
        tied to those.
        """
        self.root = root
        self.state_dir = root / STATE
        self.marker_path = self.state_dir / "format.json"
        self.marker = marker = read_marker(self.marker_path, FORMAT)
        found = (marker.layout or migrate.layout_of(root / WORK)) if marker else None
        convert = partial(migrate.record_of, marker=marker, layout=found)
        self._journal = Journal(self.state_dir / "record.jsonl", convert, about)
        if marker:
            self._journal.catch_up()
        is_used = self.files or found != "flat" or about is not None
        self.layout: Layout = found if found and is_used else layout
        # Snakemake deletes and remakes its outputs, so it gets links to files that it cannot see.
        self.data = root / WORK / "files" if self.layout == "workflow" else root
        self.reads = root / "fastq" if self.layout == "workflow" else root

    @property
    def record(self) -> Record:
        return self._journal.record

    def catch_up(self) -> None:
        """Learn what other processes have done meanwhile."""
        self._journal.catch_up()

    @property
    def is_scoped(self) -> bool:
        """Whether it sees only what one job is about."""
        return self._journal.scope is not None

    def widen(self) -> None:
        """Come to see the whole folder."""
        self._journal.widen()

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

    # What became of each ID

    @property
    def ids(self) -> Set[str]:
        """Those that are delivered, have failed or are waiting."""
        return self.record.outcomes.keys()

    @property
    def given_up(self) -> Set[str]:
        return self.record.given_up

    def delivery(self, id: str) -> Delivery | None:
        """What `id` was last delivered as. A step that failed on it does not undo that."""
        return self.record.delivery(id)

    def delivered_key(self, id: str) -> str | None:
        stored = self.record.delivered(id)
        return stored.key if stored else None

    def delivery_date(self, id: str) -> str:
        """As YYYY-MM-DD, or "". For files of an earlier release, that of the line in the log."""
        outcome, delivery = self.record.outcomes.get(id), self.delivery(id)
        if not (delivery and isinstance(outcome, Delivered)):
            return ""
        logged = re.match(r"\d{4}-\d\d-\d\d", outcome.time)  # iSeq's times have any form.
        return delivery.provenance.date or (logged[0] if logged else "")

    def is_released(self, id: str) -> bool:
        """Whether success.log says so."""
        outcome = self.record.outcomes.get(id)
        return isinstance(outcome, Delivered) and outcome.released

    def failure(self, id: str) -> Failure | None:
        line = self.record.line(id)
        return line.outcome if line and isinstance(line.outcome, Failure) else None

    def failures(self) -> list[Failure]:
        return [one.outcome for one in self.record.lines() if isinstance(one.outcome, Failure)]

    def waiting(self, id: str) -> tuple[int, Files, Path | None] | None:
        """The size of an ID that waits, the files that it is downloading, and their cache."""
        outcome = self.record.outcomes.get(id)
        if not isinstance(outcome, Waiting):
            return None
        stored = self.record.output(id, outcome.key) or StoredOutput(id, "")
        return outcome.size, stored.files, self.root / stored.cache if stored.cache else None

    # The files

    @property
    def files(self) -> Mapping[str, VerifiedFile]:
        return self.record.files

    def is_found(self, output: Output) -> bool:
        """Whether some of its files were in the folder before we came to make them."""
        stored = self.record.output(output.id, output.key)
        return stored is not None and any(claim.holder == FOUND for claim in stored.claims)

    def is_trial_file(self, name: str) -> bool:
        known = self.files.get(name)
        return known is not None and any(one.is_partial for one in self.record.owners(known))

    def merged_groups(self) -> dict[str, Collection[str]]:
        """Each group that has merged files on record, with the runs that are in them."""
        found: dict[str, Collection[str]] = {}
        for stored in self.record.all_outputs():
            if stored.delivery and stored.delivery.parts:
                found[stored.id] = {*found.get(stored.id, ()), *stored.delivery.parts}
        return found

    def former_names(self) -> set[str]:
        """The names of files that were delivered once, and have left the record."""
        made = (stored for stored in self.record.all_outputs() if stored.delivery)
        return {name for stored in made for name, _ in stored.files} - self.files.keys()

    def _other_outputs(self, id: str) -> Iterator[StoredOutput]:
        """A run's kept files in formats that its line no longer speaks of, the latest last."""
        is_listed = self.layout == "flat" and id in self.record.outcomes
        for stored in self.record.outputs.get(id, ()) if is_listed else ():
            is_whole = stored.delivery and not (stored.delivery.parts or stored.is_partial)
            if is_whole and stored.is_kept and stored is not self.record.delivered(id):
                yield stored

    def superseded(self, id: str) -> Iterator[StoredOutput]:
        others = self._other_outputs(id)
        return (one for one in others if self.stored_state(one) in ("ready", "touched"))

    def other_formats(self, id: str) -> Iterator[Delivery]:
        """A run's other formats whose files are all there, even if they have changed since."""
        for stored in self._other_outputs(id):
            there = [file for file in self.stored_files(stored) if self.file_stat(file.name)]
            if stored.delivery and len(there) == len(stored.files):
                yield stored.delivery

    def reads_of(self, id: str) -> Delivery | None:
        """The files that are there of a run, FASTQ if it has any; or of a merge, if current."""
        one = self.delivery(id)
        if one and self.layout == "workflow":
            return one if one.files and all(self.is_linked(f.name) for f in one.files) else None
        if not (one and one.files and self.delivered_state(id) in PRESENT):
            one = None
        elif self.is_released(id) and any(file.name not in self.files for file in one.files):
            one = None  # What has taken the names of released files has not been checked.
        if one and one.parts:
            parts = [self.reads_of(part) or self._released(part) for part in one.parts]
            return one if keys.merge_key(id, parts) == self.delivered_key(id) else None
        if has_reads(one):
            return one
        return [one, *filter(has_reads, (stored.delivery for stored in self.superseded(id)))][-1]

    def deliveries(self) -> dict[str, Delivery]:
        return {id: one for id in list(self.ids) if (one := self.reads_of(id))}

    def lacks_locked_copy(self, run: Run) -> bool:
        """If so, the files that an earlier request left of the run must not stand in for it."""
        return bool(run.locked) and not self.delivery(run.accession)

    def _released(self, id: str) -> Delivery:
        """A merge outlives its released parts."""
        return (self.is_released(id) and self.delivery(id)) or Delivery(id, (), "")

    def is_linked(self, name: str) -> bool:
        """Whether the user's way to the data file `name` is as we would make it."""
        link = f"{self.reads}/{name}"  # This is asked for every file at each start; Path is slow.
        try:
            same = os.path.samefile(link, f"{self.data}/{name}")  # noqa: PTH121
        except OSError:
            return False
        return same and (self.layout == "flat" or os.path.islink(link))  # noqa: PTH114

    def is_our_link(self, known: VerifiedFile) -> bool:
        path = self.data / known.name
        return path.is_symlink() and str(path.readlink()) == known.link

    # Snakemake's jobs

    @cached_property
    def asked_by_rules(self) -> set[str]:
        """The IDs whose own files a rule has had as its input. A merge's parts are not such."""
        path = self.root / USED
        return set(path.read_text().split()) if path.exists() else set()

    @cached_property
    def read_by_rules(self) -> set[str]:
        ids = self.asked_by_rules
        return ids.union(*(one.parts for one in map(self.delivery, ids) if one))

    def arrival(self, id: str) -> Arrived:
        """The content that last came for `id` and the marker of its job, or else empty ones."""
        return self.record.arrived.get(id) or Arrived(id, "", "")

    # Tables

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
