"""What the Nextflow modules need besides the public commands. All work on one output folder."""

from collections.abc import Callable, Coroutine, Sequence
from pathlib import Path
from typing import Any

import click
import msgspec

from adaptiseq_wf.cli import signals, summary
from adaptiseq_wf.cli.choice import chosen_runs
from adaptiseq_wf.cli.fetch import ON_DISK
from adaptiseq_wf.cli.options import SettingsCommand
from adaptiseq_wf.cli.progress import progress
from adaptiseq_wf.cli.streams import answer_json, say
from adaptiseq_wf.integrations.nextflow import releasing, steps
from adaptiseq_wf.integrations.nextflow.handover import Returned, Start
from adaptiseq_wf.integrations.nextflow.plan import TaskPlan
from adaptiseq_wf.integrations.nextflow.tables import Table, Tables
from adaptiseq_wf.model.events import Listener
from adaptiseq_wf.model.results import Result
from adaptiseq_wf.model.settings import ARCHIVES, CONTROLLER, SPEED, TRANSPORT, Settings
from adaptiseq_wf.pipeline.fetch import add_descriptions
from adaptiseq_wf.pipeline.folder.documents import open_folder, summarise
from adaptiseq_wf.system.drafts import write_dated

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_DOWNLOADING = (*ON_DISK, SPEED, TRANSPORT, CONTROLLER, ARCHIVES)
_feed_option = click.option(
    "--feed",
    type=click.Path(path_type=Path),
    default="feed",
    help="The folder that gets a table whenever runs have arrived.",
)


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
@click.option("--release-step", "release_steps", multiple=True, help="Its name; repeatable.")
@click.option("--task", default="", help="Skip the samples that were finished under this name.")
def resolve(
    settings: Settings, resume: bool, start: Path, release_steps: Sequence[str], task: str
) -> None:
    """Make the folder cover this request alone, and print the plan of its tasks as JSON."""
    with progress(settings.quiet) as listener:
        signals.run(steps.resolve(settings, listener, resume=resume, start=start))
        answer_json(steps.plan(settings, listener, Start(task, list(release_steps), resume)))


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
    takes=_DOWNLOADING,
    examples=[("nextflow download -o results --batch b0001 --feed feed", "One batch")],
)
@click.option("--batch", "batches", multiple=True, help="Only this batch; repeatable.")
@_feed_option
def download(settings: Settings, batches: Sequence[str], feed: Path) -> None:
    """Download runs, and write reads.json and result.json."""
    runs = chosen_runs(Path(settings.output), None, batches)
    _task(lambda listener: steps.download(runs, settings, listener, feed), settings)


@command.command(
    cls=SettingsCommand,
    takes=(*_DOWNLOADING, "scratch"),
    examples=[("nextflow deliver -o results --plan plan.json", "As much as has room")],
)
@click.option("--plan", type=_FILE, required=True, help="What resolve printed.")
@click.option("--stop", is_flag=True, help="Only log that there is no room for the rest.")
@_feed_option
def deliver(settings: Settings, plan: Path, stop: bool, feed: Path) -> None:
    """Download, convert and merge within max_disk, and write reads.json and result.json."""
    found = msgspec.json.decode(plan.read_bytes(), type=TaskPlan)
    if found.units:
        work = releasing.stop if stop else releasing.deliver
        _task(lambda listener: work(found, settings, listener, feed), settings)
    else:
        _task(lambda listener: steps.deliver_all(settings, listener, feed), settings)


@command.command(
    cls=SettingsCommand,
    takes=(*ON_DISK, "merge"),
    examples=[("nextflow merge -o results -e ex --group SRX4563689", "A group that is whole")],
)
@click.option("--group", default="", help="Only this group.")
def merge(settings: Settings, group: str) -> None:
    """Merge groups, and write reads.json and result.json."""
    _task(lambda listener: steps.merge(group, settings, listener), settings)


def _task(
    work: Callable[[Listener], Coroutine[Any, Any, tuple[Result, Table]]], settings: Settings
) -> None:
    with progress(settings.quiet) as listener:
        result, table = signals.run(work(listener))
    write_dated(Path("result.json"), msgspec.json.encode(result))
    write_dated(Path("reads.json"), msgspec.json.encode(table))
    summary.show_result(result)


@command.command(
    cls=SettingsCommand,
    takes=("output",),
    examples=[("nextflow reads -o results --run SRR7706354", "After its conversion")],
)
@click.option("--run", "accessions", multiple=True, help="Only this run.")
def reads(settings: Settings, accessions: Sequence[str]) -> None:
    """Print, as JSON, the reads that are ready and what can now be converted or merged."""
    answer_json(Tables(settings).of(chosen_runs(Path(settings.output), None, (), accessions)))


@command.command(
    cls=SettingsCommand,
    takes=("output",),
    examples=[("nextflow release -o results --unit SRR7706354 --item item.json", "After use")],
)
@click.option("--unit", "units", multiple=True, help="A sample, run or group; repeatable.")
@click.option("--item", type=_FILE, required=True, help="What reached the release step.")
def release(settings: Settings, units: Sequence[str], item: Path) -> None:
    """Delete reads that have been used, and print as JSON which are gone."""
    with progress(settings.quiet) as listener:
        returned = msgspec.json.decode(item.read_bytes(), type=Returned)
        holds = steps.open_holds(settings, listener)
        answer_json(releasing.release(units, returned, holds, settings))


@command.command(
    cls=SettingsCommand,
    takes=("output", "allow_failures"),
    examples=[("nextflow report -o results --download b0001.json", "After the last job")],
)
@click.option(
    "--download", "downloads", type=_FILE, multiple=True, help="A task's result.json; repeatable."
)
@click.option("--stopped", is_flag=True, help="Fail, since there was no room for some reads.")
@click.option("--verdict", type=click.Path(path_type=Path), help="Write the last lines here too.")
def report(
    settings: Settings, downloads: Sequence[Path], verdict: Path | None, stopped: bool
) -> int:
    """Write report.html, and fail if anything asked for was not delivered."""
    runs = chosen_runs(Path(settings.output), None)
    with progress(settings.quiet) as listener:
        folder = open_folder(Path(settings.output).absolute(), listener)
        result = summarise(folder, runs, downloads)
    ok, lines = steps.verdict(result, folder, settings, stopped=stopped)
    say(*lines)
    if verdict and lines:
        write_dated(verdict, "\n".join(lines).encode())
    return 0 if ok else 1
