"""Accessions that ENA, SRA and DDBJ share: ENA first, then NCBI for what ENA does not have."""

from collections import defaultdict
from collections.abc import Sequence

from adaptiseq_wf.archives.ena import Ena
from adaptiseq_wf.archives.formats import choose, from_ena, lack
from adaptiseq_wf.archives.ncbi import Ncbi
from adaptiseq_wf.archives.records import Findings, Offer, RunMatch, RunRecord
from adaptiseq_wf.model.accessions import Kind
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.events import Listener, Notice
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.model.text import first_few

KINDS = (Kind.RUN, Kind.EXPERIMENT, Kind.SAMPLE, Kind.BIOSAMPLE, Kind.STUDY, Kind.BIOPROJECT)
# So many runs denied, and none confirmed, look like an outage.
SUSPICIOUS = 10
_SUBMITTED_TO_ENA = ("PRJE", "ERP")


class Insdc:
    def __init__(self, ena: Ena, ncbi: Ncbi, settings: Settings, listener: Listener) -> None:
        self._ena, self._ncbi = ena, ncbi
        self._settings, self._listener = settings, listener
        self._ena_first = settings.database == "ena"
        self._may_ask_ncbi = not (self._ena_first and settings.no_sra_fallback)
        self._denied = 0
        self._said: set[str] = set()

    async def find(self, kind: Kind, accessions: Sequence[str]) -> Findings:
        at_ena: dict[str, list[RunRecord]] = {}
        at_ncbi: dict[str, list[RunRecord]] = {}
        problems: dict[str, RunError] = {}
        if self._ena_first:
            at_ena, problems = await self._ena.find(kind, accessions)
        absent = [one for one in accessions if one not in at_ena and one not in problems]
        if absent and self._may_ask_ncbi:
            at_ncbi, more = await self._ncbi.find(kind, absent)
            problems |= more
        ena_runs = _by_run(at_ena)
        # A reply without any row may be an outage. And ENA may hold runs whose project or sample
        # it does not know, which must have the same files however they are reached.
        if self._ena_first and absent and (not at_ena or (at_ncbi and kind is not Kind.RUN)):
            try:
                ena_runs |= await self._look_again(sorted(_by_run(at_ncbi)), len(absent))
            except RunError as error:
                at_ncbi, problems = {}, problems | dict.fromkeys(absent, error)
        for one in absent:
            if one not in at_ncbi:
                problems.setdefault(one, self._not_found())
        offers = await self._offers(ena_runs, _by_run(at_ncbi))
        return Findings(_links(at_ena | at_ncbi, offers), problems)

    async def find_newer(self, kind: Kind, found: Findings) -> Findings:
        """The runs of ENA's projects that have not reached it yet."""
        if not (self._ena_first and self._may_ask_ncbi):
            return Findings()
        experiments: defaultdict[str, set[str]] = defaultdict(set)
        for link in found.links:
            if link.asked not in found.problems and not link.asked.startswith(_SUBMITTED_TO_ENA):
                experiments[link.asked].add(link.offer.record.about["experiment"])
        try:
            behind = await self._ncbi.with_more(kind, experiments)
        except RunError as error:
            names = first_few(sorted(experiments))
            self._say(f"Runs of {names} too new for ENA, if any, are left out. {error}.")
            return Findings(unchecked=sorted(experiments))
        at_ncbi, problems = await self._ncbi.find(kind, behind)
        known = {(link.asked, link.offer.record.run) for link in found.links}
        for project, records in at_ncbi.items():
            at_ncbi[project] = [one for one in records if (project, one.run) not in known]
        new = _by_run(at_ncbi)
        try:
            at_ena = await self._ena.look_again(sorted(new), suspicious=False) if new else {}
        except RunError as error:
            return Findings(problems=dict.fromkeys(behind, error))
        return Findings(_links(at_ncbi, await self._offers(at_ena, new)), problems)

    async def _look_again(self, at_ncbi: list[str], absent: int) -> dict[str, RunRecord]:
        if not self._may_ask_ncbi:
            self._denied += absent
        elif lack(self._settings) != ".sra file":  # which NCBI would serve anyway
            self._denied += len(at_ncbi)
        suspicious = self._denied >= SUSPICIOUS
        found = await self._ena.look_again(at_ncbi, suspicious)
        if suspicious and not self._ena.witnesses:
            advice = " --no-sra-fallback keeps the list from going to NCBI."
            self._say(
                "ENA has listed no run at all so far, which is also how it answers in some "
                f"outages.{advice if self._may_ask_ncbi else ''}"
            )
        return found

    async def _offers(
        self, at_ena: dict[str, RunRecord], at_ncbi: dict[str, RunRecord]
    ) -> dict[str, Offer]:
        offers = {
            run: offer
            for run, record in at_ena.items()
            if (offer := from_ena(record, self._settings))
        }
        unasked = sorted(at_ena.keys() - offers.keys() - at_ncbi.keys())
        if unasked and self._may_ask_ncbi:
            found, problems = await self._ncbi.find(Kind.RUN, unasked)
            at_ncbi = at_ncbi | _by_run(found)
            for run, problem in problems.items():
                at_ena[run].doubt = problem
        for run in (at_ena.keys() | at_ncbi.keys()) - offers.keys():
            offers[run] = choose(at_ena.get(run), at_ncbi.get(run), self._settings)
        if self._ena_first:
            switched = sorted(run for run, offer in offers.items() if offer.source == "ncbi")
            self._announce(lack(self._settings), [run for run in switched if run in at_ena])
            self._announce("record", [run for run in switched if run not in at_ena])
        return offers

    def _announce(self, what: str, runs: list[str]) -> None:
        if runs:  # nearly every run lacks a .sra file, so those are not named
            names = "these runs" if what == ".sra file" else first_few(runs)
            self._say(f"ENA has no {what} for {names}; turning to NCBI.")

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


def _links(found: dict[str, list[RunRecord]], offers: dict[str, Offer]) -> list[RunMatch]:
    return [RunMatch(asked, offers[one.run]) for asked, records in found.items() for one in records]


def _by_run(found: dict[str, list[RunRecord]]) -> dict[str, RunRecord]:
    return {record.run: record for records in found.values() for record in records}
