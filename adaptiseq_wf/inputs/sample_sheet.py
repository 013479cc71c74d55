"""The user's own sheet of samples: a name, and its accessions or local FASTQ files."""

import os
import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from adaptiseq_wf.inputs.comments import switched_off
from adaptiseq_wf.inputs.files import expand_home
from adaptiseq_wf.inputs.lists.columns import is_total
from adaptiseq_wf.inputs.lists.entries import MAX_ENTRIES, Entries, shown, words
from adaptiseq_wf.inputs.lists.links import without_links
from adaptiseq_wf.inputs.tables import NO_VALUE, column_name, open_table
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.file_names import is_safe_name
from adaptiseq_wf.model.results import Failure
from adaptiseq_wf.model.text import one_line

# The titles that each column may have, best first. Any further one is the user's own column.
_TITLES = {
    "sample": ("sample", "sample_name", "sample_id", "samplename", "sampleid", "samples", "name"),
    "accession": ("accession", "accessions", "run", "run_accession", "acc", "sra"),
    "fastq_1": ("fastq_1", "fastq1", "fq1", "fq_1", "read1", "read_1", "r1", "fastq"),
    "fastq_2": ("fastq_2", "fastq2", "fq2", "fq_2", "read2", "read_2", "r2"),
}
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


class SheetSample(Struct, frozen=True):
    name: str
    sources: list[SheetRow]
    attributes: dict[str, str]  # by the sheet's further columns


def read_samples(path: Path, start: Path) -> list[SheetSample]:
    """Relative paths of reads begin at `start`, or else in the sheet's folder."""
    header, rows = _table(path)
    ours = {key: next((t for t in titles if t in header), "") for key, titles in _TITLES.items()}
    further = {name: one_line(header[name]) for name in header if name not in ours.values()}
    samples: dict[str, SheetSample] = {}
    owners: dict[object, tuple[str, int]] = {}
    for line, row in rows:
        try:
            if garbled := next((cell for cell in row.values() if "\ufffd" in cell), None):
                raise ValueError(f"{shown(garbled)!r} is not UTF-8; save the sheet as CSV UTF-8")
            name = _name(_text(row[ours["sample"]]))
            cells = {key: row.get(title, "") for key, title in ours.items()}
            source = _source(path, line, cells, start)
            sample = samples.setdefault(name.casefold(), SheetSample(name, [], {}))
            _add(sample, name, source, {further[key]: _text(row[key]) for key in further})
            _claim(owners, name, source)
        except ValueError as error:
            raise InputError(f"{path}, line {line}: {error}") from error
    if not samples:
        raise InputError(f"{path} holds no sample")
    return list(samples.values())


def _table(path: Path) -> tuple[dict[str, str], list[tuple[int, dict[str, str]]]]:
    with open_table(path, [_TITLES["sample"], _TITLES["accession"] + _TITLES["fastq_1"]]) as table:
        header, found = table
        rows: list[tuple[int, dict[str, str]]] = []
        for line, row in found:
            if len(rows) >= MAX_ENTRIES:
                raise InputError(f"{path} is past the limit of {MAX_ENTRIES:,} rows")
            cells = list(row.values())
            if any(map(column_name, cells)) and not _is_sum(cells):
                rows.append((line, row))
    starts = [(line, next(filter(None, row.values()))) for line, row in rows]
    off = switched_off(starts, lambda line: f"{path}, line {line}")
    return header, [row for row in rows if row[0] not in off]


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
            "use letters and digits, with _ . or - between them"
        )
    return cell


def _source(path: Path, line: int, row: _Cells, start: Path) -> SheetRow:
    cell, first, second = (
        "" if row[key].lower() in NO_VALUE else row[key]
        for key in ("accession", "fastq_1", "fastq_2")
    )
    if second and not first:
        raise ValueError("fastq_2 is given, but not fastq_1")
    if cell and first:
        raise ValueError("the row has both an accession and local reads; give each its own row")
    if first:
        files = tuple(_local(name, start, path.parent) for name in (first, second) if name)
        if second and files[0].samefile(files[1]):
            raise ValueError("fastq_1 and fastq_2 are the same file")
        return SheetRow(line, files=files)
    entries = Entries(str(path))
    for word in words(without_links([cell])[0]):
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


def _add(sample: SheetSample, name: str, source: SheetRow, attributes: _Cells) -> None:
    """A name may have several rows, if they are plainly of one sample."""
    first = sample.sources[0].line if sample.sources else source.line
    if name != sample.name:  # they would be one file on macOS and on SMB shares
        raise ValueError(f"the name {name} repeats {sample.name} of line {first} in another case")
    for column, value in attributes.items():
        earlier = sample.attributes.get(column)
        if value and earlier and value.casefold() != earlier.casefold():
            raise ValueError(
                f"the name {name} is repeated from line {first}, but {column} is "
                f"{shown(value)!r} here and {shown(earlier)!r} above; "
                "give two samples two names, or make the rows agree"
            )
        sample.attributes[column] = earlier or value
    sample.sources.append(source)


def _claim(owners: dict[object, tuple[str, int]], name: str, source: SheetRow) -> None:
    """Reads that are listed twice would be counted twice."""
    for reads in (*source.accessions, *source.files):
        key = reads.resolve() if isinstance(reads, Path) else reads
        owner, line = owners.setdefault(key, (name, source.line))
        if line != source.line:
            raise ValueError(f"{reads} is already given to {owner} on line {line}")
