"""A pipeline that releases reads, on a file system far smaller than its project."""

import signal
from collections import Counter

import pytest

DISK, LIMIT = 5_000_000, 4_600_000  # the rest is for tables and logs
FILTERED, FAILING = "SRX0000031", "SRX0000032"


@pytest.mark.timeout(900)
def test_ten_times_the_disk_then_a_kill_and_then_samples_that_are_never_released(
    releaser, archive, needs, small_disk, tmp_path
):
    needs("fasterq-dump", "latf-load")
    disk = small_disk(DISK)
    out, settings = disk.path / "reads", {"max_disk": f"{LIMIT}B", "merge": "ex", "task": "count"}

    def start(runs, *options, **more):
        ids = [run.accession for run in runs]
        given = {"outdir": str(out), "failing": FAILING, "filtered": FILTERED}
        return releaser(ids, settings, *options, **given, **more)

    def add(number, size=2_200_000, experiment=None, **more):
        experiment = f"SRX{experiment or number:07}"
        return archive.add_run(f"SRR{number:07}", "single", size, experiment=experiment, **more)

    runs = [add(number) for number in range(1, 24)]
    runs += [add(24, 20_000, ena="no-fastq"), add(25, 50_000), add(26, 60_000, experiment=25)]
    rotten = add(27, 20_000, ncbi="absent")
    archive.plan(rotten.files[0].name, "rotten", always=True)
    assert sum(run.files[0].size for run in runs) > 10 * DISK
    expected = Counter()
    for run in runs:
        expected[run.experiment] += 4 * run.spots

    def released():
        log = out / "success.log"
        return log.read_text().count("; released") if log.exists() else 0

    killed = start([*runs, rotten], kill_when=lambda: released() > 20)
    assert killed.status == -signal.SIGKILL
    archive.sent.clear()

    second = start([*runs, rotten], "-resume")

    assert second.status == 1
    assert f"{rotten.accession}, {rotten.experiment}. Run again" in second.output.splitlines()[-1]
    assert second.summary == expected
    assert len(archive.sent) <= len(runs) - 9
    assert released() == len(runs) + len(expected)
    assert not [path for path in out.rglob("*") if ".fastq" in path.name or ".sra" in path.name]
    tables = disk.used
    assert LIMIT / 2 < disk.peak <= LIMIT + tables

    # On one CPU, a sample is filtered out, a task fails, and so the last sample finds no room.
    added = [add(30, 20_000), add(31, 1_000_000), add(32, 1_000_000), add(33)]
    expected[added[0].experiment] = 4 * added[0].spots
    archive.sent.clear()
    (tmp_path / "one.config").write_text("executor.cpus = 1\n")

    third = start(runs + added, "-resume", "-c", "one.config")

    assert third.status == 1
    assert third.output.splitlines()[-1].startswith("Stopped early")
    assert f"taken up by {FILTERED}, {FAILING}" in (out / "fail.log").read_text()
    assert archive.sent.keys() == {run.files[0].name for run in added[:3]}
    assert third.tasks("COUNT") == [added[0].experiment, FAILING]
    assert third.summary == expected
    assert rotten.accession not in (out / "report.html").read_text()
    assert len(list(out.glob("SRX*.gz"))) == 2
