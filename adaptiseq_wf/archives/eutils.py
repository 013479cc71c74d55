"""NCBI's E-utilities, under one rate limit for SRA and GEO."""

import os
from collections.abc import Callable, Collection, Sequence
from typing import TypeVar
from xml.etree import ElementTree

import msgspec

from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.net.lookup import TRIES, Lookup, Reply, Service, unexpected
from adaptiseq_wf.net.rate import RateLimit

T = TypeVar("T")

PAGE = 10_000
MOST_IDS = 500
REQUESTS_A_SECOND, REQUESTS_A_SECOND_WITH_KEY = 3, 10


class _Hits(msgspec.Struct):
    count: int
    idlist: list[str]


class _Search(msgspec.Struct):
    esearchresult: _Hits


class Eutils:
    def __init__(self, lookup: Lookup) -> None:
        self._lookup, settings = lookup, lookup.settings
        key = os.environ.get("NCBI_API_KEY", "").strip()
        identity = {"tool": "adaptiseq-wf", "email": settings.ncbi_email, "api_key": key}
        self._identity = [(name, value) for name, value in identity.items() if value]
        rate = RateLimit(REQUESTS_A_SECOND_WITH_KEY if key else REQUESTS_A_SECOND)
        self._service = Service("NCBI", rate, settings)

    async def ask(
        self,
        utility: str,
        form: Sequence[tuple[str, str]],
        read: Callable[[Reply], T],
        also: Collection[int] = (),
        tries: int = TRIES,
    ) -> T:
        """Always by POST: long lists fit, and the key is in no URL."""
        url = f"{self._lookup.settings.eutils_url.rstrip('/')}/{utility}.fcgi"
        form = [*form, *self._identity]
        return await self._lookup.ask(self._service, url, read, form=form, also=also, tries=tries)

    async def count(self, database: str, term: str) -> int:
        """The number of hits. It serves as a cross-check, which is not worth a long wait."""
        form = [("db", database), ("term", term), ("retmode", "json"), ("retmax", "0")]
        return (await self.ask("esearch", form, _read_hits, tries=2))[0]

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
        raise self._service.failed(Cause.LOOKUP, f"NCBI counts {total} hits but lists {len(uids)}")


def read_json(reply: Reply, shape: type[T]) -> T:
    try:
        return msgspec.json.decode(reply.text, type=shape, strict=False)
    except msgspec.DecodeError:
        raise unexpected(reply) from None


def read_xml(reply: Reply, root_name: str) -> ElementTree.Element:
    try:
        root = ElementTree.fromstring(reply.body)
    except (ElementTree.ParseError, LookupError, ValueError):
        raise unexpected(reply) from None
    if root.tag.rpartition("}")[2] != root_name:
        raise unexpected(reply)
    return root


def _read_hits(reply: Reply) -> tuple[int, list[str]]:
    if not reply.body.lstrip().startswith(b"<"):
        hits = read_json(reply, _Search).esearchresult
        return hits.count, hits.idlist
    root = read_xml(reply, "eSearchResult")
    count = root.findtext("Count", "")
    if not count.isdecimal():
        raise unexpected(reply)
    return int(count), [uid.text or "" for uid in root.iterfind("IdList/Id")]
