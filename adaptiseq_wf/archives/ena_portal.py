"""The requests of ENA's portal API."""

import re
from collections.abc import Sequence

from adaptiseq_wf.archives.ena_report import (
    FIELD_OF_COLUMN,
    FILE_KINDS,
    file_fields,
    read_count,
    read_report,
    read_studies,
)
from adaptiseq_wf.archives.queries import address
from adaptiseq_wf.archives.records import ID_COLUMNS, RunRecord
from adaptiseq_wf.model.accessions import Kind
from adaptiseq_wf.model.errors import RunError
from adaptiseq_wf.net.lookup import (
    FAILURES_IN_AN_OUTAGE,
    Lookup,
    Rejected,
    Reply,
    Service,
    refusal,
    unexpected,
)
from adaptiseq_wf.net.rate import RateLimit

REQUESTS_A_SECOND = 25  # half of ENA's limit, which all jobs behind one address share

# ENA's own downloader names these kinds by type. The secondary accessions need a query.
_TYPES = {
    Kind.RUN: "run",
    Kind.EXPERIMENT: "experiment",
    Kind.BIOSAMPLE: "sample",
    Kind.BIOPROJECT: "study",
}
_QUERY_FIELDS = {
    Kind.SAMPLE: "secondary_sample_accession",
    Kind.STUDY: "secondary_study_accession",
    Kind.BIOPROJECT: "study_accession",
    Kind.SUBMISSION: "submission_accession",
}


def chunk_size(kind: Kind) -> int:
    return 500 if kind in _TYPES else 250


class _NotValid(Exception):
    """ENA does not take some accessions. Its argument is the words of the complaint."""


class _UnknownFields(Exception):
    """ENA does not have some fields. Its argument is the words of the complaint."""


class Portal:
    def __init__(self, lookup: Lookup) -> None:
        self._lookup, self._settings = lookup, lookup.settings
        rate = RateLimit(REQUESTS_A_SECOND)
        self.services = {
            endpoint: Service("ENA", rate, self._settings)
            for endpoint in ("search", "filereport", "count", "filereportcount")
        }
        self._studies = Service("ENA", rate, self._settings)
        files = file_fields("submitted" if self._settings.wanted == "submitted" else "fastq")
        self._needed = [*(FIELD_OF_COLUMN[column] for column in ID_COLUMNS), *files]
        self._fields = [*FIELD_OF_COLUMN.values()]
        for kind in FILE_KINDS:
            self._fields += [*file_fields(kind), f"{kind}_aspera"]
        self.refusals: dict[str, RunError] = {}
        self._refusals_in_a_row = 0
        self.control_runs: tuple[str, ...] = ()  # ENA has listed these, so it must do so again

    async def children(self, projects: Sequence[str]) -> dict[str, list[str]]:
        """The projects under each umbrella. Rows do not name their parent, so hits are bisected."""
        query = " OR ".join(f'parent_study_accession="{one}"' for one in projects)
        form = {"result": "study", "query": query, "fields": "study_accession"}
        form |= {"format": "tsv", "limit": "0"}
        url = address(self._settings.ena_api_url, "search")
        if not (names := await self._lookup.ask(self._studies, url, read_studies, form=form)):
            return {}
        if half := len(projects) // 2:
            return await self.children(projects[:half]) | await self.children(projects[half:])
        return {projects[0]: names}

    async def search(self, kind: Kind, accessions: Sequence[str]) -> list[RunRecord]:
        if kind in _TYPES:
            form = {"includeAccessionType": _TYPES[kind], "includeAccessions": ",".join(accessions)}
        else:
            form = {"query": _query(kind, accessions)}
        try:
            return await self._rows("search", form)
        except _NotValid as error:
            rest = [one for one in accessions if one not in error.args[0]]
            if not rest or len(accessions) == 1:
                return []
            if len(rest) < len(accessions):
                return await self.search(kind, rest)
        except Rejected as error:
            if len(accessions) == 1:
                self._refusals_in_a_row += 1
                if self._refusals_in_a_row >= FAILURES_IN_AN_OUTAGE:  # the list is not to blame
                    raise
                self.refusals[accessions[0]] = error
                return []
        half = len(accessions) // 2
        first = await self.search(kind, accessions[:half])
        return first + await self.search(kind, accessions[half:])

    async def report(self, accession: str) -> list[RunRecord]:
        try:
            return await self._rows("filereport", {"accession": accession})
        except _NotValid:
            return []

    async def report_count(self, accession: str) -> int:
        query = {"result": "read_run", "accession": accession}
        return await self._lookup.ask_about_one(
            *self._endpoint("filereportcount"), read_count, query=query
        )

    async def count(self, kind: Kind, accessions: Sequence[str]) -> int:
        form = {"result": "read_run", "query": _query(kind, accessions)}
        try:
            return await self._lookup.ask(*self._endpoint("count"), read_count, form=form)
        except Rejected:
            if len(accessions) == 1:
                raise
        # A run may be in studies of both halves, so only the larger count is sure.
        half = len(accessions) // 2
        first = await self.count(kind, accessions[:half])
        return first and max(first, await self.count(kind, accessions[half:]))

    async def _rows(
        self, endpoint: str, about: dict[str, str], style: str = "tsv"
    ) -> list[RunRecord]:
        def read(reply: Reply) -> list[RunRecord] | None:
            if reply.status == 400:
                words = set(re.findall(r"\w+", reply.text))
                if "Invalid fieldName" in reply.text and words & set(fields) - set(self._needed):
                    raise _UnknownFields(words)
                if "not valid for search" in reply.text:
                    raise _NotValid(words)
                raise refusal(reply)
            report = read_report(reply, self._settings)
            if report is None and style == "json":
                raise unexpected(reply)
            return report

        fields = self._fields
        asked = about | {
            "result": "read_run",
            "fields": ",".join(fields),
            "format": style,
            "limit": "0",
        }
        query, form = (None, asked) if endpoint == "search" else (asked, None)
        ask = self._lookup.ask if endpoint == "search" else self._lookup.ask_about_one
        try:
            report = await ask(*self._endpoint(endpoint), read, query=query, form=form, also=(400,))
        except _UnknownFields as error:
            self._fields = [f for f in self._fields if f in self._needed or f not in error.args[0]]
            return await self._rows(endpoint, about, style)
        if report is None:
            return await self._rows(endpoint, about, "json")
        if report and not self.control_runs:
            self.control_runs = (report[0].run,)
        if report and endpoint == "search":
            self.control_runs, self._refusals_in_a_row = (report[0].run,), 0
        return report

    def _endpoint(self, name: str) -> tuple[Service, str]:
        return self.services[name], address(self._settings.ena_api_url, name)


def _query(kind: Kind, accessions: Sequence[str]) -> str:
    return " OR ".join(f'{_QUERY_FIELDS[kind]}="{one}"' for one in accessions)
