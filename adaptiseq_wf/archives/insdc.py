"""Accessions that ENA, SRA and DDBJ share: ENA first, then NCBI for what ENA does not have."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

from msgspec.structs import replace

from adaptiseq_wf.archives.ena import Ena, Listing
from adaptiseq_wf.archives.ena_portal import chunk_size
from adaptiseq_wf.archives.formats import (
    choose,
    from_ena,
    is_doubtful,
    may_ask_ncbi,
    needed_files,
    with_all_reads,
)
from adaptiseq_wf.archives.ncbi import Ncbi
from adaptiseq_wf.archives.queries import chunks
from adaptiseq_wf.archives.records import Findings, Offer, RunMatch, RunRecord, by_run
from adaptiseq_wf.model.accessions import Kind, kind_of
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.events import Listener, Notice
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.results import UNANSWERED
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.net.lookup import Lookup

KINDS = (
    *(Kind.RUN, Kind.EXPERIMENT, Kind.SAMPLE, Kind.BIOSAMPLE),
    *(Kind.STUDY, Kind.BIOPROJECT, Kind.SUBMISSION),
)
# So many runs denied, and none confirmed, look like an outage.
SUSPICIOUS = 10
_SUBMITTED_TO_ENA = ("PRJE", "ERP", "ERX", "ERA")  # a sample can be used again elsewhere


class Insdc:
    def __init__(self, lookup: Lookup, listener: Listener) -> None:
        settings = lookup.settings
        self.ena, self.ncbi = Ena(lookup), Ncbi(lookup)
        self._settings, self._listener = settings, listener
        self._ena_first = settings.database != "sra"
        self._may_ask_ncbi = may_ask_ncbi(settings)
        # ENA has stopped listing .sra files, so NCBI would serve every .sra anyway.
        self._needs_ena = needed_files(settings) != ".sra file" or not self._may_ask_ncbi
        self._denied = 0
        self._listed_by_ncbi: set[str] = set()
        self._said: set[str] = set()

    async def find(
        self, kind: Kind, accessions: Sequence[str], early: Callable[[Findings], None] | None = None
    ) -> Findings:
        """`early` is handed the runs that need not wait for NCBI's list of newer ones."""
        findings = await self._find(kind, accessions)
        if early:
            early(Findings(list(findings.matches)))
        findings.absorb(await self._find_newer(kind, findings))
        return findings

    async def find_all(self, accessions: Iterable[str], kinds: Sequence[Kind] = KINDS) -> Findings:
        """As `find`, for any number of accessions of these `kinds`."""
        by_kind = defaultdict(list)
        for accession in sorted(accessions):
            by_kind[kind_of(accession)].append(accession)
        findings = Findings()
        for kind in kinds:
            for chunk in chunks(by_kind[kind], chunk_size(kind)):
                findings.absorb(await self.find(kind, chunk))
        return findings

    async def _find(self, kind: Kind, accessions: Sequence[str]) -> Findings:
        ena = Listing()
        if self._ena_first:
            ena = await self.ena.find(kind, accessions, self._needs_ena)
        problems, ena_runs = dict(ena.problems), by_run(ena.found)
        unlisted = [one for one in accessions if one not in ena.found]
        absent = [one for one in unlisted if one not in problems]
        at_ncbi: dict[str, list[RunRecord]] = {}
        if self._may_ask_ncbi and (asking := absent if self._needs_ena else unlisted):
            at_ncbi, more = await self.ncbi.find(kind, asking)
            problems = {one: error for one, error in problems.items() if one not in at_ncbi} | more
            self._listed_by_ncbi.update(at_ncbi)
        unheard = set(by_run({one: at_ncbi.get(one, []) for one in ena.problems}))
        # Ask ENA again, by run, in two cases. A reply without any row may be an outage. And ENA
        # can hold a run but not know its project, and the run must still get ENA's files.
        if self._ena_first and absent and (not ena.found or (at_ncbi and kind is not Kind.RUN)):
            try:
                ena_runs |= await self._look_again(sorted(by_run(at_ncbi)), len(absent))
            except RunError as error:
                if self._needs_ena:
                    at_ncbi = {}
                unheard.update(by_run(at_ncbi))
                problems |= {one: error for one in absent if one not in at_ncbi}
        for one in absent:
            if one not in at_ncbi:
                problems.setdefault(one, ena.unconfirmed.get(one) or self._not_found())
        offers = await self._offers(ena_runs, by_run(at_ncbi), unheard)
        # Where NCBI's list of runs is compared, ENA's count is not missed.
        uncounted = sorted(one for one in ena.uncounted if not self._is_compared(one))
        return Findings(_matches(ena.found | at_ncbi, offers), problems, unchecked=uncounted)

    def _is_compared(self, accession: str) -> bool:
        return (
            self._may_ask_ncbi
            and accession not in self._listed_by_ncbi
            and not accession.startswith(_SUBMITTED_TO_ENA)
        )

    async def _find_newer(self, kind: Kind, found: Findings) -> Findings:
        """The runs that have not reached ENA yet, of accessions that it lists."""
        known = {(match.asked, match.offer.record.run) for match in found.matches}
        asking = sorted({asked for asked, _ in known if self._is_compared(asked)})
        if kind is Kind.RUN or not asking:
            return Findings()
        listed, problems = await self.ncbi.list_runs(kind, asking)
        unchecked = sorted(one for one, error in problems.items() if error.cause in UNANSWERED)
        if unchecked:
            names, why = first_few(unchecked), problems[unchecked[0]]
            self._say(
                f"NCBI could not be asked whether {names} has runs that are too new for ENA, "
                f"so some may be missing ({why})."
            )
        new = {
            asked: fresh
            for asked, records in listed.items()
            if (fresh := [one for one in records if (asked, one.run) not in known])
        }
        if not new:
            return Findings(unchecked=unchecked)
        at_ncbi, unheard = by_run(new), set()
        try:
            at_ena = await self.ena.look_again(sorted(at_ncbi), suspicious=False)
        except RunError as error:
            if self._needs_ena:
                return Findings(problems=dict.fromkeys(new, error), unchecked=unchecked)
            at_ena, unheard = {}, set(at_ncbi)
        described, problems = await self.ncbi.find(Kind.RUN, sorted(at_ncbi))
        for run, problem in problems.items():
            at_ncbi[run].lookup_error = problem
        for run, record in by_run(described).items():
            about = at_ncbi[run].about
            at_ncbi[run] = replace(record, about={c: record.about[c] or about[c] for c in about})
        offers = await self._offers(at_ena, at_ncbi, unheard)
        return Findings(_matches(new, offers), unchecked=unchecked)

    async def _look_again(self, at_ncbi: list[str], absent: int) -> dict[str, RunRecord]:
        if not self._may_ask_ncbi:
            self._denied += absent
        elif self._needs_ena:
            self._denied += len(at_ncbi)
        suspicious = self._denied >= SUSPICIOUS
        found = await self.ena.look_again(at_ncbi, suspicious)
        if suspicious and not self.ena.portal.control_runs:
            advice = " --no-sra-fallback keeps the list from going to NCBI."
            self._say(
                "ENA has listed no run at all so far, which is also how it answers in some "
                f"outages.{advice if self._may_ask_ncbi else ''}"
            )
        return found

    async def _offers(
        self, at_ena: dict[str, RunRecord], at_ncbi: dict[str, RunRecord], unheard: set[str]
    ) -> dict[str, Offer]:
        """`unheard` are the runs that ENA could not be asked about."""
        settings = self._settings
        offers = {run: offer for run, one in at_ena.items() if (offer := from_ena(one, settings))}
        suspects = {run for run in offers if self._may_ask_ncbi and is_doubtful(offers[run])}
        lacking = at_ena.keys() - offers.keys()
        problems: dict[str, RunError] = {}
        if self._may_ask_ncbi and (unasked := sorted((lacking | suspects) - at_ncbi.keys())):
            found, problems = await self.ncbi.find(Kind.RUN, unasked)
            at_ncbi = at_ncbi | by_run(found)
            for run in problems.keys() & lacking:
                at_ena[run].lookup_error = problems[run]
        for run in (at_ena.keys() | at_ncbi.keys()) - offers.keys():
            offers[run] = offer = choose(at_ena.get(run), at_ncbi.get(run), settings)
            if run in unheard:
                offer.flags = tuple(one for one in offer.flags if one is not Flag.NCBI_FOR_RECORD)
        for run in suspects:
            offers[run] = with_all_reads(offers[run], at_ncbi.get(run), problems.get(run), settings)
        if settings.metadata:  # no file comes from anywhere
            return offers
        if settings.wanted == "sra" and not settings.format and offers:
            self._say("Runs come as .sra files by default. For FASTQ, add -g.")
        if self._ena_first:
            switched = {run for run, offer in offers.items() if offer.source == "ncbi"}
            switched -= {run for run in switched if Flag.FROM_BAM in offers[run].flags}
            self._announce(needed_files(settings), sorted(switched & lacking))
            self._announce("FASTQ with all reads", sorted(switched & suspects))
            self._announce("record", sorted(switched - at_ena.keys() - unheard))
        return offers

    def _announce(self, what: str, runs: list[str]) -> None:
        if runs and what != ".sra file":  # ENA lists hardly any, so that is no news
            self._say(f"ENA has no {what} for {first_few(runs)}, so NCBI's copy is used.")

    def _say(self, text: str) -> None:
        if text not in self._said:
            self._said.add(text)
            self._listener(Notice(text))

    def _not_found(self) -> RunError:
        if self._settings.database == "sra":
            who = "NCBI lists no"
        elif self._settings.no_sra_fallback:
            who = "--no-sra-fallback forbids NCBI, and ENA lists no"
        else:
            who = "neither ENA nor NCBI lists a"
        return RunError(
            Cause.NOT_FOUND, f"{who} public run for it; it may be mistyped, private or withdrawn"
        )


def _matches(found: dict[str, list[RunRecord]], offers: dict[str, Offer]) -> list[RunMatch]:
    return [RunMatch(asked, offers[one.run]) for asked, records in found.items() for one in records]
