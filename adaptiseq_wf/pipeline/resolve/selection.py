"""From all the runs of a request to those that --where and --first-runs leave, under one name."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sized
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from adaptiseq_wf.archives.metadata import METADATA_COLUMNS
from adaptiseq_wf.fastq import merge
from adaptiseq_wf.inputs.tables import column_name
from adaptiseq_wf.inputs.where import Condition, may_meet, parse_where, select, select_again
from adaptiseq_wf.model.accessions import Request
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.events import Listener, Notice
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import UNANSWERED
from adaptiseq_wf.model.samples import NAME_COLUMN, NamedSample
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.pipeline.folder.samplesheet import CELLRANGER
from adaptiseq_wf.pipeline.resolve.attributes import KnownAttributes
from adaptiseq_wf.pipeline.resolve.groups import groups_that_blend
from adaptiseq_wf.pipeline.resolve.resolution import Excluded, Resolution, Row, with_runs, without
from adaptiseq_wf.report.quantities import counted
from adaptiseq_wf.store.output_reader import OutputDirReader

_GROUPS = (NAME_COLUMN, "experiment", "sample", "secondary_sample", "study", "secondary_study")


class Decided(Struct, frozen=True):
    """What a lock has decided of a selection."""

    stays: Mapping[str, bool] = {}  # by run
    is_whole: bool = False  # No run is left to be tested.
    knows_tests: bool = False  # It was written under these tests, so they have no slip.


async def selected(
    request: Request,
    found: Resolution,
    earlier: Resolution,
    reader: OutputDirReader,
    attributes: KnownAttributes,
    settings: Settings,
    listener: Listener,
    decided: Decided,
) -> Resolution:
    if refused := {id for id, stays in decided.stays.items() if not stays}:
        found = _leave_out(found, refused)
    if request.where and decided.is_whole:
        found = _leave_out(replace(found, samples=kept_local(request)), set())
    elif request.where:
        unanswered = await attributes.ask(undecided(request, found), settings, listener)
        if unanswered:
            raise InputError(
                f"--where needs the sample attributes of {first_few(list(unanswered))}, which "
                f"could not be asked for: {next(iter(unanswered.values()))}"
            )
        if _excludes_by_attribute(request, found):  # only all runs show that none has a value
            await attributes.ask(found.metadata, settings, listener)
        total, out = len(found.metadata), _failing(request, found, attributes, listener, decided)
        found = _leave_out(replace(found, samples=kept_local(request)), out)
        listener(Notice(f"--where keeps {len(found.metadata):,} of {total:,} runs"))
    if settings.first_runs:
        total, found = len(found.metadata), _first_runs(request, found, settings.first_runs)
        listener(Notice(f"--first-runs keeps {len(found.metadata):,} of {total:,} runs"))
    if refused or is_selective(request, settings):
        found = with_runs(found, found.runs, earlier, reader.files, settings)
    if settings.first_reads:
        local = "; your local reads stay whole" * bool(found.local)
        reads = counted(settings.first_reads, "read")
        listener(Notice(f"--first-reads keeps {reads} or pairs of each run{local}"))
    _check_names(found, merging=settings.merge == "name")
    if settings.merge == "name":
        _refuse_to_blend(found)
    _refuse_to_replace_local_reads(found, reader, settings.merge)
    return found


def is_selective(request: Request, settings: Settings) -> bool:
    """Whether some runs may be left out, so that none is sure to stay until all are known."""
    return bool(request.where or settings.first_runs)


def require_names(settings: Settings, named: Sized) -> None:
    if settings.merge == "name" and not named:
        raise InputError("merging by name needs your names; give a sheet of them with --samples")


def undecided(request: Request, found: Resolution) -> list[Row]:
    """The rows that cannot be tested without their attributes."""
    tests = parse_where(request.where)
    columns = {test.column for test in tests}
    rows = [row for row in _testable(found, found.metadata) if not columns <= row.keys()]
    # If the other tests leave nothing, the attributes tell a missing column from a missing value.
    # A test waits if the row lacks its very name, which an attribute may turn out to have.
    possible = [row for row in rows if may_meet(row, (t for t in tests if t.column in row))]
    wanted = {row["run"] for row in possible or rows}
    return [row for row in found.metadata if row["run"] in wanted]


def _excludes_by_attribute(request: Request, found: Resolution) -> bool:
    columns = {test.column for test in parse_where(request.where) if "!" in test.operator}
    rows = _testable(found, found.metadata) if columns else []
    return not all(any(column in row for row in rows) for column in columns)


def kept_local(request: Request) -> list[NamedSample]:
    """The samples, less the local reads that fail a test. Only the sheet says anything of those."""
    tests = parse_where(request.where)

    def kept(sample: NamedSample) -> tuple[Run, ...]:
        return tuple(r for r in sample.local if may_meet(own_cells(sample, r.accession), tests))

    return [replace(sample, local=kept(sample)) for sample in request.samples]


def kept_by_sheet(request: Request) -> list[NamedSample]:
    """The samples, with only those rows whose own cells fail no test."""
    tests, samples = parse_where(request.where), []
    for sample in kept_local(request):
        rows = sample.accessions.items()
        kept = {id: line for id, line in rows if may_meet(own_cells(sample, id), tests)}
        if kept or sample.local:
            samples.append(replace(sample, accessions=kept))
    return samples


def own_cells(sample: NamedSample, id: str, asked: Iterable[str] = ()) -> Row:
    own = sample.cells_for_id(id, asked)
    cells = {column_name(title): value for title, value in own.items() if value}
    return cells | dict.fromkeys((NAME_COLUMN, "sample"), sample.name)


def _testable(found: Resolution, rows: Iterable[Row]) -> list[Row]:
    """What the user's sheet says of a run counts before what the archive does."""
    samples = {sample.name: sample for sample in found.samples}
    unheard = {failure.id for failure in found.failures if failure.cause in UNANSWERED}

    def testable(row: Row) -> Row:
        name = row.get(NAME_COLUMN, "")
        either = ";".join(filter(None, (name, row.get("sample"))))  # both tables have this column
        asked = row.get("accession", "").split(";")
        own = own_cells(samples[name], row["run"], asked) if name in samples else {}
        return {NAME_COLUMN: ""} | row | own | {"sample": either}

    # The row of a run that got no answer may be incomplete, so its failure stays.
    return [testable(row) for row in rows if row["run"] not in unheard]


