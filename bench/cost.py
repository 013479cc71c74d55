"""What a download costs where the link is faster than we are: wasted bytes, CPU and memory."""

import argparse
import os
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from adaptiseq_wf.model.settings import MB
from adaptiseq_wf.testing import Link
from bench.race import OURS, Timing, race
from bench.scenarios import Scenario

FAST = Scenario(
    "600 MB", [400 * MB, 150 * MB, 50 * MB], Link(round_trip=0.005, total_rate=400 * MB)
)
UNSHAPED = Scenario("8 files, 4 GB", [500 * MB] * 8, Link())
BARE = [sys.executable, str(Path(__file__).with_name("bare.py"))]
MOST_WASTE, MOST_CPU, MOST_RECEIVER_CPU, MOST_MEMORY = 0.03, 1.15, 0.8, 150


@contextmanager
def spinning(count: int) -> Iterator[None]:
    hogs = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for hog in hogs:
            hog.kill()
            hog.wait()


def run(scenario: Scenario, command: list[str]) -> Timing:
    timing = race(scenario, command, timeout=600)
    if not timing.delivered:
        sys.exit(f"{command[0]} did not deliver every file")
    return timing


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.cost", description=__doc__)
    parser.add_argument("--repeat", type=int, default=3, help="runs of each kind")
    runs, ours = range(parser.parse_args().repeat), OURS.split()
    print("| What | Each run | Result | At most |\n|---|---|---|---|")
    timings = []
    for machine, hogs in (("an idle", 0), ("a busy", 2 * (os.cpu_count() or 1))):
        with spinning(hogs):
            timings += (fast := [run(FAST, ours) for _ in runs])
        wastes = [timing.waste for timing in fast]
        show(
            f"Worst waste at 400 MB/s on {machine} machine", wastes, max(wastes), MOST_WASTE, ".1%"
        )
    pairs = [(run(UNSHAPED, ours), run(UNSHAPED, BARE)) for _ in runs]
    timings += [one for one, _ in pairs]
    costs = [one.cpu_per_gb for one, _ in pairs]
    show("Median CPU s/GB with no delay or cap", costs, median(costs), None, ".2f")
    ratios = [one.cpu_per_gb / bare.cpu_per_gb for one, bare in pairs]
    show("The same, over a bare blocking loop's", ratios, median(ratios), MOST_CPU, ".2f")
    costs = [one.receiver_cpu_per_gb for one, _ in pairs]
    show("Median CPU s/GB of the receiving thread", costs, median(costs), MOST_RECEIVER_CPU, ".2f")
    peaks = [timing.megabytes for timing in timings]
    show("Most memory in any of these, MB", [], max(peaks), MOST_MEMORY, ".0f")


def show(what: str, each: list[float], result: float, most: float | None, form: str) -> None:
    limit = "" if most is None else f"{most:{form}}" + ", missed" * (result > most)
    values = ", ".join(f"{value:{form}}" for value in each)
    print(f"| {what} | {values} | {result:{form}} | {limit} |", flush=True)


if __name__ == "__main__":
    main()
