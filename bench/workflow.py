"""What our Snakemake rules cost a pipeline, against the stand-in archive.

    python -m bench.workflow [RUNS ...]        # 1000 and 5000 unless given

A pipeline of two steps for each run imports us. Beside it, the command fetches the same runs and
the same pipeline works on those local files. The figures are CPU seconds, children included.
"""

import os
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from adaptiseq_wf.testing import Archive

LIMIT = 1.5
STEPS = """
rule all:
    default_target: True
    input: expand("counted/{run}", run=open("runs.txt").read().split()), OURS

rule align:
    input: lambda w: fastqs(w.run)
    output: "aligned/{run}"
    shell: "cat {input} > {output}"

rule count:
    input: "aligned/{run}"
    output: "counted/{run}"
    shell: "wc -c < {input} > {output}"
"""
WITH_US = """
from adaptiseq_wf import snakefile

module reads:
    snakefile: snakefile()
    config: {"accessions": "runs.txt"}

use rule * from reads as reads_*
fastqs, OURS = reads.fastqs, reads.complete
"""
LOCAL = """
fastqs, OURS = lambda run: [f"reads/{run}_{mate}.fastq.gz" for mate in (1, 2)], []
"""
SNAKEMAKE = (sys.executable, "-m", "snakemake", "--cores", "2", "--scheduler", "greedy")
COMMAND = (sys.executable, "-m", "adaptiseq_wf", "-i", "runs.txt", "-g", "-o", "reads")


def measure(count: int, root: Path) -> tuple[float, float, float, float]:
    """With us; the command; over local files; and with us when there is nothing to do."""
    runs = [f"SRR{number:07}" for number in range(1, count + 1)]
    for name, head in (("ours", WITH_US), ("local", LOCAL)):
        (root / name).mkdir()
        (root / name / "runs.txt").write_text("\n".join(runs))
        (root / name / "Snakefile").write_text(head + STEPS)

    with Archive() as archive:
        for run in runs:
            for file in archive.add_run(run, size=300).files:
                file.md5  # noqa: B018 (made now, so that the first look-up does not wait for it)

        def cost(folder: str, command: tuple[str, ...]) -> float:
            before, environ = processor_time(), os.environ | archive.environ
            done = subprocess.run(command, cwd=root / folder, env=environ, capture_output=True)
            if done.returncode:
                sys.exit(done.stderr[-3000:].decode())
            return processor_time() - before

        ours, command = cost("ours", SNAKEMAKE), cost("local", COMMAND)
        return ours, command, cost("local", SNAKEMAKE), cost("ours", SNAKEMAKE)


def processor_time() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def main() -> int:
    print("| Runs | With our rules | The command | Over local files | Ratio | Nothing to do |")
    print("|---|---|---|---|---|---|")
    within = True
    for count in map(int, sys.argv[1:] or (1000, 5000)):
        with tempfile.TemporaryDirectory() as folder:
            ours, command, local, idle = measure(count, Path(folder))
        ratio = ours / (command + local)
        cells = f"{ours:.0f} | {command:.0f} | {local:.0f} | {ratio:.2f} | {idle:.0f}"
        print(f"| {count:,} | {cells} |", flush=True)
        within &= ratio <= LIMIT
    return 0 if within else 1


if __name__ == "__main__":
    sys.exit(main())
