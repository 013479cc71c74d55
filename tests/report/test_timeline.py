import random

import pytest

from adaptiseq_wf.model.results import HostLoad, Traffic
from adaptiseq_wf.report.quantities import duration_text, size_text
from adaptiseq_wf.report.timeline import join, rates


def steady(seconds, rate, level, refusals=0):
    load = HostLoad("host", level, level, refusals)
    return [Traffic(n, n * rate, 0, (), (load,)) for n in range(1, seconds + 1)]


def test_jobs_add_up_while_they_overlap():
    joined = join([(1000.0, steady(4, 10, 8, refusals=2)), (1002.0, steady(4, 100, 16))])
    assert [reading.seconds for reading in joined] == [1, 2, 3, 4, 5, 6]
    assert [rate for _, rate in rates(joined, 3)] == [10, 110, 100]
    assert [reading.hosts[0].level for reading in joined] == [8, 24, 24, 24, 16, 16]
    assert {reading.hosts[0].refusals for reading in joined} == {2}


def test_jobs_without_traffic_come_to_no_timeline():
    assert join([]) == join([(5.0, [])]) == []


@pytest.mark.parametrize("seed", range(10))
def test_joining_loses_no_bytes(seed):
    chance = random.Random(seed)
    jobs = [
        (1.7e9 + chance.uniform(0, 500), steady(chance.randint(1, 300), chance.randint(0, 99), 4))
        for _ in range(chance.randint(1, 12))
    ]
    joined = join(jobs)
    received = [reading.received for reading in joined]
    assert len(joined) <= 600
    assert received == sorted(received)
    assert received[-1] == sum(timeline[-1].received for _, timeline in jobs)


def test_numbers_round_into_the_next_unit():
    sizes = [0, 999, 1000, 999_949, 99_960_000, 2.5e15]
    assert list(map(size_text, sizes)) == ["0 B", "999 B", "1.0 kB", "1.0 MB", "100 MB", "2500 TB"]
    seconds = [0.24, 59.4, 59.6, 3599.7, 90_000]
    texts = ["0.2 s", "59 s", "1 min 00 s", "1 h 00 min", "25 h 00 min"]
    assert list(map(duration_text, seconds)) == texts
