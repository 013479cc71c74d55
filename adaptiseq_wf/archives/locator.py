"""NCBI's data locator: where a run's .sra file lies, or why it cannot be had."""

from collections.abc import Sequence

from msgspec import Struct

from adaptiseq_wf.archives.eutils import read_json
from adaptiseq_wf.archives.records import RunRecord, checksum, chunks, is_lite, linked_file
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.net.lookup import Lookup, Reply, Service, excerpt
from adaptiseq_wf.net.rate import RateLimit

MOST_RUNS = 100
REQUESTS_A_SECOND = 3  # none is published
ROUNDS = 3


class _Location(Struct, rename="camel"):
    link: str = ""
    pay_required: bool = False
    ce_required: bool = False
    rehydration_required: bool = False
    expiration_date: str = ""


class _File(Struct):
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
    result: list[_Result]


class Locator:
    def __init__(self, lookup: Lookup) -> None:
        self._lookup = lookup
        rate = RateLimit(REQUESTS_A_SECOND)
        self._service = Service("NCBI's data locator", rate, lookup.settings)

    async def locate(self, records: Sequence[RunRecord]) -> None:
        """Fill in each record's files, its need for permission, or its doubt."""
        by_run = {record.run: record for record in records}
        for runs in chunks(sorted(by_run), MOST_RUNS):
            await self._locate({run: by_run[run] for run in runs})

    async def _locate(self, pending: dict[str, RunRecord]) -> None:
        url = f"{self._lookup.settings.sdl_url.rstrip('/')}/retrieve"
        words: dict[str, str] = {}
        try:
            for attempt in range(ROUNDS):
                if attempt:
                    await self._lookup.back_off(attempt)
                query = [("acc", run) for run in pending]
                # Which HTTP status goes with a refused run is unknown, so the body decides.
                results = await self._lookup.ask(
                    self._service, url, _read, query=query, also=range(400, 600)
                )
                for result in results:
                    words[result.bundle] = excerpt(result.msg.encode())
                    if result.status in (200, 403, 404, 410) and result.bundle in pending:
                        _fill(pending.pop(result.bundle), result)
                if not pending:
                    return
        except RunError as error:
            for record in pending.values():
                record.doubt = error
            return
        for run, record in pending.items():
            problem = words.get(run) or "it left the run out of its reply"
            record.doubt = RunError(Cause.LOOKUP, f"{self._service.name}: {problem}")


def _read(reply: Reply) -> list[_Result]:
    return read_json(reply, _Results).result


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
        twin = record.lite and file.md5 and file.md5 == record.lite.md5
        if marked or twin or any(map(is_lite, (entry.name, file.url, *file.mirrors))):
            record.lite = record.lite or file
        else:
            record.sra = record.sra or file
