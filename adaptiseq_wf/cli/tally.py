"""The running totals behind both displays of progress."""

from collections import deque

from adaptiseq_wf.model.events import Event, Planned, Resolving
from adaptiseq_wf.model.results import Delivery, Failure, Traffic
from adaptiseq_wf.report.quantities import counted, duration_text, rate_text, size_text

_RATE_WINDOW = 10  # seconds


class Tally:
    def __init__(self) -> None:
        self.resolving = Resolving(0, 0)
        self.planned = Planned(0, 0, 0)
        self.traffic = Traffic(0, 0, 0, (), ())
        self.rate = 0.0
        self.delivered = 0
        self.failures: list[Failure] = []
        self._recent = deque([self.traffic])

    def add(self, event: Event) -> None:
        match event:
            case Resolving():
                self.resolving = event
            case Planned():
                self.planned = event
            case Delivery(parts=()):
                self.delivered += 1
            case Failure():
                self.failures.append(event)
            case Traffic():
                self.traffic = event
                self._recent.append(event)
                while event.seconds - self._recent[1].seconds > _RATE_WINDOW:
                    self._recent.popleft()
                first = self._recent[0]
                if event.seconds > first.seconds:
                    self.rate = (event.received - first.received) / (event.seconds - first.seconds)

    @property
    def held(self) -> int:
        return self.traffic.finished + sum(file.held for file in self.traffic.files)

    @property
    def total(self) -> int:
        return max(self.planned.size, self.held)  # an archive may give no size

    def lookups(self) -> str:
        done, total = self.resolving.done, self.resolving.total
        return f"{done:,} of {counted(total, 'accession')} looked up" if done < total else ""

    def transfer(self) -> list[str]:
        if not (self.total and self.traffic.seconds):
            return []
        facts = [f"{size_text(self.held)} of {size_text(self.total)}"]
        if self.traffic.files:
            facts.append(rate_text(self.rate))
            if self.rate and self.held < self.total:
                facts.append(f"{duration_text((self.total - self.held) / self.rate)} left")
        return facts

    def runs(self) -> list[str]:
        if not self.planned.runs:
            return []
        facts = [f"{self.delivered:,} of {counted(self.planned.runs, 'run')} done"]
        if self.traffic.files:
            facts.append(f"downloading {counted(len(self.traffic.files), 'file')}")
        return facts

    def connections(self) -> list[str]:
        return [
            f"{counted(load.connections, 'connection')} to {load.host}"
            + (f" ({load.refusals:,} refused so far)" if load.refusals else "")
            for load in self.traffic.hosts
            if self.traffic.files and load.connections
        ]
