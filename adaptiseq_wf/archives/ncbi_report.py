"""Reading efetch's two accounts of SRA experiments: the full XML and the runinfo table."""

import csv
import io
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from xml.etree.ElementTree import Element, ParseError, fromstring

from msgspec import Struct

from adaptiseq_wf.archives.metadata import PUBMED_ID, description
from adaptiseq_wf.archives.parsing import (
    checksum,
    is_lite,
    linked_file,
    number,
    read_xml,
    with_roles_by_name,
)
from adaptiseq_wf.archives.records import RunRecord
from adaptiseq_wf.model.accessions import Kind, kind_of
from adaptiseq_wf.model.manifest import File
from adaptiseq_wf.model.spot import Evidence, Read
from adaptiseq_wf.net.faults import Fault
from adaptiseq_wf.net.lookup import Reply, unexpected

# By position, since the header line can be missing.
_RUNINFO = {
    "run": 0,
    "first_public": 1,
    "read_count": 3,
    "base_count": 4,
    "experiment": 10,
    "library_name": 11,
    "library_strategy": 12,
    "library_selection": 13,
    "library_source": 14,
    "layout": 15,
    "platform": 18,
    "instrument_model": 19,
    "secondary_study": 20,
    "study": 21,
    "secondary_sample": 24,
    "sample": 25,
    "tax_id": 27,
    "organism": 28,
    "sample_alias": 29,
    "center": 41,
    "submission": 42,
}
_RUNINFO_WIDTH, _ASSEMBLY, _DBGAP, _CONSENT = 47, 8, 43, 44
_TEN_X_BAM = "10X Genomics bam file"
_MARK = re.compile(r"(?:.*[._-])?([IR][1-4])(?:[._-].*)?")  # the last in a file's name


class Report(Struct):
    records: dict[str, RunRecord] = {}
    experiments: set[str] = set()  # all that were accounted for, also those without runs
    withheld: set[str] = set()  # accessions that NCBI calls not public
    denied: bool = False  # NCBI said that it knows none of the ids, so it dropped none
    odd: bool = False  # the row of a run could not be read

    def absorb(self, other: "Report") -> None:
        for run, record in other.records.items():
            self.records.setdefault(run, record)
        self.experiments |= other.experiments
        self.withheld |= other.withheld


def read_packages(reply: Reply) -> Report:
    """Records that NCBI complains of are left out, so the caller finds them missing."""
    if reply.status == 400:
        return Report(denied=True)
    report = Report()
    root = _package_set(reply)
    complaints = [
        "".join(one.itertext()) for tag in ("ERROR", "Error", "Message") for one in root.iter(tag)
    ]
    report.withheld.update(re.findall(r"(\w+) is not public", " ".join(complaints)))
    report.experiments |= report.withheld
    if complaints and not report.withheld and root.find("EXPERIMENT_PACKAGE") is None:
        raise unexpected(Reply(reply.status, complaints[0].encode()))
    for package in root.iterfind("EXPERIMENT_PACKAGE"):
        cells = _package_cells(package)
        report.experiments.add(cells["experiment"])
        for run in package.iterfind("RUN_SET/RUN"):
            if kind_of(run.get("accession", "")) is Kind.RUN:
                record = _record(package, run, cells)
                report.records[record.run] = record
    return report


def read_runinfo(reply: Reply) -> Report:
    """Runs without files: the table links to SRA Lite, and its hashes are not checksums."""
    if reply.status == 400:
        return Report(denied=True)
    report = Report()
    try:
        rows = list(csv.reader(io.StringIO(reply.text)))
    except csv.Error:
        raise unexpected(reply) from None
    for row in rows:
        if not any(cell.strip() for cell in row) or row[0] == "Run":
            continue
        if kind_of(row[0]) is not Kind.RUN:
            raise unexpected(reply)
        if len(row) < _RUNINFO_WIDTH:
            report.odd = True
            continue
        cells = {column: row[index] for column, index in _RUNINFO.items()}
        cells |= {"archive": "NCBI", "first_public": cells["first_public"][:10]}
        report.experiments.add(cells["experiment"])
        report.records[row[0]] = RunRecord(
            about=description(cells),
            spots=number(cells["read_count"]),
            aligned=bool(row[_ASSEMBLY]),
            controlled=bool(row[_DBGAP]) or row[_CONSENT] not in ("public", ""),
        )
    return report


