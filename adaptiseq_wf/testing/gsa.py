"""GSA's site, and the md5 lists on its file host."""

import io
import re
from collections.abc import Sequence

from adaptiseq_wf.testing.ascp import GSA_KEY
from adaptiseq_wf.testing.catalog import File, Run
from adaptiseq_wf.testing.faults import ERROR_PAGE, Fault
from adaptiseq_wf.testing.files import Site
from adaptiseq_wf.testing.lookups import NOT_FOUND, Reply, csv_text, json_reply, shuffled, surviving
from adaptiseq_wf.testing.server import Request

_RUN_INFO = (
    "Run,Center,ReleaseDate,FileType,FileName,FileSize,Download_path,Experiment,Title,LibraryName,"
    "LibraryStrategy,LibrarySelection,LibrarySource,LibraryLayout,InsertSize,InsertDev,Platform,"
    "BioProject,BioSample,SampleType,TaxID,ScientificName,SampleName,Submission,Organization"
)
_SHEETS = {
    "Sample": "ID,Sample name,Accession,Project accession,Sample title,Organism",
    "Experiment": "ID,Accession,Experiment title,BioProject accession,BioSample name,"
    "BioSample accession,Platform,Strategy,Source,Selection,Layout",
    "Run": "ID,Accession,Run title,BioProject accession,Experiment accession,Run data file type,"
    "Read filename 1,Read file1 MD5,DownLoad Read file1,"
    "Read filename 2,Read file2 MD5,DownLoad  Read file2,"
    "Index filename 1,Index file1 MD5,DownLoad Index file1",
}
_QUOTED_TERM = re.compile(r"&quot;(\w+)&quot;totalDatas=\d+;downLoadCount=\d+")


def site_pages(site: Site, request: Request, fault: Fault) -> Reply:
    if not request.headers.get("User-Agent", "").startswith("Mozilla/5.0"):
        return Reply("", status=445)
    term = request.param("searchTerm")
    match request.method, request.path.removeprefix("/gsa/").strip("/"):
        case "POST", "search/getRunInfoByCra":
            return _run_info(site, _runs(site, term, "CRA"), fault)
        case "POST", "search/getRunInfo":
            quoted = _QUOTED_TERM.fullmatch(term)
            return _run_info(site, _runs(site, quoted[1] if quoted else "", "PRJC", "SAMC"), fault)
        case "GET", "search/api/specific":
            return _index(site, request, fault)
        case "GET", "gsa-human/ajaxb/runinstudy":
            return _human_runs(site, request, fault)
        case _ if fault == "error-line":
            return Reply(ERROR_PAGE, "text/html")
        case "GET", "search":
            return _search_page(surviving(_runs(site, term, ""), fault))
        case "POST", "file/exportExcelFile":
            return _workbook(surviving(_runs(site, request.param("dlAcession"), "CRA"), fault))
        case "GET", "file/downFile" if request.param("fileName") == "download/aspera01.openssh":
            return Reply(GSA_KEY, "application/octet-stream")
    return NOT_FOUND


def md5_list(site: Site, request: Request, fault: Fault) -> Reply:
    dataset = re.fullmatch(
        r"/gsa2/(CRA\d+)/md5sum.txt|/gsa-human/(HRA\d+)/md5sum.txt", request.path
    )
    runs = _runs(site, dataset[1] or dataset[2], "") if dataset else []
    runs = [run for run in runs if run.ncbi != "controlled"]
    if not runs:
        return NOT_FOUND
    if fault == "error-line":
        return Reply(ERROR_PAGE, "text/html")
    files = surviving([file for run in runs if run.checksums for file in run.files], fault)
    return Reply("".join(f"{one.listed[1]}\t/{one.path.split('/', 2)[2]}\n" for one in files))


def _runs(site: Site, accession: str, *kinds: str) -> list[Run]:
    runs = site.catalog.find([accession]) if accession.startswith(kinds) else []
    return [run for run in runs if run.at_gsa]


def _run_info(site: Site, runs: Sequence[Run], fault: Fault) -> Reply:
    if fault == "unrelated":
        rows = ({"Run": f"CRR9{n:06}", "Submission": "CRA999999"} for n in range(10_000))
        return Reply(csv_text(_RUN_INFO, rows), "text/csv")
    text = csv_text(_RUN_INFO, map(_row, shuffled(site, surviving(runs, fault))))
    if fault == "error-line":
        text += "Internal Server Error\n"  # made up: no error of GSA's is recorded
    return Reply(text, "text/csv")


