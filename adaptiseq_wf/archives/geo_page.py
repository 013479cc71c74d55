"""A GEO sample's own page: the last resort, since scripts often get a browser check there."""

import re
from collections import defaultdict

from adaptiseq_wf.archives.eutils import REQUESTS_A_SECOND
from adaptiseq_wf.archives.geo_family import EXPERIMENT, SAMPLE, GeoSample
from adaptiseq_wf.archives.parsing import read_xml
from adaptiseq_wf.archives.queries import address
from adaptiseq_wf.net.lookup import Lookup, Reply, Service
from adaptiseq_wf.net.rate import RateLimit

_ABSENT = re.compile(
    "Could not find a public or private accession|is currently private|was deleted by the GEO staff"
)


class GeoPage:
    def __init__(self, lookup: Lookup) -> None:
        self._lookup = lookup
        self._service = Service("GEO's sample page", RateLimit(REQUESTS_A_SECOND), lookup.settings)
        # NCBI keeps the page on its main host. A mirror would have it beside the files.
        site = lookup.settings.geo_url.replace("//ftp.ncbi.", "//www.ncbi.")
        self._url = address(site, "query/acc.cgi")

    async def read(self, sample: str) -> GeoSample | None:
        """None if GEO has no such public sample."""
        query = {"acc": sample, "targ": "self", "form": "xml", "view": "brief"}
        return await self._lookup.ask(
            self._service, self._url, lambda reply: _read(reply, sample), query=query, tries=2
        )


def _read(reply: Reply, sample: str) -> GeoSample | None:
    if "<MINiML" not in reply.text and _ABSENT.search(reply.text):
        return None
    for element in read_xml(reply, "MINiML").iterfind("{*}Sample"):
        if element.findtext("{*}Accession", "").strip() == sample:
            targets: defaultdict[str | None, str] = defaultdict(str)
            for link in element.iterfind("{*}Relation"):
                targets[link.get("type")] += f" {link.get('target')}"
            return GeoSample(
                experiments=set(EXPERIMENT.findall(targets["SRA"])),
                type=element.findtext("{*}Type", "").strip(),
                originals=set(SAMPLE.findall(targets["Reanalysis of"])),
            )
    return None