def _package_set(reply: Reply) -> Element:
    """A package that is not well-formed is skipped, and the others are kept."""
    try:
        return read_xml(reply, "EXPERIMENT_PACKAGE_SET")
    except Fault:
        if not reply.body.rstrip().endswith(b"</EXPERIMENT_PACKAGE_SET>"):
            raise
    root = Element("EXPERIMENT_PACKAGE_SET")
    for text in re.findall(r"<EXPERIMENT_PACKAGE>.*?</EXPERIMENT_PACKAGE>", reply.text, re.DOTALL):
        with suppress(ParseError):
            root.append(fromstring(text))
    return root


def sample_attributes(sample: Element | None) -> tuple[tuple[str, str], ...]:
    """Of a SAMPLE element, which ENA writes alike."""
    found = () if sample is None else sample.iterfind("SAMPLE_ATTRIBUTES/SAMPLE_ATTRIBUTE")
    return tuple(
        (
            sys.intern(one.findtext("TAG", "")),
            sys.intern(f"{one.findtext('VALUE', '')} {one.findtext('UNITS', '')}".strip()),
        )
        for one in found
    )


def _pubmed_ids(package: Element) -> tuple[str, ...]:
    """Only the XML has them: runinfo's Study_Pubmed_id holds other numbers."""
    links = package.iterfind("STUDY/STUDY_LINKS/STUDY_LINK/XREF_LINK")
    ids = (one.findtext("ID", "") for one in links if one.findtext("DB", "").lower() == "pubmed")
    return tuple(id for id in map(str.strip, ids) if PUBMED_ID.fullmatch(id))


def _evidence(run: Element) -> Evidence:
    """The statistics describe no reads if their number varies, and are absent for some runs."""
    originals = run.findall("SRAFiles/SRAFile[@supertype='Original']")
    options = run.findtext("RUN_ATTRIBUTES/RUN_ATTRIBUTE[TAG='options']/VALUE", "")
    types = "".join(re.findall(r"--readTypes[= ](\w+)", options))
    loaded = dict(re.findall(r"--read(\d)PairFiles[= ]([^\s,]+)", options))
    spots = number(run.get("total_spots", ""))
    reads = (
        Read(
            length=_decimal(read.get("average", "")),
            share=min(1, number(read.get("count", "")) / spots) if spots else 1,
            technical=types[place : place + 1] == "T",
            mark=_mark(loaded.get(str(place + 1), "")),
        )
        for place, read in enumerate(run.iterfind("Statistics/Read"))
    )
    return Evidence(
        reads=tuple(read if read.length else Read(0, 0) for read in reads),
        submitted=frozenset(_mark(one.get("filename", "")) for one in originals) - {""},
        is_10x_bam=any(one.get("semantic_name") == _TEN_X_BAM for one in originals),
    )


def _decimal(text: str) -> float:
    return float(text) if re.fullmatch(r"[0-9]{1,9}(\.[0-9]+)?", text) else 0


def _mark(name: str) -> str:
    return match[1] if (match := _MARK.fullmatch(name)) else ""


def _attribute(parent: Element, path: str, name: str) -> str:
    element = parent.find(path)
    return "" if element is None else element.get(name, "")


def _external(package: Element, path: str, namespace: str, kind: Kind) -> str:
    """An object's BioProject or BioSample. ENA's and DDBJ's records give it as an alias."""
    ids = package.iterfind(f"{path}/IDENTIFIERS/EXTERNAL_ID[@namespace='{namespace}']")
    names = [
        (one.text or "").strip() for one in sorted(ids, key=lambda e: e.get("label") != "primary")
    ]
    names.append(_attribute(package, path, "alias"))
    return next((name for name in names if kind_of(name) is kind), "")


