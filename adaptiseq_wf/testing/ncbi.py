"""NCBI's E-utilities and data locator."""

import re
import zlib
from collections.abc import Iterable
from typing import Any

from adaptiseq_wf.testing import geo, ncbi_records
from adaptiseq_wf.testing.catalog import Catalog, File, Run
from adaptiseq_wf.testing.faults import Fault
from adaptiseq_wf.testing.files import Site
from adaptiseq_wf.testing.lookups import NOT_FOUND, Reply, json_reply, surviving
from adaptiseq_wf.testing.server import Request

_PAGE = 10_000
_SUMMARIES = 500
_TERM = re.compile(r'"?(\w+)"?(?:\[[\w ]+\])?')


def eutils(site: Site, request: Request, fault: Fault) -> Reply:
    endpoint = request.name.removesuffix(".fcgi")
    if fault == "error-line":
        return json_reply({"eutilsresult": {"ERROR": "Search Backend failed"}})
    if endpoint == "efetch":
        return _efetch(site, request, fault)
    if endpoint not in ("esearch", "esummary", "elink"):
        return NOT_FOUND
    if request.param("retmode") != "json":
        return Reply(f"The stand-in answers {endpoint} only with retmode=json", status=400)
    header = {"header": {"type": endpoint, "version": "0.3"}}
    answer = {"esearch": _esearch, "esummary": _esummary, "elink": _elink}[endpoint]
    return json_reply(header | answer(site, request, fault))


def locator(site: Site, request: Request, fault: Fault) -> Reply:
    if request.name != "retrieve":
        return NOT_FOUND
    asked = _listed(request, "acc")
    if not asked or fault == "error-line":
        return json_reply({"status": 500, "message": "No accession to process"})
    results = [_bundle(site.catalog, one) for one in surviving(asked, fault)]
    return json_reply({"version": "2", "result": results})


def run_browser(site: Site, request: Request, fault: Fault) -> Reply:
    runs = _held(site.catalog.find(_listed(request, "acc")))
    return Reply(ncbi_records.runinfo(surviving(runs, fault)))


def _esearch(site: Site, request: Request, fault: Fault) -> dict[str, Any]:
    term = request.param("term")
    words, _, entry_type = term.partition(" AND ")
    found: dict[str, None] = {}
    unknown = []
    for word in _TERM.findall(words.replace(" OR ", " ")):
        if request.param("db") == "gds":
            hits = geo.search(site.catalog, word, entry_type[:3].upper())
        elif request.param("db") == "bioproject":
            known = word in site.catalog.umbrellas or site.catalog.find([word])
            hits = [_project_uid(word)] if known else []
        else:
            # A hit is an experiment, whichever of its runs was asked for.
            runs = [*site.catalog.find([word]), *site.catalog.geo_samples.get(word, ())]
            hits = _uids(site.catalog, runs)
        found |= dict.fromkeys(hits)
        if not hits:
            unknown.append(word)
    uids = [] if fault == "header-only" else list(found)
    start = int(request.param("retstart", "0"))
    page = uids[start : start + min(_PAGE, int(request.param("retmax", "20")))]
    result: dict[str, Any] = {
        "count": str(len(uids)),
        "retmax": str(len(page)),
        "retstart": str(start),
        "idlist": surviving(page, fault),
        "translationset": [],
        "querytranslation": term,
    }
    if request.param("usehistory") == "y":
        webenv = f"MCID_{id(request):x}"
        site.catalog.searches[webenv] = uids
        result |= {"querykey": "1", "webenv": webenv}
    if unknown:
        result["errorlist"] = {"phrasesnotfound": unknown, "fieldsnotfound": []}
    return {"esearchresult": result}


def _esummary(site: Site, request: Request, fault: Fault) -> dict[str, Any]:
    uids = surviving(_ids(site, request), fault)
    if len(uids) > _SUMMARIES:
        return {"error": "Too many UIDs in request. Maximum number of UIDs is 500 for JSON format"}
    if request.param("db") == "bioproject":
        names = {
            _project_uid(n): n for one, all_ in site.catalog.umbrellas.items() for n in (one, *all_)
        }
        return {"result": {"uids": uids, **{uid: {"project_acc": names.get(uid)} for uid in uids}}}
    return {"result": {"uids": uids, **{uid: geo.summary(site.catalog, uid) for uid in uids}}}


