"""Anonymous FTP as a source of ranges, by REST and RETR."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, closing, contextmanager, suppress
from functools import partial
from urllib.parse import unquote, urlsplit

import aioftp

from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.net.faults import (
    Fault,
    Missing,
    NotAFile,
    Refused,
    Unanswered,
    Unusable,
    reason_of,
)
from adaptiseq_wf.net.session import CONNECT_TIMEOUT
from adaptiseq_wf.transfer.source import FileStream, unread

_CROWDED = re.compile("maximum|too many|limit", re.IGNORECASE)


class FtpSource:
    def __init__(self, settings: Settings) -> None:
        self._timeout = settings.stall_timeout
        self._client: aioftp.Client | None = None
        self._server = ("", 0)
        self._passive: tuple[str, ...] = ("epsv", "pasv")

    @asynccontextmanager
    async def open(self, url: str, start: int, end: int | None) -> AsyncIterator[FileStream]:
        address = urlsplit(url)
        host, path = address.hostname or "", unquote(address.path)
        if not path.isprintable():
            raise NotAFile("FTP cannot ask for a name with control characters")
        reusable = False
        try:
            with _translated(host):
                client = await self._login(host, address.port or 21)
                total = await _size(client, path)
                reader, writer = await self._data_connection(client)
                with closing(writer):
                    ranged = not start or await _restart_at(client, start)
                    await client.command(f"RETR {path}", "1xx")
                    position = start if ranged else 0

                    async def read(count: int) -> bytes:
                        nonlocal position
                        async with asyncio.timeout(self._timeout):
                            data = await reader.read(count)
                        position += len(data)
                        return data

                    backlog = partial(unread, writer.transport)
                    yield FileStream(read, position, total, ranged=ranged, backlog=backlog)
            # Servers differ in how they answer an early stop, so only a transfer that reached
            # the end of the file leaves the control connection in a known state.
            if position == total:
                with suppress(aioftp.StatusCodeError, OSError, ValueError):
                    await client.command(None, "2xx", "1xx")
                    reusable = True
        finally:
            if not reusable:
                await self.close()

    async def close(self) -> None:
        if self._client:
            self._client.close()
            self._client = None

    async def _login(self, host: str, port: int) -> aioftp.Client:
        if self._client and self._server == (host, port):
            return self._client
        await self.close()
        self._server = host, port
        self._client = client = aioftp.Client(
            socket_timeout=self._timeout, connection_timeout=min(CONNECT_TIMEOUT, self._timeout)
        )
        try:
            await client.connect(host, port)
            await client.login()
        except OSError as error:
            raise Unanswered(f"no answer from {host} by FTP ({reason_of(error)})") from error
        await client.command("TYPE I", "2xx")  # some servers refuse SIZE in ASCII mode
        return client

    async def _data_connection(
        self, client: aioftp.Client
    ) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        # aioftp leaves EPSV when the server rejects it, but not when a firewall blocks its port.
        if "epsv" in self._passive:
            with suppress(OSError):
                return await client.get_passive_connection(commands=self._passive)
            self._passive = ("pasv",)
        return await client.get_passive_connection(commands=self._passive)


async def _size(client: aioftp.Client, path: str) -> int:
    code, lines = await client.command(f"SIZE {path}", ("213", "5xx"))
    text = lines[-1].strip()
    return int(text) if code == "213" and text.isdecimal() else 0


async def _restart_at(client: aioftp.Client, offset: int) -> bool:
    code, _ = await client.command(f"REST {offset}", ("350", "50x"))
    return code == "350"


@contextmanager
def _translated(host: str) -> Iterator[None]:
    try:
        yield
    except aioftp.StatusCodeError as error:
        code = error.received_codes[-1]
        kind = {"421": Refused, "425": Refused, "530": Unusable, "550": Missing}.get(code, Fault)
        text = "".join(error.info)[:200]
        if code == "530" and _CROWDED.search(text):  # ProFTPD's way of saying 421
            kind = Refused
        raise kind(f"{host} answered FTP {code}{text}") from error
    except TimeoutError as error:
        raise Fault("the connection stalled") from error
    except (OSError, ValueError) as error:
        raise Fault(f"the FTP connection to {host} broke ({error!r})") from error
