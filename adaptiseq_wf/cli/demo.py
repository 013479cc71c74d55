"""`demo`: the real workflow against a stand-in archive on this machine."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import click

from adaptiseq_wf.cli.streams import say
from adaptiseq_wf.integrations.snakemake import snakefile
from adaptiseq_wf.model.errors import InputError, writing

_FOLDER = Path("demo")
_HEADING = (
    "# Written by `adaptiseq-wf demo`. These accessions exist only in its stand-in archive.\n"
)
# The stand-in builds its .sra files with the last two.
_SRA_TOOLS = ("fasterq-dump", "vdb-validate", "latf-load", "kar")


@click.command()
def command() -> int:
    """Run the Snakemake workflow on made-up reads, with no network."""
    from adaptiseq_wf.testing import Archive

    config = _FOLDER / "config.yaml"
    ours = config.is_file() and config.read_bytes().startswith(_HEADING.encode())
    if not ours and any(_FOLDER.glob("*")):
        raise InputError(f"{_FOLDER.absolute()} holds other files; run the demo somewhere else")

    with Archive() as archive:
        archive.add_run("SRR0000001", "paired", 2_000_000, project="PRJNA000001")
        archive.add_run("SRR0000002", "three", 1_000_000, project="PRJNA000001")
        archive.add_run("ERR0000003", "single", 1_000_000)
        archive.add_run("DRR0000004", "paired")
        archive.add_series("GSE0001", {"GSM0001": [archive.add_run("SRR0000005", "single")]})
        archive.add_run("CRR000006", "paired")
        accessions = {
            "PRJNA000001": "a project, with a paired run and one of three files",
            "ERR0000003": "ENA",
            "DRR0000004": "DDBJ",
            "GSE0001": "a GEO series",
            "CRR000006": "GSA",
        }
        if all(map(shutil.which, _SRA_TOOLS)):
            archive.add_run("SRR0000007", "paired", ena="absent")
            accessions["SRR0000007"] = "only at NCBI, so converted from .sra"
        else:
            say("sra-tools is not installed, so the demo has no run to convert from .sra.")
        listed = "".join(f"  - {accession} # {what}\n" for accession, what in accessions.items())
        with writing(config):
            _FOLDER.mkdir(exist_ok=True)
            # The stand-in has other ports each time, so earlier answers lead nowhere.
            config.write_text(f"{_HEADING}accessions:\n{listed}outdir: .\nresolve_again: true\n")

        say(f"Running Snakemake on {config}, against a stand-in archive on this machine.")
        own = {name: value for name, value in os.environ.items() if not name.startswith("ASEQ_")}
        snakemake = [sys.executable, "-m", "snakemake", "--snakefile", snakefile(), "--cores", "2"]
        status = subprocess.call(
            [*snakemake, "--configfile", config.name, "--quiet", "rules", "host"],
            cwd=_FOLDER,
            env=own | archive.environ | {"no_proxy": "127.0.0.1", "NCBI_API_KEY": ""},
        )
    if status:
        return 1
    say(f"The reads are made up. They are in {_FOLDER}/fastq; open {_FOLDER}/report.html.")
    return 0
