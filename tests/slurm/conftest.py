"""Snakemake on a real Slurm. These tests are collected only within .ci/slurm/sandbox.sh."""

import os
import re
import shutil
import subprocess
from typing import NamedTuple

import pytest
import yaml

collect_ignore_glob = [] if os.environ.get("ADAPTISEQ_WF_SLURM") == "1" else ["test_*.py"]

# sra-tools get few variables from us, so the partition is looked for in their ancestors.
SPY = r"""#!/bin/sh
case "$*" in *--version*|-V) ;; *)
    process=$PPID
    while [ -z "$partition" ] && [ "$process" -gt 1 ]; do
        partition=$(tr '\0' '\n' < /proc/$process/environ | sed -n 's/^SLURM_JOB_PARTITION=//p')
        process=$(sed -n 's/^PPid:\s*//p' /proc/$process/status)
    done
    echo "${{partition:-login}}" >> '{notes}'
esac
exec '{program}' "$@"
"""


class Job(NamedTuple):
    rule: str
    partition: str
    cpus: int
    minutes: int
    state: str


class Site:
    """A project's folder on the cluster, and what Slurm's accounts say of its jobs."""

    def __init__(self, folder, archive):
        self.folder, self._process = folder / "project", None
        self.folder.mkdir()
        self._conversions, self._output = folder / "conversions", folder / "output"
        self._conversions.touch()
        (folder / "bin").mkdir()
        for name in filter(shutil.which, ("fastq-dump", "fasterq-dump")):
            spy = folder / "bin" / name
            spy.write_text(SPY.format(notes=self._conversions, program=shutil.which(name)))
            spy.chmod(0o755)
        self.environ = archive.environ | {
            "ASEQ_RETRY_WAIT": "0.02",
            "NCBI_API_KEY": "made-up",  # which allows more look-ups a second
            "XDG_CACHE_HOME": str(folder / "xdg"),
            "PATH": f"{folder / 'bin'}:{os.environ['PATH']}",
        }

    def ask_often(self):
        """By default, the plugin waits 40 s before it asks whether a job has ended."""
        profile = self.folder / "profiles/default/config.yaml"
        profile.parent.mkdir(parents=True)
        profile.write_text(
            "slurm-init-seconds-before-status-checks: 2\nseconds-between-status-checks: 2\n"
        )

    def start(self, *args, partition="compute", **config):
        """Start the pipeline that `init` writes, with this config."""
        subprocess.run(["adaptiseq-wf", "init", self.folder], check=True)
        self.ask_often()
        reads = {"outdir": "results/reads", **config}
        (self.folder / "config.yaml").write_text(yaml.safe_dump({"reads": reads}))
        defaults = ["runtime=5", "slurm_account=my-account", f"slurm_partition={partition}"]
        slurm = ["--executor", "slurm", "--jobs", "10", "--default-resources", *defaults]
        with self._output.open("w") as output:
            self._process = subprocess.Popen(
                ["snakemake", *map(str, args), *slurm],
                cwd=self.folder,
                env=os.environ | self.environ,
                stdout=output,
                stderr=subprocess.STDOUT,
            )

    @property
    def is_running(self):
        return self._process.poll() is None

    def finish(self):
        status, text = self._process.wait(), self._output.read_text()
        assert status == 0 and "Traceback" not in text

    def run(self, *args, **config):
        self.start(*args, **config)
        self.finish()

    def close(self):
        """Pytest shows what is printed here if the test has failed."""
        if self._process:
            self._process.kill()
            self._process.wait()
        for log in (
            *self._output.parent.glob("output"),
            *self.folder.glob(".snakemake/sl*/**/*.log"),
        ):
            print(f"== {log}\n{log.read_text()}")
        print(*self.jobs(), sep="\n")

    def jobs(self, rule=None):
        """In the order of submission."""
        fields = "WorkDir,SubmitLine,Partition,ReqCPUS,TimelimitRaw,State"
        ask = ["sacct", "--allocations", "--noheader", "--parsable2", "--starttime", "now-1days"]
        table = subprocess.check_output([*ask, "--delimiter=\t", "--format", fields], text=True)
        found = []
        for line in table.splitlines():
            folder, submitted, partition, cpus, minutes, state = line.split("\t")
            if folder == str(self.folder):
                name = re.search(r"slurm_logs/rule_(?:reads_)?(\w+)", submitted)[1]
                found.append(Job(name, partition, int(cpus), int(minutes), state))
        return [job for job in found if rule in (None, job.rule)]

    @property
    def partitions(self):
        return {(job.rule, job.partition) for job in self.jobs()}

    @property
    def converted_in(self):
        """The partitions in which sra-tools ran. `login` stands for none."""
        return set(self._conversions.read_text().split())

    @property
    def counts(self):
        lines = (self.folder / "results/read-counts.tsv").read_text().splitlines()
        return {name: int(count) for name, count in map(str.split, lines)}


@pytest.fixture
def site(archive, tmp_path):
    site = Site(tmp_path, archive)
    yield site
    site.close()
