"""EBI's other services: ArrayExpress files at BioStudies, and the records of samples."""

from xml.etree.ElementTree import Element, tostring

from adaptiseq_wf.testing.catalog import Run
from adaptiseq_wf.testing.faults import Fault
from adaptiseq_wf.testing.files import Site
from adaptiseq_wf.testing.lookups import NOT_FOUND, Reply, json_reply, surviving
from adaptiseq_wf.testing.ncbi_records import add_sample
from adaptiseq_wf.testing.server import Request


def biostudies(site: Site, request: Request, fault: Fault) -> Reply:
    study, _, kind = request.name.partition(".")
    if (runs := site.catalog.array_express.get(study)) is None:
        return NOT_FOUND
    if kind == "idf.txt":
        rows = [
            ["MAGE-TAB Version", "1.1"],
            ["Investigation Title", "Made-up reads"],
            ['"Comment [SecondaryAccession]"', *sorted({run.study for run in runs})],
            ["SDRF File", f"{study}.sdrf.txt"],
        ]
    elif kind == "sdrf.txt":
        rows = [["Source Name", "Comment[ENA_EXPERIMENT]", "Comment[ENA_RUN]", "Scan Name"]]
        rows += [
            [run.sample, run.experiment, run.accession, file.name]
            for run in runs
            for file in run.files
        ] or [["array 1", "", "", "1.CEL"]]
    else:
        return NOT_FOUND
    return Reply("".join("\t".join(row) + "\n" for row in rows))


def browser(site: Site, request: Request, fault: Fault) -> Reply:
    root = Element("SAMPLE_SET")
    for run in surviving(_samples(site, request), fault):
        add_sample(root, run)
    return Reply(tostring(root, encoding="unicode"), "application/xml") if len(root) else NOT_FOUND


def biosamples(site: Site, request: Request, fault: Fault) -> Reply:
    for run in _samples(site, request):
        values = {name: [{"text": value}] for name, value in run.attributes.items()}
        return json_reply({"accession": run.biosample, "characteristics": values})
    return NOT_FOUND


def _samples(site: Site, request: Request) -> list[Run]:
    runs = site.catalog.find(request.name.split(","))
    return list({run.biosample: run for run in runs if not run.at_gsa}.values())
