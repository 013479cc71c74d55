"""A lock file: the manifest's table, with how its runs were chosen and a check on each row."""

import zlib
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from pathlib import Path

import msgspec
from msgspec.structs import replace

from adaptiseq_wf.inputs.manifest_tsv import LOCKED, rows_of, run_of
from adaptiseq_wf.inputs.tables import open_table, table_pieces
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.lock import Choice, LockedAccession, LockedRun, LockFile
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.text import one_line

_OF_A_FILE = ("run", "accession", "file", "role", "bytes", "md5", "url", "mirrors", "archive_name")
_OF_A_RUN = ("source", "convert", "options", "flags", "spots", "aligned", "single_cell")
_OF_A_CHOICE = (LOCKED, "settings", "where", "complete", "hosts")
_CHECK = "check"
_OURS = (*_OF_A_FILE, *_OF_A_RUN, "geo_samples", *_OF_A_CHOICE)
_CONFLICT = ("<<<<<<<", "|||||||", "=======", ">>>>>>>")
_ADVICE = "Restore the file, as with git checkout; --update-lock is the way to change it"

Row = dict[str, str]


def lock_pieces(lock: LockFile) -> Iterator[bytes]:
    rows = sorted(_rows(lock), key=_order)
    described = sorted({column for row in rows for column in row} - {*_OURS})
    checked = (row | {_CHECK: f"{_of_row(row)}-{_of_place(rows, n)}"} for n, row in enumerate(rows))
    return table_pieces((*_OURS, *described, _CHECK), checked)


def _order(row: Row) -> tuple[bool, str, str, str]:
    return not row["run"], row["run"], row["accession"], row.get("file", "")


def _rows(lock: LockFile) -> Iterator[Row]:
    """A run that has no files yet has one row, as has an accession of which no run was chosen."""
    asked = defaultdict[tuple[str, Choice], list[str]](list)
    for accession, one in sorted(lock.accessions.items()):
        for id in one.runs:
            asked[id, one.choice].append(accession)
        if not one.runs:
            yield {"run": "", "accession": accession} | _cells_of(one.choice, is_locked=False)
    for (id, choice), accessions in asked.items():
        entry = lock.runs[choice.settings, id]
        run = entry.run
        shared = entry.row | _cells_of(choice, is_locked=bool(run.files))
        shared |= {"run": id, "accession": ";".join(accessions), "hosts": " ".join(entry.hosts)}
        shared["geo_samples"] = ";".join(run.geo_samples)
        for row in [*rows_of(run)] or [{}]:
            own = {column: str(row[column]) for column in (*_OF_A_FILE, *_OF_A_RUN) if row}
            yield {column: one_line(cell) for column, cell in (own | shared).items()}


def _cells_of(choice: Choice, *, is_locked: bool) -> Row:
    truths = {LOCKED: is_locked, "complete": choice.is_complete}
    cells = {"settings": choice.settings, "where": choice.where}
    return cells | {column: str(truth).lower() for column, truth in truths.items()}


def _crc(value: object) -> str:
    return f"{zlib.crc32(msgspec.json.encode(value)):08x}"


def _of_row(row: Mapping[str, str]) -> str:
    return _crc(sorted((column, cell) for column, cell in row.items() if cell and column != _CHECK))


def _of_place(rows: Sequence[Row], number: int) -> str:
    """This names the rows before and after, so that a lost row shows. A diff stays local."""
    beside = (rows[n] if 0 <= n < len(rows) else {} for n in (number - 1, number + 1))
    return _crc([(row.get("run") or row.get("accession"), row.get("file", "")) for row in beside])


def read_lock(path: Path) -> LockFile:
    """A lock that is missing or empty locks nothing."""
    if not path.exists() or (path.is_file() and not path.stat().st_size):
        return LockFile()
    with open_table(path, ("run", "file", "settings", _CHECK)) as (_, found):
        numbered = list(found)
    _require_unchanged(path, numbered)
    runs, listed = {}, defaultdict[tuple[str, Choice], list[str]](list)
    for (id, asked), group in groupby(numbered, lambda pair: _order(pair[1])[1:3]):
        lines = list(group)
        first = lines[0][1]
        choice = Choice(first["settings"], first["where"], first["complete"] == "true")
        for accession in asked.split(";"):
            listed[accession, choice] += [id] * bool(id)
        if id:
            runs[choice.settings, id] = _locked_run(path, lines)
    accessions = {id: LockedAccession(choice, tuple(ids)) for (id, choice), ids in listed.items()}
    return LockFile(accessions, runs)


def _locked_run(path: Path, lines: list[tuple[int, Row]]) -> LockedRun:
    first = lines[0][1]
    geo_samples = tuple(filter(None, first["geo_samples"].split(";")))
    run = run_of(path, lines) if first["file"] else Run(accession=first["run"], files=())
    row = {column: cell for column, cell in first.items() if column not in (*_OURS, _CHECK)}
    run = replace(run, asked=(), geo_samples=geo_samples)
    return LockedRun(run, row, tuple(first["hosts"].split()))


def _require_unchanged(path: Path, numbered: list[tuple[int, Row]]) -> None:
    if not numbered:
        raise InputError(f"{path}, line 2: the rows of the lock have been removed. {_ADVICE}")
    for line, row in numbered:
        if row["run"].startswith(_CONFLICT):
            raise InputError(
                f"{path}, line {line}: the lock has a conflict from a merge. Take one side whole, "
                "as with git checkout --theirs; the next start adds the accessions that it lacks"
            )
    for line, row in numbered:
        if row[_CHECK].partition("-")[0] != _of_row(row):
            raise InputError(f"{path}, line {line}: this row of the lock was edited. {_ADVICE}")
    rows = [row for _, row in numbered]
    for number, (line, row) in enumerate(numbered):
        if row[_CHECK].partition("-")[2] != _of_place(rows, number):
            raise InputError(
                f"{path}, line {line}: a row of the lock was removed, added or moved beside this "
                f"one. {_ADVICE}"
            )
