"""What the look-up services have in common, their faults included."""

import csv
import io
import json
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

from adaptiseq_wf.testing.faults import BROWSER_CHECK, ERROR_PAGE, Fault
from adaptiseq_wf.testing.files import Site
from adaptiseq_wf.testing.server import Exchange, Request

T = TypeVar("T")


@dataclass(frozen=True)
class Reply:
    body: str | bytes
    kind: str = "text/plain"
    status: int = 200


NOT_FOUND = Reply("<html><body><h1>Not Found</h1></body></html>\n", "text/html", 404)
Service = Callable[[Site, Request, Fault], Reply]


def json_reply(value: object) -> Reply:
    return Reply(json.dumps(value), "application/json")


def csv_text(header: str, rows: Iterable[Mapping[str, object]]) -> str:
    text = io.StringIO()
    table = csv.DictWriter(text, header.split(","), lineterminator="\n")
    table.writeheader()
    table.writerows(rows)
    return text.getvalue()


def service_name(request: Request) -> str:
    """Some services are looked for beside another, and so share its port."""
    if (request.host, request.name) == ("sdl", "runinfo"):
        return "trace"
    side = request.host == "ena" and re.search(r"/(biostudies|biosamples)/", request.path)
    return side[1] if side else request.host


def targets_of(request: Request) -> tuple[str, str]:
    """The endpoint and the service, as a plan names them."""
    name = service_name(request).removesuffix("-files")  # GSA's md5 lists are on the file host
    special = re.search(r"\.(idf|sdrf)\.txt$|/api/(xml)/|(family)\.soft", request.path)
    endpoint = special[special.lastindex or 0] if special else request.name.removesuffix(".fcgi")
    return f"{name}/{endpoint}", name


def serve_lookup(service: Service, site: Site, request: Request, exchange: Exchange) -> None:
    site.requests.append(request)
    exchange.peer.wait(site.wire.link_of(request.host).round_trip)
    targets = targets_of(request)
    fault = site.plans.take(targets)
    match fault:
        case "drop":
            raise ConnectionAbortedError
        case "hang":
            return exchange.peer.wait(None)
        case 429 if "eutils" in targets:
            # The real body echoes the caller's key or address.
            caller = request.param("api_key", "127.0.0.1")
            text = f'{{"error":"API rate limit exceeded","api-key":"{caller}","limit":"3"}}'
            reply = Reply(text, "application/json", 429)
        case int():
            reply = Reply(ERROR_PAGE, "text/html", fault)
        case "html" | "browser-check":
            reply = Reply(ERROR_PAGE if fault == "html" else BROWSER_CHECK, "text/html")
        case "timeout":
            error = "Error: External viewer error: Empty Response. Bytes read: 0 Status: Timeout"
            reply = Reply(f"<eFetchResult><ERROR>{error}</ERROR></eFetchResult>", "text/xml", 400)
        case "empty":
            reply = Reply("")
        case _:
            reply = service(site, request, fault)
    body = reply.body.encode() if isinstance(reply.body, str) else reply.body
    headers = {"Content-Type": reply.kind, **site.error_headers(reply.status)}
    if fault not in ("cut", "stall"):
        return exchange.reply(reply.status, body, headers)
    exchange.begin(reply.status, len(body), headers)
    exchange.wfile.write(body[: len(body) // 2])
    exchange.peer.wait(None if fault == "stall" else 0)
    raise ConnectionAbortedError


def surviving(records: Sequence[T], fault: Fault) -> list[T]:
    """The records that a reply with this fault still holds."""
    keep = {"header-only": 0, "error-line": len(records) // 2, "omit": len(records) - 1}
    return list(records[: keep.get(str(fault))])


def shuffled(site: Site, records: Sequence[T]) -> list[T]:
    """The real services give rows in an order that changes between identical requests."""
    return site.wire.chance.sample(records, len(records))
