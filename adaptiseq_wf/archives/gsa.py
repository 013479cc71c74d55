"""GSA: every accession leads to datasets, which hold the runs, their checksums and their files."""

from collections import defaultdict
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import suppress

from msgspec import Struct
from msgspec.structs import replace

from adaptiseq_wf.archives.gsa_report import Checksums, Hits
from adaptiseq_wf.archives.gsa_site import MOST_ROWS, GsaSite
from adaptiseq_wf.archives.records import Findings, Offer, RunMatch, RunRecord
from adaptiseq_wf.model.accessions import Kind, kind_of
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.events import Listener, Notice
from adaptiseq_wf.model.file_names import holds_reads, is_fastq
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.net.lookup import TRIES, Lookup

# Wide before narrow: a dataset's table saves a search for each of its runs.
KINDS = (Kind.GSA_DATASET, Kind.GSA_PROJECT, Kind.GSA_SAMPLE, Kind.GSA_EXPERIMENT, Kind.GSA_RUN)
ROUNDS = 3  # an empty table is also how GSA fails
MOST_REPEATED = 50
MOST_CANDIDATES = 5
_COLUMNS = ("run", "experiment", "sample", "study", "submission")


class _Dataset(Struct):
    """What is known of a dataset. None until a look-up has succeeded."""

    listed: bool = False
    checksums: Checksums | None = None
    workbook: dict[str, RunRecord] | None = None
    export: bytes = b""  # under -m, until it is handed on
    export_failure: RunError | None = None  # spares each of its runs the same tries
    in_cloud: bool | None = None


