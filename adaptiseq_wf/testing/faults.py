"""Faults that are planned for coming requests."""

import threading
import time
from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

Fault = str | int

SERVICES = ("ena", "eutils", "sdl", "geo", "gsa")
SIDE_SERVICES = ("trace", "biostudies", "biosamples")  # on the port of one of those
LOOKUP_TARGETS = (*SERVICES, *SIDE_SERVICES)
FILE_HOSTS = ("ena-files", "ncbi-files", "gsa-files", "gsa-cloud", "ftp", "aspera")

_ANYWHERE = {"ok", "cut", "stall", "hang", "html", "empty", "drop"}
FILE_FAULTS = _ANYWHERE | {"corrupt", "rotten", "wrong-range", "no-ranges", "directory", "redirect"}
LOOKUP_FAULTS = _ANYWHERE | {"browser-check", "header-only", "error-line", "omit"}
LOOKUP_FAULTS |= {"timeout", "odd-record", "unrelated"}

ERROR_PAGE = (
    b"<!DOCTYPE html>\n<html><head><title>Maintenance</title></head>"
    b"<body><h1>We will be back soon</h1></body></html>\n"
)
BROWSER_CHECK = (
    b"<!DOCTYPE html>\n<html><head><title>SecurityCheck</title></head>"
    b"<body><p>Verifying your browser</p><div class='g-recaptcha'></div></body></html>\n"
)


@dataclass
class _Plan:
    faults: deque[Fault]
    until: float  # up to this time the faults go round and round


class Plans:
    def __init__(self) -> None:
        self._plans: dict[str, _Plan] = {}
        self._lock = threading.Lock()

    def add(self, target: str, faults: Sequence[Fault], seconds: float) -> None:
        known = LOOKUP_FAULTS if target.partition("/")[0] in LOOKUP_TARGETS else FILE_FAULTS
        for fault in faults:
            if fault not in known and not (isinstance(fault, int) and 400 <= fault < 600):
                raise ValueError(
                    f"{fault!r} cannot be planned for {target}; "
                    f"give an error status or one of {', '.join(sorted(known))}"
                )
        with self._lock:
            self._plans[target] = _Plan(deque(faults), seconds and time.monotonic() + seconds)

    def lift(self, target: str | None) -> None:
        with self._lock:
            if target is None:
                self._plans.clear()
            else:
                self._plans.pop(target, None)

    def take(self, targets: Iterable[str], *, use_up: bool = True) -> Fault:
        """The next fault of the first target that has one. A probe sees only lasting ones."""
        with self._lock:
            for target in targets:
                plan = self._plans.get(target)
                if not plan or not plan.faults:
                    continue
                if time.monotonic() < plan.until:
                    fault = plan.faults[0]
                    plan.faults.rotate(-use_up)
                    return fault
                if use_up and not plan.until:
                    return plan.faults.popleft()
        return "ok"
