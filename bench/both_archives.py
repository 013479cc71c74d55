"""-d any, beside each archive alone.

python -m bench.both_archives [SCENARIO ...] [--repeats N]     # needs sra-tools
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

from msgspec import Struct

from adaptiseq_wf.fastq import sratools
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.settings import MB
from adaptiseq_wf.testing import Archive, Link
from bench.scenarios import HEALTHY

PROJECT = "PRJNA1"


class Scenario(Struct, frozen=True):
    about: str
    megabytes: list[int]  # of each paired run at ENA
    ena: Link
    ncbi: Link | None  # None: it shares ENA's
    alone: tuple[str, ...] = ("ena", "sra")


def at(megabytes: float) -> Link:
    return replace(HEALTHY, total_rate=megabytes * MB)


SCENARIOS = {
    "slow": Scenario("ENA 1 MB/s, NCBI 100", [20, 10, 10, 4, 4, 4, 4, 4], at(1), HEALTHY, ("sra",)),
    "healthy": Scenario("100 MB/s each", [80] * 12 + [20] * 24, HEALTHY, HEALTHY, ("ena",)),
    "even": Scenario("15 MB/s each", [20] * 12 + [4] * 12, at(15), at(15)),
    "shared": Scenario("15 MB/s for both", [20] * 12 + [4] * 12, at(15), None),
}


def fill(archive: Archive, scenario: Scenario) -> dict[str, int]:
    """Runs of one size share an .sra file's content, since it takes long to make."""
    made: dict[int, bytes] = {}
    sizes = {}
    for number, megabytes in enumerate(scenario.megabytes, 1):
        id, size = f"SRR{number:07}", megabytes * MB // 2
        if megabytes not in made:
            made[megabytes] = archive.add_run(f"DRR{number:07}", size=size, study="DRP2").sra.data
        run = archive.add_run(id, size=size, project=PROJECT, sra=made[megabytes])
        listed = {file: file.listed for file in (*run.files, run.sra, run.lite)}  # before the clock
        sizes |= {file.name: listed[file][0] for file in run.files}
    return sizes


def fetch(archive: Archive, database: str, names: set[str]) -> tuple[float, int]:
    """Seconds, and the runs that NCBI was quicker with."""
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "adaptiseq_wf", "-Qg", "-i", PROJECT, "-d", database]
        began = time.monotonic()
        subprocess.run([*command, "-o", out], env=os.environ | archive.environ, check=True)
        seconds = time.monotonic() - began
        if {path.name for path in Path(out).glob("SRR*")} != names:
            raise SystemExit(f"-d {database} left other files than ENA's")
        return seconds, Path(out, "success.log").read_text().count(Flag.NCBI_FOR_SPEED)


def row(name: str, repeats: int) -> str:
    scenario = SCENARIOS[name]
    with Archive(scenario.ena) as archive:
        if scenario.ncbi:
            archive.set_link("ncbi-files", scenario.ncbi)
        sizes = fill(archive, scenario)
        results = {
            database: [fetch(archive, database, set(sizes)) for _ in range(repeats)]
            for database in (*scenario.alone, "any")
        }
    seconds = {key: statistics.median(s for s, _ in runs) for key, runs in results.items()}
    limit = sum(sizes.values()) / (scenario.ena.total_rate or 1)
    cells = [f"{seconds[key]:.1f}" if key in seconds else "" for key in ("ena", "sra", "any")]
    better = min(seconds[key] for key in scenario.alone)
    taken = statistics.median_low(count for _, count in results["any"])
    return (
        f"| {name}: {scenario.about} | {limit:.1f} | {' | '.join(cells)} "
        f"| {seconds['any'] / limit:.2f} | {seconds['any'] / better:.2f} "
        f"| {taken} of {len(scenario.megabytes)} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.both_archives", description=__doc__)
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    parser.add_argument("--repeats", type=int, default=1)
    args = parser.parse_args()
    if unknown := set(args.scenarios) - SCENARIOS.keys():
        parser.error(f"no such scenario: {', '.join(sorted(unknown))}")
    if advice := sratools.missing("latf-load", "kar", "fastq-dump"):
        raise SystemExit(advice)
    print(
        "| Scenario | ENA's limit, s | -d ena | -d sra | -d any | Of ENA's limit "
        "| Of the better | Runs from NCBI |\n|---|---|---|---|---|---|---|---|"
    )
    with tempfile.TemporaryDirectory() as home:
        os.environ.update(sratools.environment(Path(home)))
        for name in args.scenarios or SCENARIOS:
            print(row(name, args.repeats), flush=True)


if __name__ == "__main__":
    main()
