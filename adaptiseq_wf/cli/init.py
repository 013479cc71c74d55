"""`init`: a small pipeline that imports the workflow."""

import os
import shlex
from pathlib import Path

import click

from adaptiseq_wf.cli.options import not_a_dash
from adaptiseq_wf.cli.streams import say
from adaptiseq_wf.integrations.snakemake import WORKFLOW
from adaptiseq_wf.model.errors import InputError, writing

_FILES = ("Snakefile", "config.yaml", "samples.csv")


@click.command()
@click.argument(
    "folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path), callback=not_a_dash
)
def command(folder: Path) -> None:
    """Write a small Snakemake pipeline into DIR, to build on."""
    if taken := [name for name in _FILES if os.path.lexists(folder / name)]:
        raise InputError(f"{folder} already has a {' and a '.join(taken)}; choose another folder")
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for name in _FILES:
            (folder / name).write_bytes((WORKFLOW / "template" / name).read_bytes())
    say(
        f"Wrote a pipeline that counts reads. List samples in {folder / 'samples.csv'}, then:",
        f"  cd {shlex.quote(str(folder))} && snakemake --cores 2",
    )
