"""The controllers on a virtual clock, against many seeded hosts."""

import random
from dataclasses import dataclass
from statistics import mean

import pytest

from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.net.host import Host
from adaptiseq_wf.schedule.controllers import controller_for
from adaptiseq_wf.schedule.governor import Governor

CAP, TICK = 32, 0.1
KNEES = range(2, 31)


@dataclass
class Model:
    each: float  # bytes a second on a connection
    link: float
    knee: int = CAP
    steepness: float = 2

    def rate(self, connections):
        if connections > self.knee:
            return self.rate(self.knee) * max(0.15, (self.knee / connections) ** self.steepness)
        return min(connections * self.each, self.link)

    def best(self):
        return max(map(self.rate, range(1, CAP + 1)))


def simulate(phases, seed, noise=0.0, gust=0.3, **settings):
    """Run through (seconds, model) phases. Returns the share of the best rate and the levels.

    Noise is drawn anew every `gust` seconds. A lower level takes hold as ranges end.
    """
    rng = random.Random(seed)
    settings = Settings(**settings)
    governor = Governor(controller_for(Host("host", CAP), settings), settings.topdown_settle)
    wire, factor, got, possible, levels = 0, 1, 0, 0, []
    for seconds, model in phases:
        best = model.best()
        for _ in range(round(seconds / TICK)):
            ended = sum(rng.random() < TICK / 1.5 for _ in range(wire))
            wire = max(governor.level, wire - ended)
            if rng.random() < TICK / gust:
                factor = max(0.1, rng.gauss(1, noise))
            received = model.rate(wire) * factor * TICK
            got, possible = got + received, possible + best * factor * TICK
            governor.tick(TICK, round(received), wire, ramp=0.8, time_left=1e9)
            levels.append(governor.level)
    return got / possible, levels


def host(seed, knee=CAP):
    rng = random.Random(seed)
    each = rng.choice([5e4, 5e5, 3.5e6, 4e7])
    return Model(each, each * rng.choice([28, 60]), knee, rng.choice([1, 2, 3]))


@pytest.mark.parametrize(
    ("noise", "gust", "usual", "worst"),
    [(0, 1, 0.9, 0.8), (0.2, 0.3, 0.85, 0.7), (0.2, 2, 0.8, 0.6)],
)
def test_topdown_finds_every_knee(noise, gust, usual, worst):
    shares = [simulate([(300, host(knee, knee))], knee, noise, gust)[0] for knee in KNEES]
    assert mean(shares) > usual
    assert min(shares) > worst


@pytest.mark.parametrize("noise", [0, 0.2])
def test_topdown_costs_little_on_a_healthy_host(noise):
    shares = [simulate([(120, host(seed))], seed, noise)[0] for seed in range(20)]
    assert mean(shares) > 0.95
    assert min(shares) > 0.88


@pytest.mark.parametrize("enough", [1, 3, 5, 11])
def test_topdown_uses_few_connections_where_few_fill_the_link(enough):
    share, levels = simulate([(200, Model(1e6, enough * 1e6))], seed=enough)
    assert share > 0.95
    assert levels[-1] < 2 * enough + 1


@pytest.mark.parametrize("noise", [0, 0.2])
def test_topdown_follows_throttling_that_begins_and_ends(noise):
    shares = []
    for knee in range(3, 20, 2):
        phases = [(100, host(knee)), (200, host(knee, knee)), (100, host(knee))]
        share, levels = simulate(phases, knee, noise)
        assert knee / 2 < mean(levels[2500:3000]) < knee * 1.5
        assert mean(levels[-200:]) > 22
        shares.append(share)
    assert mean(shares) > 0.8


def test_topdown_beats_every_fixed_level_on_a_host_that_changes():
    phases = [(60, Model(3.5e6, 1e8)), (180, Model(3.5e6, 1e8, 8)), (90, Model(3.5e6, 1e8))]
    possible = sum(seconds * model.best() for seconds, model in phases)
    fixed = max(sum(s * model.rate(level) for s, model in phases) for level in range(1, CAP + 1))
    assert simulate(phases, seed=1, noise=0.2)[0] > fixed / possible


@pytest.mark.parametrize("noise", [0, 0.2])
def test_bottomup_climbs_to_the_knee_and_stays_near_it(noise):
    shares = [
        simulate([(400, host(knee, knee))], knee, noise, adaptive_mode="bottomup")[0]
        for knee in KNEES
    ]
    assert mean(shares) > 0.6


def test_without_a_controller_the_level_is_the_cap():
    assert set(simulate([(100, host(1, 4))], seed=1, adaptive=False)[1]) == {CAP}
