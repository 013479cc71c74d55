"""How one request can fail. Each type has its own consequence, whatever the protocol."""

import os

from adaptiseq_wf.model.errors import AdaptiseqError


class Fault(AdaptiseqError):
    """A request broke: a cut, a stall, an error reply or a body that is not the one asked for."""


class Refused(Fault):
    """The host pushed back. It says nothing about the file."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Unanswered(Refused):
    """The connection was refused, or dropped or silent before any reply."""


class Unusable(Fault):
    """This way to the host cannot work for any file, such as a rejected login or key."""


class BadCertificate(Unusable):
    """The host's certificate is not trusted."""


class Missing(Fault):
    """The host says that it has no such file."""


class NotAFile(Missing):
    """What the address names can be no file, however long we wait."""


class Changed(Fault):
    """The host has a file of another size than the manifest gives."""


class NoRanges(Fault):
    """The host offered the whole file when it was asked for a part."""


class Moved(Fault):
    """The file is at another address, whose host the request must be counted against."""

    def __init__(self, url: str) -> None:
        super().__init__("too many redirects")
        self.url = url


def reason_of(error: Exception) -> str:
    """Why a connection failed, without the numbers and addresses that asyncio adds."""
    if isinstance(error, ConnectionError) and error.errno:
        return os.strerror(error.errno)
    return getattr(error, "strerror", None) or str(error) or "timed out"
