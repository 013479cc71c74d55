"""One small question for each way in which an archive is asked, with no other way to hide it."""

from collections.abc import Awaitable, Callable, Sequence

from msgspec import Struct

from adaptiseq_wf.archives.array_express import ArrayExpress
from adaptiseq_wf.archives.ena_portal import Portal
from adaptiseq_wf.archives.ena_samples import EnaSamples
from adaptiseq_wf.archives.eutils import Eutils
from adaptiseq_wf.archives.geo_family import FamilyFiles
from adaptiseq_wf.archives.geo_index import GeoIndex
from adaptiseq_wf.archives.geo_page import GeoPage
from adaptiseq_wf.archives.gsa_dataset import VOLUMES
from adaptiseq_wf.archives.gsa_human import GsaHuman
from adaptiseq_wf.archives.gsa_site import GsaSite
from adaptiseq_wf.archives.ncbi import Ncbi
from adaptiseq_wf.archives.records import RunRecord
from adaptiseq_wf.archives.runinfo import Runinfo
from adaptiseq_wf.archives.umbrellas import children_at_ncbi
from adaptiseq_wf.model.accessions import Kind
from adaptiseq_wf.net.lookup import Lookup

# Public, and small to describe.
ENA_RUN, NCBI_RUN, NCBI_EXPERIMENT = "ERR12477684", "SRR053325", "SRX26261721"
PROJECT, UMBRELLA, BIOSAMPLE = "PRJNA475187", "PRJNA988804", "SAMN09847839"
GEO_SERIES, GEO_SAMPLE, ARRAY_EXPRESS = "GSE142485", "GSM4230288", "E-MTAB-5061"
GSA_DATASET, GSA_RUN, GSA_PROJECT = "CRA004720", "CRR311377", "PRJCA040882"
GSA_RECENT, GSA_HUMAN = "CRA032890", "HRA000150"


class Route(Struct, frozen=True):
    name: str
    accession: str
    ask: Callable[[str], Awaitable[object]]  # true if the reply holds what it should
    first: bool = False  # the way that ordinary requests take while all is well


def routes(lookup: Lookup) -> list[Route]:
    portal, samples, eutils = Portal(lookup), EnaSamples(lookup), Eutils(lookup)
    ncbi, gsa, studies = Ncbi(lookup, eutils), GsaSite(lookup), ArrayExpress(lookup)
    index, runinfo, human = GeoIndex(eutils, ncbi), Runinfo(lookup), GsaHuman(lookup, gsa)

    async def locate(run: str) -> bool:
        record = RunRecord(about={"run": run})
        await ncbi.locator.locate([record])
        if record.doubt:
            raise record.doubt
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
        Route("ENA search", ENA_RUN, lambda one: portal.search(Kind.RUN, [one]), True),
        Route("ENA file report", ENA_RUN, portal.report),
        Route("ENA count", PROJECT, lambda one: portal.count(Kind.BIOPROJECT, [one]), True),
        Route("ENA file report count", PROJECT, portal.report_count),
        Route("ENA umbrella projects", UMBRELLA, lambda one: portal.children([one])),
        Route("ENA sample records", BIOSAMPLE, lambda one: samples.from_browser([one])),
        Route("BioSamples", BIOSAMPLE, samples.from_biosamples),
        Route("ArrayExpress IDF", ARRAY_EXPRESS, studies.idf),
        Route("ArrayExpress SDRF", ARRAY_EXPRESS, lambda one: studies.sdrf(one, f"{one}.sdrf.txt")),
        Route("NCBI efetch", NCBI_RUN, describe, True),
        Route(
            "NCBI esearch", PROJECT, lambda one: eutils.search("sra", f"{one}[bioproject]"), True
        ),
        Route("NCBI Run Browser", NCBI_RUN, lambda one: runinfo.table([one])),
        Route("NCBI data locator", NCBI_RUN, locate, True),
        Route("NCBI data locator, experiments", NCBI_EXPERIMENT, ncbi.locator.runs_of),
        Route("NCBI umbrella projects", UMBRELLA, lambda one: children_at_ncbi([one], eutils)),
        Route("GEO family file", GEO_SERIES, FamilyFiles(lookup).samples_of, True),
        Route("GEO series in NCBI's index", GEO_SERIES, index.samples_of),
        Route("GEO sample in NCBI's index", GEO_SAMPLE, lambda one: index.summarise([one]), True),
        Route("GEO sample by elink", GEO_SAMPLE, lambda one: follow(index.add_linked, one)),
        Route("GEO sample by esearch", GEO_SAMPLE, lambda one: follow(index.add_named, one)),
        Route("GEO sample by data locator", GEO_SAMPLE, ncbi.locator.runs_of),
        Route("GEO sample page", GEO_SAMPLE, GeoPage(lookup).read),
        Route("GSA dataset table", GSA_DATASET, gsa.dataset_table, True),
        Route("GSA project table", GSA_PROJECT, gsa.search_table, True),
        Route("GSA search page", GSA_RUN, search_page, True),
        Route("GSA md5 list", GSA_RECENT, checksums, True),
        Route("GSA workbook", GSA_DATASET, workbook),
        Route("GSA in NGDC's search", GSA_PROJECT, gsa.indexed_datasets),
        Route("GSA-Human catalogue", GSA_HUMAN, catalogue),
    ]
