"""The pool and the segment engine on a virtual clock, where a test can say how soon."""

import pytest
from schedule.virtual_host import Model, run, skewed

from adaptiseq_wf.model.settings import MB
from adaptiseq_wf.schedule.opening import AHEAD

HEALTHY = Model()


def test_a_stalled_range_is_taken_over_within_seconds():
    undisturbed = run([30 * MB], HEALTHY).seconds
    assert run([30 * MB], HEALTHY, faults=["stall"], stall_timeout=1e6).seconds < undisturbed + 3


def test_a_silent_request_is_replaced_within_seconds_where_others_are_answered():
    outcome = run([30 * MB], HEALTHY, faults=["ok", "hang"], stall_timeout=1e6)
    _, (_, _, start, _), *later = outcome.requests
    assert 2 < min(second for second, _, again, _ in later if again == start) < 3


def test_first_requests_that_are_silent_hold_the_others_back_for_two_seconds_only():
    outcome = run([200 * MB], HEALTHY, faults=["hang"] * AHEAD, stall_timeout=1e6)
    assert outcome.requests[AHEAD][0] == pytest.approx(2, abs=0.2)


@pytest.mark.parametrize("sound", [0, 8, 14])
def test_slow_connections_do_not_set_the_finishing_time(sound):
    # Left alone, a slow connection needs 15 s for its range.
    def seconds(*faults):
        return run([24 * MB], Model(each=MB), faults=faults, max_conns_per_host=8).seconds

    assert seconds(*["ok"] * sound, "slow", "slow") < seconds() + 1.5


@pytest.mark.parametrize("model", [HEALTHY, Model(cut_share=0.3, slow_share=0.3)])
@pytest.mark.parametrize(
    ("settings", "peak"), [({}, 32), ({"max_segments": 3}, 3), ({"max_conns_per_host": 2}, 2)]
)
def test_a_large_file_has_all_the_connections_that_it_may_and_never_more(model, settings, peak):
    assert run([peak * 8 * MB], model, **settings).peak == peak


@pytest.mark.parametrize(
    ("size", "settings", "files"),
    [(MB, {}, 32), (MB, {"jobs": 20}, 20), (MB, {"jobs": 5}, 5), (12 * MB, {}, 20)],
)
def test_only_small_files_pass_twenty_at_once_and_only_if_j_is_unset(size, settings, files):
    model = HEALTHY if size == MB else Model(each=0.5 * MB)
    assert run([size] * 34, model, **settings).most_files == files


def test_a_healthy_host_is_never_tried_below_its_cap():
    outcome = run([1000 * MB], HEALTHY)
    assert outcome.levels == [32]
    assert outcome.share > 0.87


def test_a_host_whose_refusals_set_the_level_is_not_tried_below_that():
    outcome = run(skewed(10, 250), Model(refuse_above=6))
    assert outcome.levels == [6]
    assert outcome.refusals < 30


def test_short_work_starts_on_all_connections_at_once():
    assert [second for second, *_ in run([MB] * 40, HEALTHY).requests[:32]] == [0] * 32


@pytest.mark.parametrize("knee", [2, 5, 12, 20])
def test_an_overloaded_host_is_held_at_its_knee(knee):
    outcome = run(skewed(30, knee * 100), Model(knee=knee))
    held = [event.level for _, event in outcome.measured if event.phase == "hold"]
    assert knee * 0.9 <= held[-1] <= knee * 1.1
    assert outcome.share > 0.75


@pytest.mark.parametrize("seed", range(3))
def test_noise_is_not_taken_for_an_overload(seed):
    outcome = run([800 * MB], Model(each=1.75 * MB, link=50 * MB, noise=0.3), seed=seed)
    assert min(outcome.levels) > 24


def test_two_slow_first_connections_do_not_pass_an_overloaded_host_for_healthy():
    outcome = run(skewed(20, 400), Model(knee=8), faults=["slow"] * AHEAD)
    assert any(6 <= level <= 8 for level in outcome.levels)
    assert outcome.share > 0.45  # at the cap it would be 0.15


def test_a_host_that_collapses_and_recovers_is_followed():
    changes = [(6, Model(knee=6)), (26, HEALTHY)]
    outcome = run(skewed(20, 2000), HEALTHY, changes=changes)
    assert max(count for second, count in outcome.wire if 18 < second < 26) <= 8
    assert max(count for second, count in outcome.wire if second > 26) == 32
    assert outcome.share > 0.7


def test_a_client_that_is_behind_cuts_no_more_than_it_can_afford_to_lose():
    def dropped(backlog):
        model = Model(each=40 * MB, link=400 * MB, slow_share=0.3, backlog=backlog)
        return run([400 * MB, 150 * MB, 50 * MB], model).dropped / (600 * MB)

    assert dropped(backlog=4 * MB) < 0.02 < 0.03 < dropped(backlog=0)


def test_in_turn_files_finish_in_order_and_evenly():
    outcome = run([100 * MB] * 8, HEALTHY, in_turn=True)
    finished = [outcome.finished[number] for number in range(8)]
    assert finished[0] < 0.5 * outcome.seconds
    assert all(one < later for one, later in zip(finished, finished[3:], strict=False))
