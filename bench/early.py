"""How well a Snakemake pipeline's own jobs overlap its downloads, on a shaped local archive.

    python -m bench.early

First on default settings, with jobs that take no time: when do they start? Then on one core and a
disk a tenth of the project's size, with jobs that take as long as the downloads.
"""

import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from adaptiseq_wf.model.settings import MB
from adaptiseq_wf.testing import Archive
from bench.scenarios import HEALTHY, SCENARIOS, Scenario

SNAKEFILE = """
from adaptiseq_wf import snakefile

module reads:
    snakefile: snakefile()
    config: {config!r}

use rule * from reads as reads_*

rule all:
    default_target: True
    input: reads.complete, lambda w: expand("started/{{run}}", run=reads.runs())

rule work:
    input: lambda w: reads.fastqs(w.run)
    output: "started/{{run}}"
    shell: "date +%s.%N > {{output}}; sleep {seconds}"
"""
FIRST, HALF, OF_LINK, TRANSFERS, OVERLAP = 0.25, 0.7, 0.88, 32, 1.3
EVEN = Scenario("40 files, 4 GB", [100 * MB] * 40, replace(HEALTHY, total_rate=25 * MB))


def run(
    scenario: Scenario, cores: int, seconds: float = 0, **config: str
) -> tuple[float, list[float], int]:
    """The seconds of the whole, the second at which each job started, and the most transfers."""
    with Archive(scenario.link, tls=True) as archive, tempfile.TemporaryDirectory() as scratch:
        folder, runs = Path(scratch), [f"SRR{n:07}" for n in range(1, len(scenario.sizes) + 1)]
        for accession, size in zip(runs, scenario.sizes, strict=True):
            archive.add_run(accession, "single", size).files[0].md5  # noqa: B018 (not on the clock)
        text = SNAKEFILE.format(config={"accessions": runs, **config}, seconds=seconds)
        (folder / "Snakefile").write_text(text)
        began = time.time()
        done = subprocess.run(
            [sys.executable, "-m", "snakemake", "--cores", str(cores)],
            cwd=folder,
            env=os.environ | archive.environ | {"no_proxy": "127.0.0.1"},
            capture_output=True,
        )
        whole = time.time() - began
        if done.returncode:
            sys.exit(done.stderr[-3000:].decode())
        starts = sorted(float(path.read_text()) - began for path in folder.glob("started/*"))
        return whole, starts, archive.peak


def starts_early(cores: int) -> bool:
    scenario = SCENARIOS["long"]
    whole, starts, transfers = run(scenario, cores)
    first, half = starts[0] / whole, starts[(len(starts) - 1) // 2] / whole
    of_link = scenario.limit(sum(scenario.sizes)) / whole
    print(f"| {cores} | {whole:.0f} | {first:.2f} | {half:.2f} | {of_link:.2f} | {transfers} |")
    return first <= FIRST and half <= HALF and of_link >= OF_LINK and transfers <= TRANSFERS


def overlaps() -> bool:
    size = sum(EVEN.sizes)
    either = EVEN.limit(size)
    limit = {"max_disk": f"{size // 10 // MB + 1}MB", "release_after": "started/{run}"}
    whole, _, _ = run(EVEN, 1, either / len(EVEN.sizes), **limit)
    print(f"\nWith release_after: {whole:.0f} s, {whole / either:.2f} times either.")
    return whole <= OVERLAP * either


def main() -> int:
    print("| Cores | Seconds | First job at | Half of them at | Share of limit | Transfers |")
    print("|---|---|---|---|---|---|")
    return 0 if all([starts_early(1), starts_early(2), overlaps()]) else 1


if __name__ == "__main__":
    sys.exit(main())
