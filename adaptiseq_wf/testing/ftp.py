"""The same files and faults over FTP. The protocol is pyftpdlib's work, not ours."""

import logging
import socket
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from pyftpdlib.authorizers import DummyAuthorizer  # type: ignore[import-untyped]
from pyftpdlib.filesystems import AbstractedFS  # type: ignore[import-untyped]
from pyftpdlib.handlers import FTPHandler  # type: ignore[import-untyped]
from pyftpdlib.ioloop import IOLoop  # type: ignore[import-untyped]
from pyftpdlib.servers import ThreadedFTPServer  # type: ignore[import-untyped]

from adaptiseq_wf.testing.catalog import File, given
from adaptiseq_wf.testing.faults import ERROR_PAGE, Fault
from adaptiseq_wf.testing.files import Site, body
from adaptiseq_wf.testing.link import Peer, Transfer
from adaptiseq_wf.testing.server import Request

_POLL = 0.05
_STAND_INS = {"html": ERROR_PAGE, "empty": b""}

# Without a handler of its own, pyftpdlib logs every command to standard error.
logging.getLogger("pyftpdlib").addHandler(logging.NullHandler())


@contextmanager
def serving(site: Site, port: socket.socket) -> Iterator[None]:
    with tempfile.TemporaryDirectory() as empty:
        users = DummyAuthorizer()
        users.add_anonymous(empty)
        handler = type("Handler", (_Handler,), {"site": site, "authorizer": users})
        server = ThreadedFTPServer(port, handler, ioloop=IOLoop())
        server.poll_timeout = server.join_timeout = _POLL
        server._exit = threading.Event()  # the class's own would stop every archive's sessions
        done = threading.Event()

        def accept() -> None:
            while not done.is_set():
                server.ioloop.loop(_POLL, blocking=False)
            server.close_all()

        thread = threading.Thread(target=accept, daemon=True)
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()


class _Files(AbstractedFS):  # type: ignore[misc]
    def find(self, path: str) -> File | None:
        site: Site = self.cmd_channel.site
        return site.catalog.files.get(self.fs2ftp(path))

    def chdir(self, path: str) -> None:
        self.cwd = self.fs2ftp(path)

    def isfile(self, path: str) -> bool:
        return self.find(path) is not None

    def getsize(self, path: str) -> int:
        file = self.find(path)
        return file.size if file else 0

    def open(self, path: str, mode: str) -> "_Download":
        download: _Download = self.cmd_channel.download
        return download


class _Handler(FTPHandler):  # type: ignore[misc]
    site: Site
    abstracted_fs = _Files
    use_sendfile = False

    def ftp_USER(self, line: str) -> None:
        self.peer = Peer(self.socket, self.site.wire.chance.random())
        time.sleep(self.site.wire.link_of("ftp").handshake)
        super().ftp_USER(line)

    def process_command(self, *arguments: Any, **options: Any) -> None:
        time.sleep(self.site.wire.link_of("ftp").round_trip)
        super().process_command(*arguments, **options)

    def ftp_RETR(self, path: str) -> None:
        start, file = self._restart_position, self.fs.find(path)
        headers = {"Range": f"bytes={start}-"} if start else {}
        request = Request("ftp", "RETR", self.fs.fs2ftp(path), {}, headers, time.monotonic())
        self.site.requests.append(request)
        if file is None:
            return self._decline(404)
        with ExitStack() as stack:
            transfer = stack.enter_context(self.site.wire.transfer("ftp", file.name, self.peer))
            if transfer is None:
                return self._decline(self.site.wire.link_of("ftp").refusal)
            fault = self.site.plans.take((file.name, "ftp", "*"))
            declined = isinstance(fault, int) or fault in ("drop", "hang", "directory")
            if declined or (fault == "no-ranges" and start):
                return self._decline(fault)
            self.download = _Download(file, fault, transfer, stack.pop_all())
        super().ftp_RETR(path)
        return None

    def _decline(self, fault: Fault) -> None:
        self._restart_position = 0
        if fault == "drop":
            self.close()
        elif fault in (403, 421, 429, 503):
            self.respond("421 There are too many connections from your address.")
            self.close_when_done()
        elif fault in (404, "directory"):
            self.respond("550 Failed to open file.")
        elif fault == "no-ranges":
            self.respond("554 Restart is not supported.")
        elif fault != "hang":
            self.respond("451 Local error in processing.")


class _Download:
    """What pyftpdlib takes for an open file."""

    def __init__(self, file: File, fault: Fault, transfer: Transfer, place: ExitStack) -> None:
        self.name, self.closed = file.name, False
        if fault in _STAND_INS:
            file = File("", file.path, file.role, given(_STAND_INS[str(fault)]))
        self._file, self._fault, self._transfer, self._place = file, fault, transfer, place
        self.seek(0)

    def seek(self, offset: int) -> None:
        # FTP does not say where a reply starts, so only a checksum finds a wrong range.
        span = range(offset, self._file.size)
        if self._fault == "wrong-range":
            span = range(len(span))
        self._chunks = body(self._file, span, self._fault, self._transfer)

    def read(self, size: int) -> bytes:
        return bytes(next(self._chunks, b""))

    def close(self) -> None:
        self.closed = True
        self._place.close()
