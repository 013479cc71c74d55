"""How well a Nextflow pipeline's own tasks overlap its downloads, on a shaped local archive.

    python -m bench.early_nextflow

First on default settings, with tasks that take no time: when do they start? Then with a limit of a
tenth of the project's size, and tasks that take as long as the downloads. It needs `nextflow`.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from adaptiseq_wf.model.settings import MB
from adaptiseq_wf.testing import Archive
from adaptiseq_wf.testing.reads import OFFLINE
from bench.early import EVEN, FIRST, HALF, OF_LINK, OVERLAP, TRANSFERS
from bench.scenarios import SCENARIOS, Scenario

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
    WORK(FASTQ_DOWNLOAD_ADAPTISEQ(channel.fromList(params.runs), 'out', params.settings).reads)
    if (params.settings) {
        FASTQ_RELEASE_ADAPTISEQ(WORK.out)
    }
}
""".replace("SUBWORKFLOWS", str(SUBWORKFLOWS))


def run(scenario: Scenario, seconds: float = 0, **settings: str) -> tuple[float, list[float], int]:
    """The seconds of the whole, the second at which each task started, and the most transfers."""
    with Archive(scenario.link, tls=True) as archive, tempfile.TemporaryDirectory() as scratch:
        folder, runs = Path(scratch), [f"SRR{n:07}" for n in range(1, len(scenario.sizes) + 1)]
        for accession, size in zip(runs, scenario.sizes, strict=True):
            archive.add_run(accession, "single", size).files[0].md5  # noqa: B018 (not on the clock)
        params = {"runs": runs, "seconds": seconds, "settings": settings}
        (folder / "params.json").write_text(json.dumps(params))
        (folder / "main.nf").write_text(PIPELINE)
        # The tasks only sleep, and must not keep the download or a release from a CPU.
        (folder / "nextflow.config").write_text("executor.cpus = 3" if seconds else "")
        (folder / "offline.mkfg").write_text(OFFLINE)  # for sra-tools, asked for its version
        offline = {"NXF_OFFLINE": "true", "NCBI_SETTINGS": str(folder / "offline.mkfg")}
        began = time.time()
        done = subprocess.run(
            ["nextflow", "run", "main.nf", "-params-file", "params.json"],
            cwd=folder,
            env=os.environ | archive.environ | offline | {"no_proxy": "127.0.0.1"},
            capture_output=True,
        )
        whole = time.time() - began
        if done.returncode:
            sys.exit(done.stdout[-3000:].decode())
        starts = sorted(float(path.read_text()) - began for path in folder.glob("work/*/*/started"))
        return whole, starts, archive.peak


def starts_early() -> bool:
    scenario = SCENARIOS["long"]
    whole, starts, transfers = run(scenario)
    first, half = starts[0] / whole, starts[(len(starts) - 1) // 2] / whole
    of_link = scenario.limit(sum(scenario.sizes)) / whole
    print("| Seconds | First task at | Half of them at | Share of limit | Transfers |")
    print("|---|---|---|---|---|")
    print(f"| {whole:.0f} | {first:.2f} | {half:.2f} | {of_link:.2f} | {transfers} |", flush=True)
    return first <= FIRST and half <= HALF and of_link >= OF_LINK and transfers <= TRANSFERS


def overlaps() -> bool:
    size = sum(EVEN.sizes)
    either = EVEN.limit(size)
    whole, _, _ = run(EVEN, either / len(EVEN.sizes), max_disk=f"{size // 10 // MB + 1}MB")
    print(f"\nWith the release step: {whole:.0f} s, {whole / either:.2f} times either.")
    return whole <= OVERLAP * either


def main() -> int:
    if not shutil.which("nextflow"):
        print("Not measured: nextflow is not on the PATH.")
        return 0
    return 0 if all([starts_early(), overlaps()]) else 1


if __name__ == "__main__":
    sys.exit(main())
