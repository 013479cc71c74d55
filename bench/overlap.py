"""Whether the user's step runs beside the downloads under --max-disk.

    python -m bench.overlap [--shares X ...]     # the limit, as a share of the project

The downloads are timed alone first. The step, a sleep, then takes as long in all as they did.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time

from adaptiseq_wf.testing import Archive, Link

LIMIT = 1.3
RUNS, MATE = 30, 5_000_000
LINK = Link(round_trip=0.05, handshake=0.1, connection_rate=1e6, total_rate=10e6)
LOOP = """
import sys, time, adaptiseq_wf
for _ in adaptiseq_wf.iter_reads("SRP000001", max_disk=sys.argv[1]):
    time.sleep(float(sys.argv[2]))
"""
COMMAND = (sys.executable, "-m", "adaptiseq_wf", "-i", "SRP000001", "-g", "-Q")


def seconds(archive: Archive, *command: str) -> float:
    with tempfile.TemporaryDirectory() as folder:
        began = time.monotonic()
        subprocess.run(command, cwd=folder, env=os.environ | archive.environ, check=True)
        return time.monotonic() - began


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m bench.overlap", description=__doc__)
    parser.add_argument("--shares", type=float, nargs="+", default=[0.1, 0.5])
    shares, worst = parser.parse_args().shares, 0.0
    with Archive(LINK) as archive:
        runs = [archive.add_run(f"SRR{n:07}", size=MATE, ncbi="absent") for n in range(1, RUNS + 1)]
        size = sum(file.listed[0] for run in runs for file in run.files)
        alone = seconds(archive, *COMMAND)
        print(f"{RUNS} runs, {size / 1e6:.0f} MB; the downloads alone take {alone:.1f} s\n")
        print("| Through | Limit | Seconds | Times either |\n|---|---|---|---|")
        for share in shares:
            limit, pause = f"{share * size / 1e6:.0f}MB", str(alone / RUNS)
            ways = {
                "--exec": (*COMMAND, "--max-disk", limit, "--exec", f"sleep {pause}"),
                "iter_reads": (sys.executable, "-c", LOOP, limit, pause),
            }
            for way, command in ways.items():
                taken = seconds(archive, *command)
                print(f"| {way} | {limit} | {taken:.1f} | {taken / alone:.2f} |", flush=True)
                worst = max(worst, taken / alone)
    return int(worst > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
