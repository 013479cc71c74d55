"""What one job of a workflow costs, as the request around it grows.

    python -m bench.jobs [RUNS ...]        # 1000 and 10000 unless given

A folder holds that many runs. Then one more sample, of two runs, is fetched, merged and used.
The figures are the CPU seconds of each job. Nextflow's tasks are started as its modules do it.
"""

import json
import os
import re
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from adaptiseq_wf.testing import Archive

LIMIT = 1.3  # times the cost in the smallest request
SNAKEMAKE = ("snakemake", "--configfile", "config.json", "--cores", "1", "--scheduler", "greedy")
SNAKEFILE = """
from adaptiseq_wf import snakefile

module reads:
    snakefile: snakefile()
    config: config

use rule * from reads as reads_*

rule use:
    input: lambda w: reads.fastqs(w.sample)
    output: touch("used/{sample}")
"""
# Snakemake starts each job through bash, which reads this first.
TIMER = """
unset BASH_ENV
trap '{ echo "job ${BASH_EXECUTION_STRING//$'"'\\\\n'"'/ }"; times; } >> times.txt' EXIT
"""
JOBS = {
    "download": r"step download|wrapper\.py",
    "merge": "step merge",
    "fetch, under release_after": "step fetch",
}

Costs = dict[str, float]


class Project:
    def __init__(self, archive: Archive, folder: Path) -> None:
        self.folder, self.environ = folder, os.environ | archive.environ
        folder.mkdir()

    def run(self, *words: str, **environ: str) -> tuple[float, str]:
        """Its CPU seconds, and what it printed."""
        before = _cpu_of_children()
        done = subprocess.run(
            words, cwd=self.folder, env=self.environ | environ, capture_output=True, text=True
        )
        if done.returncode:
            sys.exit(done.stderr[-3000:])
        return _cpu_of_children() - before, done.stdout


def _cpu_of_children() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def snakemake(project: Project) -> Costs:
    (project.folder / "Snakefile").write_text(SNAKEFILE)
    (project.folder / "timer.sh").write_text(TIMER)

    def start(target: str, *accessions: str, **config: object) -> None:
        config |= {"accessions": ["PRJNA1", *accessions], "batch_runs": 10**6}
        (project.folder / "config.json").write_text(json.dumps(config))
        (project.folder / "times.txt").write_text("")
        project.run(*SNAKEMAKE, target, BASH_ENV="./timer.sh")

    def costs() -> Costs:
        found = {}
        for text in (project.folder / "times.txt").read_text().split("job ")[1:]:
            seconds = sum(60 * int(m) + float(s) for m, s in re.findall(r"(\d+)m([\d.]+)s", text))
            found |= {
                f"Snakemake: {j}": seconds for j, sign in JOBS.items() if re.search(sign, text)
            }
        return found

    start("reads_download_all")
    start("used/SAMN01", "SAMN01", merge="sa")
    found = costs()
    # On a cluster, Snakemake reads the Snakefile again for each job.
    job = ("--mode", "subprocess", "--target-jobs", "use:sample=SAMN01", "--allowed-rules", "use")
    found["Snakemake: any job's start on a cluster"] = project.run(*SNAKEMAKE, *job, "--force")[0]
    start("used/SAMN02", "SAMN02", release_after="used/{sample}", max_disk="10GB")
    return costs() | found


def nextflow(project: Project) -> Costs:
    def step(*words: str) -> tuple[float, str]:
        return project.run("adaptiseq-wf", "nextflow", *words, "-o", "out", "--config", "own.yaml")

    (project.folder / "own.yaml").write_text("merge: sa\nbatch_runs: 1000000\n")
    step("resolve", "-i", "PRJNA1")
    step("download")
    step("resolve", "-i", "PRJNA1", "-i", "SAMN01", "--resume")
    rows = [line.split("\t") for line in (project.folder / "out/manifest.tsv").open()]
    run, batch = rows[-1][0], rows[-1][rows[0].index("batch")]
    (project.folder / "item.json").write_text(
        '{"start": "", "step": "", "names": [], "encoded": "", "paths": []}'
    )
    steps = {
        "download": ("download", "--batch", batch),
        "convert": ("convert", "--run", run),
        "merge": ("merge", "--group", "SAMN01"),
        "release": ("release", "--unit", "SAMN01", "--item", "item.json"),
    }
    return {f"Nextflow: {name}": step(*words)[0] for name, words in steps.items()}


def measure(count: int, root: Path) -> Costs:
    with Archive() as archive:
        for number in range(1, count + 1):
            archive.add_run(f"SRR1{number:06}", "single", 300, project="PRJNA1")
        for number in range(4):
            sample = f"SAMN0{1 + number // 2}"
            archive.add_run(f"SRR900000{number}", "single", 300, project="PRJNA2", sample=sample)
        return snakemake(Project(archive, root / "a")) | nextflow(Project(archive, root / "b"))


def main() -> int:
    counts, columns = [*map(int, sys.argv[1:] or (1000, 10_000))], []
    for count in counts:
        with tempfile.TemporaryDirectory() as folder:
            columns.append(measure(count, Path(folder)))
    print("| Job |", " | ".join(f"{count:,} runs" for count in counts), "| Ratio |")
    print("|---" * (len(counts) + 2) + "|")
    ratios = {job: columns[-1][job] / cost for job, cost in columns[0].items()}
    for job, ratio in ratios.items():
        print(f"| {job} |", " | ".join(f"{one[job]:.2f}" for one in columns), f"| {ratio:.2f} |")
    return 0 if max(ratios.values()) <= LIMIT else 1


if __name__ == "__main__":
    sys.exit(main())
