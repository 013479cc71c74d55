import random
import subprocess
import sys
from collections import defaultdict

import pytest
from msgspec.structs import replace

from adaptiseq_wf.archives.batches import assign_batches, join_batches
from adaptiseq_wf.model.manifest import File, Run
from adaptiseq_wf.model.settings import Settings

GB = 10**9


def runs(sizes, first=0):
    return [
        Run(accession=f"SRR{n:07}", files=(File(f"{n}.bam", "bam", "", size),))
        for n, size in enumerate(sizes, first)
    ]


def sizes_by_batch(assigned):
    batches = defaultdict(list)
    for run in assigned:
        batches[run.batch].append(run.size)
    return [batches[name] for name in sorted(batches)]


@pytest.mark.parametrize("seed", range(30))
def test_limits_hold_and_order_changes_nothing(seed):
    chance = random.Random(seed)
    given = runs(int(chance.lognormvariate(0, 2) * GB) for _ in range(chance.randrange(200)))
    settings = Settings(batch_runs=chance.randint(1, 40), batch_gb=chance.choice([1, 20, 500]))
    assigned = assign_batches(given, settings, {})
    assert [run.accession for run in assigned] == [run.accession for run in given]
    assert assign_batches(chance.sample(given, len(given)), settings, {}) == assigned
    for sizes in sizes_by_batch(assigned):
        assert len(sizes) <= settings.batch_runs
        assert len(sizes) == 1 or sum(sizes) <= settings.batch_gb * GB


def test_small_runs_fill_their_batches():
    assert list(map(len, sizes_by_batch(assign_batches(runs(range(300)), Settings())))) == [100] * 3
    assert list(map(len, sizes_by_batch(assign_batches(runs([0] * 101), Settings())))) == [100, 1]


@pytest.mark.parametrize("seed", range(10))
def test_the_first_batch_is_small_and_none_is_most_of_the_request(seed):
    chance = random.Random(seed)
    given = runs(int(chance.lognormvariate(0, 0.5) * GB) for _ in range(chance.randint(30, 100)))
    totals = list(map(sum, sizes_by_batch(assign_batches(given, Settings()))))
    assert totals[0] <= max(GB / 2, min(run.size for run in given))
    assert max(totals) <= sum(totals) / 4
    assert len(totals) <= 14


def test_the_runs_of_a_sample_follow_each_other():
    given = [replace(r, sample=f"SAMN{n % 3}") for n, r in enumerate(runs([9, 1, 5, 2, 3, 1]))]
    assigned = assign_batches(given, Settings(batch_runs=2))
    assert [run.batch for run in assigned] == ["b0003", "b0001", "b0002"] * 2


def test_a_longer_list_leaves_earlier_batches_alone():
    settings = Settings(batch_runs=4)
    earlier = {
        run.accession: run.batch for run in assign_batches(runs([5] * 10, 100), settings, {})
    }
    later = assign_batches(runs([9] * 3) + runs([5] * 10, 100), settings, earlier)
    assert {run.accession: run.batch for run in later[3:]} == earlier
    assert not {run.batch for run in later[:3]} & set(earlier.values())


def test_batches_and_columns_need_no_aiohttp():
    code = (
        "import sys, adaptiseq_wf.archives.batches, adaptiseq_wf.archives.metadata;"
        "sys.exit('aiohttp' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def test_batches_are_joined_in_order_unless_a_size_is_unknown():
    sizes = {"b9999": [1], "b10000": [1, 1], "b10001": [1, 0], "b10002": [1], "b10003": [1] * 1000}

    jobs = join_batches({name: runs(one) for name, one in sizes.items()}, Settings())

    counts = {name: len(job) for name, job in jobs.items()}
    assert counts == {"b9999": 3, "b10001": 2, "b10002": 1, "b10003": 1000}
