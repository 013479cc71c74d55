"""manifest.tsv: a row a file."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from msgspec.structs import replace

from adaptiseq_wf.inputs.comments import is_numbered, name_or_comment
from adaptiseq_wf.inputs.tables import open_table, table_pieces
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.file_names import OTHER_ROLES, is_safe_name, roles_by_name
from adaptiseq_wf.model.flags import from_codes, to_codes
from adaptiseq_wf.model.manifest import File, Run
from adaptiseq_wf.model.samples import NAME_COLUMN
from adaptiseq_wf.model.text import one_line

COLUMNS = (
    *("run", "accession", "file", "role", "bytes", "md5", "url", "batch"),
    *("experiment", "sample", "study", "geo_samples", "source", "convert", "layout", "spots"),
    *("aligned", "platform", "organism", "sample_title", "flags", "mirrors", "options"),
    *("superseded", NAME_COLUMN, "single_cell"),
)
LOCKED = "locked"
_ESSENTIAL = ("run", "file", "url")
_DESCRIPTIVE = ("platform", "organism", "sample_title")
_TEXT = ("batch", "experiment", "sample", "study", *_DESCRIPTIVE)
_FLAG_SEPARATOR = " | "


def manifest_text(runs: Iterable[Run]) -> str:
    """For a job that has nothing else to go by, so it also says which runs are locked."""
    runs = list(runs)
    columns = (*COLUMNS, LOCKED) if any(run.locked for run in runs) else COLUMNS
    return b"".join(manifest_pieces(runs, columns=columns)).decode()


def manifest_pieces(
    runs: Iterable[Run], superseded: Iterable[Run] = (), columns: Sequence[str] = COLUMNS
) -> Iterator[bytes]:
    """The `superseded` runs were delivered in a format that was asked for before."""
    marked = [*((run, "false") for run in runs), *((run, "true") for run in superseded)]
    marked.sort(key=lambda pair: pair[0].accession)
    rows = (row | {"superseded": mark} for run, mark in marked for row in rows_of(run))
    return table_pieces(columns, rows)


def rows_of(run: Run) -> Iterator[dict[str, object]]:
    for file in sorted(run.files, key=lambda file: file.name):
        if not is_safe_name(file.name):
            raise InputError(f"{run.accession}: {file.name!r} cannot be used as a file name")
        yield {
            "run": run.accession,
            "accession": ";".join(sorted(run.asked)),
            NAME_COLUMN: run.name,
            "file": file.name,
            "archive_name": file.archive_name,
            "role": file.role,
            "bytes": file.size,
            "md5": file.md5,
            "url": file.url,
            "mirrors": " ".join(file.mirrors),
            "geo_samples": ";".join(sorted(run.geo_samples)),
            "options": " ".join(run.options),
            "aligned": str(run.aligned).lower(),
            "single_cell": str(run.single_cell).lower(),
            LOCKED: str(bool(run.locked)).lower(),
            "flags": _FLAG_SEPARATOR.join(to_codes(run.flags)),
            **{n: getattr(run, n) for n in (*_TEXT, "source", "convert", "layout", "spots")},
        }


def read_manifest(path: str | Path) -> list[Run]:
    """The runs of a manifest, ours or hand-made, sorted as `manifest_text` sorts them."""
    return _runs(path, _read_rows(Path(path)))


def run_of(path: Path, rows: Iterable[tuple[int, dict[str, str]]]) -> Run:
    """The one run that these numbered rows of a table describe."""
    return _runs(path, rows)[0]


def _runs(path: str | Path, rows: Iterable[tuple[int, dict[str, str]]]) -> list[Run]:
    facts: dict[str, dict[str, Any]] = {}
    files: dict[str, list[File]] = {}
    first_lines: dict[str, int] = {}
    named: dict[str, tuple[int, File]] = {}
    for line, row in rows:
        try:
            accession, file = _run_id(row), _file(row)
            first_lines.setdefault(accession, line)
            _add_facts(facts.setdefault(accession, {}), row, first_lines[accession])
            # Folded, since two such names are one file on macOS and on SMB shares.
            other_line, other = named.setdefault(file.name.casefold(), (line, file))
            if not _same_file(file, other):
                raise ValueError(f"line {other_line} gives the name {other.name} to another file")
        except ValueError as error:
            raise InputError(f"{path}, line {line}: {error}") from error
        if all(file.name != other.name for other in files.setdefault(accession, [])):
            files[accession].append(file)

    runs = [Run(accession=a, files=_with_roles(files[a]), **facts[a]) for a in sorted(files)]
    for run in runs:
        if run.convert and [file.role for file in run.files].count(_source_role(run)) != 1:
            raise InputError(
                f"{path}, line {first_lines[run.accession]}: "
                f"{run.accession} is to be converted, so it needs exactly one .sra or BAM file"
            )
    _check_converted_names(path, runs, named.values())
    return runs


def _read_rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    with open_table(path, _ESSENTIAL) as (header, rows):
        first = next(iter(header))
        for line, row in rows:
            is_unchosen = LOCKED in row and not row["run"]  # a lock's accession with no run
            if is_unchosen or row.get("superseded", "").lower() == "true":
                continue
            if not is_numbered(row[first]):
                yield line, row
            elif first != "run":
                raise name_or_comment(f"{path}, line {line}", row[first])


def _check_converted_names(
    path: str | Path, runs: list[Run], files: Iterable[tuple[int, File]]
) -> None:
    converted = {run.accession: run.convert for run in runs if run.convert}
    for line, file in files:
        match = re.fullmatch(r"(.+?)(?:_\d+)?\.(fastq(?:\.gz)?)", file.name)
        if match and converted.get(match[1]) == match[2]:
            raise InputError(
                f"{path}, line {line}: converting {match[1]} may also yield a {file.name}"
            )


def _source_role(run: Run) -> str:
    return "bam" if run.is_from_bam else "sra"


def _same_file(one: File, other: File) -> bool:
    if one.md5 and other.md5:
        return (one.name, one.md5) == (other.name, other.md5)
    return (one.name, one.url, one.md5) == (other.name, other.url, other.md5)


def _with_roles(files: list[File]) -> tuple[File, ...]:
    roles = roles_by_name(file.name for file in files)
    ordered = sorted(files, key=lambda file: file.name)
    return tuple(file if file.role else replace(file, role=roles[file.name]) for file in ordered)


def _run_id(row: Mapping[str, str]) -> str:
    run = _name(row, "run")
    return run.upper() if re.fullmatch(r"(?i)[cdes]rr\d+", run) else run


def _file(row: Mapping[str, str]) -> File:
    role = _given(row, "role").lower()
    if re.fullmatch(r"r\d+", role):
        role = role.upper()
    elif role not in ("", "single", "unpaired", "other", *OTHER_ROLES.values()):
        raise ValueError(f"role {role!r} is not R1, R2, single, unpaired, sra, bam, index or other")
    md5 = _given(row, "md5").lower()
    if not re.fullmatch(r"([0-9a-f]{32})?", md5):
        raise ValueError(f"md5 {md5!r} is not 32 hexadecimal digits")
    mirrors = tuple(map(_url, _given(row, "mirrors").split()))
    name, url, size = _name(row, "file"), _url(row["url"]), _count(row, "bytes")
    return File(name, role, url, size, md5, mirrors, row.get("archive_name", ""))


def _add_facts(facts: dict[str, Any], row: Mapping[str, str], first_line: int) -> None:
    """Any row of a run may state a fact about it, but no two may disagree on what matters."""
    stated = {
        **{column: row.get(column, "") for column in _DESCRIPTIVE},
        **{column: _given(row, column) for column in ("experiment", "sample", "study")},
        "batch": _given(row, "batch") and _name(row, "batch"),
        "name": row.get(NAME_COLUMN) and _name(row, NAME_COLUMN),
        "asked": tuple(re.findall(r"[^;,\s]+", _given(row, "accession"))),
        "geo_samples": tuple(re.findall(r"[^;,\s]+", _given(row, "geo_samples"))),
        "flags": from_codes(filter(None, _given(row, "flags").split(_FLAG_SEPARATOR))),
        "options": tuple(_given(row, "options").split()),
        "source": _given(row, "source").lower(),
        "layout": _given(row, "layout").upper(),
        "convert": _choice(row, "convert", ("fastq", "fastq.gz")),
        **{column: _is_true(row, column) for column in ("aligned", "single_cell", LOCKED)},
        "spots": _count(row, "spots"),
    }
    for field, value in stated.items():
        if value and facts.setdefault(field, value) != value and field not in _DESCRIPTIVE:
            column = {"asked": "accession", "name": NAME_COLUMN}.get(field, field)
            raise ValueError(
                f"{column} differs from an earlier row of this run (it starts on line {first_line})"
            )


def _is_true(row: Mapping[str, str], column: str) -> bool:
    return _choice(row, column, ("true", "false", "yes", "no", "1", "0")) in ("true", "yes", "1")


def _given(row: Mapping[str, str], column: str) -> str:
    """A cell's text, where R's and pandas' marks for an empty cell count as none."""
    cell = row.get(column, "")
    return "" if cell.lower() in ("na", "nan", "n/a") else cell


