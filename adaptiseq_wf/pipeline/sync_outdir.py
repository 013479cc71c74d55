"""For a workflow, whose folder covers one request: what is in place, and what must go."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from adaptiseq_wf.fastq import merge
from adaptiseq_wf.model.events import Listener, Notice
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import UNRESOLVED, Delivery, Failure
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.documents import Row, Tables
from adaptiseq_wf.pipeline.merging import merge_key_of
from adaptiseq_wf.pipeline.run_plan import settled
from adaptiseq_wf.store import logs
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.output_reader import OutputDirReader
from adaptiseq_wf.store.record import Done, Dropped, Entry, Failed, Forgotten


def in_place(
    folder: Path, runs: Sequence[Run], settings: Settings, *, converted: bool = True
) -> dict[str, Delivery]:
    """The runs, and their merge groups, that are logged and untouched. Nothing is written."""
    reader = OutputDirReader(folder)
    found = {}
    for run in runs:
        plan = settled(reader, run, settings, converted=converted)
        if plan and plan.delivery and reader.is_logged(run.accession, plan.output_key):
            found[run.accession] = plan.delivery
    if settings.merge and converted:
        for group in merge.plan(runs, settings.merge, found)[0]:
            output_key = merge_key_of(group, found)
            if reader.is_logged(group.id, output_key) and (made := reader.made(output_key)):
                found[group.id] = made
    return found


def retain(
    folder: Path,
    runs: Sequence[Run],
    failures: Sequence[Failure],
    metadata: Iterable[Row],
    settings: Settings,
    listener: Listener,
    incomplete: Collection[str] = (),
) -> None:
    """Make the tables and logs cover just this request. Links for other runs are removed.

    The `incomplete` merge groups lack a run that did not resolve, and no longer count as delivered.
    """
    opened = OutputDir(folder, lambda notice: listener(Notice(notice)))
    kept = {run.accession for run in runs}
    groups = set(merge.groups(runs, settings.merge)) if settings.merge else set()
    with opened.locked():
        states = opened.record.states
        links = [
            known.name
            for known in opened.record.files.values()
            if known.owner not in kept and known.owner not in groups and opened.is_our_link(known)
        ]
        entries: list[Entry] = [Dropped(name) for name in links]
        failed = {failure.id for failure in failures}
        for id, state in states.items():
            # A run that resolves now is no longer a failure of resolving.
            resolved = (
                id in kept and isinstance(state, Failed) and state.outcome.cause in UNRESOLVED
            )
            outgrown = isinstance(state, Done) and (
                id in incomplete or not kept.issuperset(state.outcome.parts)
            )
            if id not in failed and (resolved or outgrown or not (id in kept or id in groups)):
                entries.append(Forgotten(id))
        for failure in failures:
            logged = states.get(failure.id)
            if not (isinstance(logged, Failed) and logged.outcome == failure):
                entries.append(Failed(logs.now(), failure))
        opened.commit(entries)
        for name in links:
            (opened.data / name).unlink()
        Tables().write(opened, runs, {row["run"]: row for row in metadata})
