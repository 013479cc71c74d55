"""The loop of iter_reads may hand its work to a pool."""

import contextlib
import multiprocessing
import os
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from functools import partial
from pathlib import Path

import pytest

from adaptiseq_wf import iter_reads

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")
ForkingPool = partial(ProcessPoolExecutor, mp_context=multiprocessing.get_context("fork"))


def open_below(folder):
    targets = []
    for link in list(Path("/proc/self/fd").iterdir()):
        with contextlib.suppress(FileNotFoundError):
            targets.append(link.readlink())
    return [target.name for target in targets if target.is_relative_to(folder)]


@pytest.mark.parametrize("new_pool", [ThreadPoolExecutor, ForkingPool])
def test_a_pool_gets_through_all_samples(archive, out, new_pool):
    runs = [archive.add_run(f"SRR{n:07}", size=3000) for n in range(1, 13)]
    ids = [run.accession for run in runs]
    with new_pool(4) as pool:
        sizes = {
            sample.id: list(pool.map(os.path.getsize, sample.files))
            for sample in iter_reads(ids, output=out, max_disk="50kB", **archive.settings)
        }
    assert sizes == {run.accession: [file.size for file in run.files] for run in runs}


@pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")
def test_a_worker_holds_no_lock_and_no_download_of_the_loop(archive, out, until):
    ids = [archive.add_run(f"SRR000000{n}", "single", 300_000).accession for n in (1, 2)]
    archive.plan("SRR0000002.fastq.gz", "stall", always=True)
    loop = iter_reads(ids, output=out, max_disk="9MB", **archive.settings)
    with contextlib.closing(loop), ForkingPool(1) as pool:
        next(loop)
        until(lambda: {".part", ".lock"} <= {Path(name).suffix for name in open_below(out)})
        assert pool.submit(open_below, out).result() == []