def _name(row: Mapping[str, str], column: str) -> str:
    name = row[column]
    if not name:
        raise ValueError(f"the {column} cell is empty")
    if "\ufffd" in name:
        raise ValueError(f"{column} {name!r} is not UTF-8; save the manifest as UTF-8")
    if not is_safe_name(name):
        raise ValueError(
            f"{column} {name!r} must be a plain name, with no folder, and not one of our own files"
        )
    return name


def _url(cell: str) -> str:
    parts = urlsplit(cell)
    if parts.scheme not in ("https", "http", "ftp", "fasp") or not parts.hostname:
        raise ValueError(f"url {cell!r} does not start with https://, http:// or ftp:// and a host")
    if cell != one_line(cell) or "\ufffd" in cell or parts.port == 0:
        raise ValueError(f"url {cell!r} is not a valid address")
    return cell


def _count(row: Mapping[str, str], column: str) -> int:
    cell = _given(row, column)
    if power := re.fullmatch(r"(\d)(?:[.,](\d+))?[eE]\+?(\d+)", cell):
        if len(power[2] or "") != int(power[3]):
            raise ValueError(f"{column} {cell!r} was rounded by a spreadsheet; save it as text")
        cell = power[1] + (power[2] or "")
    grouped = r"\d{1,3}(?P<mark>[,.'\u2019\s])\d{3}(?:(?P=mark)\d{3}){0,4}"
    match = re.fullmatch(rf"({grouped}|\d{{0,18}})(?:[.,]00?)?", cell)
    if not match:
        raise ValueError(f"{column} {cell!r} is not a whole number")
    return int(re.sub(r"\D", "", match[1]) or 0)


def _choice(row: Mapping[str, str], column: str, choices: tuple[str, ...]) -> str:
    cell = _given(row, column).lower()
    if cell and cell not in choices:
        raise ValueError(f"{column} {cell!r} is not one of {', '.join(choices)}")
    return cell
