"""NCBI's SRA: runs and their files, from efetch and, where it names none, the data locator."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from adaptiseq_wf.archives.eutils import MOST_IDS, Eutils
from adaptiseq_wf.archives.locator import Locator
from adaptiseq_wf.archives.metadata import description
from adaptiseq_wf.archives.ncbi_report import Report, read_packages, read_runinfo
from adaptiseq_wf.archives.records import RunRecord, chunks, matches
from adaptiseq_wf.model.accessions import Kind
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.net.lookup import Lookup, Rejected, Reply

_TAGS = {Kind.BIOPROJECT: "bioproject", Kind.BIOSAMPLE: "biosample"}
# efetch sometimes drops records. A repeat returns them, and the table is a second opinion.
_WAYS: tuple[tuple[str, str, Callable[[Reply], Report]], ...] = (
    ("full", "xml", read_packages),
    ("full", "xml", read_packages),
    ("runinfo", "text", read_runinfo),
)


class Ncbi:
    def __init__(self, lookup: Lookup, eutils: Eutils) -> None:
        self._eutils, self._locator = eutils, Locator(lookup)

    async def find(
        self, kind: Kind, accessions: Sequence[str]
    ) -> tuple[dict[str, list[RunRecord]], dict[str, RunError]]:
        """The runs of each accession, and what went wrong. One in neither is unknown to NCBI."""
        report = Report()
        problems: dict[str, RunError] = {}

        def missing(among: Sequence[str]) -> list[str]:
            found = matches(among, report.records.values())
            return [one for one in among if one not in found and one not in report.withheld]

        by_id = kind in (Kind.RUN, Kind.EXPERIMENT)
        for chunk in chunks(accessions, MOST_IDS):
            try:
                with suppress(Rejected):  # efetch has refused runs that a search finds
                    for way in _WAYS if by_id else ():
                        if not (ids := missing(chunk)):
                            break
                        report.absorb(reply := await self._fetch(ids, *way))
                        if reply.denied:
                            break
                if rest := missing(chunk) if by_id else chunk:
                    problems |= await self._search(kind, rest, report)
            except RunError as error:
                problems |= dict.fromkeys(missing(chunk) if by_id else chunk, error)
        found = matches(accessions, report.records.values())
        for one in report.withheld.intersection(accessions) - found.keys():
            problems[one] = RunError(Cause.NOT_FOUND, "NCBI says that it is not public")

        # The locator knows runs that efetch does not describe, controlled ones among them.
        unknown = [one for one in accessions if one not in found and one not in problems]
        blanks = [
            RunRecord(about=description({"run": one, "archive": "NCBI"}))
            for one in (unknown if kind is Kind.RUN else ())
        ]
        records = [record for group in found.values() for record in group]
        await self._locator.locate([record for record in records if not record.sra] + blanks)
        for record in blanks:
            if record.sra or record.lite or record.controlled:
                found[record.run] = [record]
            elif record.doubt:
                problems[record.run] = record.doubt
        if by_id:
            problems = {one: error for one, error in problems.items() if one not in found}
        return found, problems

    async def with_more(self, kind: Kind, experiments: Mapping[str, set[str]]) -> list[str]:
        """The accessions for which NCBI counts more experiments than these."""

        async def among(names: Sequence[str]) -> list[str]:
            known = len({one for name in names for one in experiments[name]})
            if not (count := await self._eutils.count("sra", _term(kind, names))) or count == known:
                return []
            if half := len(names) // 2:
                return await among(names[:half]) + await among(names[half:])
            return list(names) if count > known else []

        return await among(sorted(experiments)) if experiments else []

    async def describe(self, uids: Sequence[str]) -> Report:
        """The experiments with these UIDs. Replies do not name UIDs, so they are counted."""
        whole = Report()
        for chunk in chunks(uids, MOST_IDS):
            report = Report()
            for way in _WAYS:
                if len(report.experiments) < len(chunk):
                    report.absorb(await self._fetch(chunk, *way))
            whole.absorb(report)
        return whole

    async def _search(
        self, kind: Kind, accessions: Sequence[str], report: Report
    ) -> dict[str, RunError]:
        """Add the hits to `report`, and return the accessions whose hits did not all come."""
        uids = await self._eutils.search("sra", _term(kind, accessions))
        hits = await self.describe(uids)
        report.absorb(hits)
        if len(hits.experiments) >= len(uids):
            return {}
        if len(accessions) == 1 or not hits.experiments:
            message = f"NCBI counts {len(uids)} experiments but describes {len(hits.experiments)}"
            return dict.fromkeys(accessions, RunError(Cause.LOOKUP, message))
        half = len(accessions) // 2
        first = await self._search(kind, accessions[:half], report)
        return first | await self._search(kind, accessions[half:], report)

    async def _fetch(
        self, ids: Sequence[str], rettype: str, retmode: str, read: Callable[[Reply], Report]
    ) -> Report:
        form = [("db", "sra"), ("id", ",".join(ids)), ("rettype", rettype), ("retmode", retmode)]
        return await self._eutils.ask("efetch", form, read, also=(400,))


def _term(kind: Kind, accessions: Sequence[str]) -> str:
    return " OR ".join(f"{one}[{_TAGS.get(kind, 'accn')}]" for one in accessions)
