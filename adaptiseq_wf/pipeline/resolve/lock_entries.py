"""From a request's settings and runs to what a lock file says of them, and back."""

import re
from collections.abc import Mapping

import msgspec
from msgspec.structs import replace

from adaptiseq_wf.archives.metadata import METADATA_COLUMNS
from adaptiseq_wf.inputs.where import parse_where
from adaptiseq_wf.model.accessions import Request
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.lock import Choice, LockedRun
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Delivery
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.resolve.resolution import Row
from adaptiseq_wf.pipeline.resolve.selection import own_cells
from adaptiseq_wf.store import keys

# The first are written from the run, and a lock has no dates.
_NOT_LOCKED = ("run", "accession", "geo_samples", "remarks", "bytes", "first_public")
_COLUMNS = [column for column in METADATA_COLUMNS if column not in _NOT_LOCKED]
_FILE_HOSTS = ("ena_files_url", "ena_ftp_url", "gsa_files_url", "gsa_ftp_url", "gsa_cloud_url")
_USUAL = {name: getattr(Settings(), name) for name in _FILE_HOSTS}
_LOGIN = re.compile(r"(?<=://)[^/]*@")
_LESSER = {Flag.QUALITIES_UNCHECKED, Flag.READS_UNCHECKED}


def writes_lock(settings: Settings) -> bool:
    """A trial, a dry run and -m follow a lock, but say nothing of what the whole request gives."""
    is_trial = settings.first_reads or settings.first_runs
    return bool(settings.lock) and not (is_trial or settings.dry_run or settings.metadata)


def content_of(settings: Settings) -> str:
    """The settings that decide which bytes a run is delivered as. A merge only joins those."""
    words = [f"format={settings.wanted}"]
    words += [f"database={settings.database}"] * (settings.database != "ena")
    words += ["converted"] * settings.always_convert
    words += (name for name in ("no_sra_fallback", "allow_lite") if getattr(settings, name))
    return " ".join([*words, *keys.options(replace(settings, first_reads=None))])


def choices_of(request: Request, settings: Settings) -> dict[str, Choice]:
    """The cells of the user's sheet that `where` tests are part of an accession's choice."""
    tests, content = parse_where(request.where), content_of(settings)
    texts = sorted(f"{test.column}{test.operator}{','.join(test.values)}" for test in tests)
    usual = Choice(content, msgspec.json.encode(texts).decode() if texts else "")
    choices = dict.fromkeys(request.accessions, usual)
    for sample in request.samples if tests else ():
        for id in choices.keys() & sample.accessions.keys():
            cells = own_cells(sample, id)
            if tested := sorted(cells[name] for t in tests if (name := t.column_among(cells))):
                choices[id] = replace(usual, where=f"{usual.where} {keys.digest(tested)}")
    return choices


def is_lesser(run: Run, delivery: Delivery | None, settings: Settings) -> bool:
    """Whether it is here only since NCBI could not be asked for a better copy."""
    flags = (*run.flags, *(delivery.flags if delivery else ()))
    if Flag.QUALITIES_ACCEPTED in flags and not (settings.allow_lite or settings.no_sra_fallback):
        return not run.locked
    return not _LESSER.isdisjoint(flags)


def with_checksums(run: Run, delivery: Delivery | None) -> Run:
    """Where the archive gives no md5 or size, that of the delivered file takes its place."""
    seen = {file.name: file for file in delivery.files} if delivery and not run.convert else {}
    files = tuple(
        replace(file, md5=file.md5 or got.md5, size=file.size or got.size)
        if (got := seen.get(file.name))
        else file
        for file in run.files
    )
    return run if files == run.files else replace(run, files=files)


def entry_of(run: Run | None, row: Row, settings: Settings) -> LockedRun:
    """With no `run`, its files are left open. A mirror's login stays out of the addresses."""
    cells = {column: row.get(column, "") for column in _COLUMNS}
    if run is None:
        geo_samples = tuple(filter(None, row.get("geo_samples", "").split(";")))
        return LockedRun(Run(accession=row["run"], files=(), geo_samples=geo_samples), cells)
    bases = {name: getattr(settings, name) for name in _FILE_HOSTS}
    addresses = [url for file in run.files for url in (file.url, *file.mirrors)]
    mirrors = {
        name: _LOGIN.sub("", base)
        for name, base in bases.items()
        if base != _USUAL[name] and any(url.startswith(f"{base}/") for url in addresses)
    }
    run = _moved(run, {bases[name]: base for name, base in mirrors.items()})
    flags = tuple(flag for flag in run.flags if flag != Flag.RUNS_UNCHECKED)
    run = replace(run, asked=(), batch="", name="", flags=flags, locked=True)
    return LockedRun(run, cells, tuple(f"{name}={base}" for name, base in mirrors.items()))


def run_in(entry: LockedRun, settings: Settings) -> Run:
    """The locked run, at this user's hosts."""
    theirs = _USUAL | dict(word.partition("=")[::2] for word in entry.hosts)
    run = _moved(entry.run, {theirs[name]: getattr(settings, name) for name in _FILE_HOSTS})
    sample, study = (entry.row.get(f"secondary_{name}", "") for name in ("sample", "study"))
    run = replace(run, sample=run.sample or sample, study=run.study or study)
    return keys.with_options(run, settings)


def row_in(entry: LockedRun) -> Row:
    row = {column: entry.row.get(column, "") for column in METADATA_COLUMNS}
    return row | {"run": entry.run.accession, "bytes": str(entry.run.size or "")}


def _moved(run: Run, bases: Mapping[str, str]) -> Run:
    moves = [(f"{old}/", f"{new}/") for old, new in bases.items() if old != new]

    def moved(url: str) -> str:
        return next((new + url.removeprefix(old) for old, new in moves if url.startswith(old)), url)

    files = (replace(f, url=moved(f.url), mirrors=tuple(map(moved, f.mirrors))) for f in run.files)
    return replace(run, files=tuple(files)) if moves else run
