"""Downloaders side by side on a shaped local archive. Prints a Markdown table."""

import argparse
import shlex
import shutil

from bench.race import OURS, race
from bench.scenarios import SCENARIOS

ARIA2 = (
    "aria2c --quiet --no-conf --file-allocation=none --max-tries=20 --retry-wait=1 "
    "--ca-certificate={ca} -i urls.txt -d out"
)
CLIENTS = {
    "ours": OURS,
    "ours, 32 fixed": f"{OURS} --no-adaptive",
    "ours, 8 fixed": f"{OURS} --no-adaptive --max-conns-per-host 8",
    "aria2 8x4": f"{ARIA2} -j8 -x4 -s4 -k4M",
    "aria2 2x16": f"{ARIA2} -j2 -x16 -s16 -k4M",
}
USUAL = ["ours", "aria2 8x4"]


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("scenarios", nargs="*", help=f"of {', '.join(SCENARIOS)}; default: all")
    parser.add_argument(
        "--client",
        action="append",
        help=f"one of {list(CLIENTS)}, or a command that reads list.txt and fills out/; repeatable",
    )
    parser.add_argument("--timeout", type=float, default=600, help="seconds for each client")
    parser.add_argument("--repeat", type=int, default=1, help="show the median of so many runs")
    args = parser.parse_args()
    if unknown := set(args.scenarios) - set(SCENARIOS):
        parser.error(f"no such scenario: {', '.join(sorted(unknown))}")
    commands = {name: shlex.split(CLIENTS.get(name, name)) for name in args.client or USUAL}
    for name, (program, *_) in list(commands.items()):
        if not shutil.which(program):
            print(f"{name} is left out: {program} is not installed.")
            del commands[name]
    if shutil.which("adaptiseq") and not args.client:
        print("adaptiSeq is left out: its options cannot point it at a local archive.")
    print(
        "| Scenario | Client | Seconds | Share of limit | Our goal | Waste | Refusals | CPU s/GB |"
    )
    print("|---|---|---|---|---|---|---|---|")
    for scenario in args.scenarios or SCENARIOS:
        for name, command in commands.items():
            case = SCENARIOS[scenario]
            timings = [race(case, command, args.timeout) for _ in range(args.repeat)]
            timing = sorted(timings, key=lambda one: one.of_limit)[(args.repeat - 1) // 2]
            missed = ", missed" * (round(timing.of_limit, 2) < case.goal)
            goal = f"{case.goal:.2f}{missed}" if name == "ours" else ""
            print(
                f"| {scenario}: {case.about} | {name} | {timing.seconds:.1f} "
                f"| {timing.of_limit:.2f} | {goal} | {timing.waste:.1%} | {timing.refusals} "
                f"| {timing.cpu_per_gb:.1f} |",
                flush=True,
            )


main()
