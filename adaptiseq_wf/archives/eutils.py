"""NCBI's E-utilities, under one rate limit for SRA and GEO."""

import os
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from typing import Any, TypeVar

import msgspec

from adaptiseq_wf.archives.parsing import read_json, read_xml
from adaptiseq_wf.archives.queries import chunks
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.net.lookup import Doubtful, Lookup, Reply, Service, in_halves, refusal, unexpected
from adaptiseq_wf.net.rate import RateLimit

T = TypeVar("T")

PAGE = 10_000
MOST_IDS = 500
ROUNDS = 3
REQUESTS_A_SECOND, REQUESTS_A_SECOND_WITH_KEY = 3, 10


class _Hits(msgspec.Struct):
    count: int
    idlist: list[str]


class _Search(msgspec.Struct):
    esearchresult: _Hits


class _Summaries(msgspec.Struct):
    result: dict[str, Any]


class _Links(msgspec.Struct):
    links: list[str | int] = []


class _LinkSet(msgspec.Struct):
    ids: list[str | int] = []
    linksetdbs: list[_Links] = []  # left out when there are no links
    ERROR: Any = None


class _LinkSets(msgspec.Struct):
    linksets: list[_LinkSet]
    ERROR: str = ""


class Eutils:
    def __init__(self, lookup: Lookup) -> None:
        self._lookup, settings = lookup, lookup.settings
        key = os.environ.get("NCBI_API_KEY", "").strip()
        identity = {"tool": "adaptiseq-wf", "email": settings.ncbi_email, "api_key": key}
        self._identity = [(name, value) for name, value in identity.items() if value]
        rate = RateLimit(REQUESTS_A_SECOND_WITH_KEY if key else REQUESTS_A_SECOND)
        self.services = {
            utility: Service("NCBI", rate, settings)
            for utility in ("esearch", "efetch", "esummary", "elink")
        }

    async def ask(
        self, utility: str, form: Sequence[tuple[str, str]], read: Callable[[Reply], T]
    ) -> T:
        """Always by POST: long lists fit, and the key is in no URL."""

        def read_unless_refused(reply: Reply) -> T:
            if reply.status != 400 or (utility == "efetch" and "ID list is empty" in reply.text):
                return read(reply)
            if re.search(r"api.key", reply.text, re.IGNORECASE):
                error = RunError(Cause.LOOKUP, "NCBI rejects the key in NCBI_API_KEY")
                for service in self.services.values():
                    service.outage = error
                raise error
            raise Doubtful(str(refusal(reply)))  # a timeout of its back end is a 400 too

        url = f"{self._lookup.settings.eutils_url.rstrip('/')}/{utility}.fcgi"
        form = [*form, *self._identity]
        return await self._lookup.ask(
            self.services[utility], url, read_unless_refused, form=form, also=(400,)
        )

    async def summaries(self, database: str, uids: Sequence[str], shape: type[T]) -> dict[str, T]:
        """The summaries by UID. A summary of another shape is left out."""
        result: dict[str, Any] = {}

        async def ask(batch: Sequence[str]) -> None:
            form = [("db", database), ("id", ",".join(batch)), ("retmode", "json")]
            result.update(await self.ask("esummary", form, _read_summaries))

        for chunk in chunks(uids, MOST_IDS):
            await self._whole("esummary", chunk, ask)
        found = {}
        for uid in result.keys() & set(uids):
            with suppress(msgspec.ValidationError):
                found[uid] = msgspec.convert(result[uid], shape)
        return found

    async def links(self, uids: Sequence[str], **which: str) -> dict[str, list[str] | None]:
        """What each UID links to. None where NCBI keeps giving an error in place of the links."""
        found: dict[str, list[str] | None] = dict.fromkeys(uids)

        async def ask(batch: Sequence[str]) -> None:
            # One `id` field a UID keeps their links apart.
            form = [*which.items(), ("retmode", "json"), *(("id", uid) for uid in batch)]
            linksets = await self.ask("elink", form, _read_links)
            if not any(linkset.ERROR for linkset in linksets):  # an error need not name its UID
                found.update({uid: [] for uid in batch})
            for linkset in linksets:
                if len(linkset.ids) == 1 and str(linkset.ids[0]) in found and not linkset.ERROR:
                    linked = {str(uid) for db in linkset.linksetdbs for uid in db.links}
                    found[str(linkset.ids[0])] = sorted(linked)

        for attempt in range(ROUNDS):
            if attempt and None in found.values():
                await self._lookup.back_off(attempt)
            for chunk in chunks([uid for uid in found if found[uid] is None], MOST_IDS):
                await self._whole("elink", chunk, ask)
        return found

    async def _whole(
        self, utility: str, uids: Sequence[str], ask: Callable[[Sequence[str]], Awaitable[None]]
    ) -> None:
        refused = await in_halves(self.services[utility], uids, ask)
        if len(refused) == len(uids):
            raise refused[uids[0]]

    async def page(self, database: str, term: str, start: int = 0) -> tuple[int, list[str]]:
        """The announced number of hits, and the UIDs from `start` on."""
        form = [("db", database), ("term", term), ("retmode", "json")]
        form += [("retstart", str(start)), ("retmax", str(PAGE))]
        return await self.ask("esearch", form, _read_hits)

    async def search(self, database: str, term: str) -> list[str]:
        """Every hit. A page that brings nothing new is asked for once more."""
        uids: dict[str, None] = {}
        fruitless = 0
        while fruitless < 2:
            before = len(uids)
            total, page = await self.page(database, term, before)
            uids |= dict.fromkeys(page)
            if len(uids) >= total:
                return sorted(uids)
            fruitless = 0 if len(uids) > before else fruitless + 1
        message = f"NCBI counts {total} hits but lists {len(uids)}"
        raise self.services["esearch"].failed(Cause.LOOKUP, message)


def _read_hits(reply: Reply) -> tuple[int, list[str]]:
    if not reply.body.lstrip().startswith(b"<"):
        hits = read_json(reply, _Search).esearchresult
        return hits.count, hits.idlist
    root = read_xml(reply, "eSearchResult")
    count = root.findtext("Count", "")
    if not count.isdecimal():
        raise unexpected(reply)
    return int(count), [uid.text or "" for uid in root.iterfind("IdList/Id")]


def _read_summaries(reply: Reply) -> dict[str, Any]:
    return read_json(reply, _Summaries).result


def _read_links(reply: Reply) -> list[_LinkSet]:
    answer = read_json(reply, _LinkSets)
    if answer.ERROR:
        raise unexpected(Reply(reply.status, answer.ERROR.encode()))
    return answer.linksets