class Gsa:
    def __init__(self, lookup: Lookup, listener: Listener) -> None:
        self._listener = listener
        self._lookup, self._settings, self._site = lookup, lookup.settings, GsaSite(lookup)
        self._datasets: defaultdict[str, _Dataset] = defaultdict(_Dataset)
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
                if findings.links or findings.problems:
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
                await self._workbook(name)
            except RunError as error:
                findings.problems[name] = error
            if (dataset := self._datasets[name]).export:
                findings.attachments[f"{name}.metadata.xlsx"], dataset.export = dataset.export, b""
        for _, record in sorted(self._runs_of[accession].items()):
            findings.links.append(RunMatch(accession, await self._offer(record)))
        if last and not findings.links and not findings.problems:
            findings.problems[accession] = RunError(
                Cause.NOT_FOUND,
                "GSA lists no open run for it; it may be mistyped, unreleased or in GSA-Human. "
                "If it is none of these, try again later: GSA answers alike when it is ailing",
            )
        return findings

    async def _look(self, accession: str, last: bool) -> None:
        kind = kind_of(accession)
        if kind is Kind.GSA_DATASET:
            await self._list(accession)
            if last and not self._runs_of[accession]:
                await self._try_workbook(accession)
        elif kind in (Kind.GSA_PROJECT, Kind.GSA_SAMPLE):
            records = await self._site.search_table(accession)
            self._learn(records)
            for dataset in self._datasets_of(accession):
                if await self._dropped(dataset) or len(records) >= MOST_ROWS:
                    await self._list(dataset)
            if len(records) >= MOST_ROWS:
                raise RunError(
                    Cause.LOOKUP,
                    f"GSA lists at most {MOST_ROWS} runs, so whole datasets may be missing; "
                    "ask for each by its CRA accession",
                )
        elif kind is Kind.GSA_EXPERIMENT or not self._runs_of[accession]:
            known = self._datasets_of(accession)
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

    async def _try_workbook(self, dataset: str) -> None:
        """Public runs can be missing from the tables.

        How the export answers for an unknown dataset is not known, so its failure says nothing.
        """
        with suppress(RunError):
            self._learn((await self._workbook(dataset, tries=2)).values())

    async def _candidates(self, accession: str) -> Hits:
        try:
            return await self._site.datasets_with(accession)
        except RunError as error:
            # The search page and the tables fail independently.
            with suppress(RunError):
                self._learn(await self._site.selection_table(accession))
            if not self._runs_of[accession]:
                raise RunError(error.cause, f"{error}; its CRA or PRJCA needs no search") from None
            return Hits(self._datasets_of(accession))

    async def _list(self, dataset: str) -> None:
        if not self._datasets[dataset].listed:
            records = await self._site.dataset_table(dataset)
            self._learn(records)
            if await self._dropped(dataset):
                self._learn(await self._site.dataset_table(dataset))
            if await self._dropped(dataset) or len(records) >= MOST_ROWS:
                self._learn((await self._workbook(dataset)).values())  # it has no cap
                # No failure: the checksum list may outlive a run that was withdrawn.
                if gone := first_few(await self._dropped(dataset)):
                    self._listener(Notice(f"{dataset}: only GSA's md5 list still has {gone}."))
            self._datasets[dataset].listed = True

    async def _dropped(self, dataset: str) -> list[str]:
        """Tables can drop rows, which the checksum list gives away, or else the workbook."""
        known = self._runs_of[dataset]
        named = (await self._checksums(dataset)).keys() - {""}
        if known and not named:
            with suppress(RunError):
                named = set(await self._workbook(dataset))
        return sorted(named - known.keys())

    def _learn(self, records: Iterable[RunRecord]) -> None:
        for record in records:
            if kind_of(record.about["submission"]) is Kind.GSA_DATASET:
                for column in _COLUMNS:
                    self._runs_of[record.about[column]].setdefault(record.run, record)

    def _datasets_of(self, accession: str) -> list[str]:
        return sorted({one.about["submission"] for one in self._runs_of[accession].values()})

    async def _checksums(self, name: str) -> Checksums:
        dataset = self._datasets[name]
        if dataset.checksums is None:
            files = (file for record in self._runs_of[name].values() for file in record.submitted)
            if file := next(files, None):
                with suppress(RunError):  # the workbook has them too
                    dataset.checksums = await self._site.checksums(name, file)
        return dataset.checksums or {}

    async def _workbook(self, name: str, tries: int = TRIES) -> dict[str, RunRecord]:
        dataset = self._datasets[name]
        if dataset.workbook is None:
            if dataset.export_failure:
                raise dataset.export_failure.with_traceback(None)
            try:
                data, records = await self._site.workbook(name, tries)
            except RunError as error:
                dataset.export_failure = error
                raise
            dataset.workbook = {record.run: record for record in records}
            if self._settings.metadata and records:
                dataset.export = data
        return dataset.workbook

    async def _offer(self, record: RunRecord) -> Offer:
        if record.doubt or not record.submitted:
            problem = record.doubt or RunError(Cause.NO_FILES, "GSA lists no files for it")
            return Offer(record=record, problem=problem)
        name = record.about["submission"]
        dataset = self._datasets[name]
        checksums = dataset.checksums or {}
        own = checksums.get(record.run, {})
        files = [
            replace(f, md5=own.get(f.name) or checksums.get("", {}).get(f.name, f.md5))
            for f in record.submitted
        ]
        # Whether the tables list index reads is not known. The checksum list gives them away.
        names = {file.name for file in files}
        unlisted = sorted(one for one in own.keys() - names if is_fastq(one))
        if self._settings.metadata or unlisted or not all(file.md5 for file in files):
            with suppress(RunError):
                if twin := (await self._workbook(name)).get(record.run):
                    md5s = {file.name: file.md5 for file in twin.submitted}
                    files = [replace(f, md5=f.md5 or md5s.get(f.name, "")) for f in files]
                    files += [
                        f for f in twin.submitted if f.role == "index" and f.name not in names
                    ]
                    unlisted = sorted(set(unlisted) - {file.name for file in files})
                    model = {"instrument_model": twin.about["instrument_model"]}
                    record = replace(record, about=record.about | model)
        if dataset.in_cloud is None:
            dataset.in_cloud = await self._site.is_in_cloud(name, files[0])
        if dataset.in_cloud:
            files = [
                replace(f, url=self._site.cloud_url(name, f), mirrors=(f.url, *f.mirrors))
                for f in files
            ]
        flags = [Flag.GSA_UNLISTED] if unlisted else []
        if unlisted:
            self._listener(Notice(f"{record.run}: {Flag.GSA_UNLISTED}: {', '.join(unlisted)}"))
        if not all(file.md5 for file in files):
            flags.append(Flag.GSA_NO_MD5)
        has_fastq = any(holds_reads(file.role) for file in files)
        if self._settings.wanted in ("fastq", "fastq.gz") and not has_fastq:
            flags.append(Flag.GSA_NO_FASTQ)
        return Offer(record=record, files=tuple(files), source="gsa", flags=tuple(flags))
