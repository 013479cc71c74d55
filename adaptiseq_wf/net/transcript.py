"""Look-ups and their replies as text for a bug report, without secrets."""

import re
from collections.abc import Iterable, Mapping
from urllib.parse import urlencode

from adaptiseq_wf.model.errors import redact
from adaptiseq_wf.net.lookup import Exchange, Fields

_PRIVATE_FIELDS = ("api_key", "email")
_SIGNATURE = re.compile(
    r"((?:[?&]|&amp;)[\w-]*(?:sig|token|credential|key)[\w-]*=)[^&\s\"'<]+", re.IGNORECASE
)
_CALLER = re.compile(r'("api-key"\s*:\s*")[^"]*')  # NCBI echoes the key, or the caller's address


def transcript(exchanges: Iterable[Exchange], email: str | None) -> str:
    parts = []
    for one in exchanges:
        query = f"?{_encoded(one.query)}" if one.query else ""
        lines = [f"> {'GET' if one.form is None else 'POST'} {one.url}{query}"]
        lines += [f"> {_encoded(one.form)}"] if one.form else []
        lines.append(f"< HTTP {one.status}" if one.status else "< no reply")
        binary = b"\0" in one.opening
        lines.append("(binary data)" if binary else one.opening.decode(errors="replace").rstrip())
        parts.append(_CALLER.sub(r"\1***", _SIGNATURE.sub(r"\1***", redact("\n".join(lines)))))
    text = "".join(f"{part}\n\n" for part in parts)
    return text.replace(email, "***") if email else text


def _encoded(fields: Fields | bytes) -> str:
    if isinstance(fields, bytes):
        return fields.decode()
    pairs = fields.items() if isinstance(fields, Mapping) else fields
    return urlencode([(name, value) for name, value in pairs if name not in _PRIVATE_FIELDS])
