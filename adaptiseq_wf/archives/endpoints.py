"""For `doctor`: a small question to each of the archives' endpoints, with no fallback."""

from collections.abc import Awaitable, Callable, Sequence

from msgspec import Struct

from adaptiseq_wf.archives.array_express import ArrayExpress
from adaptiseq_wf.archives.ena_portal import Portal
from adaptiseq_wf.archives.ena_samples import EnaSamples
from adaptiseq_wf.archives.geo_index import GeoIndex
from adaptiseq_wf.archives.geo_site import FamilyFiles, GeoPage
from adaptiseq_wf.archives.gsa_dataset import VOLUMES
from adaptiseq_wf.archives.gsa_human import GsaHuman
from adaptiseq_wf.archives.gsa_site import GsaSite
from adaptiseq_wf.archives.ncbi import Ncbi
from adaptiseq_wf.archives.parents import children_at_ncbi
from adaptiseq_wf.archives.records import RunRecord
from adaptiseq_wf.model.accessions import Kind
from adaptiseq_wf.net.lookup import Lookup

# Public, and small to describe.
ENA_RUN, NCBI_RUN, NCBI_EXPERIMENT = "ERR12477684", "SRR053325", "SRX26261721"
PROJECT, UMBRELLA, BIOSAMPLE = "PRJNA475187", "PRJNA988804", "SAMN09847839"
GEO_SERIES, GEO_SAMPLE, ARRAY_EXPRESS = "GSE142485", "GSM4230288", "E-MTAB-5061"
GSA_DATASET, GSA_RUN, GSA_PROJECT = "CRA004720", "CRR311377", "PRJCA040882"
GSA_RECENT, GSA_HUMAN = "CRA032890", "HRA000150"


class Endpoint(Struct, frozen=True):
    name: str
    accession: str
    ask: Callable[[str], Awaitable[object]]  # true if the reply holds what it should
    usual: bool = False  # ordinary requests use it while all is well


def endpoints(lookup: Lookup) -> list[Endpoint]:
    portal, samples, ncbi = Portal(lookup), EnaSamples(lookup), Ncbi(lookup)
    gsa, studies = GsaSite(lookup), ArrayExpress(lookup)
    eutils, index, human = ncbi.eutils, GeoIndex(ncbi), GsaHuman(lookup, gsa)

    async def locate(run: str) -> bool:
        record = RunRecord(about={"run": run})
        await ncbi.locator.locate([record])
        if record.lookup_error:
            raise record.lookup_error
        return bool(record.sra or record.lite)

    async def describe(run: str) -> bool:
        found, problems = await ncbi.packages({run: ""})
        if problems:
            raise problems[run]
        return bool(found)

    async def follow(
        way: Callable[[Sequence[str], dict[str, set[str]]], Awaitable[None]], sample: str
    ) -> bool:
        found: dict[str, set[str]] = {}
        await way([sample], found)
        return bool(found.get(sample))

    async def workbook(dataset: str) -> bool:
        return bool((await gsa.workbook(dataset, tries=2))[1])

    async def search_page(run: str) -> bool:
        return GSA_DATASET in (await gsa.datasets_with(run)).datasets

    async def checksums(dataset: str) -> bool:
        for volume in VOLUMES:
            if found := await gsa.checksums(f"{volume}/{dataset}"):
                return bool(found.paths)
        return False

    async def catalogue(study: str) -> bool:
        return bool((await human.page(study, 1)).run_views)

    return [
        Endpoint("ENA search", ENA_RUN, lambda one: portal.search(Kind.RUN, [one]), True),
        Endpoint("ENA file report", ENA_RUN, portal.report),
        Endpoint("ENA count", PROJECT, lambda one: portal.count(Kind.BIOPROJECT, [one]), True),
        Endpoint("ENA file report count", PROJECT, portal.report_count),
        Endpoint("ENA umbrella projects", UMBRELLA, lambda one: portal.children([one])),
        Endpoint("ENA sample records", BIOSAMPLE, lambda one: samples.from_browser([one])),
        Endpoint("BioSamples", BIOSAMPLE, samples.from_biosamples),
        Endpoint("ArrayExpress IDF", ARRAY_EXPRESS, studies.idf),
        Endpoint(
            "ArrayExpress SDRF", ARRAY_EXPRESS, lambda one: studies.sdrf(one, f"{one}.sdrf.txt")
        ),
        Endpoint("NCBI efetch", NCBI_RUN, describe, True),
        Endpoint(
            "NCBI esearch", PROJECT, lambda one: eutils.search("sra", f"{one}[bioproject]"), True
        ),
        Endpoint("NCBI Run Browser", NCBI_RUN, lambda one: ncbi.run_browser.table([one])),
        Endpoint("NCBI data locator", NCBI_RUN, locate, True),
        Endpoint("NCBI data locator, experiments", NCBI_EXPERIMENT, ncbi.locator.runs_of),
        Endpoint("NCBI umbrella projects", UMBRELLA, lambda one: children_at_ncbi([one], eutils)),
        Endpoint("GEO family file", GEO_SERIES, FamilyFiles(lookup).samples_of, True),
        Endpoint("GEO series in NCBI's index", GEO_SERIES, index.samples_of),
        Endpoint(
            "GEO sample in NCBI's index", GEO_SAMPLE, lambda one: index.summarise([one]), True
        ),
        Endpoint("GEO sample by elink", GEO_SAMPLE, lambda one: follow(index.add_linked, one)),
        Endpoint("GEO sample by esearch", GEO_SAMPLE, lambda one: follow(index.add_named, one)),
        Endpoint("GEO sample by data locator", GEO_SAMPLE, ncbi.locator.runs_of),
        Endpoint("GEO sample page", GEO_SAMPLE, GeoPage(lookup).read),
        Endpoint("GSA dataset table", GSA_DATASET, gsa.dataset_table, True),
        Endpoint("GSA project table", GSA_PROJECT, gsa.search_table, True),
        Endpoint("GSA search page", GSA_RUN, search_page, True),
        Endpoint("GSA md5 list", GSA_RECENT, checksums, True),
        Endpoint("GSA workbook", GSA_DATASET, workbook),
        Endpoint("GSA in NGDC's search", GSA_PROJECT, gsa.indexed_datasets),
        Endpoint("GSA-Human catalogue", GSA_HUMAN, catalogue),
    ]
