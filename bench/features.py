"""The processor time of every feature, as the request grows.

    python -m bench.features [RUNS ...] [--only STEP ...]    # 1000 and 10000 unless given

It fails if a step grows faster than the request, or costs too much beside a plain fetch.
The figures are CPU seconds, children included. From a step with --exec we take off what its
commands cost when bash runs them with nothing around it, so our own shell counts as ours.
"""

import argparse
import os
import resource
import shlex
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path

from adaptiseq_wf.testing import Archive

GROWTH = 1.2  # Ten times the runs may cost twelve times the CPU.
TIMES_A_FETCH = 3
PROJECT = "PRJNA1"
RUNS_A_SAMPLE = 2

SNAKEFILE = f"""
from adaptiseq_wf import snakefile

module reads:
    snakefile: snakefile()
    config: {{"accessions": ["{PROJECT}"]}}

use rule * from reads as reads_*

rule all:
    default_target: True
    input: reads.complete
"""
LOOP = f"""
import sys
from adaptiseq_wf import iter_reads

for sample in iter_reads("{PROJECT}", output=sys.argv[1], max_disk=(sys.argv[2:] or [None])[0]):
    assert sample.files
"""


@dataclass(frozen=True)
class Step:
    arguments: str  # of Python
    after: str = ""  # the step whose folder or lock it needs
    script: str = ""  # for --exec
    runs_a_command: int = 1

    @property
    def command(self) -> list[str]:
        script = ["--exec", self.script] if self.script else []
        return [sys.executable, *shlex.split(self.arguments), *script]


OURS = "-m adaptiseq_wf"
FETCH = f"{OURS} {PROJECT} -g -Q"
BY_NAME = f"{OURS} -g -Q -e name --samples"
LIMIT = "--max-disk 2MB"
SUCCEEDS, FAILS = "true {files}", "false {files}"
STEPS = {
    "fetch": Step(f"{FETCH} -o plain"),
    "rerun": Step(f"{FETCH} -o plain", "fetch"),
    "status": Step(f"{OURS} status -o plain", "fetch"),
    "verify": Step(f"{OURS} verify -o plain", "fetch"),
    "samplesheet": Step(f"{OURS} samplesheet -o plain --for rnaseq", "fetch"),
    "show": Step(f"{OURS} show {PROJECT}"),
    "merge": Step(f"{BY_NAME} old.csv -o plain", "fetch"),
    "rename": Step(f"{BY_NAME} new.csv -o plain", "merge"),
    "trial": Step(f"{FETCH} -o trial --first-reads 1"),
    "after-trial": Step(f"{FETCH} -o trial", "trial"),
    "exec": Step(f"{FETCH} -o exec", script=SUCCEEDS),
    "exec-fails": Step(f"{FETCH} -o fails", script=FAILS),
    "max-disk": Step(f"{FETCH} -o kept --max-disk 10GB"),
    "max-disk-exec": Step(f"{FETCH} -o released {LIMIT}", script=SUCCEEDS),
    "max-disk-exec-fails": Step(f"{FETCH} -o dropped {LIMIT}", script=FAILS),
    "max-disk-exec-merge": Step(f"{FETCH} -o merged {LIMIT} -e ex", "", SUCCEEDS, RUNS_A_SAMPLE),
    "iter-reads": Step("loop.py loop"),
    "iter-reads-max-disk": Step("loop.py limited-loop 2MB"),
    "lock": Step(f"{FETCH} -o locked --lock reads.lock.tsv"),
    "from-lock": Step(f"{FETCH} -o second --lock reads.lock.tsv", "lock"),
    "update-lock": Step(f"{FETCH} -o locked --lock reads.lock.tsv --update-lock", "lock"),
    "snakemake-dry-run": Step("-m snakemake --dry-run --cores 2"),
}


def with_earlier(names: Sequence[str]) -> list[str]:
    """These steps, the plain fetch and those that they need, in order."""
    wanted = {"fetch", *names}
    for name in reversed(STEPS):
        wanted.update([STEPS[name].after] * (name in wanted))
    return [name for name in STEPS if name in wanted]


