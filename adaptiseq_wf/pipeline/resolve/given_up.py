"""Failures that a new request shows the user to have given up, so that fail.log can get clean."""

import os

from adaptiseq_wf.model.accessions import Request, kind_of
from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.pipeline.resolve.resolution import Resolution
from adaptiseq_wf.store.output_dir import OutputDir

_OF_A_SAMPLE = (Cause.COMMAND, Cause.INCOMPLETE, Cause.NO_ROOM, Cause.MERGE)


def list_key(request: Request) -> str:
    return "\n".join(sorted(map(os.path.realpath, request.lists)))


def _unlisted(earlier: Resolution, request: Request) -> set[str]:
    """What the request's lists held before, and it no longer has. A sheet may have come or gone."""
    now = set(list_key(request).splitlines())
    sheets = {sample.sheet for sample in earlier.samples}
    found = set[str]()
    for key, accessions in earlier.lists.items():
        paths = set(key.splitlines())
        if paths & now and paths <= now | sheets:
            absent = (one for one in earlier.samples if one.sheet in paths - now)
            found |= set(accessions).difference(*(one.accessions for one in absent))
    return found.difference(request.accessions)


def forget_given_up(
    folder: OutputDir, earlier: Resolution, request: Request, *, merging: bool
) -> None:
    """Those are entries that were no accession, and failed ones that have left the same list.

    A run that left it before it arrived has no line to delete, but would block its group's merge.
    """
    removed = _unlisted(earlier, request)
    for row in earlier.metadata:
        if removed and removed.issuperset(row.get("accession", "").split(";")):
            removed.add(row["run"])
    repeated = {*request.accessions, *(failure.id for failure in request.malformed)}
    with folder.locked():
        failures = folder.failures()
        over = [f.id for f in failures if f.id in removed or f.cause is Cause.MALFORMED]
        if merging and removed:
            merged = (id for parts in folder.merged_groups().values() for id in parts)
            unfetched = removed.difference(over, folder.deliveries(), merged)
            left = (run for run in earlier.runs if repeated.isdisjoint(run.asked))
            over += (run.accession for run in left if run.accession in unfetched)
        folder.give_up([id for id in over if id not in repeated])


def forget_failed_samples(folder: OutputDir, resolution: Resolution, request: Request) -> None:
    """A named sample has a line only while it fails, so no success would replace that."""
    others = {one.name for one in resolution.samples} - {one.name for one in request.samples}
    with folder.locked():
        failures = folder.failures()
        names = (f.id for f in failures if f.cause in _OF_A_SAMPLE and not kind_of(f.id))
        over = [name for name in names if name not in others]
        folder.forget_failed_steps(over)
        folder.forget(name for name in over if not folder.delivery(name))
