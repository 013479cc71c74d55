"""-d any through real sockets and sra-tools. The choice itself is tested on a virtual clock."""

import gzip
import os
import re
import signal
import threading

import pytest

from adaptiseq_wf.inputs.manifest_tsv import read_manifest
from adaptiseq_wf.model.events import Notice
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.testing import Link

CRAWL = Link(total_rate=2_000)  # no test could wait for this


class CrawlsWhile(Link):
    def __init__(self, condition):
        self._condition = condition

    @property
    def total_rate(self):
        return CRAWL.total_rate if self._condition() else 1e6


@pytest.fixture(autouse=True)
def _sra_tools(needs):
    needs("fasterq-dump", "latf-load")


@pytest.fixture
def has_reads(out):
    def check(*runs, folder=out):
        files = {file.name: gzip.decompress(file.data) for run in runs for file in run.files}
        return {p.name: gzip.decompress(p.read_bytes()) for p in folder.glob("SRR*")} == files

    return check


def test_ncbi_takes_over_from_a_slow_ena_for_good(archive, fetch, out, logs, has_reads, tmp_path):
    layouts = ("paired", "three", "single")
    runs = [archive.add_run(f"SRR000000{n}", one, 300_000) for n, one in enumerate(layouts)]
    archive.set_link("ena-files", CRAWL)
    cache = tmp_path / "cache"

    assert fetch(*runs, database="any", cache=cache, jobs=2).ok

    assert has_reads(*runs) and not list(cache.glob("parts/*"))
    assert {path.read_bytes() for path in cache.glob("files/*/*")} == {
        path.read_bytes() for path in out.glob("SRR*")
    }
    assert all(Flag.NCBI_FOR_SPEED in line for line in logs()[0].values())
    assert {run.source for run in read_manifest(out / "manifest.tsv")} == {"ncbi"}
    archive.requests.clear()
    assert fetch(*runs, database="any").ok and not archive.requests
    assert fetch(*runs, database="any", cache=cache, output=tmp_path / "second").ok
    assert has_reads(*runs, folder=tmp_path / "second")
    assert archive.requests == archive.lookups


def test_the_download_step_uses_both_archives(archive, command, has_reads):
    run = archive.add_run("SRR0000001", size=100_000)
    archive.set_link("ena-files", CRAWL)
    assert command("resolve", "-i", run.accession, "-g", "-o", "out").returncode == 0
    assert command("download", "-d", "any", "-o", "out").returncode == 0
    assert has_reads(run) and archive.sent[run.sra.name]


def test_a_group_is_not_counted_as_a_run(archive, get, command):
    runs = [archive.add_run(f"SRR000000{n}", size=100_000, sample="SRS0000001") for n in (1, 2)]
    archive.set_link("ena-files", CRAWL)
    done = get(*runs, "-d", "any", "-e", "sa", "--max-disk", "50MB", "--exec", "true")
    assert f"2 runs {Flag.NCBI_FOR_SPEED}" in done.stderr
    assert re.search(r"released +2 ", command("status", "-o", "out").stdout)


def test_damage_from_ena_is_no_failure_while_ncbi_has_the_run(archive, fetch, has_reads):
    run = archive.add_run("SRR0000001", size=5_000)
    archive.plan(run.files[1].name, "corrupt", always=True)
    assert fetch(run, database="any").ok and has_reads(run)


def test_a_deleted_mate_comes_back_and_leaves_no_copy_of_the_other(archive, fetch, out, has_reads):
    run = archive.add_run("SRR0000001", size=100_000)
    archive.set_link("ena-files", CRAWL)
    fetch(run, database="any")
    archive.set_link("ena-files", None)
    (out / run.files[1].name).unlink()
    assert fetch(run).ok and has_reads(run)


def test_a_mate_that_has_come_from_ena_is_replaced(archive, fetch, has_reads):
    run = archive.add_run("SRR0000001", size=20_000)
    archive.plan(run.files[1].name, "hang", always=True)
    [delivery] = fetch(run, database="any").delivered
    assert archive.sent[run.files[0].name] and Flag.NCBI_FOR_SPEED in delivery.flags
    assert has_reads(run)


