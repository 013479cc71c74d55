"""Chooses how to reach a file, from what its hosts have been seen to do.

The first range request to a server is its probe. Nothing is remembered of any URL.
"""

import math
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal
from urllib.parse import urlsplit

from msgspec import Struct

from adaptiseq_wf.model.manifest import File
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.net.faults import BadCertificate, Fault, Refused, Unanswered
from adaptiseq_wf.net.host import LONGEST_RETRY_AFTER, Host

USUAL_CAP, LARGE_CAP, ASPERA_CAP = 8, 32, 8
GSA_ASPERA_USER = "aspera01"
NCBI_BUCKET = re.compile(r"sra-pub-[\w-]+\.s3\.amazonaws\.com")
MEMORY = 120.0  # seconds for which a finding stands; longer than any backoff of the breaker
SUSPENDED = 2.0  # seconds without a tick of the pool, which has ten a second
SCHEMES = {"auto": ("https", "http", "ftp"), "https": ("https", "http"), "ftp": ("ftp",)}

Kind = Literal["ranges", "stream", "classic", "aspera"]


@dataclass(eq=False)
class HostState:
    """What is known of one protocol at one host."""

    received: int = 0
    no_ranges_until: float = -math.inf
    silent_until: float = -math.inf  # it has never answered, so any other way goes first
    crowded_until: float = -math.inf  # it has only refused, so even a single stream goes first
    believed_until: float = -math.inf  # its "no such file" has lately outlasted any burst
    down_until: float = -math.inf
    why_down: Fault | None = None
    _refusing_since: float = math.inf
    _received_then: int = 0

    def doubted(self, now: float) -> bool:
        return now < self.down_until or (not self.received and now < self.silent_until)

    def give_up(self, fault: Fault, until: float) -> None:
        self.why_down, self.down_until = fault, until

    def overlook(self, seconds: float) -> None:
        self._refusing_since += seconds

    def refusing_for(self, asked: float, now: float) -> float:
        """Note a refusal, and return for how long nothing else has come."""
        if self.received != self._received_then:
            self._refusing_since, self._received_then = now, self.received
        self._refusing_since = min(self._refusing_since, now if self.received else asked)
        return now - self._refusing_since


class Route(Struct, frozen=True):
    url: str
    kind: Kind
    host: Host
    server: HostState


class Routes:
    def __init__(self, settings: Settings, aspera: bool, classic: bool = True) -> None:
        """Without `classic`, our engine takes the place of wget or axel, within the same cap."""
        self._settings, self._aspera, self._classic = settings, aspera, classic
        self._servers: defaultdict[tuple[str, str], HostState] = defaultdict(HostState)
        self._ena = {_host_name(url) for url in (settings.ena_files_url, settings.ena_ftp_url)}
        self.awake_since = -math.inf
        self._last_awake = math.inf

    def note_awake(self, now: float) -> None:
        """Time in which a scheduler or Ctrl-Z kept us from asking is no outage of any host."""
        gap, self._last_awake = now - self._last_awake, now
        if gap > SUSPENDED:
            self.awake_since = now
            for server in self._servers.values():
                server.overlook(gap)

    def of(self, file: File, now: float, without: Mapping[str, Fault] = {}) -> list[Route]:
        """The ways to `file` that are worth trying, best first. `without` have failed it."""
        routes = self._all(file, now)
        faults = [*without.values(), *(route.server.why_down for route in routes)]
        if any(isinstance(fault, BadCertificate) for fault in faults):
            # Whoever forges a certificate could as well forge FTP, so that is no way round it.
            routes = [route for route in routes if route.url.startswith("https:")]
        routes = [route for route in routes if now >= route.server.down_until]
        heard = [route for route in routes if not route.server.doubted(now)]
        usable = [route for route in heard or routes if route.url not in without]
        return sorted(usable, key=lambda r: (now < r.server.crowded_until, r.kind == "stream"))

    def first_host(self, file: File, now: float) -> Host:
        """The host that `file` queues for, even if no way to it is open."""
        routes = self.of(file, now) or [self.to(file.url, now)]
        return routes[0].host

    def why_none(self, file: File, now: float) -> Fault:
        faults = (route.server.why_down for route in self._all(file, now) if route.kind != "aspera")
        protocol = self._settings.protocol.replace("auto", "https or ftp")
        return next(filter(None, faults), Fault(f"the manifest gives no {protocol} address"))

    def _share(self, cap: int) -> int:
        return max(1, cap // self._settings.sharers)

    def to(self, url: str, now: float) -> Route:
        settings, address = self._settings, urlsplit(url)
        name, server = _host_name(url), self._servers[address.scheme, address.netloc]
        if address.scheme == "fasp":
            cap = 1 if address.username == GSA_ASPERA_USER else settings.max_conns_per_host
            cap = self._share(cap or ASPERA_CAP)
            host = Host(f"{name} (Aspera)", min(cap, settings.files_at_once), "aspera")
            return Route(url, "aspera", host, server)
        large = name in self._ena or NCBI_BUCKET.fullmatch(name)
        cap = self._share(settings.max_conns_per_host or (LARGE_CAP if large else USUAL_CAP))
        host = Host(name, cap)
        if settings.engine == "classic":
            host = Host(name, max(1, cap // settings.axel_connections), "fixed")
            if self._classic:
                return Route(url, "classic", host, server)
        kind: Kind = "stream" if now < server.no_ranges_until else "ranges"
        return Route(url, kind, host, server)

    def note_refusal(self, route: Route, refusal: Refused, asked: float, now: float) -> None:
        server, settings = route.server, self._settings
        seconds = server.refusing_for(max(asked, self.awake_since), now)
        if seconds > 2 * settings.retry_wait:
            if isinstance(refusal, Unanswered):
                server.silent_until = now + MEMORY
            elif route.url.startswith("ftp:") and not server.received:
                server.crowded_until = now + MEMORY
        until = now + min(refusal.retry_after, LONGEST_RETRY_AFTER) + MEMORY
        if seconds > settings.outage_timeout:
            server.give_up(Fault(f"{refusal}; it has served nothing for {seconds:.0f} s"), until)

    def _all(self, file: File, now: float) -> list[Route]:
        urls = [(urlsplit(url).scheme, url) for url in (file.url, *file.mirrors)]
        plain = [url for scheme, url in urls if scheme in SCHEMES[self._settings.protocol]]
        cloud = [url for url in plain if url.startswith(self._settings.gsa_cloud_url)]
        aspera = [url for scheme, url in urls if scheme == "fasp" and self._aspera]
        return [self.to(url, now) for url in dict.fromkeys(cloud + aspera + plain)]


def _host_name(url: str) -> str:
    return urlsplit(url).netloc.rpartition("@")[2]
