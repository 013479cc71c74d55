"""HTTP and HTTPS as a source of ranges, on one kept-alive connection."""

import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from urllib.parse import urljoin, urlsplit

import aiohttp
from yarl import URL

from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.net.faults import Changed, Fault, Missing, Moved, NotAFile, Refused
from adaptiseq_wf.net.session import REDIRECTS, Session, retry_after, translated
from adaptiseq_wf.transfer.source import FileStream, unread

CONTENT_RANGE = re.compile(r"bytes[ =](\d{1,18})-(\d{1,18})/(\d{1,18}|\*)")


class HttpSource:
    def __init__(self, settings: Settings) -> None:
        self._session = Session(settings.user_agent, settings.stall_timeout)
        self._settings = settings

    @asynccontextmanager
    async def open(self, url: str, start: int, end: int | None) -> AsyncIterator[FileStream]:
        headers = {"Range": f"bytes={start}-{end - 1 if end else ''}"}
        # Quoting a signed address anew would break its signature.
        encoded = url.isascii() and url.isprintable() and " " not in url
        target = URL(_well_formed(url), encoded=encoded)
        with translated():
            async with self._session.request(target, headers=headers, follow=False) as reply:
                self._check_status(reply, url)
                yield _body(reply, start, end)

    async def close(self) -> None:
        await self._session.aclose()

    def _check_status(self, reply: aiohttp.ClientResponse, url: str) -> None:
        status, host = reply.status, reply.url.host
        if status in REDIRECTS and "Location" in reply.headers:
            target = _well_formed(url, reply.headers["Location"])
            if urlsplit(target).path.endswith("/"):
                raise NotAFile(f"{host} has a directory in place of the file")
            if urlsplit(target).scheme not in ("https", urlsplit(url).scheme):
                raise Fault(f"{host} redirects away from HTTPS")
            raise Moved(target)
        if status == 416:
            raise Changed(f"the file at {host} is shorter than the manifest says")
        if status not in (200, 206):
            said = f"{host} answered HTTP {status}"
            raise of_status(status, url, self._settings, said, retry_after(reply.headers))
        if reply.content_type == "text/html" and not reply.url.path.endswith((".html", ".htm")):
            raise Fault(f"{host} sent a web page in place of the file")


def of_status(status: int, url: str, settings: Settings, said: str, wait: float = 0) -> Fault:
    """What an error status means, whichever program has met it."""
    # ENA throttles with 403, which elsewhere is how a bucket says "no such key".
    ena = urlsplit(url).netloc == urlsplit(settings.ena_files_url).netloc
    if status in (429, 502, 503, 504) or (status == 403 and ena):
        return Refused(said, wait)
    return Missing(said) if status in (403, 404, 410) else Fault(said)


def _well_formed(url: str, reference: str = "") -> str:
    try:
        joined = urljoin(url, reference) if reference else url
        if urlsplit(joined).port != 0 and URL(joined).host:
            return joined
    except ValueError:
        pass
    raise Fault(f"{(reference or url)[:200]!r} is not an address")


def _body(reply: aiohttp.ClientResponse, start: int, end: int | None) -> FileStream:
    # Escaped, since a header may hold any byte and the record is JSON.
    validator = ascii(reply.headers.get("ETag") or reply.headers.get("Last-Modified", ""))[1:-1]

    def backlog() -> int:
        return unread(reply.connection.transport if reply.connection else None)

    read = reply.content.read
    if reply.status == 200:
        if reply.content_length == 0:
            raise Fault(f"{reply.url.host} sent an empty reply")
        chunked = "chunked" in reply.headers.get("Transfer-Encoding", "")
        total = reply.content_length or 0
        return FileStream(
            read, 0, total, validator, ranged=False, marks_end=chunked, backlog=backlog
        )
    sent = CONTENT_RANGE.fullmatch(reply.headers.get("Content-Range", ""))
    if (
        not sent
        or int(sent[1]) != start
        or (end and int(sent[2]) >= end)
        or reply.content_length not in (None, int(sent[2]) + 1 - start)
    ):
        raise Fault(f"{reply.url.host} sent another range than the one asked for")
    return FileStream(
        read, start, 0 if sent[3] == "*" else int(sent[3]), validator, backlog=backlog
    )
