"""What the archives have answered so far, so that a changed list asks only about what is new."""

from collections.abc import Collection, Iterable
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from adaptiseq_wf.archives import resolve
from adaptiseq_wf.archives.batches import assign_batches
from adaptiseq_wf.archives.renaming import is_settled, settle
from adaptiseq_wf.model.accessions import Kind, Request, kind_of
from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.model.events import Listener
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import OUTDATED, UNANSWERED, Failure
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.store import keys

Row = dict[str, str]

_RUNS = (Kind.RUN, Kind.GSA_RUN)
_GEO = (Kind.GEO_SERIES, Kind.GEO_SAMPLE)


class Answers(Struct, frozen=True, kw_only=True):
    serial: int = 0
    request_key: str = ""  # of the whole request
    resolve_key: str = ""  # of the settings that decide what an accession resolves to
    accessions: frozenset[str] = frozenset()
    runs: list[Run] = []
    failures: list[Failure] = []
    metadata: list[Row] = []  # also of runs that have no files
    failed_samples: dict[str, list[str]] = {}  # by GEO series


def read_answers(path: Path) -> Answers:
    try:
        return msgspec.json.decode(path.read_bytes(), type=Answers)
    except (FileNotFoundError, NotADirectoryError, msgspec.DecodeError):
        return Answers()  # they can be asked for again


def request_key(request: Request, settings: Settings) -> str:
    """All that shapes the results, and no tuning. The samplesheet holds the folder's path."""
    return keys.digest(
        sorted(request.accessions),
        sorted(failure.id for failure in request.malformed),
        keys.resolve_key(settings),
        settings.include_technical,
        settings.merge,
        str(Path(settings.output).absolute()),
    )


def still_answered(
    earlier: Answers, request: Request, settings: Settings, failed: Iterable[Failure]
) -> frozenset[str]:
    """The accessions that need no look-up. `failed` are the failures of the last downloads."""
    if earlier.resolve_key != keys.resolve_key(settings):
        return frozenset()
    parents = {row["run"]: row["accession"].split(";") for row in earlier.metadata}
    doubts = [failure for failure in earlier.failures if failure.cause is not Cause.MALFORMED]
    doubts += (failure for failure in failed if failure.cause in OUTDATED)
    doubted: set[str] = set()
    for id in {failure.id for failure in doubts}:
        if id in parents or id in earlier.accessions:
            doubted.update([id], parents.get(id, ()))
        else:  # part of a project or a series, and nothing says of which
            doubted.update(one for one in earlier.accessions if kind_of(one) not in _RUNS)
    return earlier.accessions.intersection(request.accessions) - doubted


async def answer(
    earlier: Answers,
    request: Request,
    answered: frozenset[str],
    settings: Settings,
    listener: Listener,
) -> Answers:
    """Look up the accessions that are not `answered`, and take the rest from `earlier`."""
    runs: dict[str, Run] = {}
    rows: dict[str, Row] = {}
    failures: list[Failure] = []
    failed_samples: dict[str, list[str]] = {}
    if asking := set(request.accessions) - answered:
        async for reply in resolve(sorted(asking), settings, listener):
            runs.update((run.accession, run) for run in reply.runs)
            rows.update((row["run"], row) for row in reply.metadata)
            failures += reply.failures
            failed_samples |= reply.failed_samples

    # An outage must not take away runs that were known, and may have been processed.
    usable = earlier.resolve_key == keys.resolve_key(settings)
    unheard = {failure.id for failure in failures if usable and failure.cause in UNANSWERED}
    unchanged = answered | (asking & unheard)
    old_rows = {row["run"]: row for row in earlier.metadata}
    kept = {}
    for run in earlier.runs:
        asked = (answered | asking if run.accession in unheard else unchanged) & set(run.asked)
        if asked:
            kept[run.accession] = _also_asked(run, asked, runs.pop(run.accession, None))

    # A name that was free in this look-up may belong to a run of an earlier one.
    fixed = [*kept.values(), *filter(is_settled, runs.values())]
    everything = fixed + settle([run for run in runs.values() if not is_settled(run)], fixed)
    for run in kept.values():
        asked_cells = {"accession": ";".join(run.asked), "geo_samples": ";".join(run.geo_samples)}
        rows[run.accession] = old_rows.get(run.accession, {"run": run.accession}) | asked_cells
    batches = {run.accession: run.batch for run in earlier.runs if usable}
    return Answers(
        serial=earlier.serial,
        request_key=request_key(request, settings),
        resolve_key=keys.resolve_key(settings),
        accessions=frozenset(request.accessions),
        runs=assign_batches(everything, settings, batches),
        failures=[*request.malformed, *(one for one in failures if one.id not in kept)],
        metadata=[rows[run] for run in sorted(rows)],
        failed_samples=failed_samples,
    )


def _also_asked(old: Run, asked: Collection[str], new: Run | None) -> Run:
    """A known run, under the accessions that still lead to it and any that now do."""
    geo_samples = old.geo_samples if any(kind_of(one) in _GEO for one in asked) else ()
    return replace(
        new or old,
        asked=tuple(sorted({*asked, *(new.asked if new else ())})),
        geo_samples=tuple(sorted({*geo_samples, *(new.geo_samples if new else ())})),
    )