def _refuse_twin_titles(tests: Iterable[Condition], samples: Iterable[NamedSample]) -> None:
    """The second of two titles such as CD4+ and CD4- has a number, or the first would be tested."""
    titles = {title for sample in samples for title in sample.columns}
    for typed in {test.title for test in tests} - titles:
        twins = [title for title in titles if re.fullmatch(rf"{re.escape(typed)}_\d+", title)]
        if twins and column_name(typed) in map(column_name, titles):
            raise InputError(f"--where: two titles are like {typed!r}; write {min(twins)!r} for it")


def _failing(
    request: Request,
    found: Resolution,
    attributes: KnownAttributes,
    listener: Listener,
    decided: Decided,
) -> set[str]:
    tests = parse_where(request.where)
    _refuse_twin_titles(tests, found.samples)
    rows = _testable(found, attributes.added_to(found.metadata))
    columns = [*METADATA_COLUMNS, *(column_name(c) for one in found.samples for c in one.columns)]
    # Local reads count only for tests on the sheet, or their empty cells would meet any `!=`.
    local = [own_cells(one, run.accession) for one in found.samples for run in one.local]
    if request.accessions:
        local = [cells for cells in local if rows and any(t.column_among(cells) for t in tests)]
    candidates = rows + [cells | {"run": ""} for cells in local]
    if decided.knows_tests:
        chosen = select_again(candidates, tests)
    else:  # A test that names a withdrawn run is no slip.
        candidates += _testable(found, attributes.added_to(found.excluded.metadata) if rows else [])
        try:
            chosen = select(candidates, tests, columns, lambda note: listener(Notice(note)))
        except InputError as error:
            if not (unheard := [one.id for one in found.failures if one.cause in UNANSWERED]):
                raise
            untested = f"{first_few(unheard)} could not be looked up, and so went untested"
            raise InputError(f"{error} ({untested})") from error
    return {row["run"] for row in rows} - {row["run"] for row in chosen} - decided.stays.keys()


