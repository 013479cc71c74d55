"""`init`: a small pipeline that imports the workflow."""

import os
import shlex
from pathlib import Path

import click
from msgspec.structs import replace

from adaptiseq_wf.cli import show, summary
from adaptiseq_wf.cli.fetch import request_of
from adaptiseq_wf.cli.options import SettingsCommand, not_a_dash
from adaptiseq_wf.cli.streams import say
from adaptiseq_wf.integrations.snakemake import WORKFLOW
from adaptiseq_wf.model.errors import InputError, writing
from adaptiseq_wf.model.settings import ARCHIVES, Settings

_SHEET = "samples.csv"
_FILES = ("Snakefile", "config.yaml", _SHEET)


@click.command(
    "init",
    cls=SettingsCommand,
    takes=("input", "column", "where", "database", "meta_jobs", "retry_wait", ARCHIVES),
    common=("input", "where"),
    examples=[
        ("init my-pipeline", "With a sheet of two small runs"),
        ("init my-pipeline -i GSE142485", "With a sheet of the samples of a series"),
    ],
)
@click.argument(
    "folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path), callback=not_a_dash
)
def command(settings: Settings, folder: Path) -> int:
    """Write a small Snakemake pipeline into DIR, to build on."""
    if taken := [name for name in _FILES if os.path.lexists(folder / name)]:
        raise InputError(f"{folder} already has a {' and a '.join(taken)}; choose another folder")
    files = {name: (WORKFLOW / "template" / name).read_bytes() for name in _FILES}
    advice = "List samples in"
    if settings.input or settings.where:
        settings = replace(settings, samples=None)  # a config file may name another sheet
        result = show.described(request_of(settings), settings)
        if not result.ok:
            summary.show_failures(result.failed, most=None)
            say("Nothing was written. For a sheet of the other runs, use show --csv.")
            return 1
        files[_SHEET], advice = show.sheet_of(result, settings), "Check the names in"
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (folder / name).write_bytes(content)
    say(
        f"Wrote a pipeline that counts reads. {advice} {folder / _SHEET}, then:",
        f"  cd {shlex.quote(str(folder))} && snakemake --cores 2",
    )
    return 0
