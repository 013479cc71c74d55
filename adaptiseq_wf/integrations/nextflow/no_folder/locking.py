"""A lock where tasks share no folder: how it reaches a unit's task, and its new text."""

import json
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from adaptiseq_wf.integrations.nextflow.no_folder.cached import has_same_files
from adaptiseq_wf.integrations.nextflow.no_folder.messages import Order
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Result
from adaptiseq_wf.model.samples import is_local
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.folder.lock import copies_of, write_lock
from adaptiseq_wf.pipeline.resolve.resolution import Resolution

_MARK = "# locked: "
_MOST_COPIES = 200  # Every task gets them all, so their number needs a bound.


class LockedRuns(Struct, frozen=True):
    """Which runs of the orders are locked.

    Nextflow hashes a task's order and its script, so this travels as a comment in its settings.
    """

    ids: set[str] = set()
    are_open: bool = False  # All runs but `ids` are locked, which is the shorter list.
    # An order that is kept for its cached task may name other files than the lock does.
    copies: dict[str, Run | None] = {}

    @classmethod
    def of(cls, orders: Collection[Order], locked: Mapping[str, Run]) -> "LockedRuns":
        runs = {r.accession: r for one in orders for r in one.runs if not is_local(r.accession)}
        others = {id: run for id, run in locked.items() if not has_same_files(run, runs[id])}
        copies = dict.fromkeys(others) | dict(islice(others.items(), _MOST_COPIES))
        are_open = 2 * len(locked) > len(runs)
        return cls(runs.keys() - locked.keys() if are_open else set(locked), are_open, copies)

    @classmethod
    def read(cls, path: Path) -> "LockedRuns":
        text = path.read_text("utf-8").partition(f"\n{_MARK}")[2] if path.exists() else ""
        return msgspec.json.decode(text, type=cls) if text else cls()

    def comment(self) -> str:
        text = json.dumps(msgspec.to_builtins(self))  # in ASCII, as YAML has further line breaks
        return f"\n{_MARK}{text}\n" * (self != LockedRuns())

    def applied(self, run: Run) -> Run:
        id = run.accession
        is_locked = (id in self.ids) != self.are_open and not is_local(id)
        return replace(self.copies.get(id) or run, locked=True) if is_locked else run

    def unknown(self, runs: Sequence[Run]) -> list[str]:
        """The runs for whose locked files there was no room here."""
        return [run.accession for run in runs if self.copies.get(run.accession, run) is None]


class NewLock(Struct, frozen=True):
    text: str  # "" if the lock stays as it is
    notes: list[str]


def new_lock(found: Resolution, result: Result, settings: Settings) -> NewLock:
    """Nextflow puts the text in place, since a task has only a copy of the lock."""
    staged = Path(settings.lock or "")
    own, before = Path(staged.name), staged.read_bytes()
    own.write_bytes(before)
    lines = {one.id: one for one in result.delivered}
    pairs = ((run, lines[run.accession]) for run in result.runs if run.accession in lines)
    copies = copies_of(pairs, settings)
    notes = write_lock(found, copies, replace(settings, lock=own.name).for_pipeline())
    after = own.read_bytes()
    own.unlink()
    return NewLock(after.decode() if after != before else "", notes)
