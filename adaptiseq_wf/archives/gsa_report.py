"""Reading what GSA's web pages are given: run tables, workbooks, checksum lists and searches."""

import csv
import io
import re
from collections.abc import Collection, Sequence
from itertools import zip_longest
from urllib.parse import urlsplit

from msgspec import Struct
from msgspec.structs import replace

from adaptiseq_wf.archives.metadata import description
from adaptiseq_wf.archives.parsing import (
    checksum,
    number,
    read_json,
    uneven_lists,
    with_roles_by_name,
)
from adaptiseq_wf.archives.queries import address
from adaptiseq_wf.archives.records import RunRecord
from adaptiseq_wf.inputs.workbook import read_workbook
from adaptiseq_wf.model.accessions import Kind, kind_of
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.manifest import File
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.net.faults import Fault
from adaptiseq_wf.net.lookup import Reply, unexpected

_TABLE = {
    "run": "Run",
    "experiment": "Experiment",
    "sample": "BioSample",
    "study": "BioProject",
    "submission": "Submission",
    "organism": "ScientificName",
    "tax_id": "TaxID",
    "platform": "Platform",
    "layout": "LibraryLayout",
    "library_strategy": "LibraryStrategy",
    "library_source": "LibrarySource",
    "library_selection": "LibrarySelection",
    "library_name": "LibraryName",
    "sample_alias": "SampleName",
    "sample_title": "SampleName",
    "experiment_title": "Title",
    "center": "Organization",
    "first_public": "ReleaseDate",
}
_EXPERIMENT_SHEET = {
    "sample": "BioSample accession",
    "instrument_model": "Platform",
    "layout": "Layout",
    "library_strategy": "Strategy",
    "library_source": "Source",
    "library_selection": "Selection",
    "library_name": "Library name",
    "sample_alias": "BioSample name",
    "experiment_title": "Experiment title",
}
# Name, md5 and link: in the workbooks of 2026, and in those of 2022.
_FILE_COLUMNS = [
    *(
        (f"{kind} filename {n}", f"{kind} file{n} MD5", f"DownLoad {kind} file{n}")
        for kind in ("Read", "Index")
        for n in (1, 2)
    ),
    *((f"File name {n}", f"MD5 checksum {n}", f"DownLoad{n}") for n in (1, 2)),
]
_WORDS = {"RNASeq": "RNA-Seq", "Other": "OTHER"}
_EXAMPLE = "CRA000112"  # on every search page
_NOT_ATTRIBUTES = ("ID", "Accession", "Project accession", "Sample name")


class Checksums(Struct):
    """A dataset's md5sum.txt."""

    md5s: dict[str, dict[str, str]] = {}  # by run, or "" if the list names none, and by file
    paths: dict[tuple[str, str], str] = {}  # by run and file: the path below the dataset


class Hits(Struct):
    datasets: list[str]
    sure: bool = False  # the page links the accession itself under these datasets


class _Hit(Struct):
    id: str = ""
    url: str = ""
    attrs: dict[str, object] | None = None


class _Page(Struct):
    recordsFiltered: int
    data: list[_Hit] = []


class _Result(Struct):
    data: _Page


class _Index(Struct):
    code: int
    result: _Result | None = None


def read_table(reply: Reply, settings: Settings) -> list[RunRecord]:
    try:
        table = csv.DictReader(io.StringIO(reply.text))
        rows = list(table)
    except csv.Error:
        raise unexpected(reply) from None
    if not {"Run", "FileSize", "Download_path", "Submission"} <= set(table.fieldnames or ()):
        raise unexpected(reply)
    records = []
    for row in rows:
        if None in row.values():
            if row is rows[-1] or kind_of(row["Run"] or "") is not Kind.GSA_RUN:
                raise unexpected(reply)  # a cut, or an error message among the rows
            continue  # as if the table had dropped it
        if kind_of(row["Run"]) is not Kind.GSA_RUN:  # GSA's index also mirrors INSDC
            continue
        # Most recent runs have names and sizes, but no links.
        links, names, sizes = (
            cell.split("|") if (cell := row.get(column, "")).strip("| ") else []
            for column in ("Download_path", "FileName", "FileSize")
        )
        count = len(links or names)
        files = [
            (link.strip() or name, size, "")
            for link, name, size in zip_longest(links, names, sizes, fillvalue="")
        ][:count]
        cells = {column: row.get(name, "") for column, name in _TABLE.items()}
        record = _record(cells, files, row.get("FileType", ""), settings)
        if count and sizes and len(sizes) != count:
            record.lookup_error = uneven_lists("GSA")
        records.append(record)
    return records


