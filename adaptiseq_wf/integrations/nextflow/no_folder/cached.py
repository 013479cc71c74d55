"""What the tasks in Nextflow's cache have delivered, which takes the place of a folder's record."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec import UNSET
from msgspec.structs import replace

from adaptiseq_wf.integrations.nextflow.no_folder.messages import Made, Memory, Order, Outcome
from adaptiseq_wf.model.flags import CUT_FLAGS, Flag, as_of_now
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Delivery
from adaptiseq_wf.pipeline.resolve.lock_entries import with_checksums
from adaptiseq_wf.store.output_reader import OutputDirReader
from adaptiseq_wf.store.outputs import Output, output_of


def remember(memory: Memory, outcomes: Iterable[Outcome]) -> None:
    """Add the outcomes of the orders that `memory` has."""
    for outcome in outcomes:
        memory.made.pop(outcome.id, None)
        if outcome.is_final and outcome.id in memory.orders:
            lines = {one.id: one for one in outcome.result.delivered}
            copies = (run for run in outcome.result.runs if run.accession in lines)
            memory.made[outcome.id] = {r.accession: Made(r, lines[r.accession]) for r in copies}


class CachedTasks(OutputDirReader):
    """For the look-up, which keeps a delivered copy and the reads of a withdrawn run."""

    def __init__(self, root: Path, memory: Memory) -> None:
        super().__init__(root)
        self._made = {id: one for made in memory.made.values() for id, one in made.items()}
        self._ordered = {r.accession: r for id in memory.made for r in memory.orders[id].runs}

    def delivery(self, id: str) -> Delivery | None:
        return self._made[id].delivery if id in self._made else None

    def is_delivered(self, output: Output) -> bool:
        return output.id in self._made and output_of(self._made[output.id].copy).key == output.key

    def copy_of(self, run: Run) -> Run | None:
        made = self._made.get(run.accession)
        if not made or run.locked or made.copy.source == run.source:
            return None
        is_ordered = _content(run) == _content(self._ordered[run.accession])
        return as_asked(made.copy, run) if is_ordered else None

    def as_delivered(self, run: Run) -> Run:
        return self.copy_of(run) or run


def as_asked(copy: Run, run: Run) -> Run:
    """`copy` is the run as it was delivered, perhaps from NCBI."""
    names = ("asked", "geo_samples", "batch", "name", "locked")
    about = {name: getattr(run, name) for name in names}
    return replace(copy, **about, flags=as_of_now(copy.flags, run.flags))


def for_order(run: Run, by: str) -> Run:
    """`run` without what the rest of the request and the lock decide. `as_asked` puts that back."""
    flags = tuple(flag for flag in run.flags if flag not in (*CUT_FLAGS, Flag.WITHDRAWN))
    name = run.name if by == "name" else ""
    return replace(run, asked=(), geo_samples=(), batch="", name=name, flags=flags, locked=UNSET)


def order_to_give(new: Order, locked: set[str], memory: Memory) -> Order:
    """The last order, if its task delivered what `new` asks for, so that it stays cached.

    Otherwise a unit with `locked` runs gets an order that no task has had, since a cached one may
    have turned to another copy.
    """
    last, made = memory.orders.get(new.id), memory.made.get(new.id)
    if not last or (made is None and last == new):
        return new
    if made is not None and _has_delivered(last, made, new, locked):
        return last
    return replace(new, attempt=max(new.attempt, last.attempt + 1)) if locked else new


def _has_delivered(last: Order, made: Mapping[str, Made], new: Order, locked: set[str]) -> bool:
    def fits(old: Run, run: Run) -> bool:
        is_locked = run.accession in locked
        if old == run and not is_locked:
            return True
        one = made.get(run.accession)
        if not one or old.name != run.name or not (is_locked or all(f.md5 for f in run.files)):
            return False
        return _content(run) in map(_content, (one.copy, with_checksums(one.copy, one.delivery)))

    is_alike = replace(last, runs=()) == replace(new, runs=()) and len(last.runs) == len(new.runs)
    return is_alike and all(map(fits, last.runs, new.runs))


def has_same_files(one: Run, other: Run) -> bool:
    return _content(one) == _content(other)


def _content(run: Run) -> object:
    files = sorted((file.name, file.role, file.size, file.md5) for file in run.files)
    return run.accession, files, run.convert, run.options
