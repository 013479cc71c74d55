"""What an archive has changed about runs since an earlier look-up, and when that is in doubt."""

import time
from collections.abc import Collection

from adaptiseq_wf.archives import Answer
from adaptiseq_wf.model.accessions import Kind, is_gsa, kind_of
from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.manifest import File, Run
from adaptiseq_wf.model.results import UNANSWERED, Change, ChangeKind
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.model.text import first_few

WITHDRAWALS = frozenset((Cause.NOT_FOUND, Cause.NO_FILES, Cause.CONTROLLED))


def in_doubt(answer: Answer, asked: Collection[str], settings: Settings) -> set[str]:
    """The `asked` accessions of which an outage may have hidden runs."""
    unheard = {one.id for one in answer.failures if one.cause in UNANSWERED}
    # Any other doubt in `unchecked` is about a run's files.
    about_files = {id for r in answer.runs if Flag.RUNS_UNCHECKED not in r.flags for id in r.asked}
    doubts = unheard.union(set(answer.unchecked) - about_files)
    doubts.update(series for series, ids in answer.failed_samples.items() if unheard & set(ids))
    # In some outages ENA or GSA lists nothing, which only a second archive or a listed run shows.
    # An update that would leave a lock no run is not trusted either.
    is_ena_listing = any(not is_gsa(row["run"]) for row in answer.metadata)
    has_second = not (settings.no_sra_fallback or settings.update_lock)
    for id in (one.id for one in answer.failures if one.cause is Cause.NOT_FOUND):
        if is_gsa(id) or not (has_second or is_ena_listing):
            doubts.add(id)
    placed = {row["run"] for row in answer.metadata}.union(asked, *answer.failed_samples.values())
    if unheard - placed:  # It is part of a project or series, and nothing says of which.
        doubts.update(id for id in asked if kind_of(id) not in (Kind.RUN, Kind.GSA_RUN))
    return doubts.intersection(asked)


def differing_files(old: Run, new: Run) -> list[str]:
    """The archive's names of the files that differ. An md5 or size that one lacks says nothing."""
    before, now = ({f.archive_name or f.name: f for f in run.files} for run in (old, new))

    def is_same(one: File | None, other: File | None) -> bool:
        pairs = [(one.md5, other.md5), (one.size, other.size)] if one and other else []
        return bool(pairs) and all(a == b for a, b in pairs if a and b)

    return sorted(name for name in before | now if not is_same(before.get(name), now.get(name)))


def replaced(old: Run, new: Run) -> list[Change]:
    """No change, if both have the same files."""
    if not (names := differing_files(old, new)):
        return []
    was, now = old.source.upper(), new.source.upper()
    how = f"{was} has replaced {first_few(names)}"
    how = how if was == now else f"{was}'s copy is replaced by {now}'s"
    return [_change(new.accession, "replaced", f"{new.accession}: {how}")]


def withdrawn(run: Run, *, is_held: bool) -> Change:
    others = [id for id in run.asked if id != run.accession]
    place = f" under {first_few(others)}" if others else ""
    kept = "; the reads that were fetched are kept" * is_held
    return _change(run.accession, "withdrawn", f"{run.accession} is no longer listed{place}{kept}")


def added(run: Run, samples: Collection[str]) -> Change:
    """The `samples` had runs before."""
    id, sample = run.accession, run.sample
    if sample in samples:
        name = f"{run.name} ({sample})" if run.name else sample
        return _change(id, "added", f"{id} was added: the sample {name} has gained a run")
    gain = f"the sample {sample}" if sample else "a run"
    return _change(id, "added", f"{id} was added: {first_few(run.asked)} has gained {gain}")


def _change(id: str, kind: ChangeKind, text: str) -> Change:
    return Change(id, kind, text, time.strftime("%Y-%m-%d"))
