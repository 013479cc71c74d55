"""Which archive works on which run, under -d any. No clock and no I/O.

Every run is ENA's, and NCBI takes those that it can finish before ENA would. ENA leaves them
alone while it has others, and then races for them, so that a wrong guess costs little.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from adaptiseq_wf.schedule.archive_rates import CORE_RATE, Conversions, Downloads

AHEAD = 2.0  # seconds of work that each archive is to have in hand
SILENT = 2.0  # seconds without a first byte, after which an archive counts as slow
SURE = 1.25  # how many times sooner one must be, for the other to give up
NOTICEABLE = 0.05  # of a rate or a time
WORTHWHILE = 1 / 8  # of ENA's rate; for less, conversion would cost the download more in CPU
LARGE = 1 / 4  # of ENA's time: a run that NCBI takes so long over is a risk, and taken last


@dataclass(eq=False)
class Assignment:
    """One run. The caller reports the bytes that are left, and obeys `at_ena` and `at_ncbi`."""

    ena_left: int
    sra_size: int = 0  # 0 while NCBI has no copy to offer
    sra_left: int = 0
    lacks_room: bool = False  # the disk has no room for ENA's files beside the conversion
    at_ena: bool = True
    at_ncbi: bool = False
    fetched_at: float | None = None  # when the .sra was ready to be converted
    flows_since: float = math.inf  # when the first bytes of the .sra came
    taken_at: float = 0
    turned_at: float = -math.inf  # when ENA last took it up again


class ArchiveChoice:
    def __init__(self, cpus: int, now: float) -> None:
        self.assignments: dict[Assignment, None] = {}  # in the order in which ENA works on them
        self._cpus = cpus
        self._taken: list[Assignment] = []
        self._downloads, self._conversions = Downloads(), Conversions(cpus)
        self._ticked = self._began = self._converter_free = now
        self._from_ena = self._from_ncbi = 0
        self._ena_has_flowed = False
        # Bytes a second that each would give alone, and that the other's traffic costs it.
        self._ena = self._ncbi = self._ena_loss = self._ncbi_loss = 0.0

    @property
    def cpus_to_convert(self) -> int:
        """An ENA that outruns conversion has more use for a core."""
        return max(1, self._cpus - (self._ena > self._cpus * CORE_RATE))

    def report(self, one: Assignment, ena_left: int, sra_left: int) -> None:
        self._from_ena += max(0, one.ena_left - ena_left)
        if one.at_ncbi and sra_left < one.sra_left:
            self._from_ncbi += (one.sra_left - sra_left) * self._is_timed(one)
            one.flows_since = min(one.flows_since, self._ticked)
        one.ena_left, one.sra_left = ena_left, sra_left

    def leave_ncbi(self, one: Assignment, now: float, *, converted: bool = False) -> None:
        """NCBI has finished the run, or failed, or is no longer needed."""
        if one.at_ncbi and one is self._converting():
            seconds = now - max(one.fetched_at or 0, self._converter_free)
            if converted or seconds > self._conversions.seconds(one.sra_size):
                self._conversions.add(one.sra_size, seconds)
            self._converter_free = now
        if one.at_ncbi:
            self._taken.remove(one)
        one.at_ncbi, one.at_ena, one.fetched_at = False, True, None

    def give_to_ncbi(self, one: Assignment, now: float) -> None:
        """For a run whose copy from NCBI is at hand."""
        self._take(one, now)
        one.at_ena = False

    def _take(self, one: Assignment, now: float) -> None:
        one.at_ncbi, one.taken_at, one.flows_since = True, now, math.inf
        self._taken.append(one)

    def tick(self, now: float, *, ena_is_kept_out: bool = False) -> None:
        if now > self._ticked:
            self._measure(now, ena_is_kept_out)
        ena, ncbi = self._downloads.ena, self._downloads.ncbi
        if not ena.is_known:
            return
        self._ena, self._ncbi = ena.rate(ncbi), ncbi.rate(ena)
        self._ena_loss, self._ncbi_loss = ena.gain_alone(ncbi), ncbi.gain_alone(ena)
        self._give_back(now)
        hopeless = self._hopeless()
        while one := self._next_for_ncbi(now, hopeless):
            self._take(one, now)
        self._keep_ena_busy(now, hopeless)

    def _measure(self, now: float, ena_is_kept_out: bool) -> None:
        """An answer's delay is no part of a rate, or small files would make a host look slow."""
        at_ena = not ena_is_kept_out and any(
            one.at_ena and one.ena_left for one in self.assignments
        )
        self._began = self._began if at_ena else now
        at_ena &= self._ena_has_flowed or now - self._began > SILENT
        fetching = [one for one in self._taken if one.sra_left]
        # A file's last bytes fill only part of a tick, so they can only show that NCBI is faster.
        is_faster = self._from_ncbi > self._ncbi * (now - self._ticked)
        at_ncbi = is_faster or any(map(self._is_timed, fetching))
        ena, ncbi = self._from_ena if at_ena else None, self._from_ncbi if at_ncbi else None
        both = at_ena and bool(fetching or self._from_ncbi)
        self._downloads.add(now, now - self._ticked, ena, ncbi, both)
        self._ena_has_flowed |= bool(self._from_ena)
        self._ticked, self._from_ena, self._from_ncbi = now, 0, 0

    def _is_timed(self, one: Assignment) -> bool:
        return min(one.flows_since, one.taken_at + SILENT) < self._ticked

    def _converting(self) -> Assignment | None:
        ready = [one for one in self._taken if one.fetched_at is not None]
        return min(ready, key=lambda one: one.fetched_at or 0, default=None)

    def _ncbi_ends(self, now: float) -> Iterator[tuple[Assignment, float, float]]:
        """In how many seconds each taken run will have been downloaded, and converted."""
        downloaded = converted = 0.0
        converting = self._converting()
        for one in sorted(self._taken, key=lambda one: one is not converting):
            seconds = self._conversions.seconds(one.sra_size)
            if one is converting:
                spent = now - max(one.fetched_at or 0, self._converter_free)
                seconds = abs(seconds - spent)  # one that is overdue may take as long again
            downloaded += one.sra_left / self._ncbi
            converted = max(converted, downloaded) + seconds
            yield one, downloaded, converted

    def _ena_seconds(self, one: Assignment) -> float:
        return one.ena_left / self._ena

    def _ncbi_seconds(self, one: Assignment) -> float:
        """The time that a run adds, as one is downloaded while another is converted."""
        return max(one.sra_left / self._ncbi, self._conversions.seconds(one.sra_size))

    def _ena_backlog(self) -> float:
        return sum(one.ena_left for one in self.assignments if not one.at_ncbi) / self._ena

    def _hinders_ena(self, one: Assignment) -> bool:
        return one.lacks_room or (one.sra_left > 0 and self._ena_loss > NOTICEABLE * self._ena)

    def _ena_should_rest(self) -> bool:
        """Where our own link is the limit, the smaller files are the quicker way."""
        fetching = [one for one in self._taken if one.sra_left]
        offered = [one for one in self.assignments if one.sra_size]
        if not fetching or self._ena_backlog() < AHEAD:
            return False
        sra, fastq = sum(c.sra_left for c in offered), sum(c.ena_left for c in offered)
        converting = sum(self._conversions.seconds(one.sra_size) for one in offered)
        gained = self._ncbi_loss * fastq / sra
        lost = self._downloads.ena.beside.value
        return gained > (1 + NOTICEABLE) * lost and sra / self._ncbi > converting

    def _give_back(self, now: float) -> None:
        reached = self._ena_backlog()
        for one, _, end in reversed(list(self._ncbi_ends(now))):
            reached += self._ena_seconds(one)
            if one.sra_left and end > reached * (1 if self._hinders_ena(one) else SURE):
                self.leave_ncbi(one, now)

    def _hopeless(self) -> list[Assignment]:
        """Runs that would keep ENA for longer than both together need for everything."""
        offered = [one for one in self.assignments if one.sra_size]
        if not (offered and self._conversions.is_measured):
            return []
        by_ncbi = sum(one.ena_left for one in offered) / sum(map(self._ncbi_seconds, offered))
        whole = sum(one.ena_left for one in self.assignments) / (self._ena + by_ncbi)
        return [
            one
            for one in offered
            if not one.at_ncbi and self._ena_seconds(one) > SURE * max(whole, self._alone(one))
        ]

    def _alone(self, one: Assignment) -> float:
        return one.sra_left / self._ncbi + self._conversions.seconds(one.sra_size)

    def _next_for_ncbi(self, now: float, hopeless: list[Assignment]) -> Assignment | None:
        *_, (_, downloaded, converted) = (None, 0.0, 0.0), *self._ncbi_ends(now)
        waiting = len(self._taken) > (self._converting() is not None)
        if downloaded > AHEAD or (self._taken and not self._conversions.is_measured and waiting):
            return None
        backlog, ena = self._ena_backlog(), self._ena

        def arrival(one: Assignment) -> float:
            return downloaded + one.sra_left / self._ncbi

        def pays(one: Assignment) -> bool:
            end = max(converted, arrival(one)) + self._conversions.seconds(one.sra_size)
            if self._ena_loss * one.sra_left > self._downloads.ncbi.beside.value * one.ena_left > 0:
                return False  # it would take more of ENA's share of the link than it saves
            is_sooner = end * (SURE if self._hinders_ena(one) else 1) < backlog
            return is_sooner and gain(one) > WORTHWHILE * ena

        def gain(one: Assignment) -> float:
            return one.ena_left / self._conversions.seconds(one.sra_size)

        offered = [
            one for one in self.assignments if one.sra_size and not one.at_ncbi and pays(one)
        ]
        modest = [one for one in offered if self._alone(one) < LARGE * backlog]
        if urgent := [one for one in offered if one in hopeless]:
            best = urgent[0]
        elif modest and self._conversions.is_measured:
            best = max(reversed(modest), key=lambda one: one.ena_left / self._ncbi_seconds(one))
        elif offered:
            best = min(reversed(offered), key=self._alone)
        else:
            return None
        return None if waiting and converted > arrival(best) + AHEAD else best

    def _keep_ena_busy(self, now: float, hopeless: list[Assignment]) -> None:
        last_at_ncbi = [one for one, _, _ in self._ncbi_ends(now)][::-1]
        spared = dict.fromkeys([*reversed(hopeless), *last_at_ncbi])
        in_hand, rests = 0.0, self._ena_should_rest()
        hinders_ncbi = self._ncbi_loss > NOTICEABLE * self._ncbi and any(
            one.sra_left for one in self._taken
        )
        for one in self.assignments:
            if one not in spared:
                _turn(one, not (rests and one.sra_size), now)
                in_hand += self._ena_seconds(one)
        for one in spared:
            is_needed = in_hand < AHEAD * (2 if one.at_ena else 1)  # so that it does not waver
            has_no_room = one.lacks_room and not one.sra_left
            is_costly = one.at_ncbi and (hinders_ncbi or has_no_room)
            _turn(one, is_needed and not is_costly, now)
            in_hand += self._ena_seconds(one) * one.at_ena


def _turn(one: Assignment, at_ena: bool, now: float) -> None:
    """Each change costs connections, so a run that ENA has just taken up is not left at once."""
    if at_ena and not one.at_ena:
        one.at_ena, one.turned_at = True, now
    elif not at_ena and one.ena_left and now - one.turned_at > AHEAD:
        one.at_ena = False
