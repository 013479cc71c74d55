"""What the user's step has done with each unit. Every call blocks."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import replace

from adaptiseq_wf.model.results import Failure
from adaptiseq_wf.store import logs, migrate
from adaptiseq_wf.store.entries import Failed, Use
from adaptiseq_wf.store.holds import Holds
from adaptiseq_wf.store.output_reader import OutputDirReader
from adaptiseq_wf.store.outputs import Output


class Given(Struct, frozen=True):
    """The reads that a step gets under one name."""

    name: str
    outputs: Sequence[Output]  # of its runs, and then of the merges that can be made so far
    groups: Sequence[str] = ()
    local: Sequence[str] = ()  # The ID of local reads says all about them.

    @property
    def reads(self) -> tuple[tuple[str, str], ...]:
        """A merge has no key here, as its runs decide what it holds."""
        runs = ((one.id, one.key) for one in self.outputs if one.run)
        return tuple(sorted((*runs, *((id, "") for id in (*self.groups, *self.local)))))


def has_succeeded(folder: OutputDirReader, given: Given, step: str) -> bool:
    """Whether the result under this name was last made by `step`, from these very reads."""
    if not step:
        return False
    if use := folder.record.uses.get(given.name):
        is_checked = use.checked or not any(output.needs_md5 for output in given.outputs)
        return use.succeeded and (use.step, use.reads) == (step, given.reads) and is_checked
    return migrate.was_used(
        folder.record, step, given.name, given.outputs, given.groups, given.local
    )


def begin(holds: Holds, given: Given, step: str) -> bool:
    """Keep the files as they are while `step` reads them. False unless all are ready."""
    folder = holds.folder
    with folder.locked():
        if any(folder.state(output) != "ready" for output in given.outputs):
            return False
        holds.add(given.outputs, "step")
        is_checked = all(map(folder.is_checked, given.outputs))
        folder.commit([Use(given.name, step, given.reads, is_checked)])
    return True


def is_begun(holds: Holds, given: Given) -> bool:
    """Whether our holder's step has these reads, and has not ended."""
    return all(holds.has(output, ["step"]) for output in given.outputs)


def succeed(holds: Holds, given: Given, step: str, *, releases: bool) -> None:
    """A name's result is that of the step which ends last, so one still at work keeps its use."""
    folder = holds.folder
    with folder.locked():
        is_checked = all(map(folder.is_checked, given.outputs))
        ours = Use(given.name, step, given.reads, is_checked, succeeded=True, released=releases)
        latest = folder.record.uses.get(given.name)
        is_same = bool(latest and (latest.step, latest.reads) == (step, given.reads))
        was_released = bool(latest and is_same and latest.released)
        if latest and is_same and latest.succeeded:
            folder.commit([replace(latest, released=True)] * (releases and not was_released))
        elif is_same or not latest or latest.succeeded or latest.failure:
            folder.commit([ours])
        if releases:  # What was fetched to keep since an earlier release has had no step.
            holds.release(given.outputs, has_succeeded=not was_released)
        else:
            holds.keep(output.id for output in given.outputs)
        holds.end(given.outputs, "step")


def restore(holds: Holds, given: Given, step: str, *, releases: bool) -> None:
    """Another request may have withdrawn the lines of reads that `step` has finished with."""
    folder = holds.folder
    with folder.locked():
        succeed(holds, given, step, releases=releases)
        holds.end_outdated(given.outputs)
        for output in given.outputs:
            if not folder.is_delivered(output):
                is_here = folder.is_present(output) and folder.files_of(output)
                folder.log_delivered([output], released=not is_here)


def fail(holds: Holds, given: Given, step: str, failure: Failure) -> None:
    """The failure goes into fail.log, and the reads stay delivered."""
    folder = holds.folder
    with folder.locked():
        folder.commit([Use(given.name, step, given.reads, failure=Failed(logs.now(), failure))])
        holds.end(given.outputs, "step")