def _elink(site: Site, request: Request, fault: Fault) -> dict[str, Any]:
    linksets: list[dict[str, Any]] = []
    for group in request.params.get("id", []):  # an id parameter a link set
        uids = group.split(",")
        linkset: dict[str, Any] = {"dbfrom": request.param("dbfrom"), "ids": uids}
        if request.param("linkname") == "bioproject_bioproject_u2d":
            umbrellas = site.catalog.umbrellas
            asked = [name for name in umbrellas if _project_uid(name) in uids]
            links = [_project_uid(part) for name in asked for part in umbrellas[name]]
        else:
            runs = [run for uid in uids for run in geo.linked_runs(site.catalog, uid)]
            links = _uids(site.catalog, runs)
        if fault == "odd-record" and not linksets:
            linkset["ERROR"] = "Read failed"
        elif links := surviving(links, fault):
            name = request.param("linkname", "gds_sra")
            linkset["linksetdbs"] = [
                {"dbto": request.param("db"), "linkname": name, "links": links}
            ]
        linksets.append(linkset)
    return {"linksets": linksets}


def _efetch(site: Site, request: Request, fault: Fault) -> Reply:
    catalog = site.catalog
    names = [catalog.uid_experiments.get(one, one) for one in _ids(site, request)]
    wanted = _held(catalog.find(name for name in names if name[1:3] in ("RR", "RX")))
    experiments = list(dict.fromkeys(run.experiment for run in wanted))[:_PAGE]
    if not experiments:
        error = "ID list is empty! Possibly it has no correct IDs."
        return Reply(f"<eFetchResult><ERROR>{error}</ERROR></eFetchResult>\n", "text/xml", 400)
    packages = [_held(catalog.find([one])) for one in surviving(experiments, fault)]
    if request.param("rettype") == "runinfo":
        return Reply(ncbi_records.runinfo(run for runs in packages for run in runs))
    if fault == "odd-record":
        return Reply(ncbi_records.package_set(packages[1:], "Cannot read a record"), "text/xml")
    # Building a .sra takes long, and whoever reads ENA's FASTQ wants only the sample's attributes.
    asked = set(_ids(site, request))
    unbuilt = {
        r for r in wanted if r.experiment in asked and r.ena == "fastq" and not r.sra.is_made
    }
    return Reply(ncbi_records.package_set(packages, unlisted=unbuilt), "text/xml")


def _bundle(catalog: Catalog, accession: str) -> dict[str, Any]:
    if file := catalog.references.get(accession):
        return {"bundle": accession, "status": 200, "msg": "ok", "files": [_reference(file)]}
    runs = _held([*catalog.find([accession]), *catalog.geo_samples.get(accession, ())])
    if accession in catalog.runs or not runs:
        return _locate(catalog.runs.get(accession), accession)
    # No reply about anything but a run is recorded, so this shape is made up.
    files = [file for run in runs for file in _locate(run, run.accession).get("files", ())]
    return {"bundle": accession, "status": 200, "msg": "ok", "files": files}


def _reference(file: File) -> dict[str, Any]:
    """No reply about a reference is recorded, so this one is shaped like that for a run."""
    return {
        "object": f"refseq|{file.name}",
        "accession": file.name,
        "type": "sra",
        "name": file.name,
        "size": file.listed[0],
        "md5": file.listed[1],
        "locations": [{"service": "sra-ncbi", "region": "public", "link": file.url}],
    }


def _project_uid(project: str) -> str:
    return str(zlib.crc32(project.encode()))


def _locate(run: Run | None, accession: str) -> dict[str, Any]:
    if run is None or not _held([run]):
        return {"bundle": accession, "status": 404, "msg": "Cannot resolve accession"}
    if run.ncbi == "controlled":
        message = "Access denied - please request permission to access phs000001 in dbGaP."
        return {"bundle": accession, "status": 403, "msg": message}
    lite = run.ncbi == "lite"
    file = run.lite if lite else run.sra
    entry = {
        "object": f"srapub|{accession}",
        "accession": accession,
        "type": "sra",
        "name": f"{accession}.lite" if lite else accession,
        "size": file.listed[0],
        **({"md5": file.listed[1]} if run.checksums else {}),
        **({"noqual": True} if lite else {}),
        "modificationDate": "2024-01-01T00:00:00Z",
        "locations": [{"service": "s3", "region": "us-east-1", "link": file.url}],
    }
    return {"bundle": accession, "status": 200, "msg": "ok", "files": [entry]}


def _ids(site: Site, request: Request) -> list[str]:
    if "WebEnv" not in request.params:
        return _listed(request, "id")
    start = int(request.param("retstart", "0"))
    uids = site.catalog.searches.get(request.param("WebEnv"), [])
    return uids[start : start + int(request.param("retmax", str(_PAGE)))]


def _listed(request: Request, name: str) -> list[str]:
    return [one for value in request.params.get(name, []) for one in value.split(",") if one]


def _held(runs: Iterable[Run]) -> list[Run]:
    return [run for run in runs if run.ncbi != "absent" and not run.at_gsa]


def _uids(catalog: Catalog, runs: Iterable[Run]) -> list[str]:
    return list(dict.fromkeys(catalog.experiment_uids[run.experiment] for run in _held(runs)))