def _first_runs(request: Request, found: Resolution, count: int) -> Resolution:
    """In the order of the user's accessions, and within each by the number of the run."""
    places = {id: place for place, id in enumerate(request.accessions)}
    unheard = {failure.id for failure in found.failures if failure.cause in UNANSWERED}

    def order(row: Row) -> tuple[int, int, str]:
        asked = (row["run"], *row.get("accession", "").split(";"))
        return min(places.get(id, len(places)) for id in asked), len(row["run"]), row["run"]

    later = [row for row in sorted(found.metadata, key=order)[count:] if row["run"] not in unheard]
    cut = {row.get(column) for row in later for column in _GROUPS} - {""}
    found = _leave_out(found, {row["run"] for row in later})

    def flagged(run: Run) -> Run:
        if not cut.isdisjoint((run.name, run.experiment, run.sample)):
            return replace(run, flags=(*run.flags, Flag.SAMPLE_CUT))
        return replace(run, flags=(*run.flags, Flag.STUDY_CUT)) if run.study in cut else run

    return replace(found, runs=[*map(flagged, found.runs)])


def _leave_out(found: Resolution, out: set[str]) -> Resolution:
    kept, before = without(found, out), found.excluded
    names = {row.get(NAME_COLUMN) for row in kept.metadata}
    failed = {failure.id for failure in kept.failures}
    failed.update(series for series, ids in found.failed_samples.items() if failed & set(ids))
    samples = []
    for sample in found.samples:
        if sample.local or sample.name in names or not failed.isdisjoint(sample.accessions):
            samples.append(sample)
    excluded = Excluded(
        before.runs + [replace(run, batch="") for run in found.runs if run.accession in out],
        before.metadata + [row for row in found.metadata if row["run"] in out],
        before.failures + [failure for failure in found.failures if failure.id in out],
    )
    return replace(kept, samples=samples, excluded=excluded)


def _check_names(found: Resolution, *, merging: bool) -> None:
    """What the sheet alone cannot show, as its accessions may be of any kind."""
    owners = {id: sample for sample in found.samples for id in sample.accessions}
    names = {sample.name.casefold(): sample for sample in found.samples}
    named_by = defaultdict(set)
    for run in found.runs if names else ():
        rows = sorted((owners[id].accessions[id], id) for id in run.asked if id in owners)
        for line, id in rows[1:]:
            if (first := owners[rows[0][1]]).name != owners[id].name:
                raise InputError(
                    f"{first.sheet}, line {line}: {id} gives the run {run.accession} to "
                    f"{owners[id].name}, but line {rows[0][0]} gives it to {first.name}"
                )
        for id in (
            run.accession,
            run.experiment,
            run.sample,
            run.study,
            *run.geo_samples,
            *run.asked,
        ):
            named_by[id].add(run.name)
    runs = {run.accession for run in found.runs}
    for sample in found.samples:
        name, place = sample.name, f"{sample.sheet}, line {sample.line}"
        if named_by[name] - {name}:
            raise InputError(f"{place}: the name {name} is also an accession of other reads")
        stem, _, number = name.casefold().rpartition("_")
        if merging and (name in runs or (number in ("1", "2") and stem in names)):
            other = "that run's own" if name in runs else f"those of {names[stem].name}"
            raise InputError(
                f"{place}: the merged files of {name} could have the same names as {other}; "
                "choose another name"
            )


def _refuse_to_blend(found: Resolution) -> None:
    blends = groups_that_blend(found)
    if sample := next((one for one in found.samples if one.name in blends), None):
        raise InputError(
            f"{sample.sheet}, line {sample.line}: {sample.name} cannot be merged, "
            f"as {blends[sample.name].message}"
        )


def _refuse_to_replace_local_reads(
    found: Resolution, reader: OutputDirReader, by: str | None
) -> None:
    """Refuse local reads under a name of ours, where we would move them aside or remove them."""
    if not found.local:
        return
    names = {*reader.files, *(file.name for run in found.runs for file in run.files)}
    stems = {run.accession for run in found.runs}
    stems.update(merge.groups(found.runs + found.local, by) if by else ())
    ours = {name.casefold() for name in names | stems}
    folders = {reader.data.resolve(), reader.reads.resolve()}

    def is_ours(path: Path) -> bool:
        name, folder = path.name.casefold(), path.parent.resolve()
        stem = re.sub(r"\.fastq(\.gz|\.bz2)?$", "", name)
        is_taken = not ours.isdisjoint((name, stem, re.sub(r"_\d+$", "", stem)))
        return (is_taken and folder in folders) or folder == (reader.root / CELLRANGER).resolve()

    for sample in found.samples:
        for path in (Path(file.name) for run in sample.local for file in run.files):
            if is_ours(path) or is_ours(path.resolve()):
                raise InputError(
                    f"{sample.sheet}, line {sample.line}: {path} lies where a file of ours is to "
                    "be; choose another output folder"
                )