def prepare(archive: Archive, folder: Path, count: int) -> None:
    runs = [f"SRR{number + 1:07}" for number in range(count)]
    for number, accession in enumerate(runs):
        sample = number // RUNS_A_SAMPLE + 1
        names = {"experiment": f"SRX{sample:06}", "sample": f"SRS{sample:06}", "project": PROJECT}
        for file in archive.add_run(accession, "single", 300, study="SRP000001", **names).files:
            file.md5  # noqa: B018 (made now, so that the first look-up does not wait for it)
    for sheet in ("old", "new"):
        rows = (f"{sheet}{number // RUNS_A_SAMPLE},{run}\n" for number, run in enumerate(runs))
        (folder / f"{sheet}.csv").write_text("sample,accession\n" + "".join(rows))
    (folder / "Snakefile").write_text(SNAKEFILE)
    (folder / "loop.py").write_text(LOOP)


def cost_of(work: Callable[[], object]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    work()
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


@cache
def cost_of_command(script: str, times: int = 300) -> float:
    command = [shutil.which("bash") or "bash", "-c", script]
    return cost_of(lambda: [subprocess.run(command, check=False) for _ in range(times)]) / times


def measure(name: str, archive: Archive, folder: Path, count: int) -> float:
    step, environ = STEPS[name], os.environ | archive.environ | {"no_proxy": "127.0.0.1"}

    def run() -> None:
        done = subprocess.run(step.command, cwd=folder, env=environ, capture_output=True)
        said = done.stderr.decode()
        # A request that ended early would be cheap, so each failure must be the command's.
        is_whole = step.script != FAILS or said.count("exit status 1") >= count
        if done.returncode != (step.script == FAILS) or not is_whole:
            sys.exit(f"{name} did not do its work:\n{said[-3000:]}")

    archive.requests.clear()
    commands = count / step.runs_a_command * cost_of_command(step.script) if step.script else 0
    return cost_of(run) - commands


def measure_all(names: Sequence[str], count: int) -> dict[str, float]:
    costs = {}
    with Archive() as archive, tempfile.TemporaryDirectory() as folder:
        prepare(archive, Path(folder), count)
        for name in names:
            costs[name] = measure(name, archive, Path(folder), count)
            print(f"{count:,} runs, {name}: {costs[name]:.1f}", file=sys.stderr, flush=True)
    return costs


def misses(costs: dict[int, dict[str, float]]) -> Iterator[str]:
    for count, steps in costs.items():
        for name, cost in steps.items():
            if cost > TIMES_A_FETCH * steps["fetch"]:
                yield f"{name} costs {cost / steps['fetch']:.1f} times a fetch of {count:,} runs"
    for few, many in pairwise(costs):
        for name, cost in costs[many].items():
            if (growth := cost / costs[few][name]) > GROWTH * many / few:
                yield f"{name} costs {growth:.1f} times as much for {many:,} runs as for {few:,}"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.features", description=__doc__)
    parser.add_argument("runs", nargs="*", type=int, default=[1000, 10_000])
    parser.add_argument("--only", nargs="+", choices=STEPS, default=[*STEPS], metavar="STEP")
    options = parser.parse_args()
    names = with_earlier(options.only)
    costs = {count: measure_all(names, count) for count in sorted(set(options.runs))}
    first, last = costs[min(costs)], costs[max(costs)]
    print("| Step |", *(f"{count:,} runs |" for count in costs), "Growth | Times a fetch |")
    print("|---" * (len(costs) + 3) + "|")
    for name in names:
        cells = (f"{steps[name]:.1f} |" for steps in costs.values())
        ratios = f"{last[name] / first[name]:.1f} | {last[name] / last['fetch']:.1f} |"
        print(f"| `{name}` |", *cells, ratios)
    sys.exit("\n".join(misses(costs)) or None)


if __name__ == "__main__":
    main()
