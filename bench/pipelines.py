"""A pipeline with one step for each run, in Snakemake and in Nextflow, timed on a shaped link."""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from adaptiseq_wf.testing import Archive
from adaptiseq_wf.testing.reads import OFFLINE
from bench.scenarios import Scenario

SNAKEFILE = """
from adaptiseq_wf import snakefile

module reads:
    snakefile: snakefile()
    config: {config!r}

use rule * from reads as reads_*

rule all:
    default_target: True
    input: reads.complete, lambda w: expand("started/{{run}}", run=reads.runs())

rule only_reads:
    input: reads.complete

rule work:
    input: lambda w: reads.fastqs(w.run)
    output: "started/{{run}}"
    shell: "date +%s.%N > {{output}}; sleep {seconds}"
"""
SUBWORKFLOWS = Path(__file__).parents[1] / "workflow/nextflow/subworkflows"
PIPELINE = """
include { FASTQ_DOWNLOAD_ADAPTISEQ } from 'SUBWORKFLOWS/fastq_download_adaptiseq/main'
include { FASTQ_RELEASE_ADAPTISEQ  } from 'SUBWORKFLOWS/fastq_release_adaptiseq/main'

process WORK {
    maxForks 1

    input:
    tuple val(meta), path(reads)

    output:
    tuple val(meta), path('started')

    script:
    "date +%s.%N > started; sleep ${params.seconds}"
}

workflow {
    def runs = channel.fromList(params.runs)
    WORK(FASTQ_DOWNLOAD_ADAPTISEQ(runs, params.outdir, params.settings).reads)
    if (params.settings) {
        FASTQ_RELEASE_ADAPTISEQ(WORK.out)
    }
}
""".replace("SUBWORKFLOWS", str(SUBWORKFLOWS))

_FOUR_AT_ONCE = """
poolSize = 5
executor.cpus = 5
executor.queueSize = 5
process { withName: ADAPTISEQ_SAMPLE { maxForks = 4 } }
"""


class Work(NamedTuple):
    runs: list[str]
    seconds: float  # of the step, for each run
    max_disk: str  # with one, the step's result releases the reads


class Timing(NamedTuple):
    whole: float
    starts: list[float]  # of the steps, in order
    transfers: int  # the most at once
    connections: int


# It writes the pipeline into a folder, and gives the command and the pattern of the step's results.
Pipeline = Callable[[Path, Work], tuple[list[str], str]]


def snakemake(folder: Path, work: Work, cores: int, target: str = "all") -> tuple[list[str], str]:
    limit = {"max_disk": work.max_disk, "release_after": "started/{run}"} if work.max_disk else {}
    text = SNAKEFILE.format(config={"accessions": work.runs, **limit}, seconds=work.seconds)
    (folder / "Snakefile").write_text(text)
    return [sys.executable, "-m", "snakemake", target, "--cores", str(cores)], "started/*"


def nextflow(folder: Path, work: Work, outdir: str | None = "out") -> tuple[list[str], str]:
    settings = {"max_disk": work.max_disk} if work.max_disk else {}
    params = {"runs": work.runs, "seconds": work.seconds, "settings": settings, "outdir": outdir}
    (folder / "params.json").write_text(json.dumps(params))
    (folder / "main.nf").write_text(PIPELINE)
    # The tasks only sleep, and must not keep the download or a release from a CPU.
    config = "executor.cpus = 3" if work.seconds else ""
    # With no folder, four tasks download at once, as with four CPUs. One more is for the step.
    (folder / "nextflow.config").write_text(config if outdir else _FOUR_AT_ONCE)
    return ["nextflow", "run", "main.nf", "-params-file", "params.json"], "work/*/*/started"


def measure(
    pipeline: Pipeline, scenario: Scenario, seconds: float = 0, max_disk: str = ""
) -> Timing:
    with Archive(scenario.link, tls=True) as archive, tempfile.TemporaryDirectory() as scratch:
        folder, runs = Path(scratch), [f"SRR{n:07}" for n in range(1, len(scenario.sizes) + 1)]
        for accession, size in zip(runs, scenario.sizes, strict=True):
            archive.add_run(accession, "single", size).files[0].md5  # noqa: B018 (not on the clock)
        command, results = pipeline(folder, Work(runs, seconds, max_disk))
        (folder / "offline.mkfg").write_text(OFFLINE)  # for sra-tools, asked for its version
        offline = {"NXF_OFFLINE": "true", "NCBI_SETTINGS": str(folder / "offline.mkfg")}
        environ = os.environ | archive.environ | offline | {"no_proxy": "127.0.0.1"}
        began = time.time()
        done = subprocess.run(command, cwd=folder, env=environ, capture_output=True)
        whole = time.time() - began
        if done.returncode:
            sys.exit((done.stdout + done.stderr)[-3000:].decode(errors="replace"))
        starts = sorted(float(path.read_text()) - began for path in folder.glob(results))
        return Timing(whole, starts, archive.peak, archive.connections)
