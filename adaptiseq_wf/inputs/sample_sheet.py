"""The user's own sheet of samples: a name, and its accessions or local FASTQ files."""

import os
import re
import unicodedata
from collections.abc import Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from adaptiseq_wf.inputs.comments import switched_off
from adaptiseq_wf.inputs.files import expand_home
from adaptiseq_wf.inputs.lists.columns import is_total
from adaptiseq_wf.inputs.lists.entries import MAX_ENTRIES, Entries, shown, words
from adaptiseq_wf.inputs.lists.links import without_links
from adaptiseq_wf.inputs.sheet_columns import NumberedCells, SheetColumns, SheetHeader, cell_in
from adaptiseq_wf.inputs.tables import column_name, rows_under_header
from adaptiseq_wf.inputs.technical_columns import is_technical
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.file_names import is_safe_name
from adaptiseq_wf.model.results import Failure
from adaptiseq_wf.model.samples import distinct
from adaptiseq_wf.model.text import one_line

_NAME = re.compile(r"\w[\w.+-]*")  # it becomes part of file names and of shell commands
_NOT_FASTQ = re.compile(r"\.(bam|cram|sam|sra|fa|fasta|tar|tgz|zip|xz|zst)(\.gz|\.bz2)?$", re.I)
_MAX_NAME = 200  # bytes, which leaves room for _1.fastq.gz

_Cells = Mapping[str, str]


class SheetRow(Struct, frozen=True):
    """A row of the sheet: either accessions, or a local file and perhaps its mate."""

    line: int
    accessions: tuple[str, ...] = ()
    files: tuple[Path, ...] = ()
    malformed: tuple[Failure, ...] = ()  # mistyped accessions; the sample is not whole
    cells: dict[str, str] = {}  # of the user's own columns, by title


class SheetSample(Struct, frozen=True):
    name: str
    sources: list[SheetRow]
    attributes: dict[str, str]  # every further column: the value that all rows share, or ""


class SampleSheet(Struct, frozen=True):
    samples: list[SheetSample]
    chosen: list[str]  # the names of --column that it has


def read_sheet(
    path: Path, start: Path, name_column: str | None = None, columns: Sequence[str] = ()
) -> SampleSheet:
    """Relative paths of reads begin at `start`, or else in the sheet's folder.

    Those of `columns` that the sheet has hold its accessions.
    """
    header = SheetHeader(path, name_column, columns)
    rows = _rows(path, header)
    ours = header.columns(rows)
    samples: dict[str, SheetSample] = {}
    owners: dict[object, tuple[str, int]] = {}
    for line, row in rows:
        try:
            if garbled := next((cell for cell in row.values() if "\ufffd" in cell), None):
                raise ValueError(f"{shown(garbled)!r} is not UTF-8; save the sheet as CSV UTF-8")
            name = _name(_text(row[ours.name]))
            source = _source(path, line, row, ours, start)
            cells = {title: _text(row[column]) for column, title in ours.own.items()}
            sample = samples.setdefault(name.casefold(), SheetSample(name, [], {}))
            _add(sample, name, replace(source, cells=cells))
            _claim(owners, name, source)
        except ValueError as error:
            raise InputError(f"{path}, line {line}: {error}") from error
    if not samples:
        raise InputError(f"{path} holds no sample")
    for sample in samples.values():
        _share_cells(sample)
    return SampleSheet(list(samples.values()), list(filter(header.has, columns)))


def _rows(path: Path, header: SheetHeader) -> list[NumberedCells]:
    rows: list[NumberedCells] = []
    for line, row in rows_under_header(path, header.find):
        if len(rows) >= MAX_ENTRIES:
            raise InputError(f"{path} is past the limit of {MAX_ENTRIES:,} rows")
        cells = list(row.values())
        if any(map(column_name, cells)) and not _is_sum(cells):
            rows.append((line, row))
    if not header.is_found:
        raise header.not_found()
    starts = [(line, next(filter(None, row.values()))) for line, row in rows]
    off = switched_off(starts, lambda line: f"{path}, line {line}")
    return [row for row in rows if row[0] not in off]