def _package_cells(package: Element) -> dict[str, str]:
    library = "EXPERIMENT/DESIGN/LIBRARY_DESCRIPTOR/LIBRARY_"
    layout, platform = package.find(f"{library}LAYOUT/*"), package.find("EXPERIMENT/PLATFORM/*")
    return {
        "archive": "NCBI",
        "experiment": _attribute(package, "EXPERIMENT", "accession"),
        "sample": _external(package, "SAMPLE", "BioSample", Kind.BIOSAMPLE),
        "secondary_sample": _attribute(package, "SAMPLE", "accession"),
        "study": _external(package, "STUDY", "BioProject", Kind.BIOPROJECT),
        "secondary_study": _attribute(package, "STUDY", "accession"),
        "submission": _attribute(package, "SUBMISSION", "accession"),
        "organism": package.findtext("SAMPLE/SAMPLE_NAME/SCIENTIFIC_NAME", ""),
        "tax_id": package.findtext("SAMPLE/SAMPLE_NAME/TAXON_ID", ""),
        "platform": "" if platform is None else platform.tag,
        "instrument_model": package.findtext("EXPERIMENT/PLATFORM/*/INSTRUMENT_MODEL", ""),
        "layout": "" if layout is None else layout.tag,
        "library_strategy": package.findtext(f"{library}STRATEGY", ""),
        "library_source": package.findtext(f"{library}SOURCE", ""),
        "library_selection": package.findtext(f"{library}SELECTION", ""),
        "library_name": package.findtext(f"{library}NAME", ""),
        "sample_alias": _attribute(package, "SAMPLE", "alias"),
        "sample_title": package.findtext("SAMPLE/TITLE", ""),
        "experiment_title": package.findtext("EXPERIMENT/TITLE", ""),
        "study_title": package.findtext("STUDY/DESCRIPTOR/STUDY_TITLE", ""),
        "center": _attribute(package, "SUBMISSION", "center_name"),
    }


def _record(package: Element, run: Element, shared: dict[str, str]) -> RunRecord:
    cells = shared | {
        "run": run.get("accession", ""),
        "read_count": run.get("total_spots", ""),
        "base_count": run.get("total_bases", ""),
        "first_public": run.get("published", "")[:10],
    }
    if len(members := run.findall("Pool/Member")) > 1:  # a run of several samples
        pool = {
            "secondary_sample": {member.get("accession", "") for member in members},
            "sample": {_external(member, ".", "BioSample", Kind.BIOSAMPLE) for member in members},
        }
        cells |= {c: ";".join(sorted((ids | {cells[c]}) - {""})) for c, ids in pool.items()}
    record = RunRecord(
        about=description(cells),
        spots=number(cells["read_count"]),
        evidence=_evidence(run),
        attributes=sample_attributes(package.find("SAMPLE")),
        pubmed_ids=_pubmed_ids(package),
        aligned=run.find("AlignInfo") is not None or bool(run.get("assembly")),
        controlled=run.get("cluster_name", "").lower() == "dbgap"
        or package.find("STUDY/IDENTIFIERS/EXTERNAL_ID[@namespace='dbGaP']") is not None,
    )
    originals: list[File | None] = []
    bams: list[File | None] = []
    for entry in run.iterfind("SRAFiles/SRAFile"):
        name, meaning = entry.get("filename", ""), entry.get("semantic_name", "")
        size, md5 = number(entry.get("size", "")), checksum(entry.get("md5", ""))
        file = linked_file(name, list(_free_links(entry)), size, md5)
        if entry.get("supertype") == "Original":
            originals.append(file)
            bams += [file] * (meaning == _TEN_X_BAM)
        elif meaning == "SRA Lite" or is_lite(name) or (file and is_lite(file.url)):
            record.lite = record.lite or file
        elif meaning in ("SRA Normalized", "run"):
            record.sra = record.sra or file
    record.bam = bams[0] if len(bams) == 1 else None
    if all(originals):  # a part of the files would be taken for the whole run
        record.submitted = with_roles_by_name([file for file in originals if file])
    return record


def _free_links(entry: Element) -> Iterator[str]:
    alternatives = entry.findall("Alternatives")
    closed = {one.get("url") for one in alternatives if one.get("access_type") != "anonymous"}
    if entry.get("cluster", "public") == "public":
        for one in (entry, *alternatives):
            if (url := one.get("url")) and url not in closed:
                yield url