def _row(run: Run) -> dict[str, object]:
    return {
        "Run": run.accession,
        "Center": "NGDC",
        "ReleaseDate": "2024-01-01",
        "FileType": "fastq",
        "FileName": "|".join(file.name for file in run.files),
        "FileSize": "|".join(str(file.listed[0]) for file in run.files),
        "Download_path": "|".join(map(_ftp_url, run.files if run.links == "all" else ())),
        "Experiment": run.experiment,
        "Title": run.title,
        "LibraryStrategy": "RNASeq",
        "LibrarySelection": "cDNA",
        "LibrarySource": "TRANSCRIPTOMIC",
        "LibraryLayout": run.library_layout.title(),
        "Platform": "ILLUMINA",
        "BioProject": run.project,
        "BioSample": run.biosample,
        "TaxID": 32630,
        "ScientificName": "synthetic construct",
        "SampleName": run.biosample,
        "Submission": run.study,
        "Organization": "Nowhere, a made-up centre",
    }


def _index(site: Site, request: Request, fault: Fault) -> Reply:
    if fault == "error-line":
        return Reply('{"code":"500","result":null}', "application/json")
    runs = surviving(_runs(site, request.param("q"), "PRJC", "CRX"), fault)
    hits = [
        {
            "id": run.experiment,
            "url": f"https://ngdc.cncb.ac.cn/gsa/browse/{run.study}/{run.experiment}",
            "attrs": {"BioProject": run.project},
        }
        for run in {run.experiment: run for run in runs}.values()
    ]
    page = hits[int(request.param("start", "0")) :][: int(request.param("length", "10"))]
    result = {"data": {"recordsFiltered": len(hits), "data": page}}
    return json_reply({"code": "200", "result": result})


def _human_runs(site: Site, request: Request, fault: Fault) -> Reply:
    rows = [
        {
            "runAcc": run.accession,
            "runTitle": run.title,
            "expName": run.experiment,
            "expTitle": run.title,
            "sampleAcc": run.sample,
            "biosampleAcc": None,
            "studyAcc": None,
            "strategyName": "RNA-Seq",
            "platform": "Illumina NovaSeq 6000",
            "runFileName": file.name,
            "runFileSize": f"{file.size / 2**30:.2f}",
        }
        for run in _runs(site, request.param("accession"), "HRA")
        for file in run.files
    ]
    size = int(request.param("pageSize", "10"))
    page = surviving(rows[(int(request.param("pageNo", "1")) - 1) * size :][:size], fault)
    return json_reply({"totalCount": len(rows), "runViews": page})


def _search_page(runs: Sequence[Run]) -> Reply:
    hits = [
        f'<a href="browse/{run.study}/{name}">{name}</a>'
        for run in runs[:10]
        for name in (run.experiment, run.accession)
    ]
    lines = [
        '<!DOCTYPE html>\n<html><head><base href="/gsa/"><title>GSA search</title></head><body>',
        '<p class="example">e.g., CRA000112; HRA000087; HRA000150</p>',
        f"<p>Total Items: {len(runs)}</p>",
        *(hits or ["<p>No items found</p>"]),
        "</body></html>\n",
    ]
    return Reply("\n".join(lines), "text/html;charset=UTF-8")


def _workbook(runs: Sequence[Run]) -> Reply:
    import openpyxl

    book = openpyxl.Workbook(write_only=True)
    sheets = {name: book.create_sheet(name) for name in _SHEETS}
    attributes = list(dict.fromkeys(name for run in runs for name in run.attributes))
    for name, header in _SHEETS.items():
        sheets[name].append(header.split(",") + (attributes if name == "Sample" else []))
    for number, run in enumerate({run.biosample: run for run in runs}.values(), 1):
        names = [run.biosample, run.biosample, run.project]
        values = [run.attributes.get(name, "") for name in attributes]
        sheets["Sample"].append([number, *names, run.title, "synthetic construct", *values])
    for number, run in enumerate({run.experiment: run for run in runs}.values(), 1):
        names = [run.experiment, run.title, run.project, run.biosample, run.biosample]
        library = ["Illumina NovaSeq 6000", "RNA-Seq", "TRANSCRIPTOMIC", "cDNA", run.library_layout]
        sheets["Experiment"].append([number, *names, *library])
    for number, run in enumerate(runs, 1):
        cells = [number, run.accession, run.title, run.project, run.experiment, "fastq"]
        for file in run.files:
            size, md5 = file.listed
            link = "" if run.links == "none" else _ftp_url(file)
            cells += [f"{file.name} ({size} bytes)", md5 if run.checksums else "", link]
        sheets["Run"].append(cells)
    data = io.BytesIO()
    book.save(data)
    return Reply(data.getvalue(), "application/vnd.ms-excel")


def _ftp_url(file: File) -> str:
    return f"ftp://download.big.ac.cn{file.path}"
