"""aiohttp sessions that honour proxy and CA variables, and fail with our own types."""

import functools
import os
import ssl
import sys
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from email.utils import parsedate_to_datetime
from typing import Any

import aiohttp
import truststore
from yarl import URL

from adaptiseq_wf.model.errors import InputError, redact
from adaptiseq_wf.net.faults import BadCertificate, Fault, Unanswered, reason_of
from adaptiseq_wf.net.proxy import Proxies

CA_FILES = ("SSL_CERT_FILE", "REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")
CA_VARIABLES = ("SSL_CERT_DIR", *CA_FILES)
CONNECT_TIMEOUT = 15
REDIRECTS = (301, 302, 303, 307, 308)
_MOST_REDIRECTS = 10


class Session:
    """Gives up after `timeout` silent seconds, and hands on bodies as they were sent."""

    def __init__(self, user_agent: str, timeout: float) -> None:
        # aiohttp's trust_env would cost each request a trip to a thread, and reject host:port.
        self._proxies = Proxies()
        self._client = aiohttp.ClientSession(
            # Our own caps are the only queue.
            connector=aiohttp.TCPConnector(limit=0, ssl=_tls(*map(os.environ.get, CA_VARIABLES))),
            # `connect` also covers DNS, TLS and a proxy's tunnel.
            timeout=aiohttp.ClientTimeout(connect=min(CONNECT_TIMEOUT, timeout), sock_read=timeout),
            # Inflating a .gz that is sent with Content-Encoding would fail its md5.
            headers={"User-Agent": user_agent, "Accept-Encoding": "identity"},
            auto_decompress=False,
            cookie_jar=aiohttp.DummyCookieJar(),
            middlewares=(_name_silence,),
        )

    @asynccontextmanager
    async def request(
        self, url: str | URL, *, follow: bool = True, data: Any = None, **options: Any
    ) -> AsyncIterator[aiohttp.ClientResponse]:
        """GET, or POST `data`. We follow redirects ourselves, as each address has its proxy."""
        for _ in range(_MOST_REDIRECTS):
            async with self._client.request(
                "GET" if data is None else "POST",
                url,
                data=data,
                proxy=self._proxies.for_url(str(url)),
                allow_redirects=False,
                **options,
            ) as reply:
                if not (follow and reply.status in REDIRECTS and "Location" in reply.headers):
                    yield reply
                    return
            try:
                url = reply.url.join(URL(reply.headers["Location"]))
            except ValueError:
                break
            data = data if reply.status in (307, 308) else None
            options.pop("params", None)
        raise Fault(f"the redirects of {reply.url.host} lead nowhere")

    async def aclose(self) -> None:
        await self._client.close()


@contextmanager
def translated() -> Iterator[None]:
    """Turn what aiohttp raises around a request and its body into a Fault."""
    try:
        yield
    except TimeoutError as error:
        raise Fault("the connection stalled") from error
    except aiohttp.ClientPayloadError as error:
        raise Fault("the reply was cut short") from error
    except aiohttp.ClientError as error:
        # It can quote a whole malformed reply.
        raise Fault(redact(str(error))[:300] or type(error).__name__) from error
    except UnicodeError as error:  # its text could show part of a password
        raise Fault("the address has a host name or password that HTTP cannot carry") from error


def retry_after(headers: Mapping[str, str]) -> float:
    """Seconds that the host asks us to wait, whether it gives a number or a date."""
    text = headers.get("Retry-After", "").strip()
    try:
        return (
            float(text)
            if text.isdecimal()
            else max(0, parsedate_to_datetime(text).timestamp() - time.time())
        )
    except (ValueError, OverflowError):
        return 0


async def _name_silence(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    # Raised from here, a dropped connection escapes aiohttp's own immediate second try.
    host = request.url.host
    try:
        return await send(request)
    except aiohttp.ClientConnectorCertificateError as error:
        reason = getattr(error.certificate_error, "verify_message", error.certificate_error)
        raise BadCertificate(
            f"the certificate of {host} is not trusted ({reason}); "
            "name your site's CA bundle in SSL_CERT_FILE"
        ) from error
    except aiohttp.ClientHttpProxyError as error:
        raise Unanswered(f"the proxy answered {error.status} {error.message} for {host}") from None
    except aiohttp.ClientProxyConnectionError as error:
        raise Unanswered(f"cannot reach the proxy at {error.host}:{error.port}") from None
    except (aiohttp.ClientConnectionError, TimeoutError) as error:
        reason = reason_of(getattr(error, "os_error", None) or error)
        raise Unanswered(f"no answer from {host} ({reason})") from error


@functools.cache
def _tls(*bundles: str | None) -> ssl.SSLContext:
    # On Linux truststore reads the whole store anew for each connection, 40 ms on the event loop,
    # so it is left for systems where OpenSSL has no store of its own.
    own = ssl.get_default_verify_paths()
    if not any(bundles) and not (sys.platform == "linux" and (own.cafile or own.capath)):
        return truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context = ssl.create_default_context()  # OpenSSL itself reads the first two variables
    # Python 3.13 began to refuse CAs that curl takes, such as a site's without key usage.
    context.verify_flags &= ~ssl.VERIFY_X509_STRICT
    for bundle in set(bundles[2:]) - {None, "", *bundles[:2]}:
        try:
            context.load_verify_locations(bundle)
        except OSError as error:
            raise InputError(f"cannot read the CA bundle {bundle}: {error}") from error
    return context
