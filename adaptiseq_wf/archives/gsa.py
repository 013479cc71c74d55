"""GSA: every accession leads to datasets, which hold the runs, their checksums and their files."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import suppress

from adaptiseq_wf.archives.gsa_dataset import Dataset
from adaptiseq_wf.archives.gsa_report import Hits
from adaptiseq_wf.archives.gsa_site import MOST_ROWS, GsaSite
from adaptiseq_wf.archives.records import Findings, RunMatch, RunRecord, by_accession
from adaptiseq_wf.model.accessions import Kind, kind_of
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.events import Listener, Notice
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.net.lookup import Lookup

# Wide before narrow: a dataset's table saves a search for each of its runs.
KINDS = (Kind.GSA_DATASET, Kind.GSA_PROJECT, Kind.GSA_SAMPLE, Kind.GSA_EXPERIMENT, Kind.GSA_RUN)
ROUNDS = 3  # an empty table is also how GSA fails
MOST_REPEATED = 50
MOST_CANDIDATES = 5
_COLUMNS = ("run", "experiment", "sample", "study", "submission")


class Gsa:
    def __init__(self, lookup: Lookup, site: GsaSite, listener: Listener) -> None:
        self._listener = listener
        self._lookup, self._settings, self._site = lookup, lookup.settings, site
        self._unconfirmed: list[str] = []
        self._datasets: dict[str, Dataset] = {}
        self._runs_of: defaultdict[str, dict[str, RunRecord]] = defaultdict(dict)

    async def find(self, accessions: Sequence[str]) -> AsyncIterator[Findings]:
        """One Findings for each accession."""
        pending = list(accessions)
        for attempt in range(ROUNDS):
            if attempt and pending:
                await self._lookup.back_off(attempt + 1)
                for dataset in self._datasets.values():
                    dataset.listed = False
            last = attempt == ROUNDS - 1 or (attempt > 0 and len(pending) > MOST_REPEATED)
            if last and pending:
                with suppress(RunError):  # the questions that follow meet the same fault
                    await self._site.check_tables()
            asking, pending = pending, []
            for accession in asking:
                findings = await self._find(accession, last)
                if findings.matches or findings.problems:
                    yield findings
                else:
                    pending.append(accession)

    async def _find(self, accession: str, last: bool) -> Findings:
        """The runs that could be found, and a problem if there may be more."""
        findings = Findings()
        try:
            await self._look(accession, last)
        except RunError as error:
            findings.problems[accession] = error
        for name in self._datasets_of(accession) if self._settings.metadata else ():
            try:
                await self._datasets[name].workbook()
            except RunError as error:
                findings.problems[name] = error
            if (dataset := self._datasets[name]).export:
                findings.attachments[f"{name}.metadata.xlsx"], dataset.export = dataset.export, b""
        for _, record in sorted(self._runs_of[accession].items()):
            dataset = self._datasets[record.about["submission"]]
            findings.matches.append(RunMatch(accession, await dataset.offer(record)))
            if dataset.unchecked and accession != record.run:
                findings.unchecked = [accession]
        if last and not findings.matches and not findings.problems:
            findings.problems[accession] = RunError(
                Cause.NOT_FOUND,
                "GSA lists no open run for it; it may be mistyped, unreleased or in GSA-Human. "
                "If it is none of these, try again later: GSA says the same during an outage",
            )
        findings.unconfirmed, self._unconfirmed = self._unconfirmed, []
        return findings

    async def _look(self, accession: str, last: bool) -> None:
        kind = kind_of(accession)
        if kind in (Kind.GSA_PROJECT, Kind.GSA_SAMPLE):
            await self._look_in_all(accession, last)
        elif kind is not Kind.GSA_RUN or not self._runs_of[accession]:
            known = [accession] if kind is Kind.GSA_DATASET else self._datasets_of(accession)
            hits = Hits(known) if known else await self._candidates(accession)
            for dataset in hits.datasets[:MOST_CANDIDATES]:
                await self._list(dataset)
                if last and not self._runs_of[accession]:
                    await self._try_workbook(dataset)
                if self._runs_of[accession]:
                    return
            if last and hits.sure:
                raise RunError(
                    Cause.LOOKUP,
                    f"GSA's search shows it in {hits.datasets[0]}, whose tables leave it out; "
                    "try again later",
                )

    async def _look_in_all(self, accession: str, last: bool) -> None:
        """A project or sample, which may be spread over datasets."""
        failure = None
        try:
            records = await self._site.search_table(accession)
        except RunError as error:
            records, failure = [], error
        own = [one for one in records if accession in (one.about["study"], one.about["sample"])]
        self._learn(own)
        if len(records) >= MOST_ROWS:  # also GSA's answer to a term that it cannot parse
            failure = RunError(
                Cause.LOOKUP,
                f"GSA lists at most {MOST_ROWS} runs, so whole datasets may be missing; "
                "ask for each by its CRA accession",
            )
        for dataset in self._datasets_of(accession):
            if await self._datasets[dataset].dropped() or failure:
                await self._list(dataset)
        if failure or (last and not own):
            datasets: list[str] = []
            with suppress(RunError):
                if kind_of(accession) is Kind.GSA_PROJECT:
                    datasets = await self._site.indexed_datasets(accession)
                else:
                    hits = await self._site.datasets_with(accession)
                    datasets = hits.datasets[:MOST_CANDIDATES]
            for dataset in datasets:
                await self._list(dataset)
            if failure and not (datasets and self._runs_of[accession]):
                raise failure

    async def _try_workbook(self, dataset: str) -> None:
        """Public runs can be missing from the tables.

        How the export answers for an unknown dataset is not known, so its failure says nothing.
        """
        with suppress(RunError):
            self._learn((await self._dataset(dataset).workbook(tries=2)).values())
            await self._dataset(dataset).dropped()

    async def _candidates(self, accession: str) -> Hits:
        try:
            return await self._site.datasets_with(accession)
        except RunError as error:
            # The search page, NGDC's search and the tables fail independently.
            if kind_of(accession) is Kind.GSA_EXPERIMENT:
                with suppress(RunError):
                    if datasets := await self._site.indexed_datasets(accession):
                        return Hits(datasets, sure=True)
            for table in (self._site.selection_table, self._site.search_table):
                with suppress(RunError):
                    self._learn(
                        by_accession([accession], await table(accession)).get(accession, ())
                    )
                if self._runs_of[accession]:
                    return Hits(self._datasets_of(accession))
            raise RunError(error.cause, f"{error}; its CRA or PRJCA needs no search") from None

    async def _list(self, name: str) -> None:
        dataset = self._dataset(name)
        if dataset.listed:
            return
        try:
            records = await self._site.dataset_table(name)
            self._learn(records)
            if await dataset.dropped():
                self._learn(await self._site.dataset_table(name))
        except RunError:
            records = []
            with suppress(RunError):
                records = list((await dataset.workbook()).values())
            if not records:
                raise
            self._learn(records)
        if await dataset.dropped() or len(records) >= MOST_ROWS:
            self._learn((await dataset.workbook()).values())  # the workbook has no limit on rows
            # No failure: the checksum list may outlive a run that was withdrawn.
            self._unconfirmed += (dropped := await dataset.dropped())
            if gone := first_few(dropped):
                self._listener(
                    Notice(
                        f"{name}: left out {gone}, which GSA's md5 list has but its tables do not."
                    )
                )
        dataset.listed = True

    def _learn(self, records: Iterable[RunRecord]) -> None:
        for record in records:
            if kind_of(name := record.about["submission"]) is Kind.GSA_DATASET:
                self._dataset(name).runs.setdefault(record.run, record)
                for column in _COLUMNS:
                    self._runs_of[record.about[column]].setdefault(record.run, record)

    def _dataset(self, name: str) -> Dataset:
        if name not in self._datasets:
            self._datasets[name] = Dataset(name, self._lookup, self._site, self._listener)
        return self._datasets[name]

    def _datasets_of(self, accession: str) -> list[str]:
        return sorted({one.about["submission"] for one in self._runs_of[accession].values()})
