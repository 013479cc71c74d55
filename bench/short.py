"""Short work through Snakemake, when no rule of the pipeline waits for the reads.

    python -m bench.short

The only target is `reads.complete`. Beside it, the command fetches the same runs.
"""

import sys
from functools import partial
from pathlib import Path

from bench.pipelines import Pipeline, Work, measure, snakemake
from bench.scenarios import SCENARIOS

GOALS = {"large": 0.82, "small": 0.26}


def command(folder: Path, work: Work) -> tuple[list[str], str]:
    return [sys.executable, "-m", "adaptiseq_wf", *work.runs, "-g", "-Q", "-o", "out"], "started/*"


def share(name: str, way: str, pipeline: Pipeline) -> float:
    scenario = SCENARIOS[name]
    timing = measure(pipeline, scenario)
    of_link = scenario.limit(sum(scenario.sizes)) / timing.whole
    cells = f"{timing.whole:.1f} | {of_link:.2f} | {timing.connections}"
    print(f"| {name} | {way} | {cells} |", flush=True)
    return of_link


def main() -> int:
    print("| Scenario | Through | Seconds | Share of limit | Connections |\n|---|---|---|---|---|")
    only_reads, met = partial(snakemake, cores=2, target="only_reads"), True
    for name, goal in GOALS.items():
        share(name, "the command", command)
        met &= share(name, "Snakemake", only_reads) >= goal
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
