"""The logic of release_after, without Snakemake."""

import random

import pytest
from msgspec.structs import replace

from adaptiseq_wf.integrations.snakemake.disk_queue import DiskQueue
from adaptiseq_wf.integrations.snakemake.release_after import QueueItem, queue_items
from adaptiseq_wf.integrations.snakemake.run_index import RunIndex
from adaptiseq_wf.integrations.snakemake.settings import batches_at_once, read_config
from adaptiseq_wf.integrations.snakemake.whole_request import shares
from adaptiseq_wf.model.errors import Cause, DiskFullError, InputError
from adaptiseq_wf.model.manifest import File, Run
from adaptiseq_wf.model.results import Failure
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.plan.sizes import Size, Sizes
from adaptiseq_wf.pipeline.plan.units import Unit
from adaptiseq_wf.pipeline.resolve.resolution import Resolution
from adaptiseq_wf.store.output_reader import OutputDirReader

MB = 10**6


def run(number, experiment, sample, name=""):
    file = File(f"SRR{number}.fastq.gz", "single", "", MB)
    return Run(
        accession=f"SRR{number}", files=(file,), experiment=experiment, sample=sample, name=name
    )


RUNS = [
    run(1, "SRX1", "SAMN1", "liver"),
    run(2, "SRX2", "SAMN1", "lung"),
    run(3, "SRX3", "SAMN2", "lung"),
    run(4, "SRX4", "SAMN3"),
    run(5, "SRX4", "SAMN3"),
]


@pytest.mark.parametrize("seed", range(40))
def test_no_order_of_jobs_passes_the_limit_or_stalls(seed):
    chance, limit = random.Random(seed), 1000
    queue = DiskQueue(Settings(batch_runs=5), limit, 10 * limit, chance.randint(1, 3))
    item = QueueItem(Unit("SRR1", (RUNS[0],)), Size(0, 0, 0, 0), (), ())
    for _ in range(chance.randrange(4)):
        queue.add(item, chance.randrange(300), fetching=False)
    for _ in range(80):
        size = min(limit, int(chance.lognormvariate(4, 1.5)))
        queue.add(item, size, fetching=True).is_open &= chance.random() < 0.8

    arrived = {batch.number for batch in queue.batches if not batch.is_fetched}
    started, released = set(arrived), set()
    while len(released) < len(queue.batches):
        for batch in queue.batches:  # fetches start as soon as they may
            is_due = not batch.follows or batch.follows.number in arrived
            if is_due and all(one.number in released for one in queue.to_release_before(batch)):
                started.add(batch.number)
        assert sum(queue.batches[number].size for number in started - released) <= limit
        number = chance.choice(sorted(started - released))
        (released if number in arrived else arrived).add(number)


def test_small_units_share_batches_and_several_are_on_disk():
    queue = DiskQueue(Settings(), 1000, 10_000, 2)
    item = QueueItem(Unit("SRR1", (RUNS[0],)), Size(0, 0, 0, 0), (), ())
    queue.add_unusable([item])
    for _ in range(150):
        queue.add(item, 10, fetching=True)
    assert [len(batch.items) for batch in queue.batches] == [1, *[25] * 6]
    assert [batch.released_before for batch in queue.batches] == [0, 1, 1, 1, 1, 2, 3]


@pytest.fixture
def found(tmp_path):
    def find(*patterns, resolution=None, **settings):
        settings = Settings(max_disk="1GB", **settings)
        index = RunIndex(resolution or Resolution(runs=RUNS), settings.merge)
        return queue_items(index, OutputDirReader(tmp_path), settings, patterns)

    return find


@pytest.mark.parametrize(
    ("patterns", "merge", "expected"),
    [
        (["./a/{ run }"], None, [[f"a/SRR{n}"] for n in (1, 2, 3, 4, 5)]),
        (["{name}"], None, [["liver"], ["lung"], ["SRX4"]]),
        (["{sample}/{run}"], "ex", [["SAMN1/SRR1"], ["SAMN1/SRR2"], ["SAMN2/SRR3"],
                                    ["SAMN3/SRR4", "SAMN3/SRR5"]]),
        (["{name}", "{sample}"], None, [["liver", "SAMN1", "lung", "SAMN2"], ["SRX4", "SAMN3"]]),
    ],
)  # fmt: skip
def test_runs_that_share_a_result_or_a_merge_go_together(found, patterns, merge, expected):
    every = found(*patterns, merge=merge)
    assert [list(item.results) for item in every] == expected
    assert [run for item in every for run in item.unit.runs] == RUNS
    assert all(item.size.largest >= len(item.unit.runs) * MB for item in every)


def test_a_result_that_lacks_a_run_is_known_to(found):
    resolution = Resolution(
        runs=RUNS,
        failures=[Failure("SRR6", Cause.CONTROLLED, "")],
        metadata=[{"run": "SRR6", "sample": "SAMN2"}],
    )
    assert [item.lacking for item in found("{sample}", resolution=resolution)] == [
        (),
        ("SRR6",),
        (),
    ]
    assert not any(item.lacking for item in found("{run}", resolution=resolution))
    with pytest.raises(InputError, match="no sample for SRR1"):
        found("{sample}", resolution=Resolution(runs=[replace(RUNS[0], sample="")]))


@pytest.mark.parametrize("pattern", ["all.tsv", "{id}.tsv", "{run}.{mate}", "{run", "{run,SRR.+}"])
def test_a_bad_pattern_is_refused(pattern):
    with pytest.raises(InputError, match="release_after takes"):
        read_config({"accessions": "SRR1", "max_disk": "1GB", "release_after": ["{run}", pattern]})


def test_each_key_alone(tmp_path):
    with pytest.raises(InputError, match="needs max_disk"):
        read_config({"accessions": "SRR1", "release_after": "{run}"})
    given = Resolution(runs=RUNS), OutputDirReader(tmp_path)
    Sizes(*given, Settings(max_disk="5.5MB")).require_room(RUNS)
    with pytest.raises(DiskFullError, match=r"at least 5\.. MB.*release_after"):
        Sizes(*given, Settings(max_disk="4MB")).require_room(RUNS)


def test_runs_share_what_is_left_of_the_limit(tmp_path):
    runs = [replace(run, convert="fastq") for run in RUNS[:2]] + RUNS[2:]
    given = Resolution(runs=runs), OutputDirReader(tmp_path, "workflow")

    def beside_download(limit):
        return [round(room / MB) - 1 for room in shares(*given, Settings(max_disk=limit)).values()]

    assert beside_download("13MB") == [4, 4, 0, 0, 0]
    assert beside_download("67MB") == [16, 16, 10, 10, 10]


def test_downloads_overlap_unless_the_user_caps_them():
    configs = [{}, {"speed": 5}, {"jobs": 4}, {"jobs": 4, "parallel_batches": 8}]
    found = [batches_at_once(read_config({"accessions": "SRR1", **one})) for one in configs]
    assert found == [2, 1, 1, 4]
