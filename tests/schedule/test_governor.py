"""When a measurement starts and ends, on a virtual clock."""

import random

import pytest

from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.schedule.governor import Governor
from adaptiseq_wf.schedule.probe import Probe, Reading
from adaptiseq_wf.schedule.sizing import take_over
from adaptiseq_wf.schedule.topdown import TopDown

TICK = 0.125


def governor(settle=1.5):
    return Governor(TopDown(16, Settings()).probes(), settle)


def until_reading(governor, rate, wire, limit=60, time_left=1e9):
    for tick in range(1, int(limit / TICK)):
        received = round(rate() * TICK)
        if reading := governor.tick(TICK, received, wire, ramp=0, time_left=time_left):
            return tick * TICK, reading
    return limit, None


def test_nothing_is_measured_until_the_wire_is_at_the_new_level():
    run = governor()
    until_reading(run, lambda: 16e6, wire=16)
    assert run.level == 8
    assert until_reading(run, lambda: 16e6, wire=9)[1] is None
    reading = until_reading(run, lambda: 8e6, wire=8)[1]
    assert (reading.level, reading.rate) == (8, 8e6)


@pytest.mark.parametrize("settle", [0, 1.5, 4])
def test_a_clean_measurement_ends_a_second_after_settling(settle):
    assert until_reading(governor(settle), lambda: 1e6, wire=16)[0] == settle + 1


def test_a_noisy_measurement_lasts_the_whole_window_and_no_longer():
    rng = random.Random(1)
    seconds, reading = until_reading(governor(), lambda: rng.choice([1e5, 2e6]), wire=16)
    assert seconds == 1.5 + 8
    assert reading.noise > 0.04


def test_an_outage_is_no_reading():
    assert until_reading(governor(), lambda: 0, wire=16)[1] is None


def test_no_probe_begins_when_the_work_is_about_to_end():
    run = governor()
    until_reading(run, lambda: 16e6, wire=16, time_left=2)
    assert run.level == 16
    run.tick(TICK, 1, 16, ramp=0, time_left=600)
    assert run.level == 8


@pytest.mark.parametrize("seed", range(20))
def test_after_a_take_over_both_connections_end_together(seed):
    rng = random.Random(seed)
    left, owner, helper = 10**8, rng.uniform(1e5, 1e7), rng.uniform(1e5, 1e7)
    saved, keep = take_over(left, owner, helper, setup=0.4)
    assert keep / owner == pytest.approx(0.4 + (left - keep) / helper, rel=1e-4)
    assert saved == pytest.approx((left - keep) / owner, rel=1e-4)


@pytest.mark.parametrize(("previous", "seconds"), [(8, 0.75), (4, 2.5)])
def test_a_try_retreats_early_only_if_it_began_at_its_rivals_level(previous, seconds):
    def probes():
        yield Probe(previous, 8)
        while True:
            yield Probe(10, 8, rival=Reading(8, 8e6))

    run = Governor(probes(), settle=1.5)
    until_reading(run, lambda: 1e6 * previous, wire=previous)
    assert until_reading(run, lambda: 5e6, wire=10)[0] == seconds
