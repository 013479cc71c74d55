"""How well a pipeline's own jobs overlap its downloads, in Snakemake and in Nextflow.

    python -m bench.early

First on default settings, with jobs that take no time: when do they start? Then with a limit of a
tenth of the project's size, and jobs that take as long as the downloads, one at a time.
"""

import shutil
import sys
from dataclasses import replace
from functools import partial

from adaptiseq_wf.model.settings import MB
from bench.pipelines import Pipeline, measure, nextflow, snakemake
from bench.scenarios import HEALTHY, SCENARIOS, Scenario

FIRST, HALF, OF_LINK, TRANSFERS, OVERLAP = 0.25, 0.7, 0.88, 32, 1.3
OF_LINK_APART = 0.80  # where tasks share no folder
EVEN = Scenario("40 files, 4 GB", [100 * MB] * 40, replace(HEALTHY, total_rate=25 * MB))


def starts_early(name: str, pipeline: Pipeline) -> bool:
    scenario = SCENARIOS["long"]
    whole, starts, transfers, _ = measure(pipeline, scenario)
    first, half = starts[0] / whole, starts[(len(starts) - 1) // 2] / whole
    of_link = scenario.limit(sum(scenario.sizes)) / whole
    cells = f"{whole:.1f} | {first:.2f} | {half:.2f} | {of_link:.2f} | {transfers}"
    print(f"| {name} | {cells} |", flush=True)
    return first <= FIRST and half <= HALF and of_link >= OF_LINK and transfers <= TRANSFERS


def fills_the_link(name: str, pipeline: Pipeline) -> bool:
    scenario = SCENARIOS["long"]
    whole, _, transfers, _ = measure(pipeline, scenario)
    of_link = scenario.limit(sum(scenario.sizes)) / whole
    print(f"| {name} | {whole:.1f} | | | {of_link:.2f} | {transfers} |", flush=True)
    return of_link >= OF_LINK_APART and transfers <= TRANSFERS


def overlaps(name: str, pipeline: Pipeline) -> bool:
    size = sum(EVEN.sizes)
    either = EVEN.limit(size)
    whole = measure(pipeline, EVEN, either / len(EVEN.sizes), f"{size // 10 // MB + 1}MB").whole
    print(f"| {name} | {whole:.1f} | {whole / either:.2f} |", flush=True)
    return whole <= OVERLAP * either


def main() -> int:
    pipelines: dict[str, Pipeline] = {"Snakemake, 1 core": partial(snakemake, cores=1)}
    if shutil.which("nextflow"):
        pipelines["Nextflow"] = nextflow
    else:
        print("Nextflow is not measured, as it is not on the PATH.")
    print("| Through | Seconds | First job at | Half of them at | Share of limit | Transfers |")
    print("|---|---|---|---|---|---|")
    met = [starts_early("Snakemake, 2 cores", partial(snakemake, cores=2))]
    met += (starts_early(name, pipeline) for name, pipeline in pipelines.items())
    if "Nextflow" in pipelines:
        met.append(fills_the_link("Nextflow, no folder", partial(nextflow, outdir=None)))
    print("\n| Under a limit, through | Seconds | Times either |\n|---|---|---|")
    met += (overlaps(name, pipeline) for name, pipeline in pipelines.items())
    return 0 if all(met) else 1


if __name__ == "__main__":
    sys.exit(main())
