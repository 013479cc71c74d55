"""Questions to an archive. Status 200 proves nothing, so a reply counts only once it is read.

"Not there" is a value that the reader returns. "Could not ask" is a RunError.
"""

import asyncio
import random
import re
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, Protocol, Self, TypeVar

import aiohttp
from msgspec import Struct

from adaptiseq_wf.model.errors import Cause, RunError, redact
from adaptiseq_wf.model.settings import MB, Settings
from adaptiseq_wf.net.faults import BadCertificate, Fault, Refused
from adaptiseq_wf.net.rate import RateLimit
from adaptiseq_wf.net.session import Session, retry_after, translated

T = TypeVar("T")
Fields = Mapping[str, str] | Sequence[tuple[str, str]]

TRIES = 5
REJECTED_TRIES = 3  # then a smaller question has better odds
SILENT_TRIES = 2  # each takes a whole lookup_timeout
MAX_REPLY = 256 * MB
MAX_RETRY_AFTER = 300
FAILURES_IN_AN_OUTAGE = 3
TIMEOUTS_IN_A_REPLY = 20  # a reply that trickles is never silent, yet must end
PROBE_TIMEOUT = 10
_OPENING = 65536
_BROWSER_CHECK = re.compile(
    "SecurityCheck|Verifying your browser|安全验证|正在进行安全检查|captcha".encode(), re.IGNORECASE
)


class Reply(Struct, frozen=True):
    status: int
    body: bytes

    @property
    def text(self) -> str:
        return self.body.decode("utf-8-sig", errors="replace")


class Sieve(Protocol):
    """Keeps the useful part of a reply that is too large to hold."""

    def feed(self, chunk: bytes) -> bytes: ...
    def finish(self) -> bytes: ...


class Rejected(RunError):
    """The question, or its answer, is too much as it stands. A smaller one may work."""


class Doubtful(Fault):
    """A refusal that is also how the service reports a passing fault."""


class Exchange(Struct):
    """A request, and the opening of its reply. It may hold secrets."""

    url: str
    query: Fields | None
    form: Fields | bytes | None
    opening: bytearray
    status: int = 0  # 0 if there was no reply


# Where a list is set, every look-up of that context is added to it.
exchanges: ContextVar[list[Exchange] | None] = ContextVar("exchanges", default=None)


class Service:
    """An endpoint that fails as a whole. Once it is out, nobody waits for it again."""

    def __init__(self, name: str, rate: RateLimit, settings: Settings) -> None:
        self.name, self.rate = name, rate
        # Held between tries too, so that a short fault cannot use up every question's tries.
        self.lanes = asyncio.Semaphore(settings.meta_jobs)
        self.outage: RunError | None = None
        self._failures = 0

    def answered(self) -> None:
        self._failures = 0

    def failed(self, cause: Cause, message: str) -> RunError:
        self._failures += 1
        if self._failures >= FAILURES_IN_AN_OUTAGE:
            self.outage = RunError(cause, message)
        return RunError(cause, message)


async def in_halves(
    service: Service, items: Sequence[str], ask: Callable[[Sequence[str]], Awaitable[None]]
) -> dict[str, RunError]:
    """Halve a batch until it is taken. Returns the items that are rejected even alone."""
    try:
        await ask(items)
    except Rejected as error:
        if len(items) == 1:  # several in a row show that the list is not to blame
            return {items[0]: service.failed(error.cause, str(error))}
        half = len(items) // 2
        first = await in_halves(service, items[:half], ask)
        return first | await in_halves(service, items[half:], ask)
    return {}


