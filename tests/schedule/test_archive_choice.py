"""The choice between ENA and NCBI, on a virtual clock."""

import random
from dataclasses import dataclass, field

import pytest

from adaptiseq_wf.schedule.archive_choice import ArchiveChoice, Assignment

MB = 1e6
TICK = 0.1


@dataclass
class World:
    """Each archive serves its runs in turn. A rate may be a function of the time."""

    sizes: list
    ena: object
    ncbi: object
    conversion: float = 20 * MB
    start: float = 0.4  # of a conversion
    link: float = 1e12
    packing: float = 0.7  # of the .sra against ENA's FASTQ
    copies: float = 1  # the share of runs that NCBI can stand in for
    tight: bool = False
    winners: dict = field(default_factory=dict)
    wasted: float = 0

    def by_ena(self):
        return sum(self.sizes) / min(self.ena, self.link)

    def by_ncbi(self):
        """Its files share the link, so they need not arrive in the best order."""
        return max(self._by_ncbi(sorted(self.sizes, reverse=order)) for order in (False, True))

    def _by_ncbi(self, sizes):
        arrived = done = 0
        for size in sizes:
            arrived += size * self.packing / min(self.ncbi, self.link)
            done = max(done, arrived) + self.start + size * self.packing / self.conversion
        return done

    def run(self):
        choice, now, rng = ArchiveChoice(2, 0), 0, random.Random(0)
        sizes = {}
        for size in sorted(map(int, self.sizes), reverse=True):
            sra = int(size * self.packing) * (rng.random() < self.copies)
            sizes[Assignment(size, sra, sra, self.tight)] = size
        choice.assignments = dict.fromkeys(sizes)
        at_ena, at_ncbi, work = [], [], {}
        while choice.assignments:
            assert now < 1e4
            assert all(one.at_ena or one.sra_size for one in choice.assignments)
            assert any(one.at_ena or one.at_ncbi for one in choice.assignments)
            at_ena = in_line(at_ena, [one for one in choice.assignments if one.at_ena])
            at_ncbi = in_line(at_ncbi, [one for one in choice.assignments if one.at_ncbi])
            for one in at_ncbi:
                if self.tight and not one.sra_left:
                    one.ena_left = sizes[one]
            fetching = [one for one in at_ncbi if one.sra_left and now > one.taken_at + 0.2]
            rates = [rate(now) if callable(rate) else rate for rate in (self.ena, self.ncbi)]
            ena, ncbi = shared(rates[0] * bool(at_ena), rates[1] * bool(fetching), self.link)
            now += TICK
            for one, got in served(at_ena, ena * TICK, "ena_left"):
                choice.report(one, one.ena_left - got, one.sra_left)
            for one, got in served(fetching, ncbi * TICK, "sra_left"):
                choice.report(one, one.ena_left, one.sra_left - got)
            for one in at_ncbi:
                if not one.sra_left and one.fetched_at is None:
                    one.fetched_at, work[one] = now, self.start + one.sra_size / self.conversion
            ready = [one for one in at_ncbi if one.fetched_at is not None]
            ended = {one: "ena" for one in at_ena if not one.ena_left}
            if first := min(ready, key=lambda one: one.fetched_at, default=None):
                work[first] -= TICK
                ended |= {first: "ncbi"} if work[first] <= 0 else {}
            for one, winner in ended.items():
                self.winners[one] = winner
                from_ena, from_ncbi = sizes[one] - one.ena_left, max(0, one.sra_size - one.sra_left)
                lost = from_ncbi if winner == "ena" else from_ena
                self.wasted += lost / sum(self.sizes)
                choice.leave_ncbi(one, now, converted=winner == "ncbi")
                del choice.assignments[one]
            choice.tick(now)
        return now

    def won_by(self, archive):
        return sum(winner == archive for winner in self.winners.values())


def in_line(line, wanted):
    return [*dict.fromkeys([*filter(set(wanted).__contains__, line), *wanted])]


def shared(one, other, link):
    if one + other <= link:
        return one, other
    return min(one, max(link / 2, link - other)), min(other, max(link / 2, link - one))


