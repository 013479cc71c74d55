"""Merge groups that look whole, but may lack a run that never reached the manifest."""

from collections.abc import Collection, Iterable, Sequence
from pathlib import Path

from adaptiseq_wf.fastq import merge
from adaptiseq_wf.inputs.lists.entries import Level, level_of
from adaptiseq_wf.inputs.tables import read_table
from adaptiseq_wf.model.accessions import kind_of
from adaptiseq_wf.model.errors import Cause, InputError
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import UNANSWERED, UNRESOLVED, Failure, Result
from adaptiseq_wf.pipeline.documents import METADATA, Row
from adaptiseq_wf.store.output_reader import OutputDirReader
from adaptiseq_wf.store.record import Failed

_LEVELS = {"ex": Level.EXPERIMENT, "sa": Level.SAMPLE, "st": Level.PROJECT}
_GROUP_COLUMNS = ("experiment", "sample", "secondary_sample", "study", "secondary_study")
_REFUSALS = tuple(f"{cause}: " for cause in UNRESOLVED)  # how such a run's remarks begin


def gaps_in_request(result: Result, by: str, earlier: Iterable[Row]) -> dict[str, Failure]:
    """Only this request counts, so a user who names runs one by one can leave some out."""
    asked = {row["run"] for row in result.metadata}.union(f.id for f in result.failed)
    return gaps(result.runs, by, [row for row in earlier if row["run"] in asked], result.failed)


def gaps_in_manifest(runs: Sequence[Run], by: str, folder: Path) -> dict[str, Failure]:
    """By what resolving left in `folder`, beside the manifest. Blocks."""
    try:
        rows = read_table(folder / METADATA, ("run", "remarks", *_GROUP_COLUMNS)).rows
    except InputError:  # a hand-made manifest has none, or the user's own
        rows = []
    states = OutputDirReader(folder).record.states.values()
    return gaps(runs, by, rows, [state.outcome for state in states if isinstance(state, Failed)])


def gaps(
    runs: Sequence[Run], by: str, rows: Sequence[Row], failures: Collection[Failure]
) -> dict[str, Failure]:
    """By the metadata and the failures that resolving gave."""
    listed = {run.accession for run in runs}
    unresolved = {f.id for f in failures if f.cause in UNRESOLVED}
    missing = {
        row[column]: row["run"]
        for row in rows
        if row["run"] not in listed
        and (row["run"] in unresolved or row["remarks"].startswith(_REFUSALS))
        for column in _GROUP_COLUMNS
    }
    unanswered = {f.id: f for f in failures if f.cause in UNANSWERED and f.id not in listed}
    placed = {row["run"] for row in rows if row.get("experiment")}
    # With no answer, nothing says to which of its archive's groups an accession belongs.
    strays = {
        _is_gsa(id): id
        for id in sorted(unanswered.keys() - placed)
        if kind_of(id) and (level_of(id) or Level.RUN) < _LEVELS[by]
    }

    found = {}
    for group, members in merge.groups(runs, by).items():
        origins = {id for run in members for id in (*run.asked, *run.geo_samples)}
        if group in unanswered:  # its line must go on saying so, for the next attempt to see
            found[group] = unanswered[group]
            continue
        if group in missing:
            why = f"its run {missing[group]} did not resolve; to go without, fetch the rest by name"
        elif cut := [id for id in origins if id in unanswered]:
            why = f"not all the runs of {min(cut)} could be looked up"
        elif stray := strays.get(_is_gsa(group)):
            why = f"{stray} could not be looked up, and may belong to it"
        else:
            continue
        found[group] = Failure(group, Cause.MERGE, why)
    found.pop("", None)
    return found


def _is_gsa(accession: str) -> bool:
    kind = kind_of(accession)
    return kind is not None and kind.name.startswith("GSA")
