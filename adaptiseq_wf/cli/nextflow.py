"""What the Nextflow modules need besides the public commands. All work on one output folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from adaptiseq_wf.cli import signals
from adaptiseq_wf.cli.choice import chosen_runs, manifest_option
from adaptiseq_wf.cli.options import SettingsCommand
from adaptiseq_wf.cli.progress import progress
from adaptiseq_wf.cli.streams import answer_json
from adaptiseq_wf.cli.summary import list_failures
from adaptiseq_wf.integrations import nextflow
from adaptiseq_wf.model.settings import ARCHIVES, Settings
from adaptiseq_wf.pipeline.documents import open_folder, summarise
from adaptiseq_wf.pipeline.requests import add_descriptions


@click.group("nextflow")
def command() -> None:
    """Steps of the Nextflow modules."""


@command.command(
    cls=SettingsCommand,
    takes=("input", "output", "batch_runs", "batch_gb", "meta_jobs", ARCHIVES),
    examples=[("nextflow resolve -i list.txt -o results --resume", "Ask only about what is new")],
)
@click.option("--resume", is_flag=True, help="Keep the answers that the folder has already.")
@click.option(
    "--start",
    type=click.Path(path_type=Path),
    default=".",
    help="Where the relative paths in the sheet of samples begin.",
)
def resolve(settings: Settings, resume: bool, start: Path) -> None:
    """Resolve a request, and make the folder's tables and logs cover it alone."""
    with progress(settings.quiet) as listener:
        signals.run(nextflow.resolve(settings, listener, resume=resume, start=start))


@command.command(
    cls=SettingsCommand,
    takes=("output", "meta_jobs", ARCHIVES),
    examples=[("nextflow describe -o results --resume", "Ask only about new runs")],
)
@click.option("--resume", is_flag=True, help="Keep the answers that the folder has already.")
def describe(settings: Settings, resume: bool) -> None:
    """Add the sample attributes to metadata.tsv."""
    with progress(settings.quiet) as listener:
        folder = open_folder(Path(settings.output), listener)
        signals.run(add_descriptions(folder, settings, listener, again=not resume))


@command.command(
    cls=SettingsCommand,
    takes=("output",),
    examples=[("nextflow reads -o results --batch b0001", "What a download has delivered")],
)
@manifest_option
@click.option("--batch", "batches", multiple=True, help="Only this batch.")
@click.option("--run", "accessions", multiple=True, help="Only this run.")
@click.option("--merged", is_flag=True, help="List merge groups in place of runs.")
@click.option("--local", is_flag=True, help="List the user's own reads in place of runs.")
def reads(settings: Settings, merged: bool, local: bool, **choice: Any) -> None:
    """Print, as JSON, the reads that are ready and the runs that wait for conversion."""
    runs = [] if local else chosen_runs(Path(settings.output).absolute(), **choice)
    answer_json(nextflow.reads(runs, settings, merged=merged, local=local or merged))


@command.command(
    cls=SettingsCommand,
    takes=("output", "allow_failures"),
    examples=[("nextflow report -o results --download b0001.json", "After the last job")],
)
@click.option(
    "--download",
    "downloads",
    type=click.Path(exists=True, dir_okay=False, path_type=Path),
    multiple=True,
    help="What `download --json` printed; repeatable.",
)
def report(settings: Settings, downloads: Sequence[Path]) -> int:
    """Write report.html, and fail if anything asked for was not delivered."""
    runs = chosen_runs(Path(settings.output), None)
    with progress(settings.quiet) as listener:
        result = summarise(open_folder(Path(settings.output), listener), runs, downloads)
    list_failures(result.failed)
    return 0 if result.ok or settings.allow_failures else 1
