"""Merge groups that look fine, but lack a run or hold runs that do not belong together."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec.structs import replace

from adaptiseq_wf.fastq import merge
from adaptiseq_wf.inputs.lists.entries import Level, level_of
from adaptiseq_wf.inputs.tables import read_table
from adaptiseq_wf.inputs.technical_columns import is_technical
from adaptiseq_wf.model.accessions import is_gsa
from adaptiseq_wf.model.errors import Cause, InputError
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import UNANSWERED, Failure
from adaptiseq_wf.model.samples import NAME_COLUMN, NamedSample, distinct
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.pipeline.resolve.resolution import METADATA, Resolution, Row, stored_resolution
from adaptiseq_wf.store.output_reader import OutputDirReader

_LEVELS = {
    "ex": Level.EXPERIMENT,
    "sa": Level.SAMPLE,
    "st": Level.PROJECT,
    "name": Level.EXPERIMENT,
}
_COLUMNS = {
    "ex": ("experiment",),
    "sa": ("sample", "secondary_sample"),
    "st": ("study", "secondary_study"),
}
_GROUP_COLUMNS = tuple(column for columns in _COLUMNS.values() for column in columns)


def resolution_beside(runs: Sequence[Run], folder: Path | None) -> Resolution:
    """The `runs` of a manifest, with what resolving left beside it in `folder`. Blocks."""
    if folder is None:
        return Resolution(runs=list(runs))
    resolution = stored_resolution(OutputDirReader(folder))
    try:
        rows = resolution.metadata or read_table(folder / METADATA, ("run", *_GROUP_COLUMNS))
    except InputError:  # a hand-made manifest has none, or the user's own
        rows = []
    return replace(resolution, runs=list(runs), metadata=rows)


def incomplete_groups(resolution: Resolution, by: str) -> dict[str, Failure]:
    listed = {run.accession for run in resolution.runs}
    failures = {f.id: f for f in resolution.failures if f.id not in listed}
    missing = {
        row.get(column): row["run"]
        for row in resolution.metadata
        if row["run"] not in listed and (row["run"] in failures or row.get("remarks"))
        # By name, a named run is no part of its experiment's group.
        for column in (
            NAME_COLUMN,
            *(() if by == "name" and row.get(NAME_COLUMN) else _GROUP_COLUMNS),
        )
    }
    # An outage says nothing new of an accession that was answered before.
    unanswered = {
        id: failure
        for id, failure in failures.items()
        if failure.cause in UNANSWERED and id not in resolution.answered_before
    }
    placed = {row["run"] for row in resolution.metadata if row.get("experiment")}
    placed |= set[str]().union(*resolution.failed_samples.values()) - {*resolution.accessions}
    # With no answer, nothing says to which of its archive's groups an accession belongs.
    # It may be one that an earlier request asked for.
    strays = {
        is_gsa(id): id
        for id in sorted(unanswered.keys() - placed)
        if (level_of(id) or Level.RUN) < _LEVELS[by]
    }

    named = {sample.name: sample.accessions for sample in resolution.samples if by == "name"}

    found = {}
    for group, members in merge.groups(resolution.runs + resolution.local, by).items():
        parts = [
            part
            for id in named.get(group, ())
            for part in (id, *resolution.failed_samples.get(id, ()))
        ]
        origins = {id for run in members for id in (*run.asked, *run.geo_samples)}
        if group in unanswered:  # its line must go on saying so, for the next attempt to see
            found[group] = unanswered[group]
            continue
        if group in missing:
            why = f"no files were found for its run {missing[group]}"
        elif cut := [id for id in origins if id in unanswered]:
            why = f"not all the runs of {min(cut)} could be looked up"
        elif lost := [
            id for id in parts if id in failures and id not in resolution.answered_before
        ]:
            why = f"no files were found for {lost[0]}"
        elif group not in named and (stray := strays.get(is_gsa(group))):
            why = f"{stray} could not be looked up, and may belong to it"
            if stray not in resolution.accessions:
                why += "; ask for it again, or delete its line in fail.log"
        else:
            continue
        found[group] = Failure(group, Cause.MERGE, why)
    found.pop("", None)
    return found


def groups_of_lost_runs(
    resolution: Resolution, rows: Iterable[Row], names: Iterable[str], by: str
) -> dict[str, Failure]:
    """The groups of those `rows` that have no files, and the `names` that have no run at all."""
    listed = {run.accession for run in resolution.runs}
    found = {}
    if by == "name":
        empty = {one.name for one in resolution.samples if not one.local}.intersection(names)
        found = dict.fromkeys(empty - {run.name for run in resolution.runs}, "any of its runs")
    for row in (row for row in rows if row["run"] not in listed):
        columns = _COLUMNS.get(by, (NAME_COLUMN if row.get(NAME_COLUMN) else "experiment",))
        found |= {row[column]: f"its run {row['run']}" for column in columns if row.get(column)}
    return {id: Failure(id, Cause.MERGE, f"no files were found for {w}") for id, w in found.items()}


def groups_that_blend(resolution: Resolution) -> dict[str, Failure]:
    """The names whose runs differ in something biological, going by the user's sheet."""
    groups, found = merge.groups(resolution.runs + resolution.local, "name"), {}
    for sample in resolution.samples:
        if difference := biological_difference(sample, groups.get(sample.name, ())):
            why = (
                f"its rows differ in {difference}; give each its own name or, "
                "if they differ only technically, put 'technical' in the title"
            )
            found[sample.name] = Failure(sample.name, Cause.MERGE, why)
    return found


def biological_difference(sample: NamedSample, runs: Iterable[Run]) -> str:
    """In words, the first such column in which the rows of these runs differ; or ""."""
    rows = [row for run in runs for row in sample.rows_of(run)]
    for title in rows[0] if rows else ():
        values = distinct(row[title] for row in rows)
        if len(values) > 1 and not is_technical(title, values):
            return f"the column {title!r} ({first_few(values)})"
    return ""


def groups_with_trials(resolution: Resolution, by: str) -> dict[str, Failure]:
    """Those with whole runs beside an earlier request's trial, which only a trial may use."""
    if not any(run.first_reads for run in resolution.runs):
        return {}
    found = {}
    for group, members in merge.groups(resolution.runs, by).items():
        trials = [run.accession for run in members if run.first_reads]
        if group and 0 < len(trials) < len(members):
            why = f"only a trial was last fetched of {first_few(trials)}; ask for all its runs"
            found[group] = Failure(group, Cause.MERGE, why)
    return found
