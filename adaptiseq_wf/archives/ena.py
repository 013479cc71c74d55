"""ENA's portal API: the runs of many accessions of one kind, in one request."""

import asyncio
import re
from collections.abc import Sequence

from adaptiseq_wf.archives.ena_report import (
    FIELD_OF_COLUMN,
    FILE_KINDS,
    Ragged,
    file_fields,
    read_report,
)
from adaptiseq_wf.archives.records import ID_COLUMNS, RunRecord, address, chunks, matches
from adaptiseq_wf.model.accessions import Kind
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.settings import Settings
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
SPOT_CHECKS = 20
ROUNDS = 3
PROJECTS = (Kind.STUDY, Kind.BIOPROJECT)
# Runs that ENA itself is known to have. A mirror or a stand-in need not.
KNOWN_RUNS = {Settings().ena_api_url: ("ERR5060520", "ERR12477684")}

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
}


def chunk_size(kind: Kind) -> int:
    return 500 if kind in _TYPES else 250


class _NotValid(Exception):
    """ENA does not take some accessions. Its argument is the words of the complaint."""


class _UnknownFields(Exception):
    """ENA does not have some fields. Its argument is the words of the complaint."""


class Ena:
    def __init__(self, lookup: Lookup) -> None:
        self._lookup, self._settings = lookup, lookup.settings
        rate = RateLimit(REQUESTS_A_SECOND)
        self._services = {
            endpoint: Service("ENA", rate, self._settings)
            for endpoint in ("search", "filereport", "count")
        }
        files = file_fields("submitted" if self._settings.wanted == "submitted" else "fastq")
        self._needed = [*(FIELD_OF_COLUMN[column] for column in ID_COLUMNS), *files]
        self._fields = [*FIELD_OF_COLUMN.values()]
        for kind in FILE_KINDS:
            self._fields += [*file_fields(kind), f"{kind}_aspera"]
        self._refusals: dict[str, RunError] = {}
        self._refusals_in_a_row = 0
        self.witnesses: tuple[str, ...] = ()  # what the search has been seen to have

    async def find(
        self, kind: Kind, accessions: Sequence[str]
    ) -> tuple[dict[str, list[RunRecord]], dict[str, RunError]]:
        """The runs of each accession, and the accessions that could not be asked about.

        One that is in neither had no row when ENA was asked twice; one in both may have more.
        """
        found: dict[str, list[RunRecord]] = {}
        problems: dict[str, RunError] = {}
        try:
            found = matches(accessions, await self._search_whole(kind, accessions, problems))
            missing = [one for one in accessions if one not in found]
            if len(missing) > SPOT_CHECKS:
                await self._lookup.back_off(1)
                found |= matches(missing, await self._search_whole(kind, missing, problems))
                missing = [one for one in missing if one not in found]
        except RunError as error:
            return found, problems | {one: error for one in accessions if one not in found}

        async def report(accession: str) -> None:
            try:
                found.update(matches([accession], await self._report(accession)))
            except RunError as error:
                problems[accession] = error

        # The file report reads another cache, but takes one accession. If it agrees with the
        # search on a spread of them, the rest are not asked one by one.
        sample = missing[:: -(-len(missing) // SPOT_CHECKS) or 1]
        await asyncio.gather(*map(report, sample))
        if any(one in found or one in problems for one in sample):
            await asyncio.gather(*map(report, sorted(set(missing) - set(sample))))
        refused = self._refusals.keys() & set(missing) - found.keys()
        return found, problems | {one: self._refusals[one] for one in refused}

    async def look_again(self, runs: Sequence[str], suspicious: bool) -> dict[str, RunRecord]:
        """Those of `runs` that ENA has after all, asked for beside a run that it must have.

        In some outages every table is empty. A reply that lacks the witness too gives that away.
        """
        known = KNOWN_RUNS.get(self._settings.ena_api_url.rstrip("/"), ()) if suspicious else ()
        records: list[RunRecord] = []
        for chunk in list(chunks(runs, chunk_size(Kind.RUN))) or [()]:
            if witnesses := self.witnesses or known:
                records += await self._search_beside(witnesses, chunk)
            elif chunk:
                records += await self._search(Kind.RUN, chunk)
        return {run: record for run, (record,) in matches(runs, records).items()}

    async def _search_beside(
        self, witnesses: Sequence[str], runs: Sequence[str]
    ) -> list[RunRecord]:
        for attempt in range(ROUNDS):
            if attempt:
                await self._lookup.back_off(attempt)
            if records := await self._search(Kind.RUN, sorted({*witnesses, *runs})):
                return records
        self._services["search"].outage = error = RunError(
            Cause.LOOKUP,
            f"ENA answers with empty tables, even for {witnesses[0]}, which it has; "
            "try again later, or ask NCBI with -d sra",
        )
        raise error

    async def _search_whole(
        self, kind: Kind, accessions: Sequence[str], problems: dict[str, RunError]
    ) -> list[RunRecord]:
        """There is no paging, so only ENA's own count shows that a project came whole."""
        for attempt in range(ROUNDS):
            if attempt:
                await self._lookup.back_off(attempt)
            records = await self._search(kind, accessions)
            if kind not in PROJECTS or not records:
                return records
            listed = len({record.run for record in records})
            try:
                total = await self._count(kind, accessions)
            except RunError as error:
                doubt = RunError(error.cause, f"its runs could not be counted; {error}")
                break
            if listed >= total:
                return records
            if half := len(accessions) // 2:
                first = await self._search_whole(kind, accessions[:half], problems)
                return first + await self._search_whole(kind, accessions[half:], problems)
            doubt = RunError(Cause.LOOKUP, f"ENA counts {total} runs but lists {listed}")
        problems |= dict.fromkeys(matches(accessions, records), doubt)
        return records

    async def _search(self, kind: Kind, accessions: Sequence[str]) -> list[RunRecord]:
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
                return await self._search(kind, rest)
        except Rejected as error:
            if len(accessions) == 1:
                self._refusals_in_a_row += 1
                if self._refusals_in_a_row >= FAILURES_IN_AN_OUTAGE:  # the list is not to blame
                    raise
                self._refusals[accessions[0]] = error
                return []
        half = len(accessions) // 2
        first = await self._search(kind, accessions[:half])
        return first + await self._search(kind, accessions[half:])

    async def _report(self, accession: str) -> list[RunRecord]:
        try:
            return await self._rows("filereport", {"accession": accession})
        except _NotValid:
            return []

    async def _count(self, kind: Kind, accessions: Sequence[str]) -> int:
        def read(reply: Reply) -> int:
            if not (match := re.fullmatch(r"(?:count\s+)?([0-9]{1,12})\s*", reply.text)):
                raise unexpected(reply)
            return int(match[1])

        form = {"result": "read_run", "query": _query(kind, accessions)}
        try:
            return await self._lookup.ask(*self._endpoint("count"), read, form=form)
        except Rejected:
            if len(accessions) == 1:
                return 0
        # A run may be in studies of both halves, so only the larger count is sure.
        half = len(accessions) // 2
        first = await self._count(kind, accessions[:half])
        return first and max(first, await self._count(kind, accessions[half:]))

    async def _rows(
        self, endpoint: str, about: dict[str, str], style: str = "tsv"
    ) -> list[RunRecord]:
        def read(reply: Reply) -> list[RunRecord] | Ragged:
            if reply.status == 400:
                words = set(re.findall(r"\w+", reply.text))
                if "Invalid fieldName" in reply.text and words & set(fields) - set(self._needed):
                    raise _UnknownFields(words)
                if "not valid for search" in reply.text:
                    raise _NotValid(words)
                raise refusal(reply)
            report = read_report(reply, self._settings)
            if isinstance(report, Ragged) and style == "json":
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
        try:
            report = await self._lookup.ask(
                *self._endpoint(endpoint), read, query=query, form=form, also=(400,)
            )
        except _UnknownFields as error:
            self._fields = [f for f in self._fields if f in self._needed or f not in error.args[0]]
            return await self._rows(endpoint, about, style)
        if isinstance(report, Ragged):
            return await self._rows(endpoint, about, "json")
        if report and endpoint == "search":
            self.witnesses, self._refusals_in_a_row = (report[0].run,), 0
        return report

    def _endpoint(self, name: str) -> tuple[Service, str]:
        return self._services[name], address(self._settings.ena_api_url, name)


def _query(kind: Kind, accessions: Sequence[str]) -> str:
    return " OR ".join(f'{_QUERY_FIELDS[kind]}="{one}"' for one in accessions)
