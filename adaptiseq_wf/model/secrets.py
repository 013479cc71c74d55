"""The secrets that we know, and how they are taken out of text that others wrote."""

import base64
import functools
import os
import re
from collections.abc import Iterable, Iterator
from urllib.parse import quote, quote_plus, unquote

_KEYS = ("NCBI_API_KEY", "ASPERA_SCP_PASS")
# A proxy may be written without its scheme, and a password with a bare / or @ in it.
_LOGIN = re.compile(r"(?:[a-z][a-z0-9+.-]*://|(?!.*://))([^/:@]*):(.+)@", re.IGNORECASE | re.DOTALL)
_IN_URL = re.compile(r"(?<=://)[^/\s:@]*:\S*@")
_SHORTEST = 4  # anything shorter is in all text, and is found only where it stands in a login
_UNMISTAKABLE = 8  # anything shorter could be part of an accession or a word


def has_password(address: str) -> bool:
    return _LOGIN.match(address) is not None


def redact(text: str, addresses: Iterable[str] = ()) -> str:
    """Remove keys and passwords: those of our variables, of `addresses`, and of any URL in it."""
    if not text:
        return text
    ours = (os.environ.get(name, "") for name in _with_addresses(tuple(os.environb)))
    keys = tuple(os.environ.get(name, "").strip() for name in _KEYS)
    pattern = _pattern(keys, tuple(filter(has_password, (*ours, *addresses))))
    return _IN_URL.sub("***@", pattern.sub("***", text) if pattern else text)


@functools.lru_cache(maxsize=1)
def _with_addresses(variables: tuple[bytes, ...]) -> list[str]:
    """The names that may hold a login. Each failure is redacted, and a cluster sets hundreds."""
    names = map(os.fsdecode, variables)
    return [name for name in names if name.lower().endswith("_proxy") or name[:5] == "ASEQ_"]


@functools.lru_cache(maxsize=32)
def _pattern(keys: tuple[str, ...], addresses: tuple[str, ...]) -> re.Pattern[str] | None:
    secrets = {form for key in keys if key for form in _spellings(key)}
    for login in filter(None, map(_LOGIN.match, addresses)):
        user, password = login.groups()
        for spell in (str, unquote):
            pair = f"{spell(user)}:{spell(password)}"
            secrets.update(_spellings(pair))
            if len(password) >= _SHORTEST:
                secrets.update(_spellings(spell(password)))
            for encoding in ("utf-8", "latin-1"):  # as in a Proxy-Authorization header
                secrets.add(base64.b64encode(pair.encode(encoding, "replace")).decode().strip("="))
    patterns = [
        re.escape(secret) if len(secret) >= _UNMISTAKABLE else rf"(?<!\w){re.escape(secret)}(?!\w)"
        for secret in sorted(secrets, key=len, reverse=True)
    ]
    return re.compile("|".join(patterns), re.IGNORECASE) if patterns else None


def _spellings(secret: str) -> Iterator[str]:
    """As it is, and as a URL, a page, JSON or Python would quote it."""
    import html
    import json

    raw = secret.encode(errors="surrogateescape")
    yield from (secret, quote(raw), quote(raw, safe=""), quote_plus(raw), html.escape(secret))
    yield from (json.dumps(secret)[1:-1], repr(secret)[1:-1], repr(raw)[2:-1])
