"""The proxy that the usual variables name for an address, read as curl reads them."""

from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

from adaptiseq_wf.model.errors import InputError


class Proxies:
    def __init__(self) -> None:
        named = getproxies()
        fallback = named.pop("all", "")
        self._own = set(named)
        named = dict.fromkeys(("http", "https", "ftp") if fallback else (), fallback) | named
        self.variables = {
            f"{kind}_proxy": value if kind == "no" or "://" in value else f"http://{value}"
            for kind, value in named.items()
        }

    def for_url(self, url: str) -> str | None:
        address = urlsplit(url)
        proxy = self.variables.get(f"{address.scheme}_proxy")
        if not proxy or proxy_bypass(address.netloc):
            return None
        try:
            parts = urlsplit(proxy)
            if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
                return proxy
        except ValueError:
            pass
        # Its value is not shown, since it may hold a password.
        kind = address.scheme if address.scheme in self._own else "all"
        raise InputError(
            f"{kind}_proxy must look like http://host:port or http://user:password@host:port, "
            "with any / ? # in the password percent-encoded; SOCKS is not supported"
        )
