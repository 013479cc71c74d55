"""How a further request into a folder changes the resolution that it keeps."""

from collections.abc import Sequence

from msgspec.structs import replace

from adaptiseq_wf.model.results import UNANSWERED
from adaptiseq_wf.model.samples import NamedSample
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.resolve.resolution import (
    Excluded,
    Resolution,
    also_asked,
    never_described,
    with_runs,
    without,
)
from adaptiseq_wf.store.output_reader import OutputDirReader
from adaptiseq_wf.store.outputs import output_of


def added(
    earlier: Resolution,
    found: Resolution,
    reader: OutputDirReader,
    settings: Settings,
    given: Sequence[NamedSample] = (),
) -> Resolution:
    """A folder's resolution, once a further request has been made into it.

    The samples that were `given` include those which its selection has left out.
    """
    if earlier == Resolution():
        return found
    earlier, excluded = _narrowed(earlier, found)
    # An outage takes away no run that an earlier request found.
    gone = {failure.id for failure in found.failures if failure.cause not in UNANSWERED}
    runs = {
        r.accession: r
        for r in earlier.runs
        if r.accession not in gone or reader.delivery(r.accession)
    }
    resolve_keys, superseded = earlier.resolve_keys | found.resolve_keys, [*earlier.superseded]
    for run in found.runs:
        id, old = run.accession, runs.get(run.accession)
        runs[id] = also_asked(run, old)
        is_other = earlier.resolve_keys.get(id) != resolve_keys[id]
        if old and is_other and reader.has(old if settings.metadata else old.whole):
            if settings.metadata:  # which names no files
                runs[id], resolve_keys[id] = also_asked(old, run), earlier.resolve_keys.get(id, "")
            else:
                superseded.append(old.whole)
    distinct = {output_of(old).key: old for old in superseded if reader.has(old)}
    for run in runs.values() if distinct else ():
        distinct.pop(output_of(run).key, None)
    answered = {*found.accessions, *runs, *(id for run in found.runs for id in run.geo_samples)}
    failures = [failure for failure in earlier.failures if failure.id not in answered]
    joined = replace(
        found,
        resolve_keys=resolve_keys,
        superseded=list(distinct.values()),
        lists=_joined_lists(earlier.lists, found.lists),
        samples=_joined_samples(earlier.samples, found.samples, given),
        excluded=excluded,
        changes=list(dict.fromkeys(earlier.changes + found.changes)),
        locked=sorted({*earlier.locked} - {*found.accessions} | {*found.locked}),
        describes_reads=never_described(earlier) <= {run.accession for run in found.runs},
        answered_before=sorted({*earlier.answered_before} - answered | {*found.answered_before}),
        metadata=earlier.metadata + found.metadata,
        failures=list({failure.id: failure for failure in failures + found.failures}.values()),
    )
    return with_runs(joined, runs.values(), earlier, reader.files, settings)


def _narrowed(earlier: Resolution, found: Resolution) -> tuple[Resolution, Excluded]:
    """The latest request that covers a run decides whether the folder lists it.

    Otherwise a run that --where has just left out would still reach its sample's merge or step.
    """
    new, old = found.excluded, earlier.excluded
    listed = {row["run"] for row in found.metadata}
    rows = {row["run"]: row for row in old.metadata + new.metadata if row["run"] not in listed}
    excluded = Excluded(
        [*{run.accession: run for run in old.runs + new.runs if run.accession in rows}.values()],
        [*rows.values()],
        [*{one.id: one for one in old.failures + new.failures if one.id in rows}.values()],
    )
    return without(earlier, rows), excluded


def _joined_lists(earlier: dict[str, list[str]], new: dict[str, list[str]]) -> dict[str, list[str]]:
    """A key has a path on each line. What all of its files held before no longer counts."""
    paths = {path for key in new for path in key.splitlines()}
    return {key: ids for key, ids in earlier.items() if not paths >= {*key.splitlines()}} | new


def _joined_samples(
    earlier: list[NamedSample], new: list[NamedSample], given: Sequence[NamedSample]
) -> list[NamedSample]:
    """A sheet replaces what it said before, and what others said of its names and local reads."""

    def claims(sample: NamedSample) -> set[str]:
        paths = (file.name for run in sample.local for file in run.files)
        return {sample.sheet, sample.name.casefold(), *paths}

    taken = set[str]().union(*map(claims, (*new, *given)))
    return [sample for sample in earlier if taken.isdisjoint(claims(sample))] + new
