"""Writing into a lock file what a request has delivered. All calls block."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from msgspec.structs import replace

from adaptiseq_wf.inputs.lock_tsv import lock_pieces, read_lock
from adaptiseq_wf.model.errors import writing
from adaptiseq_wf.model.lock import LockedAccession, LockFile
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Delivery
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.model.text import counted, first_few
from adaptiseq_wf.pipeline.resolve.changes import differing_files, replaced
from adaptiseq_wf.pipeline.resolve.lock_entries import (
    content_of,
    entry_of,
    is_lesser,
    with_checksums,
    writes_lock,
)
from adaptiseq_wf.pipeline.resolve.resolution import RESOLUTION, Resolution, read_resolution
from adaptiseq_wf.store.locks import lock_beside
from adaptiseq_wf.store.output_reader import STATE, OutputDirReader
from adaptiseq_wf.system.drafts import replace_file, sweep

Copies = Mapping[str, Run]  # by run: the copy to lock


def copies_of(delivered: Iterable[tuple[Run, Delivery | None]], settings: Settings) -> Copies:
    """Each run comes as the copy that was taken."""
    good = (pair for pair in delivered if not is_lesser(*pair, settings))
    return {run.accession: with_checksums(run, delivery) for run, delivery in good}


def delivered_copies(runs: Iterable[Run], reader: OutputDirReader, settings: Settings) -> Copies:
    outputs = filter(reader.is_delivered, map(reader.output_for, runs))
    return copies_of(((one.run, reader.delivery(one.id)) for one in outputs if one.run), settings)


def with_locks(runs: list[Run], folder: Path) -> list[Run]:
    """The runs of the manifest in `folder`, which does not say which of them are locked."""
    found = read_resolution(folder / STATE / RESOLUTION) or Resolution()
    locked = {run.accession: run for run in found.runs if run.locked}
    return [
        replace(run, locked=True)
        if (one := locked.get(run.accession)) and not differing_files(one, run)
        else run
        for run in runs
    ]


def write_lock(found: Resolution, copies: Copies, settings: Settings) -> list[str]:
    """Add the request that came to `found`. Gives what to tell the user."""
    if not (settings.lock and writes_lock(settings)):
        return []
    path = Path(settings.lock).resolve()
    old = read_lock(path)
    new = _with_request(old, found, copies, settings)
    if new.accessions and new != old and _text(new) != _text(old):
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with lock_beside(path).held():
                old = read_lock(path)  # Another job may have added its own.
                new = _with_request(old, found, copies, settings)
                sweep(path.parent)
                replace_file(path, _text(new))
        return [*_written(old, new, settings), *_overruled(new, copies, settings)]
    return _overruled(old, copies, settings)


def _text(lock: LockFile) -> bytes:
    return b"".join(lock_pieces(lock))


def _with_request(
    lock: LockFile, found: Resolution, copies: Copies, settings: Settings
) -> LockFile:
    """Only an update changes what is locked for the same choice, so the first of two jobs wins."""
    accessions, entries = dict(lock.accessions), dict(lock.runs)
    rows = {row["run"]: row for row in found.metadata}
    runs_of = defaultdict(list)
    for id, row in rows.items():
        for accession in row["accession"].split(";"):
            runs_of[accession].append(id)
    failed = {failure.id for failure in found.failures}
    # What the lock has answered is not written back, as another job may have updated it since.
    for id in found.choices.keys() - found.locked:
        old, choice = accessions.get(id), found.choices[id]
        is_open = settings.update_lock or not (old and old.choice == choice and choice.is_complete)
        if not is_open or (old and old.choice.is_complete and not choice.is_complete):
            continue
        if runs_of[id] or (choice.is_complete and id not in failed):
            accessions[id] = LockedAccession(choice, tuple(sorted(runs_of[id])))
        elif choice.is_complete and settings.update_lock:
            accessions.pop(id, None)

    content, resolved = content_of(settings), {run.accession: run for run in found.runs}
    for id, row in rows.items():
        entry, run = entries.get((content, id)), copies.get(id) or resolved.get(id)
        if entry and id in resolved and resolved[id].locked:
            continue
        if entry and entry.run.files:
            is_same = run and (run.locked or not differing_files(entry.run, run))
            if is_same or not settings.update_lock:
                continue
        entries[content, id] = entry_of(copies.get(id), row, settings)
    return LockFile(accessions, entries)


def _listed(lock: LockFile) -> dict[tuple[str, str], Run]:
    names = ((one.choice.settings, id) for one in lock.accessions.values() for id in one.runs)
    return {name: lock.runs[name].run for name in names}


def _written(old: LockFile, new: LockFile, settings: Settings) -> list[str]:
    """Whatever has made the lock change, the user learns what it has lost, gained or swapped."""
    before, now = ({id: run for (_, id), run in _listed(one).items()} for one in (old, new))
    former = (new.accessions[id].runs for id in old.accessions.keys() & new.accessions)
    pairs = ((before[id], now[id]) for id in before.keys() & now.keys())
    swapped = [pair for pair in pairs if all(r.files for r in pair) and differing_files(*pair)]
    lists = {
        "taken out: {}": before.keys() - now.keys(),
        "added: {}": set[str]().union(*former) - before.keys(),
        "other files for: {}": {run.accession for run, _ in swapped},
        "the files of {} are locked once a good copy is delivered": {
            id for id, run in now.items() if not run.files
        },
    }
    locked = counted(sum(bool(run.files) for run in now.values()), "run")
    parts = (text.format(first_few(sorted(ids), 20)) for text, ids in lists.items() if ids)
    # An update learns only at the download that ENA's copy cannot be had.
    switched = (
        pair for pair in swapped if settings.update_lock and pair[0].source != pair[1].source
    )
    changes = sorted(change.text for pair in switched for change in replaced(*pair))
    return ["; ".join([f"wrote {settings.lock}, which locks {locked}", *parts]), *changes]


def _overruled(lock: LockFile, copies: Copies, settings: Settings) -> list[str]:
    content = content_of(settings)
    entries = ((copy, lock.runs.get((content, id))) for id, copy in copies.items())
    others = [c.accession for c, entry in entries if entry and differing_files(entry.run, c)]
    note = (
        f"another job has locked other files of {first_few(others)} meanwhile; "
        "the next start fetches those"
    )
    return [note] if others else []
