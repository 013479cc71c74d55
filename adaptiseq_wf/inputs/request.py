"""A whole request: lists of accessions, the user's sheet of samples, and the tests of --where."""

import hashlib
import os
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from adaptiseq_wf.inputs.files import expand_home
from adaptiseq_wf.inputs.lists import read_request
from adaptiseq_wf.inputs.sample_sheet import SheetRow, SheetSample, read_samples
from adaptiseq_wf.inputs.tables import column_name
from adaptiseq_wf.inputs.where import parse_where
from adaptiseq_wf.model.accessions import Request
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.manifest import File, Run
from adaptiseq_wf.model.samples import LOCAL, NamedSample
from adaptiseq_wf.model.settings import Settings


def whole_request(
    inputs: Sequence[str], settings: Settings, start: Path = Path(), sheets: Sequence[Path] = ()
) -> Request:
    """`start` is where the relative paths in a sheet begin. `sheets` add to that of `settings`."""
    parse_where(settings.where)  # so that a slip is told before any look-up
    sheets = [*([Path(expand_home(settings.samples))] if settings.samples else []), *sheets]
    if not sheets:
        return replace(read_request(inputs, columns=settings.column), where=settings.where)
    listed = read_request(inputs, columns=settings.column) if inputs else Request(())
    samples: dict[str, tuple[SheetSample, Path]] = {}
    for sheet in sheets:
        for sample in read_samples(sheet, start):
            if (first := samples.setdefault(sample.name.casefold(), (sample, sheet))[1]) != sheet:
                raise InputError(f"the name {sample.name} is in both {first} and {sheet}")
    rows = (row for sample, _ in samples.values() for row in sample.sources)
    parts: list[Request | SheetRow] = [listed, *rows]
    return Request(
        tuple(dict.fromkeys(one for part in parts for one in part.accessions)),
        tuple({one.id: one for part in parts for one in part.malformed}.values()),
        (*listed.lists, *sheets),
        tuple(_named(sample, sheet) for sample, sheet in samples.values()),
        settings.where,
    )


def _named(sample: SheetSample, sheet: Path) -> NamedSample:
    return NamedSample(
        name=sample.name,
        sheet=os.path.realpath(sheet),
        line=sample.sources[0].line,
        accessions={
            id: source.line
            for source in sample.sources
            for id in (*source.accessions, *(one.id for one in source.malformed))
        },
        local=tuple(
            _local_run(sample, number, source)
            for number, source in enumerate((one for one in sample.sources if one.files), 1)
        ),
        columns=sample.attributes,
    )


def _local_run(sample: SheetSample, number: int, source: SheetRow) -> Run:
    roles = ("R1", "R2") if len(source.files) == 2 else ("single",)
    own = {column_name(title): value for title, value in sample.attributes.items()}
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
