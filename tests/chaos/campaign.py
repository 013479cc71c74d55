"""Make random requests against random faults, signals and damage, and check every step.

Trials take the seeds S, S+1 and so on, with some for locks among them. A seed fixes all but the
timing, so a replay of a violation that needs a narrow moment can take several tries. Its folder
is kept.
"""

import argparse
import itertools
import json
import os
import shutil
import sys
import tempfile
import time
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.util import Finalize
from pathlib import Path

from launcher import Launcher
from lock_script import LockScript
from plants import PLANTS, plant_in_copy
from request_script import RequestScript
from script import ALL_THEMES, REQUESTS, seeds_from, theme_of
from trial import play

import adaptiseq_wf

SOURCE = Path(adaptiseq_wf.__file__).parents[1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100, help="with --plant, the most to try")
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    parser.add_argument("--replay", type=int, nargs="+", metavar="SEED", help="just these seeds")
    parser.add_argument("--theme", nargs="+", choices=sorted(ALL_THEMES), help="skip other seeds")
    # One more than there are CPUs, since trials also wait for retries and for each other.
    parser.add_argument("--workers", type=int, default=os.cpu_count() + 1, help="trials at once")
    parser.add_argument(
        "--plant",
        nargs="+",
        choices=PLANTS,
        metavar="FAULT",
        help=f"succeed only if these are caught in a copy of the package: {', '.join(PLANTS)}",
    )
    parser.add_argument("--drawn", action="store_true", help="only list the settings of the trials")
    options = parser.parse_args()
    if options.drawn:
        return print(json.dumps(drawn(options)))
    if not all(map(shutil.which, ("wget", "fastq-dump", "latf-load"))):
        parser.error("wget and sra-tools are needed")
    if options.plant:
        return int(sum(not hunt(name, options) for name in options.plant) > 0)
    return int(campaign(options) > 0)


def seeds_of(themes, options):
    seeds = (seed for seed in seeds_from(options.seed) if theme_of(seed) in themes)
    return list(itertools.islice(seeds, options.trials))


def drawn(options):
    """The values of each setting in the last requests, which nothing disturbs."""
    values = defaultdict(set)
    for seed in seeds_of(options.theme or ALL_THEMES, options):
        if (theme := theme_of(seed)) in (*REQUESTS, "locks"):
            script = LockScript(seed) if theme == "locks" else RequestScript(seed, theme)
            for name, value in script.steps[-1].settings.items():
                values[name].add(value)
    return {name: sorted(values[name]) for name in sorted(values)}


def campaign(options):
    """Returns the number of trials with a violation."""
    themes = set(options.theme or ALL_THEMES)
    if not (options.replay or options.theme or shutil.which("nextflow")):
        print("Nextflow is not installed, so its seeds are skipped")
        themes.remove("nextflow")
    seeds = options.replay or seeds_of(themes, options)
    scratch = Path(tempfile.mkdtemp(prefix="chaos-"))
    began, counts, violations = time.monotonic(), Counter(), 0
    workers = min(options.workers, len(seeds))
    with ProcessPoolExecutor(workers, initializer=start_worker) as pool:
        results = pool.map(work, seeds, itertools.repeat(scratch))
        for done, (seed, (more, violation)) in enumerate(zip(seeds, results, strict=True), 1):
            counts += more
            if violation:
                violations += 1
                counts["violations", violation[0]] += 1
                describe(seed, *violation)
                print(f"  files: {scratch / str(seed)}; replay: --replay {seed}")
            if done % 50 == 0:
                print(f"{done} trials so far", flush=True)
    groups = defaultdict(list)
    for (group, name), count in sorted(counts.items()):
        groups[group].append(f"{name} {count}")
    for group, items in groups.items():
        print(f"{group}: {', '.join(items)}")
    cpu = sum(os.times()[:4]) / len(seeds)
    print(f"{time.monotonic() - began:.0f} s; {cpu:.1f} CPU-seconds a trial")
    print(f"{len(seeds)} trials, {violations} violations")
    if not violations:
        scratch.rmdir()
    return violations


def hunt(name, options):
    """Whether the planted fault is caught, by a violation of the kind that it should cause."""
    plant = PLANTS[name]
    with tempfile.TemporaryDirectory(prefix="chaos-") as scratch:
        plant_in_copy(plant, SOURCE, Path(scratch))
        launchers = Launcher(scratch), Launcher(scratch)
        try:
            for tried, seed in enumerate(seeds_of([plant.theme], options), 1):
                _, violation = play(seed, launchers, Path(scratch, str(seed)))
                if violation and violation[0] in plant.signs:
                    print(f"{name}: caught in trial {tried}, seed {seed}:", *violation[:2])
                    return True
        finally:
            for launcher in launchers:
                launcher.close()
    print(f"{name}: missed in {options.trials} trials")
    return False


def describe(seed, kind, details, story):
    print(f"seed {seed}: {kind}: {details}", *story, sep="\n  ", flush=True)


def start_worker():
    global launchers
    launchers = Launcher(SOURCE), Launcher(SOURCE)  # the second is for a command at the same time
    for launcher in launchers:
        Finalize(None, launcher.close, exitpriority=0)  # waiting for it brings its CPU time to us


def work(seed, scratch):
    return play(seed, launchers, scratch / str(seed))


if __name__ == "__main__":
    sys.exit(main())
