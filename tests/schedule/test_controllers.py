"""The pure controllers: readings in, decisions out."""

import pytest

from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.net.host import Host
from adaptiseq_wf.schedule.controllers import controller_for
from adaptiseq_wf.schedule.probe import Reading
from adaptiseq_wf.schedule.topdown import TopDown


class Driver:
    def __init__(self, probes):
        self.probes = probes
        self.probe = next(probes)

    def read(self, rate, level=None):
        self.probe = self.probes.send(Reading(level or self.probe.level, rate))
        return self.probe

    def explore(self, rates):
        """Answer from `rates` until the controller holds; returns the levels that it tried."""
        tried = []
        while self.probe.phase == "explore":
            tried.append(self.probe.level)
            self.read(rates(self.probe.level) if callable(rates) else rates[self.probe.level])
        return tried


def three_steps(cap, **settings):
    controller = TopDown(cap, Settings(**settings), further=False)
    return controller, Driver(controller.probes())


def driver(cap, control="adaptive", **settings):
    return Driver(controller_for(Host("host", cap, control), Settings(**settings)))


def test_a_healthy_host_keeps_the_cap_after_two_probes():
    _, run = three_steps(16)
    assert run.explore({16: 55, 8: 30}) == [16, 8]
    assert run.probe.level == 16


def test_an_overloaded_host_gets_half_after_three():
    _, run = three_steps(40)
    assert run.explore({40: 6, 20: 21, 10: 19}) == [40, 20, 10]
    assert run.probe.level == 20


def test_two_low_readings_start_a_new_exploration():
    controller, run = three_steps(16)
    run.explore({16: 100, 8: 50})
    for rate, baseline in [(100, 100), (98, 99.6), (52, 99.6)]:
        assert run.read(rate).phase == "hold"
        assert controller.baseline.rate == pytest.approx(baseline)
    assert run.read(47).phase == "explore"
    assert run.explore({16: 50, 8: 70, 4: 60}) == [16, 8, 4]
    assert run.probe.level == 8


def test_draining_takes_a_new_baseline_and_does_not_explore():
    controller, run = three_steps(5)
    run.explore({5: 50, 2: 20})
    run.read(50)
    for _ in range(3):
        assert run.read(30, level=3).phase == "hold"
    assert controller.baseline == Reading(3, 30)


def test_low_readings_must_come_in_a_row():
    _, run = three_steps(16)
    run.explore({16: 100, 8: 50})
    assert {run.read(rate).phase for rate in (100, 50, 100, 50, 100)} == {"hold"}


def test_a_gain_under_the_threshold_is_taken_and_ends_the_descent():
    rates = {16: 100, 8: 105, 4: 200, 2: 1}
    _, run = three_steps(16)
    assert (run.explore(rates), run.probe.level) == ([16, 8], 8)
    _, run = three_steps(16, topdown_threshold=0.01)
    assert (run.explore(rates), run.probe.level) == ([16, 8, 4, 2], 4)


def test_the_variables_shape_the_probes():
    _, run = three_steps(4, probe_window=3, exploit_reprobe_s=7, exploit_redo=0.5)
    assert run.probe.seconds == 3
    run.explore({4: 100, 2: 50})
    assert run.probe.seconds == 7
    assert run.read(100).alarm == 50


@pytest.mark.parametrize("mode", ["topdown", "climb"])
def test_a_flat_overload_is_walked_down_to_the_knee(mode):
    run = driver(32, adaptive_mode=mode)
    tried = run.explore(lambda level: level * 10 if level <= 3 else 5)
    assert tried[:5] == [32, 16, 8, 4, 2]
    assert run.probe.level == 3


def test_more_work_opens_a_new_exploration():
    run = driver(32)
    run.read(20, level=2)
    run.explore({1: 10})
    assert run.probe.level == 32
    assert run.read(50, level=32).phase == "explore"


def test_bottomup_starts_at_one_and_steps_by_one_to_five():
    run, levels = driver(32, adaptive_mode="bottomup"), []
    for _ in range(6):
        assert (run.probe.phase, run.probe.seconds) == ("explore", 5)
        levels.append(run.probe.level)
        run.read(10 * run.probe.level)
    assert levels == [1, 2, 4, 6, 7, 8]
    assert run.read(1000).level == 9 + 5
    assert run.read(1).level == 14 - 3


def test_bottomup_steps_down_where_a_worker_adds_less_than_its_penalty():
    run = driver(32, adaptive_mode="bottomup", cc_penalty=1.2)
    run.read(100)
    assert run.read(110).level == 1


@pytest.mark.parametrize(("efficiency", "workers"), [(0.7, 3), (0.9, 2), (0.5, 4)])
def test_aspera_keeps_a_worker_only_while_all_pull_their_weight(efficiency, workers):
    run = driver(8, "aspera", aspera_efficiency=efficiency)
    tried = run.explore({1: 100, 2: 190, 3: 230, 4: 240, 5: 200})
    assert tried == list(range(1, workers + 2))
    assert run.read(1).level == workers


def test_a_collapse_just_after_exploring_does_not_become_the_baseline():
    run = driver(32)
    run.explore(lambda level: 10 * level)
    run.read(40)
    assert run.read(40).phase == "explore"


def test_a_host_that_was_much_faster_is_tried_often_but_not_for_ever():
    def collapsed(level):
        return level * 10 if level <= 4 else 5

    run, periods = driver(32), []
    run.explore(lambda level: 10 * level)
    run.read(5)
    run.read(5)
    for _ in range(150):
        run.explore(collapsed)
        periods.append(run.probe.seconds)
        run.read(collapsed(run.probe.level))
    assert periods == sorted(periods)
    assert (periods[20], periods[-1]) == (5, 20)


def test_a_host_that_recovers_gets_its_old_level_back_in_two_tries():
    run = driver(32)
    run.explore(lambda level: 10 * level)
    run.read(5)
    run.read(5)
    run.explore(lambda level: level * 10 if level <= 4 else 5)
    run.read(40)
    assert run.explore(lambda level: 10 * level) == [5, 32]
    assert run.probe.level == 32
