"""NCBI's data locator: where a run's .sra file lies, or why it cannot be had."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct, ValidationError, convert

from adaptiseq_wf.archives.parsing import checksum, is_lite, linked_file, read_json
from adaptiseq_wf.archives.queries import chunks
from adaptiseq_wf.archives.records import RunRecord
from adaptiseq_wf.model.accessions import Kind, kind_of
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.net.faults import Fault
from adaptiseq_wf.net.lookup import Lookup, Rejected, Reply, Service, excerpt, in_halves, refusal
from adaptiseq_wf.net.rate import RateLimit

MOST_RUNS = 100
REQUESTS_A_SECOND = 3  # none is published
ROUNDS = 3
_FINAL = (200, 403, 404, 410)


class _Location(Struct, rename="camel"):
    link: str = ""
    pay_required: bool = False
    ce_required: bool = False
    rehydration_required: bool = False
    expiration_date: str = ""


class _File(Struct):
    accession: str = ""
    type: str = ""
    name: str = ""
    size: int = 0
    md5: str = ""
    noqual: bool = False
    locations: list[_Location] = []


class _Result(Struct):
    bundle: str
    status: int
    msg: str = ""
    files: list[_File] = []


class _Results(Struct):
    result: list[Any]


class Locator:
    def __init__(self, lookup: Lookup) -> None:
        self._lookup = lookup
        rate = RateLimit(REQUESTS_A_SECOND)
        self._service = Service("NCBI's data locator", rate, lookup.settings)

    async def locate(self, records: Sequence[RunRecord]) -> None:
        """Fill in each record's files, its need for permission, or why neither is known."""
        by_run = {record.run: record for record in records}
        for runs in chunks(sorted(by_run), MOST_RUNS):
            await self._locate({run: by_run[run] for run in runs})

    async def runs_of(self, accession: str) -> list[str]:
        """The runs of an experiment, sample, study or GEO record. Empty if it names none.

        Whether the runs come as one result or one each is not known, so no list is sent.
        """
        try:
            results = await self._ask([accession])
        except Rejected as error:
            raise self._service.failed(error.cause, str(error)) from None
        if any(result.status not in _FINAL for result in results):
            raise RunError(Cause.LOOKUP, f"{self._service.name} answers only in part")
        names = {result.bundle for result in results}
        for result in results:
            names.update(one.accession or one.name.partition(".")[0] for one in result.files)
        return sorted(name for name in names if kind_of(name) is Kind.RUN)

    async def _ask(self, accessions: Sequence[str]) -> list[_Result]:
        url = f"{self._lookup.settings.sdl_url.rstrip('/')}/retrieve"
        query = [("acc", one) for one in accessions]
        # Which HTTP status goes with a refused run is unknown, so the body decides.
        return await self._lookup.ask(self._service, url, _read, query=query, also=range(400, 600))

    async def _locate(self, pending: dict[str, RunRecord]) -> None:
        words: dict[str, str] = {}

        async def ask(runs: Sequence[str]) -> None:
            for result in await self._ask(runs):
                words[result.bundle] = excerpt(result.msg.encode())
                if result.status in _FINAL and result.bundle in pending:
                    _fill(pending.pop(result.bundle), result)

        try:
            for attempt in range(ROUNDS):
                if attempt:
                    await self._lookup.back_off(attempt)
                for run, refused in (await in_halves(self._service, [*pending], ask)).items():
                    pending.pop(run).lookup_error = refused
                if not pending:
                    return
        except RunError as error:
            for record in pending.values():
                record.lookup_error = error
            return
        for run, record in pending.items():
            problem = words.get(run) or "it left the run out of its reply"
            record.lookup_error = RunError(Cause.LOOKUP, f"{self._service.name}: {problem}")


def _read(reply: Reply) -> list[_Result]:
    try:
        entries = read_json(reply, _Results).result
    except Fault:
        if reply.status >= 400:
            raise refusal(reply) from None
        raise
    results = []
    for entry in entries:
        try:
            results.append(convert(entry, _Result, strict=False))
        except ValidationError:  # a bad entry fails only its own run
            results.append(_Result("", 500))
    return results


def _fill(record: RunRecord, result: _Result) -> None:
    record.controlled |= result.status == 403
    for entry in result.files:
        # The type "sra" also covers RUN.pileup.
        ours = entry.name == record.run or (
            is_lite(entry.name) and entry.name.startswith(f"{record.run}.")
        )
        if not ours or entry.type not in ("sra", "noqual_sra"):
            continue
        links = [
            place.link
            for place in sorted(entry.locations, key=lambda place: bool(place.expiration_date))
            if not (place.pay_required or place.ce_required or place.rehydration_required)
        ]
        if not (file := linked_file(entry.name, links, entry.size, checksum(entry.md5))):
            continue
        marked = entry.noqual or entry.type == "noqual_sra"
        same_as_lite = record.lite and file.md5 and file.md5 == record.lite.md5
        if marked or same_as_lite or any(map(is_lite, (entry.name, file.url, *file.mirrors))):
            record.lite = record.lite or file
        else:
            record.sra = record.sra or file
