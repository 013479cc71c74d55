import asyncio
import contextlib
import ssl
import subprocess

import pytest

from adaptiseq_wf.net.faults import BadCertificate
from adaptiseq_wf.net.session import Session


def test_a_sites_ca_needs_no_key_usage(tmp_path, monkeypatch, needs):
    needs("openssl")
    (tmp_path / "bare.cnf").write_text("[req]\ndistinguished_name=dn\n[dn]\n")
    new = "openssl req -config bare.cnf -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:P-256"
    for rest in (
        "-subj /CN=site -keyout ca.key -out ca.pem -addext basicConstraints=critical,CA:true",
        "-subj /CN=host -keyout host.key -out host.pem -CA ca.pem -CAkey ca.key "
        "-addext subjectAltName=IP:127.0.0.1",
    ):
        subprocess.run(f"{new} {rest}".split(), cwd=tmp_path, check=True, capture_output=True)
    served = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    served.load_cert_chain(tmp_path / "host.pem", tmp_path / "host.key")
    default = ssl.create_default_context

    def as_since_python_3_13():
        context = default()
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    async def answer(reader, writer):
        await reader.readuntil(b"\r\n\r\n")
        writer.write(b"HTTP/1.0 204 Fine\r\n\r\n")
        writer.close()

    async def status():
        async with await asyncio.start_server(answer, "127.0.0.1", 0, ssl=served) as server:
            url = f"https://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            async with contextlib.aclosing(Session("", 10)) as one, one.request(url) as reply:
                return reply.status

    with pytest.raises(BadCertificate):
        asyncio.run(status())
    monkeypatch.setattr(ssl, "create_default_context", as_since_python_3_13)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    assert asyncio.run(status()) == 204
