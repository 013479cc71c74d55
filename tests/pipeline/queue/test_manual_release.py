"""iter_reads with release="manual": several samples are worked on at once."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import adaptiseq_wf
from adaptiseq_wf import InputError

POOL = """
from concurrent.futures import ProcessPoolExecutor
from adaptiseq_wf import iter_reads

def work(sample):
    size = sample.single[0].stat().st_size
    sample.release()
    return size

if __name__ == "__main__":
    samples = iter_reads("PRJNA000001", output="out", max_disk="350kB", release="manual")
    with ProcessPoolExecutor(3) as pool:
        print(sum(pool.map(work, samples)))
"""
HOARDER = """
from concurrent.futures import ThreadPoolExecutor
from adaptiseq_wf import iter_reads
samples = iter_reads("PRJNA000001", output="out", max_disk="350kB", release="manual")
{}
"""


@pytest.fixture
def runs(archive):
    return [archive.add_run(f"SRR000000{n}", "single", 100_000) for n in range(1, 8)]


@pytest.fixture
def loop(archive, out, runs):
    def start(**options):
        given = {"output": out, "max_disk": "350kB", "release": "manual", **archive.settings}
        return adaptiseq_wf.iter_reads("PRJNA000001", **given | options)

    return start


@pytest.fixture
def python(archive, tmp_path):
    def run(script):
        (tmp_path / "script.py").write_text(script)
        words, environ = [sys.executable, "script.py"], os.environ | archive.environ
        return subprocess.run(words, cwd=tmp_path, env=environ, capture_output=True, text=True)

    return run


def test_samples_stay_until_released_in_any_order_and_after_the_loop(loop, runs, out, logs):
    held = []
    for sample in loop():
        held.append(sample)
        assert len(list(out.glob("*.gz"))) <= 3 and all(one.single[0].exists() for one in held)
        if len(held) == 3:
            held.pop(1).release()
    assert len(held) == 2 == (out / "samplesheet.csv").read_text().count(".fastq.gz")
    for sample in (*held, held[0]):
        sample.release()
    assert not list(out.glob("SRR*")) and ".fastq.gz" not in (out / "samplesheet.csv").read_text()
    assert list(logs()[0].values()) == ["md5; released"] * len(runs)


def test_a_task_repeats_only_what_was_not_released(loop, runs):
    def work(sample):
        if sample.id != runs[0].accession:
            sample.release()

    with ThreadPoolExecutor(3) as pool:
        assert len(list(pool.map(work, loop(task="t")))) == len(runs)
    assert [sample.id for sample in loop(task="t")] == [runs[0].accession]


def test_workers_of_a_process_pool_can_release(python, runs, out):
    done = python(POOL)
    assert int(done.stdout) == sum(run.files[0].size for run in runs), done.stderr
    assert not list(out.glob("SRR*"))


@pytest.mark.parametrize("consumer", ["list({})", "ThreadPoolExecutor(2).map(abs, {})"])
def test_a_loop_that_nobody_can_make_room_for_says_so(python, runs, consumer):
    done = python(HOARDER.format(consumer.format("samples")))
    assert "which you have not released; call release()" in done.stderr


def test_a_sample_outlasts_its_loop_and_the_next_one(loop, archive, out, runs, fetch):
    options = {"output": out, "max_disk": "350kB", "release": "manual", **archive.settings}
    held = [one for run in runs[:2] for one in adaptiseq_wf.iter_reads(run.accession, **options)]
    assert fetch(runs[0], exec="true", max_disk="350kB").ok
    assert all(sample.single[0].exists() for sample in held)
    for sample in held:
        sample.release()
    assert not list(out.glob("SRR*"))


def test_workers_that_fail_give_up_their_room_but_no_kept_reads(loop, runs, fetch, arrived, logs):
    def work(sample):
        with sample:
            raise ValueError("no index")

    fetch(runs[0])
    with ThreadPoolExecutor(3) as pool, pytest.raises(ValueError, match="no index"):
        list(pool.map(work, loop(task="t")))
    assert arrived(runs[0])
    assert logs()[1][runs[0].accession] == "your command failed: ValueError: no index"
    assert len(list(loop(task="t", max_disk=None))) == len(runs)


def test_the_result_of_a_name_is_that_of_the_last_release(loop, runs):
    options = {"task": "t", "where": "run=SRR0000001", "max_disk": None}
    [whole] = loop(**options)
    [trial] = loop(**options, first_reads=5)
    whole.release()
    [whole] = loop(**options)
    whole.release()
    trial.release()
    assert len(list(loop(**options))) == 1


def test_with_no_limit_a_release_deletes_nothing(loop, runs, arrived):
    for sample in loop(max_disk=None, task="t"):
        sample.release()
    assert arrived(*runs) and not list(loop(max_disk=None, task="t"))


def test_mistakes_are_named(loop):
    with pytest.raises(InputError, match='"auto" or "manual"'):
        next(loop(release=True))
    samples = loop(release="auto")
    with pytest.raises(InputError, match='release="manual"'):
        next(samples).release()
    samples.close()
