"""Time, memory and open files of resolving and fetching, as the list grows.

python -m bench.scale [RUNS ...]        # 10000 and 100000 unless given; needs Linux

It fails if the command takes more memory than it should.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from adaptiseq_wf.testing import Archive

ORDINARY_MB, LONG_LIST_MB = 150, 400
ORDINARY_RUNS, LONG_LIST_RUNS = 10_000, 100_000
CASES = {
    "resolve": ("resolve", "-o", "resolved"),
    "first fetch": ("-o", "out"),
    "nothing to do": ("-o", "out"),
}


def measure(archive: Archive, folder: Path, runs: int, case: str, *args: str) -> bool:
    """Print a row, and say whether the memory was within its limit."""
    archive.requests.clear()
    command = ["adaptiseq-wf", *args, "-i", "list.txt", "-g", "-Q"]
    environ = os.environ | archive.environ | {"no_proxy": "127.0.0.1"}
    began, descriptors, peak = time.monotonic(), 0, 0.0
    child = subprocess.Popen(command, cwd=folder, env=environ)
    while not (ended := os.wait4(child.pid, os.WNOHANG))[0]:
        # ru_maxrss would start from the size of this process, which holds the archive.
        with suppress(OSError, IndexError):
            process = Path("/proc", str(child.pid))
            descriptors = max(descriptors, len(list((process / "fd").iterdir())))
            peak = int((process / "status").read_text().split("VmHWM:")[1].split()[0]) / 1024
        time.sleep(0.1)
    _, child.returncode, usage = ended
    if child.returncode:
        raise SystemExit(f"{case} failed")
    print(
        f"| {runs:,} | {case} | {time.monotonic() - began:.0f} "
        f"| {usage.ru_utime + usage.ru_stime:.0f} | {peak:.0f} | {descriptors} "
        f"| {len(archive.lookups)} |",
        flush=True,
    )
    return peak < (ORDINARY_MB if runs <= ORDINARY_RUNS else LONG_LIST_MB) or runs > LONG_LIST_RUNS


def within_limits(count: int, layout: str, size: int, cases: dict[str, tuple[str, ...]]) -> bool:
    with Archive() as archive, tempfile.TemporaryDirectory() as scratch:
        runs = [archive.add_run(f"SRR{n:07}", layout, size) for n in range(1, count + 1)]
        Path(scratch, "list.txt").write_text("\n".join(run.accession for run in runs))
        rows = [measure(archive, Path(scratch), count, case, *args) for case, args in cases.items()]
    return all(rows)


def main() -> None:
    print("| Runs | Case | Seconds | CPU seconds | MB | Open files | Look-ups |")
    print("|---|---|---|---|---|---|---|")
    fine = within_limits(12, "paired", 50_000_000, {"files of 50 MB": CASES["first fetch"]})
    for count in map(int, sys.argv[1:] or (ORDINARY_RUNS, LONG_LIST_RUNS)):
        fine &= within_limits(count, "single", 300, CASES)
    if not fine:
        raise SystemExit(f"over {ORDINARY_MB} MB, or {LONG_LIST_MB} MB for a long list")


main()
