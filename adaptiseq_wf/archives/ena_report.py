"""Reading ENA's reports of runs."""

import re

import msgspec
from msgspec.structs import replace

from adaptiseq_wf.archives.formats import wants_ena_fastq
from adaptiseq_wf.archives.metadata import description
from adaptiseq_wf.archives.parsing import (
    checksum,
    is_lite,
    number,
    uneven_lists,
    with_roles_by_name,
)
from adaptiseq_wf.archives.queries import address
from adaptiseq_wf.archives.records import ID_COLUMNS, RunRecord
from adaptiseq_wf.model.accessions import Kind, kind_of
from adaptiseq_wf.model.manifest import File
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.net.faults import Fault
from adaptiseq_wf.net.lookup import Reply, unexpected

FIELD_OF_COLUMN = {
    "run": "run_accession",
    "experiment": "experiment_accession",
    "sample": "sample_accession",
    "secondary_sample": "secondary_sample_accession",
    "study": "study_accession",
    "secondary_study": "secondary_study_accession",
    "submission": "submission_accession",
    "organism": "scientific_name",
    "tax_id": "tax_id",
    "platform": "instrument_platform",
    "instrument_model": "instrument_model",
    "layout": "library_layout",
    "library_strategy": "library_strategy",
    "library_source": "library_source",
    "library_selection": "library_selection",
    "library_name": "library_name",
    "read_count": "read_count",
    "base_count": "base_count",
    "sample_alias": "sample_alias",
    "sample_title": "sample_title",
    "experiment_title": "experiment_title",
    "study_title": "study_title",
    "center": "center_name",
    "first_public": "first_public",
}
FILE_KINDS = ("fastq", "submitted", "sra")
_ERROR = re.compile(rb"^ERROR occurred|Not all results may have been written", re.MULTILINE)


def file_fields(kind: str) -> list[str]:
    return [f"{kind}_{part}" for part in ("ftp", "md5", "bytes")]


def read_report(reply: Reply, settings: Settings) -> list[RunRecord] | None:
    """None if a row has the wrong width, as a tab or line break in a title makes it."""
    if _ERROR.search(reply.body):
        raise Fault("it reported an error in the middle of its reply")
    if not reply.body.strip():
        return []
    if reply.body.lstrip().startswith(b"["):
        try:
            rows = msgspec.json.decode(reply.text, type=list[dict[str, object]])
        except msgspec.DecodeError:
            raise unexpected(reply) from None
        texts = [{k: "" if v is None else str(v) for k, v in row.items()} for row in rows]
        return _records(texts, reply, settings)
    # Quoting is off, and a row's last cells are often empty: only split.
    first, *lines = reply.text.split("\n")
    header = first.rstrip("\r").split("\t")
    if "run_accession" not in header:
        raise unexpected(reply)
    if lines and lines[-1]:
        return None  # no final line end: the last cell may be cut short
    texts = []
    for line in filter(None, lines):
        cells = line.rstrip("\r").split("\t")
        if len(cells) != len(header):
            return None
        texts.append(dict(zip(header, cells, strict=True)))
    return _records(texts, reply, settings)


def read_count(reply: Reply) -> int:
    if not (match := re.fullmatch(r"(?:count\s+)?([0-9]{1,12})\s*", reply.text)):
        raise unexpected(reply)
    return int(match[1])


def read_studies(reply: Reply) -> list[str]:
    """The projects in a table of `result=study`."""
    if _ERROR.search(reply.body):
        raise Fault("it reported an error in the middle of its reply")
    header, *rows = [line.split("\t") for line in reply.text.splitlines()] or [["study_accession"]]
    if "study_accession" not in header:
        raise unexpected(reply)
    names = {dict(zip(header, row, strict=False)).get("study_accession", "") for row in rows}
    return sorted(name for name in names if kind_of(name) is Kind.BIOPROJECT)


def _records(rows: list[dict[str, str]], reply: Reply, settings: Settings) -> list[RunRecord]:
    """A row that names no run is skipped. A project's count then shows that a run is missing."""
    good = [row for row in rows if kind_of(row.get("run_accession", "")) is Kind.RUN]
    if rows and not good:
        raise unexpected(reply)
    return [_record(row, settings) for row in good]


def _record(row: dict[str, str], settings: Settings) -> RunRecord:
    cells = {column: row.get(field, "") for column, field in FIELD_OF_COLUMN.items()}
    for column in ID_COLUMNS:
        if ";" in cells[column]:
            cells[column] = ";".join(sorted(one.strip() for one in cells[column].split(";")))
    # read_count is spots for some runs and reads for others, so it checks no conversion.
    record = RunRecord(about=description(cells | {"archive": "ENA"}))
    needed = {"submitted": settings.wanted == "submitted", "fastq": wants_ena_fastq(settings)}
    files: dict[str, list[File]] = {}
    for kind in FILE_KINDS:
        try:
            files[kind] = _files(row, kind, settings)
        except ValueError:
            files[kind] = []
            if needed.get(kind):
                record.lookup_error = uneven_lists("ENA")
    record.fastq = _numbered_from_one(with_roles_by_name(files["fastq"]))
    if needed["submitted"] or not record.fastq:
        record.submitted = with_roles_by_name(files["submitted"])
    for file in files["sra"]:
        if is_lite(file.name):
            record.lite = file
        elif file.name.removesuffix(".sra") == record.run:
            record.sra = file
    return record


def _numbered_from_one(files: tuple[File, ...]) -> tuple[File, ...]:
    """ENA may number two mates by their places in the spot, as _2 and _4."""
    numbered = sorted(file.role for file in files if file.role[1:].isdecimal())
    roles = dict(zip(numbered, ("R1", "R2"), strict=True)) if len(numbered) == 2 else {}
    return tuple(replace(file, role=roles.get(file.role, file.role)) for file in files)


def _files(row: dict[str, str], kind: str, settings: Settings) -> list[File]:
    if not row.get(f"{kind}_ftp", "").strip("; "):
        return []
    locations = row[f"{kind}_ftp"].split(";")
    md5s, sizes, asperas = (
        cell.split(";") if (cell := row.get(f"{kind}_{part}")) else [""] * len(locations)
        for part in ("md5", "bytes", "aspera")
    )
    files = []
    for location, md5, size, aspera in zip(locations, md5s, sizes, asperas, strict=True):
        # A '#' may come escaped or not; any other '%' belongs to the name.
        path = location.removeprefix("ftp://").partition("/")[2].replace("%23", "#")
        if not path:
            raise ValueError(location)
        mirrors = [address(settings.ena_ftp_url, path)]
        if host := re.match(r"([a-z0-9][a-z0-9.-]*):", aspera):
            mirrors.append(address(f"fasp://era-fasp@{host[1]}", path))
        url = address(settings.ena_files_url, path)
        name = path.rpartition("/")[2]
        files.append(File(name, "other", url, number(size), checksum(md5), tuple(mirrors)))
    return files
