"""A whole request: lists of accessions, the user's sheet of samples, and the tests of --where."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from msgspec import UNSET
from msgspec.structs import replace

from adaptiseq_wf.inputs.files import expand_home
from adaptiseq_wf.inputs.lists import read_request
from adaptiseq_wf.inputs.sample_sheet import SheetRow, SheetSample, read_sheet
from adaptiseq_wf.inputs.tables import column_name
from adaptiseq_wf.inputs.where import parse_where
from adaptiseq_wf.model.accessions import Request
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.manifest import File, Run
from adaptiseq_wf.model.samples import LOCAL, NamedSample, short_id
from adaptiseq_wf.model.settings import Settings


def whole_request(
    inputs: Sequence[str], settings: Settings, start: Path = Path(), sheets: Sequence[Path] = ()
) -> Request:
    """`start` is where the relative paths in a sheet begin. `sheets` add to that of `settings`."""
    parse_where(settings.where)  # so that a slip is told before any look-up
    if settings.update_lock and not settings.lock:
        raise InputError("--update-lock needs a lock to update; name its file with --lock")
    if not (settings.samples or sheets):
        return replace(read_request(inputs, columns=settings.column), where=settings.where)
    read = {sheet: read_sheet(sheet, start) for sheet in sheets}
    in_sheet = []
    if settings.samples:
        own = Path(expand_home(settings.samples))
        read = {own: read_sheet(own, start, settings.name_column, settings.column)} | read
        in_sheet = read[own].chosen
        if not inputs and (absent := [name for name in settings.column if name not in in_sheet]):
            raise InputError(f"{own} has no column called {absent[0]!r}; check --column")
    listed = Request(())
    if inputs:
        listed = read_request(inputs, columns=settings.column, in_sheet=in_sheet)
    samples: dict[str, tuple[SheetSample, Path]] = {}
    for sheet, content in read.items():
        for sample in content.samples:
            if (first := samples.setdefault(sample.name.casefold(), (sample, sheet))[1]) != sheet:
                raise InputError(f"the name {sample.name} is in both {first} and {sheet}")
    parts: list[Request | SheetRow] = [listed]
    for content in read.values():  # A sample's rows need not be next to each other.
        rows = (row for sample in content.samples for row in sample.sources)
        parts += sorted(rows, key=lambda row: row.line)
    return Request(
        tuple(dict.fromkeys(one for part in parts for one in part.accessions)),
        tuple({one.id: one for part in parts for one in part.malformed}.values()),
        (*listed.lists, *read),
        tuple(_named(sample, sheet) for sample, sheet in samples.values()),
        settings.where,
    )


def _named(sample: SheetSample, sheet: Path) -> NamedSample:
    with_files = [source for source in sample.sources if source.files]
    local = [_local_run(sample, number, source) for number, source in enumerate(with_files, 1)]
    remote = {
        id: source
        for source in sample.sources
        for id in (*source.accessions, *(one.id for one in source.malformed))
    }
    rows = remote | {short_id(r.accession): row for r, row in zip(local, with_files, strict=True)}
    differing = [
        title
        for title, shared in sample.attributes.items()
        if any(row.cells[title] != shared for row in sample.sources)
    ]
    row_cells = {id: {title: row.cells[title] for title in differing} for id, row in rows.items()}
    return NamedSample(
        name=sample.name,
        sheet=os.path.realpath(sheet),
        line=sample.sources[0].line,
        accessions={id: source.line for id, source in remote.items()},
        local=tuple(local),
        columns=sample.attributes,
        row_cells=row_cells if differing else UNSET,
    )


def _local_run(sample: SheetSample, number: int, source: SheetRow) -> Run:
    roles = ("R1", "R2") if len(source.files) == 2 else ("single",)
    own = {column_name(title): value for title, value in source.cells.items()}
    run = Run(
        accession=f"{LOCAL}:{number:04}:",
        files=tuple(
            File(str(path), role, "") for path, role in zip(source.files, roles, strict=True)
        ),
        source=LOCAL,
        name=sample.name,
        platform=own.get("instrument_platform") or own.get("platform", ""),
    )
    return as_on_disk(run)


def as_on_disk(run: Run) -> Run:
    """A local run's ID changes with its files, so that what was merged from them is merged again.

    If the files are gone, the ID stays as it was.
    """
    try:
        stats = {file: Path(file.name).stat() for file in run.files}
    except OSError:
        return run
    state = [(file.name, stat.st_size, stat.st_mtime_ns) for file, stat in stats.items()]
    digest = hashlib.sha256(ascii(state).encode()).hexdigest()[:12]
    return replace(
        run,
        accession=f"{run.accession.rpartition(':')[0]}:{digest}",
        files=tuple(replace(file, size=stat.st_size) for file, stat in stats.items()),
    )
