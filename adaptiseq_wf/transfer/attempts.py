"""What each fault costs a file: another route, a pause, one of its three rounds, or all of them."""

import math
import random

from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.events import Listener, Notice
from adaptiseq_wf.model.manifest import File
from adaptiseq_wf.net import faults
from adaptiseq_wf.transfer.routes import MEMORY, Route, Routes

ROUNDS = 3
MOST_REDIRECTS = 5
DENIALS = 7  # pauses before "no such file" is believed: about a minute, as bursts last 40 s
QUIET_DENIALS = 3  # pauses before the user is told why nothing arrives
DENIED = "says that a listed file is not there. That can pass, so it is being asked again"
FRESH = 1.0  # seconds for which the signed address of a redirect is sure to hold
CAUSES: dict[type, Cause] = {
    faults.Missing: Cause.MISSING_FILE,
    faults.NotAFile: Cause.MISSING_FILE,
    faults.Changed: Cause.STALE,
    faults.BadCertificate: Cause.CERTIFICATE,
}


class Attempts:
    """The one place that retries. Its methods raise RunError once the file is lost."""

    def __init__(
        self, file: File, routes: Routes, retry_wait: float, listener: Listener, now: float
    ) -> None:
        self._file, self._routes, self._listener = file, routes, listener
        routes.note_awake(now)
        self._retry_wait = retry_wait
        self._bad_copies = 0
        self._wrong_md5s: set[str] = set()
        self.paused_until = 0.0
        self.in_one_reply = False  # the file is not to be split, as its parts cannot be matched
        self.generation = 0  # requests made together break together, and that counts once
        self._ruled_out: dict[str, faults.Fault] = {}
        self._furthest = 0
        self._fruitless = self._redirects = self._denials = self.refusals = 0
        self._fruitful = False
        self._redirected = math.inf
        # The route in use differs from the one that the manifest lists after a redirect.
        self.route = self._listed = self._best_route(now)

    def progressed(self) -> None:
        """Bytes that we keep have arrived, so the breaks before them were free."""
        self._fruitless = self._redirects = self._denials = self.refusals = 0
        self._fruitful = True

    def reached(self, held: int) -> None:
        """An outside program holds this much. One that starts over each time makes no progress."""
        if held > self._furthest:
            self._furthest = held
            self.progressed()

    def broke(self, fault: faults.Fault, received: int, asked: float, now: float) -> None:
        """A request made at `asked` has failed, after `received` bytes."""
        route, fruitful = self.route, self._fruitful
        self._routes.note_awake(now)
        self.generation += 1
        self._fruitful = False
        if isinstance(fault, faults.Moved) and self._redirects < MOST_REDIRECTS:
            self._redirects += 1
            self._redirected = now
            self.route = self._routes.to(fault.url, now)
            if not self.route.server.why_down or now >= self.route.server.down_until:
                return
            self._ruled_out[self._listed.url] = self.route.server.why_down
        elif route.kind == "aspera":
            if isinstance(fault, faults.Unusable) or not fruitful:
                self._leave_aspera(route, fault, now)
        elif isinstance(fault, faults.NoRanges):
            self._note_no_ranges(route, now)
        elif isinstance(fault, faults.Unusable):
            route.server.give_up(fault, math.inf)
        elif isinstance(fault, faults.Refused):
            self._routes.note_refusal(route, fault, asked, now)
            self.refusals += 1
            if self.refusals > 1:
                self._pause(min(self.refusals - 2, 3), now)
        elif fruitful:  # a cut, or a signed redirect that has expired
            if not received:
                self._pause(-2, now)
        elif asked < self._routes.awake_since:
            pass  # we were suspended, and the host has rightly hung up
        elif self._redirects and asked > self._redirected + FRESH:
            pass  # a signed redirect may have expired in the queue, so get a new one
        elif self._fruitless or isinstance(fault, faults.Missing | faults.Changed):
            self._ruled_out[self._listed.url] = fault
        else:
            self._spend_round(fault, now)  # one mishap is no reason to leave the best route
        self._redirects = 0
        self.route = self._listed = self._best_route(now)

    def tick(self, now: float, idle: bool) -> None:
        """Between requests, leave a server that another file has found to be of no use."""
        self._routes.note_awake(now)
        server = self.route.server
        useless = server.doubted(now) or now < server.crowded_until
        if idle and useless and self._routes.of(self._file, now)[:1] != [self.route]:
            self.route = self._listed = self._best_route(now)

    def bad_copy(self, reason: str, md5: str, now: float) -> None:
        """A whole copy failed its check. `md5` is its digest, if that is what was wrong."""
        if md5 in self._wrong_md5s:
            raise RunError(
                Cause.STALE,
                f"{self._file.name} arrived twice with md5 {md5}, not {self._file.md5}; "
                "the archive may have replaced the file",
            )
        self._wrong_md5s |= {md5} - {""}
        self._bad_copies += 1
        self._fruitful, self._furthest = False, 0
        if self._bad_copies >= ROUNDS:
            raise RunError(Cause.DAMAGED, f"{self._file.name}: {reason} (tried {ROUNDS} times)")
        self._pause(self._bad_copies - 1, now)
        # A mirror has a copy of its own, whereas FTP serves the same one as its HTTPS twin.
        for route in self._routes.of(self._file, now, self._ruled_out):
            if route.url != self._listed.url and route.url.startswith("http"):
                self._ruled_out[self._listed.url] = faults.Fault(reason)
                self.route = self._listed = route
                break

    def _best_route(self, now: float) -> Route:
        routes = self._routes.of(self._file, now, self._ruled_out)
        if routes:
            return routes[0]
        if not self._ruled_out:
            raise self._lost(self._routes.why_none(self._file, now))
        # A round ends when every route has failed. Archives deny files that they have.
        first, server = next(iter(self._ruled_out.values())), self._listed.server
        kinds = {type(fault) for fault in self._ruled_out.values()}
        denied = faults.Missing in kinds and not kinds & {faults.NotAFile, faults.Changed}
        if not denied or now < server.believed_until:
            self._spend_round(first, now)
        elif self._denials < DENIALS:
            if self._denials == QUIET_DENIALS:
                self._listener(Notice(f"{self._listed.host.name} {DENIED}"))
            self._pause(min(self._denials, 4), now)
            self._denials += 1
        else:  # or a list of withdrawn files would take a minute for each
            server.believed_until = now + MEMORY
            raise self._lost(first)
        self._ruled_out.clear()
        return self._best_route(now)

    def _leave_aspera(self, route: Route, fault: faults.Fault, now: float) -> None:
        if now >= route.server.down_until:
            self._listener(
                Notice(f"Aspera failed for {self._file.name}: {fault}. Going on without Aspera.")
            )
        if isinstance(fault, faults.Unusable):
            route.server.give_up(fault, math.inf)
        else:
            self._ruled_out[route.url] = fault

    def _note_no_ranges(self, route: Route, now: float) -> None:
        if route.server.no_ranges_until == -math.inf:
            scheme = route.url.partition(":")[0].upper()
            self._listener(Notice(f"{route.host.name} sends only whole files by {scheme}."))
        route.server.no_ranges_until = now + MEMORY

    def _spend_round(self, fault: faults.Fault, now: float) -> None:
        self._fruitless += 1
        if self._fruitless + self._bad_copies >= ROUNDS:
            raise self._lost(fault)
        self._pause(self._fruitless - 1, now)

    def _pause(self, doublings: int, now: float) -> None:
        self.paused_until = now + self._retry_wait * 2.0**doublings * random.uniform(0.75, 1.25)

    def _lost(self, fault: faults.Fault) -> RunError:
        return RunError(CAUSES.get(type(fault), Cause.TRANSFER), f"{self._file.name}: {fault}")
