"""How fast ENA, NCBI and conversion have been, and so what each would take. No clock and no I/O."""

import math

MEMORY = 3.0  # seconds
MEASURED = 0.5  # seconds of traffic that make a rate
FORGOTTEN = 30.0  # seconds after which NCBI, if it has not been used, is worth another try
LEAST_SHARE = 1 / 4  # of a full link, that a host gets if it could fill it
CORE_RATE = 10e6  # bytes of .sra that a core converts in a second, until that has been measured
USUAL_START, LONGEST_START = 0.5, 2.0  # seconds that any conversion takes, however small
_KEPT = 0.8  # of the earlier conversions' weight, at each new one


class Rate:
    def __init__(self) -> None:
        self.value = self._seconds = 0.0
        self.measured_at = -math.inf

    def add(self, count: int, seconds: float, now: float) -> None:
        if now - seconds - self.measured_at > MEMORY:
            self._seconds = min(self._seconds, MEASURED)
        self._seconds += seconds
        # A young rate forgets faster, or a slow start would be taken for the speed.
        weight = 1 - math.exp(-seconds / min(MEMORY, self._seconds / 3))
        self.value += weight * (count / seconds - self.value)
        self.measured_at = now

    @property
    def is_known(self) -> bool:
        return self._seconds >= MEASURED


class ArchiveRate:
    """An archive's rates while the other rests, and beside it. The two may share our own link."""

    def __init__(self) -> None:
        self.alone, self.beside = Rate(), Rate()

    @property
    def is_known(self) -> bool:
        return self.alone.is_known or self.beside.is_known

    def rate(self, other: "ArchiveRate") -> float:
        """What it would give alone. Where that is not known the best is assumed, so it is tried."""
        alone, beside = self.alone, self.beside
        if alone.is_known and (not beside.is_known or alone.measured_at > beside.measured_at):
            return max(1, alone.value)
        if not beside.is_known:
            return math.inf
        both = beside.value + other.beside.value
        most = both if beside.value > LEAST_SHARE * both else beside.value
        return max(1, beside.value, min(most, alone.value if alone.is_known else most))

    def gain_alone(self, other: "ArchiveRate") -> float:
        """Bytes a second that the other's traffic costs it."""
        return self.rate(other) - self.beside.value if self.beside.is_known else 0


class Downloads:
    def __init__(self) -> None:
        self.ena, self.ncbi = ArchiveRate(), ArchiveRate()

    def add(
        self, now: float, seconds: float, ena: int | None, ncbi: int | None, both: bool
    ) -> None:
        """The bytes of the last `seconds`: None from an archive that cannot be judged by them."""
        for archive, count in ((self.ena, ena), (self.ncbi, ncbi)):
            if count is not None:
                (archive.beside if both else archive.alone).add(count, seconds, now)
        last = max(self.ncbi.alone.measured_at, self.ncbi.beside.measured_at)
        if now - last > FORGOTTEN:
            self.ncbi = ArchiveRate()


class Conversions:
    """Each takes a fixed time to start, and then a time for each byte."""

    def __init__(self, cpus: int) -> None:
        self._assumed = cpus * CORE_RATE
        self._quickest = math.inf
        self._count = self._bytes = self._seconds = 0.0

    def add(self, size: int, seconds: float) -> None:
        self._quickest = min(self._quickest, seconds)
        self._count = _KEPT * self._count + 1
        self._bytes = _KEPT * self._bytes + size
        self._seconds = _KEPT * self._seconds + seconds

    @property
    def is_measured(self) -> bool:
        return bool(self._count)

    def seconds(self, size: int) -> float:
        start = min(self._quickest, LONGEST_START) if self._count else USUAL_START
        # The assumed rate counts as one second's evidence, since tiny runs give none.
        working = max(0, self._seconds - self._count * start)
        return start + size * (1 + working) / (self._assumed + self._bytes)