@pytest.mark.parametrize("trouble", ["stall", "rotten"])
def test_ena_wins_against_a_bad_ncbi_which_leaves_nothing(archive, fetch, out, arrived, trouble):
    run = archive.add_run("SRR0000001", "single", 300_000)
    archive.set_link("ena-files", CrawlsWhile(lambda: not archive.sent[run.sra.name]))
    archive.plan("ncbi-files", trouble, always=True)
    [delivery] = fetch(run, database="any").delivered
    assert archive.sent[run.sra.name] and arrived(run) and not delivery.flags
    assert [path.name for path in out.glob("SRR*")] == [run.files[0].name]


def test_runs_whose_files_would_differ_stay_with_ena(archive, fetch, out, arrived):
    def add(number, layout="single", **more):
        return archive.add_run(f"SRR000000{number}", layout, 100_000, **more)

    other = add(9, "paired")
    flat = add(8, flat_qualities=True)
    known = [add(1, ncbi="lite"), add(2, ncbi="absent"), add(3, "10x")]
    found_out = [add(4, sra=other.sra.data), add(5, sra=flat.sra.data)]
    runs = known + found_out
    notices = []

    def are_left_to_ena():
        return {one.text[:10] for one in notices} >= {run.accession for run in found_out}

    def listen(event):
        notices.extend([event] * isinstance(event, Notice))

    archive.set_link("ena-files", CrawlsWhile(lambda: not are_left_to_ena()))
    assert fetch(*runs, database="any", progress=listen).ok

    assert arrived(*runs) and len(list(out.glob("SRR*"))) == sum(len(run.files) for run in runs)
    assert {run.sra.name for run in runs if archive.sent[run.sra.name]} == {
        run.sra.name for run in found_out
    }
    assert not any(archive.sent[run.lite.name] for run in runs)


def test_without_sra_tools_ena_serves_all_and_that_is_said(archive, get, arrived, tmp_path):
    run = archive.add_run("SRR0000001", size=50_000)
    archive.set_link("ena-files", Link(total_rate=200_000))
    done = get(run, "-d", "any", env={"PATH": tmp_path})
    assert arrived(run) and done.stderr.count("ENA alone") == 1


def test_what_a_killed_race_left_is_removed_by_a_default_run(archive, get, fetch, out, until):
    run = archive.add_run("SRR0000001", "single", 300_000)
    archive.set_link("ena-files", CRAWL)
    archive.plan("ncbi-files", "stall", always=True)
    process = get.start(run, "-d", "any")
    until(lambda: list(out.glob("*.sra.part.meta")))
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    archive.set_link("ena-files", None)
    assert fetch(run).ok
    assert [path.name for path in out.glob("SRR*")] == [run.files[0].name]


@pytest.mark.parametrize("times", [2.6, 4])
def test_the_limit_on_disk_holds(archive, fetch, out, logs, times):
    runs = [archive.add_run(f"SRR000000{n}", "single", 600_000) for n in (1, 2)]
    first = runs[0].files[0]  # most of which comes from ENA, and is then in the way
    archive.set_link("ena-files", CrawlsWhile(lambda: archive.sent.total() > 0.8 * first.size))
    limit, sizes, ended = int(times * first.size), [], threading.Event()

    def watch():
        while not ended.wait(0.005):
            paths = (f"{top}/{name}" for top, _, names in os.walk(out) for name in names)
            sizes.append(sum(map(occupied, (path for path in paths if "SRR" in path))))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        result = fetch(
            *runs, database="any", max_disk=f"{limit}B", exec="gzip -t {files}", max_segments=1
        )
    finally:
        ended.set()
        watcher.join()
    # The watcher can miss the brief peak, but not the .sra, which stays throughout its conversion.
    assert result.ok and len(runs[0].sra.data) <= max(sizes) <= limit
    assert all(Flag.NCBI_FOR_SPEED in line for line in logs()[0].values())
    assert not list(out.glob("SRR*"))


def occupied(path):
    try:
        return 512 * os.lstat(path).st_blocks
    except FileNotFoundError:
        return 0
