"""The file hosts: ranges, and every way in which a download goes wrong."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from urllib.parse import quote

from adaptiseq_wf.testing.catalog import Catalog, File
from adaptiseq_wf.testing.faults import ERROR_PAGE, Fault, Plans
from adaptiseq_wf.testing.link import Transfer, Wire
from adaptiseq_wf.testing.server import Exchange, Request

CLOUD_ROOT = "/data/gsapub"
HTML = {"Content-Type": "text/html"}
_ROOTS = {"ena-files": ("/vol1/",), "ncbi-files": ("/sra/", "/sos5/"), "gsa-files": ("/gsa",)}
_PROBE_BYTES = 16


@dataclass
class Site:
    """What every service of one stand-in shares."""

    wire: Wire
    catalog: Catalog = field(default_factory=Catalog)
    plans: Plans = field(default_factory=Plans)
    requests: list[Request] = field(default_factory=list)
    urls: dict[str, str] = field(default_factory=dict)
    retry_after: int | None = None

    def error_headers(self, status: int) -> dict[str, str]:
        pushback = status in (429, 503) and self.retry_after is not None
        return {"Retry-After": str(self.retry_after)} if pushback else {}


def serve_file(site: Site, request: Request, exchange: Exchange) -> None:
    site.requests.append(request)
    file = _find(site.catalog, request.host, request.path)
    if file is None:
        exchange.peer.wait(site.wire.link_of(request.host).round_trip)
        if _find(site.catalog, request.host, request.path.removesuffix("/")):
            exchange.reply(200, _index_page(request.path), HTML)
        else:
            exchange.reply(404, b"<html><body><h1>Not Found</h1></body></html>\n", HTML)
        return
    with site.wire.transfer(request.host, file.name, exchange.peer) as transfer:
        exchange.peer.wait(site.wire.link_of(request.host).round_trip)
        span = _span(request, file)
        probe = request.method == "HEAD" or (
            span is not None and span.start == 0 and span.stop <= _PROBE_BYTES < file.size
        )
        fault: Fault = site.wire.link_of(request.host).refusal
        if transfer:
            # A redirect's target serves the file, or a lasting plan would never end.
            is_mirror = request.host == "mirror"
            targets = (request.host,) if is_mirror else (file.name, request.host, "*")
            fault = site.plans.take(targets, use_up=not probe)
        if _answer_without_file(site, request, exchange, fault) or not transfer:
            return
        _send(exchange, file, None if fault == "no-ranges" else span, fault, transfer)


def body(file: File, span: range, fault: Fault, transfer: Transfer) -> Iterator[bytes | memoryview]:
    """The bytes of a reply at the link's pace, spoilt as planned. A cut one just ends early."""
    link, chance = transfer.link, transfer.wire.chance
    offset, stop = span.start, span.stop
    if fault in ("cut", "stall"):
        stop -= len(span) // 2
    elif span and chance.random() < link.cut_share:
        stop = chance.randrange(offset, stop)
    spoilt, mask = -1, 0xFF
    if fault == "rotten":
        spoilt = file.size // 2
    elif fault == "corrupt" and len(span) > 1:
        # Early in the reply, since a client may stop reading before the end.
        spoilt = offset + chance.randrange(min(len(span) // 2, 100), min(len(span), 1000))
        mask = chance.randrange(1, 256)
    while chunk := file.read(offset, min(stop - offset, transfer.chunk_size())):
        if offset <= spoilt < offset + len(chunk):
            chunk = memoryview(bytearray(chunk))
            chunk[spoilt - offset] ^= mask
        transfer.pace(len(chunk))
        offset += len(chunk)
        if offset == span.stop:
            transfer.leave()  # or the client's next request could find this one still counted
        yield chunk
    if fault == "stall" and offset < span.stop:
        transfer.peer.wait(None)


def _find(catalog: Catalog, host: str, path: str) -> File | None:
    if host == "gsa-cloud":
        run = catalog.runs.get(path.split("/")[-2]) if path else None
        at_gsa = path.replace(CLOUD_ROOT, "/gsa2", 1)
        return catalog.files.get(at_gsa) if run and run.cloud else None
    return catalog.files.get(path) if path.startswith(_ROOTS.get(host, "/")) else None


def _span(request: Request, file: File) -> range | None:
    asked = re.fullmatch(r"bytes=(\d+)-(\d*)|bytes=-(\d+)", request.headers.get("Range", ""))
    if not asked or request.headers.get("If-Range", _etag(file)) != _etag(file):
        return None
    if asked[3]:
        return range(max(0, file.size - int(asked[3])), file.size)
    return range(int(asked[1]), min(file.size, int(asked[2] or file.size) + 1))


def _etag(file: File) -> str:
    return f'"{file.size:x}-{file.edition}"'


def _answer_without_file(site: Site, request: Request, exchange: Exchange, fault: Fault) -> bool:
    match fault:
        case int():
            exchange.reply(fault, ERROR_PAGE, HTML | site.error_headers(fault))
        case "drop":
            raise ConnectionAbortedError
        case "hang":
            exchange.peer.wait(None)
        case "html":
            exchange.reply(200, ERROR_PAGE, HTML)
        case "empty":
            exchange.reply(200, b"", {})
        case "directory":
            exchange.reply(301, b"", {"Location": f"{site.urls[request.host]}{exchange.path}/"})
        case "redirect":
            path = request.path.replace(CLOUD_ROOT, "/gsa2", 1)
            exchange.reply(302, b"", {"Location": site.urls["mirror"] + quote(path)})
        case _:
            return False
    return True


def _send(
    exchange: Exchange, file: File, span: range | None, fault: Fault, transfer: Transfer
) -> None:
    headers = {"Content-Type": "application/octet-stream", "ETag": _etag(file)}
    if fault != "no-ranges":
        headers["Accept-Ranges"] = "bytes"
    if span is None:
        status, span = 200, range(file.size)
    elif not span:
        exchange.reply(416, b"", {"Content-Range": f"bytes */{file.size}"})
        return
    else:
        if fault == "wrong-range":
            span = range(len(span)) if span.start else range(1, min(file.size, span.stop + 1))
        status = 206
        headers["Content-Range"] = f"bytes {span.start}-{span.stop - 1}/{file.size}"
    if exchange.command == "HEAD":
        transfer.leave()
        exchange.begin(status, len(span), headers)
        return
    exchange.begin(status, len(span), headers)
    left = len(span)
    for chunk in body(file, span, fault, transfer):
        exchange.connection.sendall(chunk)
        left -= len(chunk)
    if left:
        raise ConnectionAbortedError


def _index_page(path: str) -> bytes:
    return (
        '<!DOCTYPE HTML PUBLIC "-//W3C//DTD HTML 3.2 Final//EN">\n'
        f"<html><head><title>Index of {quote(path)}</title></head>"
        '<body><a href="../">Parent Directory</a></body></html>\n'
    ).encode()