def served(line, budget, left):
    for one in line:
        got = int(min(budget, getattr(one, left)))
        budget -= got
        yield one, got


def random_world(seed, **fixed):
    """The better archive alone takes one to two minutes."""
    rng = random.Random(seed)
    weights = [rng.lognormvariate(0, 1) for _ in range(rng.choice([1, 2, 5, 20, 40]))]
    ena, ncbi = (MB * 10 ** rng.uniform(0, 2.3) for _ in "en")
    given = {"ena": ena, "ncbi": ncbi, "conversion": rng.uniform(12, 30) * MB}
    given |= {"start": rng.uniform(0.2, 1), "packing": rng.uniform(0.5, 1.1)}
    world = World([1e9 * weight for weight in weights], **given | fixed)
    scale = rng.uniform(60, 120) / min(world.by_ena(), world.by_ncbi())
    world.sizes = [size * scale for size in world.sizes]
    return world


@pytest.mark.parametrize("link", [1e12, 100 * MB])
@pytest.mark.parametrize("seed", range(15))
def test_both_are_never_much_slower_than_the_better_one(seed, link):
    world = random_world(seed, link=link)
    assert world.run() < 1.05 * min(world.by_ena(), world.by_ncbi())


@pytest.mark.parametrize("seed", range(15))
def test_on_a_narrow_link_of_our_own_the_two_do_not_get_in_each_others_way(seed):
    world = random_world(seed, link=10 * MB)
    assert world.run() < min(1.05 * world.by_ena(), 1.15 * world.by_ncbi())


def test_archives_of_like_speed_halve_the_time_and_waste_little():
    world = World([60 * MB] * 40, ena=20 * MB, ncbi=100 * MB, conversion=17 * MB)
    assert world.run() < 0.55 * min(world.by_ena(), world.by_ncbi())
    assert world.wasted < 0.05


@pytest.mark.parametrize("tight", [False, True])
@pytest.mark.parametrize("sizes", [[40], [10] * 4, [2] * 20, [30, 1, 1, 1, 1, 1]])
@pytest.mark.parametrize("rate", [MB, 0])
def test_a_slow_or_silent_ena_is_relieved(sizes, rate, tight):
    world = World([size * MB for size in sizes], ena=rate, ncbi=100 * MB, tight=tight)
    assert world.run() < 0.35 * sum(sizes)


def test_a_slow_ena_is_given_the_runs_that_it_can_finish():
    world = World([500 * MB] * 4 + [5 * MB] * 20, ena=MB, ncbi=100 * MB)
    world.run()
    assert world.won_by("ena") >= 10


@pytest.mark.parametrize("tight", [False, True])
def test_ena_takes_back_what_a_stalled_ncbi_has_begun(tight):
    world = World([200 * MB] * 4, 10 * MB, lambda now: 50 * MB * (now < 2), tight=tight)
    assert world.run() < 1.05 * world.by_ena()
    assert world.won_by("ena") == 4


def test_ncbi_is_tried_again_after_a_bad_start():
    world = World([100 * MB] * 4, MB, lambda now: 50 * MB * (now > 20))
    assert world.run() < 0.2 * world.by_ena()


def test_runs_without_an_equal_copy_stay_with_ena():
    world = World([20 * MB] * 20, ena=5 * MB, ncbi=100 * MB, copies=0.5)
    seconds = world.run()
    alone = [one for one in world.winners if not one.sra_size]
    assert seconds < 1.1 * len(alone) * 20 / 5
    assert {world.winners[one] for one in alone} == {"ena"}


@pytest.mark.parametrize(("cpus", "rate", "converting"), [(2, 1, 2), (2, 100, 1), (1, 100, 1)])
def test_conversion_leaves_a_core_to_a_fast_download(cpus, rate, converting):
    choice, one = ArchiveChoice(cpus, 0), Assignment(10**10)
    choice.assignments[one] = None
    for tick in range(1, 20):
        choice.report(one, one.ena_left - int(rate * MB * TICK), 0)
        choice.tick(tick * TICK)
    assert choice.cpus_to_convert == converting
