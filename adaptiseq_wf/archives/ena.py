"""ENA: the runs of many accessions of one kind, and absence told from an outage."""

import asyncio
from collections.abc import Sequence
from contextlib import suppress

from msgspec import Struct

from adaptiseq_wf.archives.ena_portal import Portal, chunk_size
from adaptiseq_wf.archives.queries import chunks
from adaptiseq_wf.archives.records import RunRecord, by_accession
from adaptiseq_wf.model.accessions import Kind
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.net.lookup import Lookup

SPOT_CHECKS = 20
ROUNDS = 3
PROJECTS = (Kind.STUDY, Kind.BIOPROJECT)
# Runs that ENA itself is known to have. A mirror or a stand-in need not.
KNOWN_RUNS = {Settings().ena_api_url: ("ERR5060520", "ERR12477684")}


class Listing(Struct):
    """An accession in both `found` and `problems` may have more runs; one in neither, none."""

    found: dict[str, list[RunRecord]] = {}
    problems: dict[str, RunError] = {}
    unconfirmed: dict[str, RunError] = {}  # only one of the search and the file report answered
    uncounted: set[str] = set()  # projects whose runs could not be compared with ENA's total


class Ena:
    def __init__(self, lookup: Lookup) -> None:
        self._lookup, self._settings = lookup, lookup.settings
        self.portal = Portal(lookup)

    async def find(self, kind: Kind, accessions: Sequence[str], needed: bool) -> Listing:
        """If the search is down, a long list is asked one by one only where ENA is `needed`."""
        listing = Listing()
        found, failed = listing.found, {}
        try:
            found |= by_accession(accessions, await self._search_whole(kind, accessions, listing))
            if len(missing := [one for one in accessions if one not in found]) > SPOT_CHECKS:
                await self._lookup.back_off(1)
                found |= by_accession(missing, await self._search_whole(kind, missing, listing))
        except RunError as error:
            failed = {one: error for one in accessions if one not in found}
        missing = [one for one in accessions if one not in found]
        failed |= {
            one: self.portal.refusals[one] for one in self.portal.refusals.keys() & set(missing)
        }

        async def report(accession: str) -> None:
            try:
                records = await self.portal.report(accession)
                found.update(by_accession([accession], records))
                if kind in PROJECTS and records:
                    await self._compare(kind, accession, records, listing)
            except RunError as error:
                listing.unconfirmed[accession] = error

        # The file report reads another cache, but takes one accession. If the report agrees with
        # the search on a sample of the missing accessions, the rest are not asked one by one.
        asked: Sequence[str] = ()
        if needed or len(failed) <= SPOT_CHECKS:
            asked = sample = missing[:: -(-len(missing) // SPOT_CHECKS) or 1]
            await asyncio.gather(*map(report, sample))
            answered = not listing.unconfirmed.keys() >= set(sample)
            if any(one in found for one in sample) or (failed and answered):
                asked = missing
                await asyncio.gather(*map(report, sorted(set(missing) - set(sample))))
        reported = set(asked) - listing.unconfirmed.keys() - self.portal.refusals.keys()
        listing.problems |= {one: failed[one] for one in failed.keys() - found.keys() - reported}
        listing.unconfirmed |= failed
        return listing

    async def look_again(self, runs: Sequence[str], suspicious: bool) -> dict[str, RunRecord]:
        """The `runs` that ENA has after all, asked for beside a control run that ENA must have.

        In some outages every table is empty. A reply without the control run shows an outage.
        """
        known = KNOWN_RUNS.get(self._settings.ena_api_url.rstrip("/"), ())
        records: list[RunRecord] = []
        for chunk in list(chunks(runs, chunk_size(Kind.RUN))) or [()]:
            try:
                if control_runs := self.portal.control_runs or (known if suspicious else ()):
                    records += await self._search_beside(control_runs, chunk)
                elif chunk:
                    records += await self.portal.search(Kind.RUN, chunk)
            except RunError:
                control_runs = self.portal.control_runs or known
                if control_runs and not await self.portal.report(control_runs[0]):
                    raise
                reports = [await self.portal.report(run) for run in chunk]
                records += [record for report in reports for record in report]
        return {run: record for run, (record,) in by_accession(runs, records).items()}

    async def _search_beside(
        self, control_runs: Sequence[str], runs: Sequence[str]
    ) -> list[RunRecord]:
        for attempt in range(ROUNDS):
            if attempt:
                await self._lookup.back_off(attempt)
            if records := await self.portal.search(Kind.RUN, sorted({*control_runs, *runs})):
                return records
        self.portal.services["search"].outage = error = RunError(
            Cause.LOOKUP,
            f"ENA answers with empty tables, even for {control_runs[0]}, which it has; "
            "try again later, or ask NCBI with -d sra",
        )
        raise error

    async def _search_whole(
        self, kind: Kind, accessions: Sequence[str], listing: Listing
    ) -> list[RunRecord]:
        """There is no paging, so only ENA's own count shows that a project came whole."""
        for attempt in range(ROUNDS):
            if attempt:
                await self._lookup.back_off(attempt)
            records = await self.portal.search(kind, accessions)
            if kind not in PROJECTS or not records:
                return records
            try:
                total = await self.portal.count(kind, accessions)
            except RunError:
                break
            if len({record.run for record in records}) >= total:
                return records
            if half := len(accessions) // 2:
                first = await self._search_whole(kind, accessions[:half], listing)
                return first + await self._search_whole(kind, accessions[half:], listing)
        whole = []
        for project, own in by_accession(accessions, records).items():
            with suppress(RunError):
                own += await self.portal.report(project)
            await self._compare(kind, project, own, listing)
            whole += own
        return whole

    async def _compare(
        self, kind: Kind, project: str, records: Sequence[RunRecord], listing: Listing
    ) -> None:
        try:
            total = await self.portal.report_count(project)
        except RunError:
            try:
                total = await self.portal.count(kind, [project])
            except RunError:
                listing.uncounted.add(project)
                return
        if (listed := len({record.run for record in records})) < total:
            message = f"ENA counts {total} runs but lists {listed}"
            listing.problems[project] = RunError(Cause.LOOKUP, message)
