"""The requests that GSA's web pages make. It has no API, and takes one accession at a time."""

from urllib.parse import urlencode

from adaptiseq_wf.archives import gsa_report
from adaptiseq_wf.archives.records import RunRecord, address
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.manifest import File
from adaptiseq_wf.net.lookup import Lookup, Service
from adaptiseq_wf.net.rate import RateLimit

REQUESTS_A_SECOND = 5
MOST_ROWS = 9999  # what GSA's own pages ask for; there is no paging


class GsaSite:
    def __init__(self, lookup: Lookup) -> None:
        self._lookup, self._settings = lookup, lookup.settings
        rate = RateLimit(REQUESTS_A_SECOND)
        # They fail independently.
        self._tables, self._search, self._export, self._files = (
            Service(name, rate, self._settings)
            for name in ("GSA", "GSA's search page", "GSA's workbook export", "GSA's file host")
        )
        self._cloud = Service("Huawei Cloud", RateLimit(REQUESTS_A_SECOND), self._settings)
        self._witness: tuple[str, str] | None = None  # a question that was answered with rows

    async def dataset_table(self, dataset: str) -> list[RunRecord]:
        form = f"searchTerm={dataset}&totalDatas={MOST_ROWS}&downLoadCount={MOST_ROWS}"
        return await self._table("getRunInfoByCra", form)

    async def search_table(self, accession: str) -> list[RunRecord]:
        """A text search. The odd body is the only one that GSA is known to answer."""
        term = f"%26quot%3B{accession}%26quot%3B"
        form = f"searchTerm={term}totalDatas={MOST_ROWS}%3BdownLoadCount={MOST_ROWS}"
        return await self._table("getRunInfo", form)

    async def selection_table(self, accession: str) -> list[RunRecord]:
        """The table of one ticked search hit, which is known to work for an experiment."""
        form = urlencode({"searchTerm": accession, "accessionSelectedList": f'["{accession}"]'})
        return await self._table("getRunInfo", form)

    async def check_tables(self) -> None:
        """An empty table is also how GSA fails. One that had rows a moment ago tells which."""
        if self._witness and not await self._table(*self._witness):
            message = "GSA answers with empty tables, even for runs that it has; try again later"
            self._tables.outage = RunError(Cause.LOOKUP, message)

    async def datasets_with(self, accession: str) -> gsa_report.Hits:
        return await self._lookup.ask(
            self._search,
            address(self._settings.gsa_url, "search"),
            lambda reply: gsa_report.read_search(reply, accession),
            query={"searchTerm": accession},
        )

    async def workbook(self, dataset: str, tries: int) -> tuple[bytes, list[RunRecord]]:
        return await self._lookup.ask(
            self._export,
            address(self._settings.gsa_url, "file/exportExcelFile"),
            lambda reply: (reply.body, gsa_report.read_export(reply, dataset, self._settings)),
            form=f"type=3&dlAcession={dataset}".encode(),  # sic
            tries=tries,
        )

    async def checksums(self, dataset: str, file: File) -> gsa_report.Checksums:
        """The list lies on the same volume as the dataset's files."""
        url = f"{file.url.rpartition(f'/{dataset}/')[0]}/{dataset}/md5sum.txt"
        return await self._lookup.ask(self._files, url, gsa_report.read_checksums, also=(404,))

    def cloud_url(self, dataset: str, file: File) -> str:
        inside = file.url.rpartition(f"/{dataset}/")[2]
        return f"{address(self._settings.gsa_cloud_url, dataset)}/{inside}"

    async def is_in_cloud(self, dataset: str, file: File) -> bool:
        return file.size == await self._lookup.size_of(self._cloud, self.cloud_url(dataset, file))

    async def _table(self, endpoint: str, form: str) -> list[RunRecord]:
        records = await self._lookup.ask(
            self._tables,
            address(self._settings.gsa_url, f"search/{endpoint}"),
            lambda reply: gsa_report.read_table(reply, self._settings),
            form=form.encode(),
        )
        if records:
            self._witness = endpoint, form
        return records