class Lookup:
    """One session for all look-ups, with at most `meta_jobs` of them on the wire."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self._wire = asyncio.Semaphore(settings.meta_jobs)
        self._sent_away: dict[RateLimit, RunError] = {}  # holds for all services of that site

    async def __aenter__(self) -> Self:
        self._session = Session(self.settings.user_agent, self.settings.lookup_timeout)
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._session.aclose()

    async def ask(
        self,
        service: Service,
        url: str,
        read: Callable[[Reply], T],
        *,
        query: Fields | None = None,
        form: Fields | bytes | None = None,
        also: Collection[int] = (),
        sieve: Callable[[], Sieve] | None = None,
        tries: int = TRIES,
    ) -> T:
        """GET, or POST a `form`, until `read` takes the reply without raising a Fault.

        `read` sees the statuses 200 and 204, and those in `also`.
        """
        silences = doubts = 0
        async with service.lanes:
            for attempt in range(tries):
                if attempt:
                    await self.back_off(attempt)
                if outage := service.outage or self._sent_away.get(service.rate):
                    raise RunError(outage.cause, str(outage))
                opening = bytearray()
                try:
                    reply = await self._send(service, Exchange(url, query, form, opening), sieve)
                    if reply.status not in (200, 204, *also):
                        raise refusal(reply)
                    value = read(reply)
                except BadCertificate as fault:
                    raise service.failed(Cause.CERTIFICATE, str(fault)) from None
                except (Fault, Rejected) as fault:
                    problem = f"{service.name}: {fault}"
                    if opening.lstrip().startswith(b"<") and _BROWSER_CHECK.search(opening):
                        raise service.failed(
                            Cause.BROWSER_CHECK,
                            f"{service.name} answered with a check that only a browser can pass",
                        ) from None
                    doubts += isinstance(fault, Doubtful)
                    if isinstance(fault, Rejected) or doubts == REJECTED_TRIES:
                        raise Rejected(Cause.LOOKUP, problem) from None
                    wait = fault.retry_after if isinstance(fault, Refused) else 0
                    if wait > MAX_RETRY_AFTER:
                        service.outage = RunError(
                            Cause.LOOKUP, f"{problem}; it asks us to come back in {wait:.0f} s"
                        )
                        self._sent_away[service.rate] = service.outage
                        raise service.outage from None
                    service.rate.pause(wait)
                    silences += isinstance(fault.__cause__, aiohttp.SocketTimeoutError)
                    if silences == SILENT_TRIES:
                        break
                else:
                    service.answered()
                    return value
            raise service.failed(Cause.LOOKUP, f"{problem}; try again later")

    async def ask_about_one(
        self, service: Service, url: str, read: Callable[[Reply], T], **options: Any
    ) -> T:
        """As `ask`, for a question that cannot be made smaller. Rejections add up to an outage."""
        try:
            return await self.ask(service, url, read, **options)
        except Rejected as error:
            raise service.failed(error.cause, str(error)) from None

    async def back_off(self, attempt: int) -> None:
        """Wait before the repeat with this number, counted from 1."""
        await asyncio.sleep(self.settings.retry_wait * 2 ** (attempt - 1) * random.uniform(1, 1.25))

    async def size_of(self, service: Service, url: str) -> int | None:
        """Probe once for a file, without reading it. None if the host does not show it."""
        if service.outage:
            return None
        try:
            async with self._wire:
                await service.rate.wait()
                with translated():
                    async with (
                        asyncio.timeout(min(PROBE_TIMEOUT, self.settings.lookup_timeout)),
                        self._session.request(url, headers={"Range": "bytes=0-0"}) as response,
                    ):
                        total = response.headers.get("Content-Range", "").rpartition("/")[2]
        except Fault as fault:
            service.failed(Cause.LOOKUP, f"{service.name}: {fault}")
            return None
        service.answered()
        if response.status == 206 and total.isdecimal():
            return int(total)
        return response.content_length if response.status == 200 else None

    async def _send(
        self, service: Service, exchange: Exchange, sieve: Callable[[], Sieve] | None
    ) -> Reply:
        url, query, form = exchange.url, exchange.query, exchange.form
        if (kept := exchanges.get()) is not None:
            kept.append(exchange)
        headers = {"Accept-Language": "en-US"}  # GSA's labels are Chinese otherwise
        if form is not None:
            headers["Content-Type"] = "application/x-www-form-urlencoded"
        async with self._wire:
            await service.rate.wait()
            with translated():
                async with (
                    asyncio.timeout(TIMEOUTS_IN_A_REPLY * self.settings.lookup_timeout),
                    self._session.request(
                        url, params=query, data=form, headers=headers
                    ) as response,
                ):
                    exchange.status = response.status
                    wait = retry_after(response.headers)
                    # NCBI's body for 429 echoes the caller's key, so it is never read.
                    if response.status == 429 or (response.status >= 400 and wait):
                        raise Refused(f"HTTP {response.status}, too many requests", wait)
                    keep = sieve() if sieve and response.status == 200 else None
                    return Reply(response.status, await _body(response, keep, exchange.opening))


async def _body(response: aiohttp.ClientResponse, sieve: Sieve | None, opening: bytearray) -> bytes:
    too_large = Rejected(Cause.LOOKUP, f"the reply is over the limit of {MAX_REPLY // MB} MB")
    if not sieve and (response.content_length or 0) > MAX_REPLY:
        raise too_large
    body = bytearray()
    async for chunk in response.content.iter_chunked(_OPENING):
        opening += chunk[: _OPENING - len(opening)]
        body += sieve.feed(chunk) if sieve else chunk
        if len(body) > MAX_REPLY:
            raise too_large
    if sieve:
        body += sieve.finish()
    return bytes(body)


def refusal(reply: Reply) -> Fault | Rejected:
    """What an error status comes to: a Fault if the same question may work later."""
    if reply.status == 445:
        return Rejected(
            Cause.LOOKUP, "HTTP 445, which refuses the user agent; set another with --user-agent"
        )
    words = excerpt(reply.body)
    message = f"HTTP {reply.status}" + (f" ({words})" if words else "")
    if 400 <= reply.status < 500 and reply.status not in (403, 408):
        return Rejected(Cause.LOOKUP, message)
    return Fault(message)


def unexpected(reply: Reply) -> Fault:
    return Fault(f"an unexpected reply ({excerpt(reply.body) or 'empty'})")


def excerpt(body: bytes) -> str:
    """The first words of an archive's text, fit for one line of a log."""
    text = redact(body[:_OPENING].decode(errors="replace"))  # before a cut can halve a secret
    text = re.sub(r"<[^<>]*>", " ", text)
    return " ".join("".join(c if c.isprintable() else " " for c in text[:2000]).split())[:120]
