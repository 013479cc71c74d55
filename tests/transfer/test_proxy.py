"""Networks whose only way out is a proxy, and certificates that are not trusted."""

import base64
import contextlib
import select
import socket
import socketserver
import threading
from urllib.parse import urlsplit

import pytest

from adaptiseq_wf.testing import Archive

PASSWORD = "s3cr3t-Pa55"
CREDENTIALS = base64.b64encode(f"ann:{PASSWORD}".encode())
ENGINES = {
    "segmented": [],
    "wget": ["--engine", "classic"],
    "axel": ["--engine", "classic", "-p", "2"],
}
FETCH = ["-i", "ERR0000001", "-g", "-o", "out", "--outage-timeout", "0.5"]


class Relay(socketserver.StreamRequestHandler):
    """An HTTP proxy that wants a password, and tunnels with CONNECT. It serves loopback only."""

    rbufsize = 0

    def handle(self):
        method, target, _ = self.rfile.readline().decode().split()
        headers = list(iter(lambda: self.rfile.readline().strip(), b""))
        url = urlsplit(f"//{target}" if method == "CONNECT" else target)
        if url.hostname != "127.0.0.1" or not any(line.endswith(CREDENTIALS) for line in headers):
            self.wfile.write(
                b"HTTP/1.1 407 Proxy Authentication Required\r\n"
                b"Content-Length: 0\r\nConnection: close\r\n\r\n"
            )
            return
        self.server.relayed.append(method)
        with (
            contextlib.suppress(ConnectionError),
            socket.create_connection((url.hostname, url.port)) as origin,
        ):
            if method == "CONNECT":
                self.wfile.write(b"HTTP/1.1 200 Connection established\r\n\r\n")
            else:
                # The stand-in takes whole URLs, so later requests can be relayed as they are.
                kept = [line for line in headers if not line.lower().startswith(b"proxy-")]
                origin.sendall(
                    b"\r\n".join([f"{method} {target} HTTP/1.1".encode(), *kept, b"\r\n"])
                )
            other = {origin: self.connection, self.connection: origin}
            while True:
                source = select.select(list(other), [], [])[0][0]
                if not (data := source.recv(1 << 16)):
                    return
                other[source].sendall(data)


@pytest.fixture
def proxy():
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Relay) as server:
        server.daemon_threads, server.relayed = True, []
        server.url = f"http://ann:{PASSWORD}@127.0.0.1:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture
def archive(request):
    with Archive(tls=getattr(request, "param", "https") == "https") as archive:
        archive.file = archive.add_run("ERR0000001", "single").files[0]
        yield archive


def only(**variables):
    names = [f"{kind}_proxy" for kind in ("http", "https", "ftp", "all", "no")]
    return dict.fromkeys([*names, *map(str.upper, names)]) | variables


def assert_no_password(done, folder):
    written = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    for text in (done.stdout.encode(), done.stderr.encode(), *written):
        assert PASSWORD.encode() not in text
        assert CREDENTIALS not in text


@pytest.fixture
def engine(request, needs):
    if request.param != "segmented":
        needs(request.param)
    return ENGINES[request.param]


@pytest.mark.parametrize(
    ("archive", "engine", "variable"),
    [
        ("https", "segmented", "https_proxy"),
        ("https", "wget", "HTTPS_PROXY"),
        ("http", "segmented", "HTTP_PROXY"),
        ("http", "wget", "http_proxy"),
        ("http", "axel", "http_proxy"),
        ("https", "segmented", "ALL_PROXY"),
        ("https", "wget", "all_proxy"),
    ],
    indirect=["archive", "engine"],
)
def test_everything_goes_through_the_proxy(archive, engine, variable, proxy, command, tmp_path):
    done = command(*FETCH, *engine, env=only(**{variable: proxy.url}))
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "out" / archive.file.name).read_bytes() == archive.file.data
    assert len(proxy.relayed) == archive.connections >= 2
    assert (set(proxy.relayed) == {"CONNECT"}) == bool(archive.ca_file)
    assert_no_password(done, tmp_path)


@pytest.mark.parametrize("archive", ["http"], indirect=True)
@pytest.mark.parametrize("engine", ENGINES, indirect=True)
def test_a_proxy_may_be_named_without_a_scheme(archive, engine, proxy, command, tmp_path):
    done = command(*FETCH, *engine, env=only(http_proxy=proxy.url.removeprefix("http://")))
    assert done.returncode == 0, done.stderr
    assert len(proxy.relayed) == archive.connections
    assert_no_password(done, tmp_path)


@pytest.mark.parametrize("engine", ENGINES, indirect=True)
def test_no_proxy_is_honoured(archive, engine, proxy, command):
    variables = only(http_proxy=proxy.url, https_proxy=proxy.url, NO_PROXY="127.0.0.1")
    done = command(*FETCH, *engine, env=variables)
    assert done.returncode == 0, done.stderr
    assert proxy.relayed == []


@pytest.fixture
def download(command):
    """Arguments that go straight to the transfer, with the look-up already made."""
    assert command("resolve", "-i", "ERR0000001", "-g", "-o", "out").returncode == 0
    return ["download", "--manifest", "out/manifest.tsv", "-o", "out", "--outage-timeout", "0.5"]


@pytest.mark.parametrize("engine", ["segmented", "wget"], indirect=True)
def test_a_refusing_proxy_is_named_without_its_password(engine, download, proxy, command, tmp_path):
    done = command(*download, *engine, env=only(https_proxy=proxy.url.replace("ann", "bob")))
    assert done.returncode == 1
    assert "proxy" in (tmp_path / "out/fail.log").read_text().lower()
    assert_no_password(done, tmp_path)


def test_a_refused_look_up_names_the_proxy_without_its_password(proxy, command, tmp_path):
    done = command(*FETCH, env=only(https_proxy=proxy.url.replace("ann", "bob")))
    assert done.returncode == 1
    assert "proxy" in (tmp_path / "out/fail.log").read_text()
    assert_no_password(done, tmp_path)


@pytest.mark.parametrize("engine", ["axel"], indirect=True)
def test_axel_is_not_left_to_send_https_in_the_clear(engine, proxy, command, tmp_path):
    done = command(*FETCH, *engine, env=only(https_proxy=proxy.url))
    assert done.returncode == 2
    assert "leave out -p" in done.stderr
    assert "GET" not in proxy.relayed
    assert_no_password(done, tmp_path)


@pytest.mark.parametrize("engine", ENGINES, indirect=True)
def test_a_bad_certificate_is_named(archive, engine, download, command, tmp_path):
    done = command(*download, *engine, env={"SSL_CERT_FILE": None})
    assert done.returncode == 1
    reason = (tmp_path / "out/fail.log").read_text()
    assert "\tbad certificate" in reason
    assert "SSL_CERT_FILE" in reason
    assert not archive.sent


@pytest.mark.parametrize("engine", ENGINES, indirect=True)
def test_the_other_ca_variables_are_honoured(archive, engine, command):
    bundle = {"SSL_CERT_FILE": None, "REQUESTS_CA_BUNDLE": archive.ca_file}
    done = command(*FETCH, *engine, env=bundle)
    assert done.returncode == 0, done.stderr
