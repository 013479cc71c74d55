"""NCBI's SRA: runs and their files, from the E-utilities, the Run Browser and the data locator."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from adaptiseq_wf.archives.eutils import MOST_IDS, REQUESTS_A_SECOND, Eutils
from adaptiseq_wf.archives.locator import Locator
from adaptiseq_wf.archives.metadata import description
from adaptiseq_wf.archives.ncbi_report import Report, read_packages, read_runinfo
from adaptiseq_wf.archives.queries import address, chunks
from adaptiseq_wf.archives.records import RunRecord, by_accession, by_run
from adaptiseq_wf.model.accessions import Kind, kind_of
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.net.lookup import Lookup, Rejected, Reply, Service, in_halves
from adaptiseq_wf.net.rate import RateLimit

Found = dict[str, list[RunRecord]]
Problems = dict[str, RunError]
Way = tuple[str, str, Callable[[Reply], Report]]

MOST_IN_RUN_BROWSER = 100
_TAGS = {Kind.BIOPROJECT: "[bioproject]", Kind.BIOSAMPLE: "[biosample]", Kind.SUBMISSION: ""}
_COLUMNS = {
    Kind.EXPERIMENT: "experiment",
    Kind.SAMPLE: "secondary_sample",
    Kind.BIOSAMPLE: "sample",
    Kind.STUDY: "secondary_study",
    Kind.BIOPROJECT: "study",
    Kind.SUBMISSION: "submission",
}
_XML: Way = ("full", "xml", read_packages)
_TABLE: Way = ("runinfo", "text", read_runinfo)
# efetch sometimes drops records. A repeat returns them, and the other form is a second opinion.
_IN_FULL = (_XML, _XML, _TABLE)
_IN_BRIEF = (_TABLE, _XML, _XML)  # a twentieth of the bytes


class Ncbi:
    def __init__(self, lookup: Lookup) -> None:
        self.eutils = Eutils(lookup)
        self.run_browser = RunBrowser(lookup)
        self.locator = Locator(lookup)

    async def find(self, kind: Kind, accessions: Sequence[str]) -> tuple[Found, Problems]:
        """The runs of each accession, and what went wrong. An unknown accession is in neither."""
        found, problems = await self._runs(kind, accessions, _IN_FULL)
        # The locator knows runs that efetch does not describe, controlled ones among them.
        blanks = [
            _blank(one)
            for one in (accessions if kind is Kind.RUN else ())
            if one not in found and not (one in problems and problems[one].cause is Cause.NOT_FOUND)
        ]
        await self.locator.locate([one for one in by_run(found).values() if not one.sra] + blanks)
        for record in blanks:
            if record.sra or record.lite or record.controlled:
                found[record.run] = [record]
                problems.pop(record.run, None)
            elif record.lookup_error:
                problems.setdefault(record.run, record.lookup_error)
        return found, problems

    async def list_runs(self, kind: Kind, accessions: Sequence[str]) -> tuple[Found, Problems]:
        """As `find`, but the records need not have files."""
        return await self._runs(kind, accessions, _IN_BRIEF)

    async def describe(self, uids: Sequence[str], ways: Sequence[Way] = _IN_FULL) -> Report:
        """The experiments with these UIDs. Replies do not name UIDs, so they are counted."""
        whole = Report()
        for chunk in chunks(uids, MOST_IDS):
            report = Report()
            for way in ways:
                if len(report.experiments) < len(chunk):
                    reply, refused = await self._fetch(chunk, way)
                    if len(refused) == len(chunk):
                        raise RunError(Cause.LOOKUP, str(refused[chunk[0]]))
                    report.absorb(reply)
            whole.absorb(report)
        return whole

    async def packages(self, experiments: Mapping[str, str]) -> tuple[Found, Problems]:
        """Runs as the full XML has them, which alone tells of their samples' attributes.

        The XML comes by experiment, so each run is asked for by its experiment, if known.
        """
        ids = sorted({one for one in experiments.values() if kind_of(one) is Kind.EXPERIMENT})
        listed, failed = await self._from_eutils(Kind.EXPERIMENT, ids, (_XML, _XML))
        known = {run: [record] for run, record in by_run(listed).items() if run in experiments}
        unheard = {run: failed[one] for run, one in experiments.items() if one in failed}
        rest = [run for run in experiments if run not in known and run not in unheard]
        found, problems = await self._from_eutils(Kind.RUN, rest, (_XML, _XML))
        return known | found, unheard | problems

    async def _runs(
        self, kind: Kind, accessions: Sequence[str], ways: Sequence[Way]
    ) -> tuple[Found, Problems]:
        """Only the E-utilities are trusted to say that there is no such accession."""
        found, problems = await self._from_eutils(kind, accessions, ways)
        failed = [one for one, error in problems.items() if error.cause is not Cause.NOT_FOUND]
        second = await self.run_browser.find(failed)
        for one in sorted(set(failed) - second.keys()) if kind is not Kind.RUN else ():
            with suppress(RunError):
                if runs := await self.locator.runs_of(one):
                    second[one] = await self._members(runs, _COLUMNS[kind], one, ways)
        for one, records in second.items():
            found[one] = list(by_run({"second": records, "first": found.get(one, [])}).values())
            del problems[one]
        return found, problems

    async def _members(
        self, runs: Sequence[str], column: str, accession: str, ways: Sequence[Way]
    ) -> list[RunRecord]:
        described = by_run((await self._from_eutils(Kind.RUN, runs, ways))[0])
        return [described.get(run) or _blank(run, **{column: accession}) for run in runs]

    async def _from_eutils(
        self, kind: Kind, accessions: Sequence[str], ways: Sequence[Way]
    ) -> tuple[Found, Problems]:
        report = Report()
        problems: Problems = {}

        def missing(among: Sequence[str]) -> list[str]:
            found = by_accession(among, report.records.values())
            return [one for one in among if one not in found and one not in report.withheld]

        by_id = kind in (Kind.RUN, Kind.EXPERIMENT)
        for chunk in chunks(accessions, MOST_IDS):
            try:
                for way in ways if by_id else ():
                    if not (ids := missing(chunk)):
                        break
                    reply, refused = await self._fetch(ids, way)
                    report.absorb(reply)
                    if reply.denied or refused:  # efetch has refused runs that a search finds
                        break
                if rest := missing(chunk) if by_id else chunk:
                    problems |= await self._search(kind, rest, report, ways)
            except RunError as error:
                problems |= dict.fromkeys(missing(chunk) if by_id else chunk, error)
        found = by_accession(accessions, report.records.values())
        for one in report.withheld.intersection(accessions) - found.keys():
            problems[one] = RunError(Cause.NOT_FOUND, "NCBI says that it is not public")
        if by_id:
            problems = {one: error for one, error in problems.items() if one not in found}
        return found, problems

    async def _search(
        self, kind: Kind, accessions: Sequence[str], report: Report, ways: Sequence[Way]
    ) -> Problems:
        """Add the hits to `report`, and return the accessions whose hits did not all come."""
        term = " OR ".join(f"{one}{_TAGS.get(kind, '[accn]')}" for one in accessions)
        try:
            uids = await self.eutils.search("sra", term)
        except Rejected as error:
            if len(accessions) == 1:
                service = self.eutils.services["esearch"]
                return {accessions[0]: service.failed(error.cause, str(error))}
        else:
            hits = await self.describe(uids, ways)
            report.absorb(hits)
            if len(hits.experiments) >= len(uids):
                return {}
            if len(accessions) == 1 or not hits.experiments:
                text = f"NCBI counts {len(uids)} experiments but describes {len(hits.experiments)}"
                return dict.fromkeys(accessions, RunError(Cause.LOOKUP, text))
        half = len(accessions) // 2
        first = await self._search(kind, accessions[:half], report, ways)
        return first | await self._search(kind, accessions[half:], report, ways)

    async def _fetch(self, ids: Sequence[str], way: Way) -> tuple[Report, Problems]:
        """The reply, and the ids that efetch rejects."""
        rettype, retmode, read = way
        report = Report(denied=True)

        async def ask(batch: Sequence[str]) -> None:
            form = {"db": "sra", "id": ",".join(batch), "rettype": rettype, "retmode": retmode}
            reply = await self.eutils.ask("efetch", list(form.items()), read)
            report.denied &= reply.denied
            if not reply.odd:  # or an experiment would count as whole without that run
                report.absorb(reply)

        return report, await in_halves(self.eutils.services["efetch"], ids, ask)


class RunBrowser:
    """The runinfo table of NCBI's Run Browser, which needs none of the E-utilities."""

    def __init__(self, lookup: Lookup) -> None:
        self._lookup = lookup
        self._service = Service("NCBI's Run Browser", RateLimit(REQUESTS_A_SECOND), lookup.settings)
        # A mirror would have the Run Browser beside the locator.
        site = lookup.settings.sdl_url.replace(
            "//locate.ncbi.nlm.nih.gov/sdl/2", "//trace.ncbi.nlm.nih.gov/Traces/sra-db-be"
        )
        self._url = address(site, "runinfo")

    async def find(self, accessions: Sequence[str]) -> dict[str, list[RunRecord]]:
        """The runs that can be had. Only one accession is known to work, but a list is tried."""
        found: dict[str, list[RunRecord]] = {}
        for chunk in chunks(accessions, MOST_IN_RUN_BROWSER):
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
        # The run of an odd row could belong to any of the accessions.
        return {} if report.odd else by_accession(accessions, report.records.values())


def _blank(run: str, **cells: str) -> RunRecord:
    return RunRecord(about=description(cells | {"run": run, "archive": "NCBI"}))
