"""The runinfo table of NCBI's Run Browser, which needs none of the E-utilities."""

from collections.abc import Sequence

from adaptiseq_wf.archives.eutils import REQUESTS_A_SECOND
from adaptiseq_wf.archives.ncbi_report import read_runinfo
from adaptiseq_wf.archives.queries import address, chunks
from adaptiseq_wf.archives.records import RunRecord, by_accession
from adaptiseq_wf.model.errors import RunError
from adaptiseq_wf.net.lookup import Lookup, Service
from adaptiseq_wf.net.rate import RateLimit

MOST_ACCESSIONS = 100


class Runinfo:
    def __init__(self, lookup: Lookup) -> None:
        self._lookup = lookup
        self._service = Service("NCBI's Run Browser", RateLimit(REQUESTS_A_SECOND), lookup.settings)
        # A mirror would have it beside the locator.
        site = lookup.settings.sdl_url.replace(
            "//locate.ncbi.nlm.nih.gov/sdl/2", "//trace.ncbi.nlm.nih.gov/Traces/sra-db-be"
        )
        self._url = address(site, "runinfo")

    async def find(self, accessions: Sequence[str]) -> dict[str, list[RunRecord]]:
        """As many as it can. It is only known to take one accession, but a list is tried."""
        found: dict[str, list[RunRecord]] = {}
        for chunk in chunks(accessions, MOST_ACCESSIONS):
            try:
                together = await self.table(chunk)
            except RunError:
                if len(chunk) == 1 or self._service.outage:
                    continue
                together = {}
            found |= together
            if len(chunk) > 1 and len(together) < 2:
                for one in sorted(set(chunk) - together.keys()):
                    found |= await self.find([one])
        return found

    async def table(self, accessions: Sequence[str]) -> dict[str, list[RunRecord]]:
        query = {"acc": ",".join(accessions)}
        ask = self._lookup.ask if len(accessions) > 1 else self._lookup.ask_about_one
        report = await ask(self._service, self._url, read_runinfo, query=query)
        # The run of an odd row could belong to any of them.
        return {} if report.odd else by_accession(accessions, report.records.values())
