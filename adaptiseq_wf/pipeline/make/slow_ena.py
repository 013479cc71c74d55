"""Tells when ENA has been slow for long enough that -d any is worth a word."""

from adaptiseq_wf.model.results import Traffic
from adaptiseq_wf.schedule.archive_rates import CORE_RATE

LONG = 30.0  # seconds
ADVICE = (
    "the download from ENA is slow. -d any (database: any) takes the same reads from NCBI as "
    "well, and needs sra-tools. You can stop and start again with it; what has arrived is kept"
)


class SlowEna:
    def __init__(self) -> None:
        self.waiting = 0  # bytes of the runs under way that NCBI could stand in for
        self._since = self._received = 0.0

    def is_lasting(self, traffic: Traffic, *, is_held_back: bool) -> bool:
        """Slower than one core converts, for long, and with about as long again to go."""
        seconds, received = traffic.seconds - self._since, traffic.received - self._received
        if seconds < LONG and self.waiting and not is_held_back:
            return False
        self._since, self._received = traffic.seconds, traffic.received
        left = self.waiting - sum(file.held for file in traffic.files)
        return not is_held_back and received < min(left, CORE_RATE * seconds)
