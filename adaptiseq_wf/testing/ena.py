"""ENA's portal API."""

import json
import re
from collections.abc import Sequence

from adaptiseq_wf.testing.catalog import File, Run
from adaptiseq_wf.testing.ebi import browser
from adaptiseq_wf.testing.ena_fields import FIELDS
from adaptiseq_wf.testing.faults import Fault
from adaptiseq_wf.testing.files import Site
from adaptiseq_wf.testing.lookups import NOT_FOUND, Reply, shuffled, surviving
from adaptiseq_wf.testing.server import Request

_ACCESSION = re.compile(r"[EDS]R[RXSPA]\d{6,}|PRJ[EDN][A-Z]\d+|SAM[EDN][A-Z]?\d+")
_CLAUSE = re.compile(r'\(?\s*(\w+)\s*=\s*"([^"]*)"\s*\)?')
_ACCESSION_FIELDS = {
    "run_accession": "accession",
    "experiment_accession": "experiment",
    "sample_accession": "biosample",
    "secondary_sample_accession": "sample",
    "study_accession": "project",
    "secondary_study_accession": "study",
    "submission_accession": "submission",
}
_DEFAULT_FIELDS = [
    f"{group}_{part}"
    for group in ("fastq", "bam", "submitted", "sra")
    for part in ("ftp", "bytes", "md5")
]
_ERROR_LINE = 'ERROR occurred. Not all results may have been written.Query: {"result":"read_run"}\n'


class _BadRequest(Exception):
    pass


def portal(site: Site, request: Request, fault: Fault) -> Reply:
    if "/browser/api/xml/" in request.path:
        return browser(site, request, fault)
    if (request.name, request.param("result")) == ("search", "study"):
        parents = re.findall(r'parent_study_accession="(\w+)"', request.param("query"))
        names = [name for one in parents for name in site.catalog.umbrellas.get(one, ())]
        return Reply("".join(f"{name}\n" for name in ("study_accession", *surviving(names, fault))))
    if request.name not in ("filereport", "filereportcount", "search", "count", "returnFields"):
        return NOT_FOUND
    try:
        if request.param("result") != "read_run":
            raise _BadRequest("Invalid result type")
        if "offset" in request.params:
            raise _BadRequest("Unsupported param offset")
        if request.name == "returnFields":
            return Reply("columnId\tdescription\n" + "".join(f"{name}\t\n" for name in FIELDS))
        fields = _fields(request.param("fields"))
        select = _report if request.name.startswith("filereport") else _search
        runs = [run for run in select(site, request) if run.ena != "absent" and not run.at_gsa]
    except _BadRequest as error:
        return Reply(str(error), status=400)
    if request.name.endswith("count"):
        return Reply(f"count\n{0 if fault == 'header-only' else len(runs)}\n")
    runs = shuffled(site, surviving(runs, fault))[: int(request.param("limit", "100000")) or None]
    rows = [[row.get(name, "") for name in fields] for row in map(_row, runs)]
    ending = _ERROR_LINE if fault == "error-line" else ""
    if request.param("format").lower() == "json":
        text = json.dumps([dict(zip(fields, row, strict=True)) for row in rows])
        return Reply(text[:-1] + "\n" + ending if ending else text, "application/json")
    return Reply("".join("\t".join(row) + "\n" for row in (fields, *rows)) + ending)


def _fields(asked: str) -> list[str]:
    names = FIELDS if asked == "all" else asked.split(",") if asked else _DEFAULT_FIELDS
    if unknown := [name for name in names if name not in FIELDS]:
        raise _BadRequest(f"Invalid fieldName(s) supplied: {','.join(unknown)}")
    return list(dict.fromkeys(["run_accession", *names]))


def _report(site: Site, request: Request) -> list[Run]:
    return site.catalog.find(_valid([request.param("accession")]))


def _search(site: Site, request: Request) -> list[Run]:
    if "includeAccessions" in request.params:
        field = request.param("includeAccessionType", "run") + "_accession"
        accessions = _valid(request.param("includeAccessions").split(","))
        clauses = [(field, accession) for accession in accessions]
    else:
        parts = [_CLAUSE.fullmatch(part) for part in request.param("query").split(" OR ")]
        if not all(parts):
            raise _BadRequest("Query is in wrong format")
        clauses = [(part[1], part[2]) for part in parts if part]
    found: dict[Run, None] = {}
    for field, value in clauses:
        if field not in _ACCESSION_FIELDS:
            raise _BadRequest(f"Unknown search field: {field}")
        for run in site.catalog.find([value]):
            if getattr(run, _ACCESSION_FIELDS[field]) == value:
                found[run] = None
    return list(found)


def _valid(accessions: list[str]) -> list[str]:
    if bad := [one for one in accessions if not _ACCESSION.fullmatch(one)]:
        raise _BadRequest(f"Accession(s) {','.join(bad)} not valid for search requests")
    return accessions


def _row(run: Run) -> dict[str, str]:
    title = re.sub(r"[\t\r\n]", " ", run.title)
    return {
        **{field: getattr(run, name) for field, name in _ACCESSION_FIELDS.items()},
        **_file_cells("fastq", [] if run.ena == "no-fastq" else run.files, run.checksums),
        **_file_cells("submitted", run.submitted, run.checksums),
        "submitted_format": ";".join(
            file.name.removesuffix(".gz").rpartition(".")[2].upper() for file in run.submitted
        ),
        "accession": run.accession,
        "library_layout": run.library_layout,
        "library_strategy": run.library_strategy,
        "library_source": run.library_source,
        "library_selection": "cDNA",
        "instrument_platform": "ILLUMINA",
        "instrument_model": "Illumina NovaSeq 6000",
        "read_count": str(run.spots),
        "base_count": str(run.ena_bases),
        "tax_id": "32630",
        "scientific_name": "synthetic construct",
        "sample_alias": run.geo_sample or run.sample,
        "experiment_alias": run.geo_sample or run.experiment,
        "sample_title": title,
        "experiment_title": f"Illumina NovaSeq 6000 sequencing: {title}",
        "study_title": "Made-up reads",
        "first_public": "2024-01-01",
        "last_updated": "2024-01-01",
        "status": "public",
    }


def _file_cells(group: str, files: Sequence[File], checksums: bool) -> dict[str, str]:
    paths = ";".join(f"ftp.sra.ebi.ac.uk{file.path}" for file in files)
    return {
        f"{group}_ftp": paths,
        f"{group}_galaxy": paths,
        f"{group}_aspera": ";".join(f"fasp.sra.ebi.ac.uk:{file.path}" for file in files),
        f"{group}_bytes": ";".join(str(file.listed[0]) for file in files),
        f"{group}_md5": ";".join(file.listed[1] if checksums else "" for file in files),
    }