def read_export(reply: Reply, dataset: str, settings: Settings) -> list[RunRecord]:
    sheets = _sheets(reply)
    experiments = {row.get("Accession"): row for row in sheets["Experiment"]}
    samples = {row.get("Accession"): row for row in sheets["Sample"]}
    records = []
    for row in sheets["Run"]:
        if kind_of(row.get("Accession", "")) is not Kind.GSA_RUN:
            continue
        experiment = experiments.get(row.get("Experiment accession"), {})
        cells = {column: experiment.get(name, "") for column, name in _EXPERIMENT_SHEET.items()}
        cells |= {
            "run": row["Accession"],
            "experiment": row.get("Experiment accession", ""),
            "study": row.get("BioProject accession", ""),
            "submission": dataset,
            "organism": samples.get(cells["sample"], {}).get("Organism", ""),
            "sample_title": cells["sample_alias"],
        }
        files, indexes = [], []
        for name, md5, link in _FILE_COLUMNS:
            label, size, *_ = *re.split(r" ?\((\d+) bytes\)$", row.get(name, "")), ""
            if place := row.get(link) or label:
                files.append((place, size, row.get(md5, "")))
                indexes += [place.rpartition("/")[2]] if name.startswith("Index") else []
        record = _record(cells, files, row.get("Run data file type", ""), settings, indexes)
        sample = samples.get(cells["sample"], {})
        record.attributes = tuple(one for one in sample.items() if one[0] not in _NOT_ATTRIBUTES)
        records.append(record)
    return records


def read_checksums(reply: Reply, dataset: str) -> Checksums | None:
    """None if the list is not there. It may be empty."""
    if reply.status == 404:
        return None
    found = Checksums()
    for md5, path in re.findall(r"^([0-9a-fA-F]{32})[ \t]+\*?(.*\S)", reply.text, re.MULTILINE):
        *folders, name = parts = [one for one in path.split("/") if one not in ("", ".")] or [""]
        run = next((one for one in folders if re.fullmatch(r"[CH]RR[0-9]+", one)), "")
        found.md5s.setdefault(run, {})[name] = md5.lower()
        if run and dataset in folders and ".." not in folders:
            found.paths[run, name] = "/".join(parts[folders.index(dataset) + 1 :])
    if not found.md5s and reply.body.strip():
        raise unexpected(reply)
    return found


def read_index(reply: Reply, accession: str) -> tuple[int, int, set[str]]:
    """A page of NGDC's search: all hits, those on the page, and the accession's datasets."""
    answer = read_json(reply, _Index)
    if answer.code != 200 or not answer.result:
        raise unexpected(reply)
    page = answer.result.data
    urls = [
        hit.url for hit in page.data if accession in (hit.id, *map(str, (hit.attrs or {}).values()))
    ]
    datasets = set(re.findall(r"/browse/(CRA[0-9]+)", " ".join(urls)))
    return page.recordsFiltered, len(page.data), datasets


def placed(file: File, path: str, settings: Settings) -> File:
    """The file at a path that starts with its volume."""
    host = urlsplit(settings.gsa_files_url).hostname
    mirrors = (address(settings.gsa_ftp_url, path), address(f"fasp://aspera01@{host}", path))
    return replace(file, url=address(settings.gsa_files_url, path), mirrors=mirrors)


def read_search(reply: Reply, accession: str) -> Hits:
    """Datasets that may hold the accession, the likeliest first. Only their tables can tell."""
    page = reply.text
    sure = re.findall(rf"(CRA[0-9]+)/{accession}\b", page)
    lines = "\n".join(line for line in page.split("\n") if "example" not in line.lower())
    others = [one for one in re.findall(r"\bCRA[0-9]+", lines) if one != _EXAMPLE]
    if not (sure or others or re.search(f"Total Items|No items found|{_EXAMPLE}", page)):
        raise unexpected(reply)
    return Hits(list(dict.fromkeys(sure or others)), bool(sure))


def _record(
    cells: dict[str, str],
    files: Sequence[tuple[str, str, str]],
    kind: str,
    settings: Settings,
    indexes: Collection[str] = (),
) -> RunRecord:
    layout, strategy = cells["layout"].upper(), cells["library_strategy"]
    cells |= {
        "archive": "GSA",
        "layout": "SINGLE" if layout == "FRAGMENT" else layout,
        "library_strategy": _WORDS.get(strategy, strategy),
    }
    record = RunRecord(about=description(cells))
    listed: list[File] = []
    index_reads: list[File] = []
    for place, size, md5 in files:  # a link, or else a name; the file then has no URL yet
        name = place.strip().rpartition("/")[2]
        file = File(name, "index", "", number(size), checksum(md5))
        # The volume cannot be computed, and changes.
        if match := re.search(r"/(gsa\d*/CRA\d+/.+)", place.strip(), re.ASCII):
            file = placed(file, match[1], settings)
        if not name:
            record.lookup_error = uneven_lists("GSA")
            return record
        (index_reads if name in indexes else listed).append(file)
    record.submitted = with_roles_by_name(listed, all_fastq=kind.lower() == "fastq")
    if len(listed) == 2 and layout == "PAIRED" and kind.lower() == "fastq":
        first, second = record.submitted
        # Old runs have names such as CRD015671.gz, and only their order tells the mates.
        if first.role == second.role == "other":
            record.submitted = (replace(first, role="R1"), replace(second, role="R2"))
    record.submitted += tuple(index_reads)
    return record


def _sheets(reply: Reply) -> dict[str, list[dict[str, str]]]:
    try:
        book = read_workbook(reply.body, "the export")
    except InputError:
        raise unexpected(reply) from None
    sheets = {}
    for name in ("Sample", "Experiment", "Run"):
        if not book.get(name):
            raise Fault(f"the workbook has no sheet {name}")
        header, *rows = (cells for _, cells in book[name])
        header = [" ".join(cell.split()) for cell in header]
        sheets[name] = [dict(zip(header, row, strict=False)) for row in rows]
    return sheets
