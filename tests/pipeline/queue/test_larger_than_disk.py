"""A project of ten times a real file system's size, killed in the middle and run again."""

import gzip
import hashlib
import os
import signal
import subprocess
import sys

import pytest

DISK, LIMIT = 2_000_000, 1_700_000
LOOP = """
import gzip, hashlib, pathlib, sys, adaptiseq_wf
for sample in adaptiseq_wf.iter_reads(
    "SRP000001", output=sys.argv[1], max_disk=sys.argv[2], merge="sa", task="md5", retry_wait=0.01
):
    text = b"".join(gzip.decompress(path.read_bytes()) for path in sample.r1 + sample.r2)
    pathlib.Path("results", sample.id).write_text(hashlib.md5(text).hexdigest())
"""


@pytest.mark.parametrize("way", ["command", "python"])
def test_it_goes_through_within_the_limit(archive, small_disk, tmp_path, until, needs, logs, way):
    needs("fastq-dump")
    disk, results = small_disk(DISK), tmp_path / "results"
    results.mkdir()
    sizes = {1: 120_000, 2: 120_000, 3: 120_000}
    runs = [
        archive.add_run(
            f"SRR{number:07}",
            size=sizes.get(number, 300_000),
            sample=f"SRS{max(number, 2):06}",
            ena="absent" if number == 3 else "fastq",
            ncbi="full" if number == 3 else "absent",
        )
        for number in range(1, 37)
    ]
    assert sum(file.size for run in runs for file in run.files) > 10 * DISK
    archive.plan(runs[4].files[1].name, "rotten", always=True)
    out, limit = disk.path / "out", f"{LIMIT}B"
    step = "set -o pipefail; zcat {r1} {r2} | md5sum > results/{id}"
    words = {
        "command": ["adaptiseq-wf", "-i", "SRP000001", "-e", "sa", "-o", out, "--max-disk", limit],
        "python": [sys.executable, "-c", LOOP, out, limit],
    }[way] + ["--exec", step, "--retry-wait", "0.01"] * (way == "command")
    options = {"cwd": tmp_path, "env": os.environ | archive.environ, "start_new_session": True}

    with subprocess.Popen(words, **options) as process:
        try:
            until(lambda: len([*results.iterdir()]) >= 15)
        finally:
            os.killpg(process.pid, signal.SIGKILL)
    archive.sent.clear()
    done = subprocess.run(words, **options, capture_output=True, text=True)

    assert done.returncode == 1
    assert "SRR0000005" in done.stderr
    assert archive.sent.total() < 0.8 * sum(file.size for run in runs for file in run.files)
    expected = {}
    for role in (0, 1):
        for run in runs[:4] + runs[5:]:
            digest = expected.setdefault(run.biosample, hashlib.md5())
            digest.update(gzip.decompress(run.files[role].data))
    found = {path.name: path.read_text()[:32] for path in results.iterdir()}
    assert found == {id: digest.hexdigest() for id, digest in expected.items()}
    assert logs(out)[1].keys() == {"SRR0000005", runs[4].biosample}
    assert all(detail.endswith("; released") for detail in logs(out)[0].values())
    tables = [path for path in out.rglob("*") if ".fastq" not in path.name]
    assert LIMIT / 2 < disk.peak <= LIMIT + sum(512 * path.stat().st_blocks for path in tables)