def _is_sum(cells: list[str]) -> bool:
    """A spreadsheet's row of totals, and not a sample called total."""
    return is_total(cells) and sum(bool(re.search(r"[^\W\d]", cell)) for cell in cells) == 1


def _text(cell: str) -> str:
    return unicodedata.normalize("NFC", one_line(cell))


def _name(cell: str) -> str:
    if not cell:
        raise ValueError("the sample has no name; repeat the name on each of its rows")
    if not (_NAME.fullmatch(cell) and is_safe_name(cell) and len(cell.encode()) <= _MAX_NAME):
        raise ValueError(
            f"the name {shown(cell)!r} is not safe in a file name; "
            "use letters and digits, with _ . or - between them, "
            "or take other names with --name-column"
        )
    return cell


def _source(path: Path, line: int, row: _Cells, ours: SheetColumns, start: Path) -> SheetRow:
    """Files win over an accession beside them, as in the Snakemake catalog's workflows."""
    first, second = cell_in(row, ours.fastq_1), cell_in(row, ours.fastq_2)
    if second and not first:
        raise ValueError("fastq_2 is given, but not fastq_1")
    if first:
        files = tuple(_local(name, start, path.parent) for name in (first, second) if name)
        if second and files[0].samefile(files[1]):
            raise ValueError("fastq_1 and fastq_2 are the same file")
        return SheetRow(line, files=files)
    entries = Entries(str(path))
    for cell in without_links([cell_in(row, column) for column in ours.accessions]):
        for word in words(cell):
            entries.take(word, line)
    if not (entries.accessions or entries.malformed):
        raise ValueError("the row has neither an accession nor fastq_1")
    return SheetRow(line, tuple(entries.accessions), malformed=tuple(entries.malformed.values()))


def _local(cell: str, start: Path, folder: Path) -> Path:
    path = Path(expand_home(cell))
    found = [one for one in (start / path, folder / path) if os.path.isfile(one)]  # noqa: PTH113
    if not found:
        raise ValueError(f"{one_line(cell)}: no such file")
    if _NOT_FASTQ.search(path.name):
        raise ValueError(f"{one_line(cell)} is not FASTQ, either plain or as .gz or .bz2")
    if not found[0].samefile(found[-1]):
        raise ValueError(f"{cell} is both here and beside the sheet; give its whole path")
    return found[0].absolute()


def _add(sample: SheetSample, name: str, source: SheetRow) -> None:
    first = sample.sources[0].line if sample.sources else source.line
    if name != sample.name:  # they would be one file on macOS and on SMB shares
        raise ValueError(f"the name {name} repeats {sample.name} of line {first} in another case")
    sample.sources.append(source)


def _share_cells(sample: SheetSample) -> None:
    """Fill empty cells, since people often describe a sample on its first row only.

    Where rows differ, as units do, an empty technical cell such as an adapter is meant.
    """
    columns = {t: [row.cells[t] for row in sample.sources] for t in sample.sources[0].cells}
    rows_differ = any(len(distinct(cells)) > 1 for cells in columns.values())
    for title, cells in columns.items():
        values = distinct(cells)
        is_shared = len(values) == 1
        if is_shared and rows_differ and not all(cells):
            is_shared = not is_technical(title, values)
        sample.attributes[title] = values[0] if is_shared else ""
        for row in sample.sources if is_shared else ():
            row.cells[title] = values[0]


def _claim(owners: dict[object, tuple[str, int]], name: str, source: SheetRow) -> None:
    """Reads that are listed twice would be counted twice."""
    for reads in (*source.accessions, *source.files):
        key = reads.resolve() if isinstance(reads, Path) else reads
        owner, line = owners.setdefault(key, (name, source.line))
        if line != source.line:
            raise ValueError(f"{reads} is already given to {owner} on line {line}")
