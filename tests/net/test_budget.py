"""The division of a host's connections among calls."""

import random

import pytest
from msgspec.structs import replace

from adaptiseq_wf.net.budget import EQUAL_AFTER, TOGETHER, Call, Demand, grant, speed_share


def call(number, wanted=32, *, cap=32, level=None, held=0, folder="a", age=0, step=1):
    demand = Demand(cap, level or cap, min(wanted, cap), held, step)
    return Call(str(number), number, folder, age, {"ena": demand})


def holding(one, held):
    return replace(one, hosts={"ena": replace(one.hosts["ena"], held=held)})


def settled(*calls):
    calls = list(calls)
    for index in [*range(len(calls))] * 3:
        calls[index] = holding(calls[index], grant(calls, calls[index].id, "ena").limit)
    return [one.hosts["ena"].held for one in calls]


@pytest.mark.parametrize(
    ("calls", "held"),
    [
        ([call(1, 3)], [32]),
        ([call(1, held=32), call(2), call(3)], [30, 1, 1]),
        ([call(1, 5, held=32), call(2), call(3)], [5, 26, 1]),
        ([call(1, 0, held=32), call(2)], [0, 32]),
        ([call(1, 5), call(2, 5)], [27, 5]),
        ([call(1, cap=4), call(2)], [4, 28]),
        ([call(1, cap=4), call(2, cap=4)], [3, 1]),
        ([call(1, level=8), call(2)], [7, 1]),
        ([call(1, level=1), call(2)], [1, 1]),
        ([call(1), call(2, step=4)], [28, 4]),
        ([call(1, age=EQUAL_AFTER), call(2, age=EQUAL_AFTER)], [31, 1]),
        ([call(1, age=EQUAL_AFTER), call(2, folder="b", age=EQUAL_AFTER / 2)], [24, 8]),
        ([call(1, age=1e6), call(2, age=1e6), call(3, folder="b", age=1e5)], [16, 1, 15]),
    ],
)
def test_the_earlier_call_has_first_claim_and_the_later_is_not_starved(calls, held):
    assert settled(*calls) == held


@pytest.mark.parametrize(
    ("later_by", "folder", "held"),
    [(0.1, "a", [1, 31]), (TOGETHER, "a", [31, 1]), (0.1, "b", [31, 1])],
)
def test_the_first_batch_leads_the_jobs_of_its_project_that_start_with_it(later_by, folder, held):
    second = replace(call(0, held=32), batch="b0002")
    first = replace(call(later_by, folder=folder), batch="b0001")
    assert settled(second, first) == held


def test_one_controller_sees_the_whole_host():
    calls = [call(1, 4, held=4), call(2, level=16, held=11), call(3, held=1)]
    grants = [grant(calls, one.id, "ena") for one in calls]
    assert [one.governs for one in grants] == [False, True, False]
    assert grants[1].limit + grants[1].others == 16


@pytest.mark.parametrize("seed", range(20))
def test_calls_that_come_and_go_never_pass_the_cap_and_leave_nothing_idle(seed):
    rng, calls = random.Random(seed), []
    cap = rng.choice([1, 2, 8, 32])
    for number in range(200):
        if not calls or rng.random() < 0.1:
            calls.append(call(number, cap=cap, folder=rng.choice("abc")))
        index = rng.randrange(len(calls))
        one = calls[index]
        if rng.random() < 0.05:
            del calls[index]
            continue
        demand = replace(one.hosts["ena"], wanted=rng.choice([cap, rng.randint(0, cap)]))
        calls[index] = one = replace(one, age=one.age + 20, hosts={"ena": demand})
        still_working = rng.randint(0, demand.held)
        calls[index] = holding(one, max(still_working, grant(calls, one.id, "ena").limit))
        assert sum(one.hosts["ena"].held for one in calls) <= cap
    wanted = [one.hosts["ena"].wanted for one in calls]
    assert sum(map(min, settled(*calls), wanted)) == min(cap, sum(wanted))


def test_speed_is_shared_only_within_a_folder():
    calls = [call(1, held=24), call(2, held=8), call(3, held=8, folder="b")]
    assert [speed_share(calls, one.id) for one in calls] == [0.75, 0.25, 1]


def test_a_later_call_learns_the_rate_of_a_connection_from_an_earlier_one():
    first = call(1)
    first = replace(first, hosts={"ena": replace(first.hosts["ena"], alone=3e6)})
    assert grant([first, call(2)], "2", "ena").alone == 3e6
