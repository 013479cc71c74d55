"""What a Snakemake dry run, and a start with nothing to do, cost as the list of runs grows.

    python -m bench.starts [RUNS ...]        # 1000 and 10000 unless given

The only target is `reads.complete`, and a sample has 50 runs. The figures are CPU seconds.
"""

import os
import subprocess
import sys
import tempfile
from itertools import pairwise
from pathlib import Path

from adaptiseq_wf.testing import Archive
from bench.workflow import processor_time

MOST_GROWTH = 1.2  # of the CPU for one run
SNAKEFILE = """
from adaptiseq_wf import snakefile

module reads:
    snakefile: snakefile()
    config: config

use rule * from reads as reads_*

rule all:
    default_target: True
    input: reads.complete

rule use:
    output: touch("used/{sample}")
"""
CONFIGS = {
    "defaults": [],
    "lock": ["lock=reads.lock"],
    "merge": ["merge=sa"],
    "release_after": ["merge=sa", "max_disk=1GB", "release_after=used/{sample}"],
}


def measure(count: int, folder: Path) -> dict[str, float]:
    with Archive() as archive:
        runs = [f"SRR{number + 1:07}" for number in range(count)]
        for number, run in enumerate(runs):
            added = archive.add_run(run, "single", 300, sample=f"SAMN{number // 50 + 1:08}")
            added.files[0].md5  # noqa: B018 (made now, so that the look-up does not wait for it)
        (folder / "runs.txt").write_text("\n".join(runs))
        (folder / "Snakefile").write_text(SNAKEFILE)

        def cost(name: str, *options: str) -> float:
            command = [sys.executable, "-m", "snakemake", "--cores", "2", *options]
            command += ["--config", "accessions=runs.txt", *CONFIGS[name]]
            before, environ = processor_time(), os.environ | archive.environ
            done = subprocess.run(command, cwd=folder, env=environ, capture_output=True)
            if done.returncode:
                sys.exit(done.stderr[-3000:].decode())
            return processor_time() - before

        cost("defaults", "--dry-run")  # This looks the runs up.
        found = {f"A dry run, {name}": cost(name, "--dry-run") for name in CONFIGS}
        for name in CONFIGS:
            cost(name)
            found[f"Nothing to do, {name}"] = cost(name)
        return found


def main() -> int:
    counts, costs = list(map(int, sys.argv[1:] or (1000, 10_000))), []
    for count in counts:
        with tempfile.TemporaryDirectory() as folder:
            costs.append(measure(count, Path(folder)))
    print("| Start |", " | ".join(f"{count:,} runs" for count in counts), "|")
    print("|---" * (len(counts) + 1) + "|")
    is_linear = True
    for case in costs[0]:
        print(f"| {case} |", " | ".join(f"{one[case]:.1f}" for one in costs), "|")
        each = (one[case] / count for one, count in zip(costs, counts, strict=True))
        is_linear &= all(later <= MOST_GROWTH * earlier for earlier, later in pairwise(each))
    return 0 if is_linear else 1


if __name__ == "__main__":
    sys.exit(main())
