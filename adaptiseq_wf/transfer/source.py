"""All that the segment engine knows of a protocol: open a file at an offset, and read."""

import array
import fcntl
import termios
from asyncio import BaseTransport
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import Protocol

from msgspec import Struct


class FileStream(Struct, frozen=True):
    read: Callable[[int], Awaitable[bytes]]  # at most so many bytes; none at the end
    offset: int  # where in the file the bytes begin: where asked, or 0 if the host ignores ranges
    total: int  # the size of the file; 0 if the host does not say
    validator: str = ""  # changes when the file does
    ranged: bool = True
    marks_end: bool = False  # even with no total, a cut cannot pass for the end of the file
    backlog: Callable[[], int] = lambda: 0  # bytes that have arrived, and wait to be read


class Source(Protocol):
    def open(
        self, url: str, start: int, end: int | None
    ) -> AbstractAsyncContextManager[FileStream]:
        """Raises the faults of net.faults, and nothing of the library behind it."""

    async def close(self) -> None: ...


def unread(transport: BaseTransport | None) -> int:
    """The bytes in the system's buffer of a connection."""
    count = array.array("i", [0])
    if transport and not transport.is_closing():
        socket = transport.get_extra_info("socket")
        if socket and socket.fileno() >= 0:
            fcntl.ioctl(socket, termios.FIONREAD, count)
    return count[0]
