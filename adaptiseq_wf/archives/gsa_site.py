"""The requests that GSA's web pages make. It has no API, and takes one accession at a time."""

from urllib.parse import urlencode

from adaptiseq_wf.archives import gsa_report
from adaptiseq_wf.archives.queries import address, site_of
from adaptiseq_wf.archives.records import RunRecord
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.manifest import File
from adaptiseq_wf.net.lookup import Lookup, Service
from adaptiseq_wf.net.rate import RateLimit

REQUESTS_A_SECOND = 5
MOST_ROWS = 9999  # what GSA's own pages ask for; there is no paging
MOST_HITS = 100_000


class GsaSite:
    def __init__(self, lookup: Lookup) -> None:
        self._lookup, self._settings = lookup, lookup.settings
        rate = RateLimit(REQUESTS_A_SECOND)
        self.rate = rate
        # A Service each, since they fail independently.
        self._tables = {
            endpoint: Service("GSA", rate, self._settings)
            for endpoint in ("getRunInfo", "getRunInfoByCra")
        }
        self._search, self._index, self._export = (
            Service(name, rate, self._settings)
            for name in ("GSA's search page", "NGDC's search", "GSA's workbook export")
        )
        self._lists, self._files = (
            Service("GSA's file host", rate, self._settings) for _ in range(2)
        )
        self.root = site_of(self._settings.gsa_url, "/gsa")
        self._cloud = Service("Huawei Cloud", RateLimit(REQUESTS_A_SECOND), self._settings)
        self._control: tuple[str, str] | None = None  # a question that was answered with rows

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
        """An empty table is also how GSA fails, so ask again for a table that had rows."""
        if self._control and not await self._table(*self._control):
            message = "GSA answers with empty tables, even for runs that it has; try again later"
            for service in self._tables.values():
                service.outage = RunError(Cause.LOOKUP, message)

    async def datasets_with(self, accession: str) -> gsa_report.Hits:
        return await self._lookup.ask(
            self._search,
            address(self._settings.gsa_url, "search"),
            lambda reply: gsa_report.read_search(reply, accession),
            query={"searchTerm": accession},
        )

    async def indexed_datasets(self, accession: str) -> list[str]:
        """The datasets of a project or experiment, by the search over all of NGDC's databases."""
        datasets: set[str] = set()
        start, total = 0, 1
        while start < total:
            total, count, more = await self._lookup.ask(
                self._index,
                address(self.root, "search/api/specific"),
                lambda reply: gsa_report.read_index(reply, accession),
                query={"db": "gsa", "q": accession, "start": str(start), "length": "100"},
            )
            if start < total and (not count or total > MOST_HITS):
                raise RunError(Cause.LOOKUP, f"NGDC's search does not list all its {total} hits")
            start, datasets = start + count, datasets | more
        return sorted(datasets)

    async def workbook(self, dataset: str, tries: int) -> tuple[bytes, list[RunRecord]]:
        return await self._lookup.ask(
            self._export,
            address(self._settings.gsa_url, "file/exportExcelFile"),
            lambda reply: (reply.body, gsa_report.read_export(reply, dataset, self._settings)),
            form=f"type=3&dlAcession={dataset}".encode(),  # sic
            tries=tries,
        )

    async def checksums(self, folder: str) -> gsa_report.Checksums | None:
        """The list in a folder such as gsa2/CRA000001. None if it is not there."""
        return await self._lookup.ask(
            self._lists,
            address(self._settings.gsa_files_url, f"{folder}/md5sum.txt"),
            lambda reply: gsa_report.read_checksums(reply, folder.rpartition("/")[2]),
            also=(404,),
        )

    async def has_file(self, path: str) -> bool:
        url = address(self._settings.gsa_files_url, path)
        return await self._lookup.size_of(self._files, url) is not None

    async def has_folder(self, folder: str) -> bool:
        url = address(self._settings.gsa_files_url, f"{folder}/")
        return await self._lookup.ask(self._files, url, lambda r: r.status == 200, also=(404,))

    def cloud_url(self, dataset: str, file: File) -> str:
        inside = file.url.rpartition(f"/{dataset}/")[2]
        return f"{address(self._settings.gsa_cloud_url, dataset)}/{inside}"

    async def is_in_cloud(self, dataset: str, file: File) -> bool:
        return file.size == await self._lookup.size_of(self._cloud, self.cloud_url(dataset, file))

    async def _table(self, endpoint: str, form: str) -> list[RunRecord]:
        records = await self._lookup.ask(
            self._tables[endpoint],
            address(self._settings.gsa_url, f"search/{endpoint}"),
            lambda reply: gsa_report.read_table(reply, self._settings),
            form=form.encode(),
        )
        if records:
            self._control = endpoint, form
        return records
