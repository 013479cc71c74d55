"""HTTP/1.1 on loopback: a port for each host, a thread for each connection."""

import selectors
import socket
import ssl
import threading
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler
from typing import Any
from urllib.parse import parse_qs, unquote, urlsplit

from adaptiseq_wf.testing.link import Peer, Wire

LOOPBACK = "127.0.0.1"


@dataclass(frozen=True)
class Request:
    """A request as it arrived. `params` joins the query and the form."""

    host: str
    method: str
    path: str
    params: Mapping[str, list[str]]
    headers: Mapping[str, str]
    time: float

    @property
    def name(self) -> str:
        """The file or endpoint."""
        return self.path.rstrip("/").rpartition("/")[2]

    def param(self, name: str, default: str = "") -> str:
        return self.params.get(name, [default])[-1]


class Exchange(BaseHTTPRequestHandler):
    """One connection, and the request that is being answered on it."""

    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __init__(self, connection: socket.socket, host: "Host", wire: Wire) -> None:
        self._host = host
        self.peer = Peer(connection, wire.chance.random())
        super().__init__(connection, (LOOPBACK, 0), None)  # type: ignore[arg-type]

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        form = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        params = parse_qs(f"{url.query}&{form}", keep_blank_values=True)
        headers = {name.title(): value for name, value in self.headers.items()}
        request = Request(
            self._host.name, self.command, unquote(url.path), params, headers, time.monotonic()
        )
        self._host.answer(request, self)

    do_POST = do_HEAD = do_GET

    def begin(self, status: int, length: int, headers: Mapping[str, str]) -> None:
        self.send_response_only(status)
        for name, value in {**headers, "Content-Length": str(length)}.items():
            self.send_header(name, value)
        self.end_headers()

    def reply(self, status: int, body: bytes, headers: Mapping[str, str]) -> None:
        self.begin(status, len(body), headers)
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, format: str, *args: Any) -> None:
        pass


@dataclass(frozen=True)
class Host:
    name: str
    answer: Callable[[Request, Exchange], None]
    tls: ssl.SSLContext | None


class Server:
    def __init__(self, wire: Wire) -> None:
        self.connections = 0
        self._wire = wire
        self._selector = selectors.DefaultSelector()
        self._stop, stopped = socket.socketpair()
        self._selector.register(stopped, selectors.EVENT_READ)
        self._open: set[socket.socket] = set()
        self._thread = threading.Thread(target=self._accept, daemon=True)

    def listen(self, host: Host) -> str:
        """Open a port for the host, and give its URL."""
        listener = socket.create_server((LOOPBACK, 0), backlog=512)
        self._selector.register(listener, selectors.EVENT_READ, host)
        return f"{'https' if host.tls else 'http'}://{LOOPBACK}:{listener.getsockname()[1]}"

    def start(self) -> None:
        self._thread.start()

    def close(self) -> None:
        self._stop.send(b".")
        self._thread.join()
        self._stop.close()
        for key in self._selector.get_map().values():
            key.fileobj.close()  # type: ignore[union-attr]
        self._selector.close()
        for connection in list(self._open):
            with suppress(OSError):
                socket.socket.shutdown(connection, socket.SHUT_RDWR)

    def _accept(self) -> None:
        while True:
            for key, _ in self._selector.select():
                if key.data is None:
                    return
                with suppress(OSError):
                    connection, _ = key.fileobj.accept()  # type: ignore[union-attr]
                    self.connections += 1
                    if key.data.tls:
                        connection = key.data.tls.wrap_socket(
                            connection, server_side=True, do_handshake_on_connect=False
                        )
                    self._open.add(connection)
                    threading.Thread(
                        target=self._serve, args=(connection, key.data), daemon=True
                    ).start()

    def _serve(self, connection: socket.socket, host: Host) -> None:
        # Clients hang up at any point, and planned faults hang up by raising.
        with connection, suppress(ConnectionError, ssl.SSLError):
            time.sleep(self._wire.link_of(host.name).handshake)
            Exchange(connection, host, self._wire)
        self._open.discard(connection)
