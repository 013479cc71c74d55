"""What the Nextflow modules need besides the public commands.

Each step prints its answer as JSON. A file would be an output, which nf-core's template publishes.
"""

import json
import os
from collections.abc import Callable, Coroutine, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click
import msgspec
from msgspec.structs import replace

from adaptiseq_wf.cli import signals, summary
from adaptiseq_wf.cli.choice import chosen_runs
from adaptiseq_wf.cli.fetch import EVERY_GROUP, ON_DISK
from adaptiseq_wf.cli.options import SettingsCommand
from adaptiseq_wf.cli.progress import progress
from adaptiseq_wf.cli.streams import answer, say
from adaptiseq_wf.integrations.nextflow import module, releasing, steps
from adaptiseq_wf.integrations.nextflow.handover import Returned, Start
from adaptiseq_wf.integrations.nextflow.meta_columns import MetaColumns
from adaptiseq_wf.integrations.nextflow.no_folder import planning, unit
from adaptiseq_wf.integrations.nextflow.no_folder.locking import LockedRuns, new_lock
from adaptiseq_wf.integrations.nextflow.no_folder.messages import Memory, Order, Outcome, State
from adaptiseq_wf.integrations.nextflow.plan import TaskPlan
from adaptiseq_wf.integrations.nextflow.settings import require_lasting_lock, schema_text
from adaptiseq_wf.integrations.nextflow.tables import Table
from adaptiseq_wf.model.events import Listener
from adaptiseq_wf.model.results import Result
from adaptiseq_wf.model.settings import ARCHIVES, CONTROLLER, SPEED, TRANSPORT, Settings
from adaptiseq_wf.pipeline.folder.descriptions import add_descriptions
from adaptiseq_wf.pipeline.folder.documents import open_folder, summarise
from adaptiseq_wf.pipeline.resolve.resolution import Resolution
from adaptiseq_wf.store import logs
from adaptiseq_wf.system.drafts import write_dated

T = TypeVar("T")

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_PATH = click.Path(path_type=Path)
_DOWNLOADING = (*ON_DISK, SPEED, TRANSPORT, CONTROLLER, ARCHIVES)
_RESOLVING = ("input", "samples", "lock", "output", "batch_runs", "batch_gb", "meta_jobs", ARCHIVES)
_PLAN, _RESULTS = "plan", "results"  # in the feed's folder
_feed_option = click.option(
    "--feed", type=_PATH, default="feed", help="The folder through which the tasks of a run talk."
)
_resume_option = click.option("--resume", is_flag=True, help="Keep the folder's answers.")
_start_option = click.option(
    "--start", type=_PATH, default=".", help="Where the relative paths in a sheet begin."
)
_at_once_option = click.option(
    "--at-once", type=click.IntRange(1), default=1, help="The tasks that share a host."
)
_named_option = click.option("--named", type=_FILE, help="A sheet of each meta.id and accession.")
_meta_columns_option = click.option(
    "--meta-columns", default="", help="Columns of metadata.tsv for meta, with commas between."
)


@click.group("nextflow")
def command() -> None:
    """Steps of the Nextflow modules."""


def _step(takes: Sequence[str], example: str) -> Callable[[Callable[..., Any]], click.Command]:
    examples = [(f"nextflow {example}", "As its module calls it")]
    return command.command(cls=SettingsCommand, takes=takes, examples=examples)


def _read(path: Path, kind: type[T]) -> T:
    return msgspec.json.decode(path.read_bytes(), type=kind)


def _reply(value: object) -> None:
    """Later tasks read this, so no address in it may be masked, as it would be for a user."""
    print(json.dumps(msgspec.to_builtins(value)))


def _run(work: Callable[[Listener], Coroutine[Any, Any, T]], settings: Settings) -> T:
    with progress(settings.quiet) as listener:
        return signals.run(work(listener))


@command.command()
def schema() -> None:
    """Print nextflow_schema.json."""
    answer(*schema_text().splitlines(), fold=False)


@_step(EVERY_GROUP, "fetch --name liver -i SRR7706354 -o tables")
@click.option("--name", required=True, help="The sample's meta.id.")
@_at_once_option
def fetch(settings: Settings, name: str, at_once: int) -> int:
    """Fetch one sample into reads/, unpaired/ and other/, and print its meta."""
    result, meta = _run(lambda listener: module.fetch(name, settings, listener, at_once), settings)
    summary.show_result(result)
    _reply(meta)
    return 0 if result.ok else 1


# With a folder that all tasks share


@_step(_RESOLVING, "resolve -i list.txt -o results --resume")
@_resume_option
@_start_option
@_named_option
@_meta_columns_option
@_feed_option
@click.option("--release-step", "release_steps", multiple=True, help="Its name; repeatable.")
@click.option("--task", default="", help="Skip the samples that were finished under this name.")
def resolve(
    settings: Settings,
    resume: bool,
    start: Path,
    named: Path | None,
    meta_columns: str,
    feed: Path,
    release_steps: Sequence[str],
    task: str,
) -> None:
    """Make the folder cover this request alone, and print the plan of its tasks."""
    require_lasting_lock(settings)
    request = steps.request_of(settings, start, named)
    wanted = MetaColumns.parse(meta_columns)
    with progress(settings.quiet) as listener:
        said = signals.run(steps.resolve(request, settings, listener, wanted, resume=resume))
        found = steps.plan(settings, listener, Start(task, list(release_steps), resume))
    found.warnings = said
    write_dated(feed / _PLAN, msgspec.json.encode(found))
    _reply(found)


@_step(("output", "meta_jobs", ARCHIVES), "describe -o results --resume")
@_resume_option
def describe(settings: Settings, resume: bool) -> None:
    """Add the sample attributes to metadata.tsv."""
    with progress(settings.quiet) as listener:
        folder = open_folder(Path(settings.output), listener)
        # For meta_columns, `resolve` has just asked.
        again = settings.update_lock or not resume
        again &= not MetaColumns.load(folder.state_dir).needs_attributes
        signals.run(add_descriptions(folder, settings, listener, again=again))


@_step(_DOWNLOADING, "download -o results --batch b0001 --feed feed")
@click.option("--batch", "batches", multiple=True, help="Only this batch; repeatable.")
@_feed_option
def download(settings: Settings, batches: Sequence[str], feed: Path) -> None:
    """Download runs, and print which are ready."""
    _task(lambda listener: steps.download(batches, settings, listener, feed), settings, feed)


@_step((*_DOWNLOADING, "scratch"), "deliver -o results --feed feed")
@click.option("--stop", is_flag=True, help="Only log that there is no room for the rest.")
@_feed_option
def deliver(settings: Settings, stop: bool, feed: Path) -> None:
    """Download, convert and merge within max_disk, and print which runs are ready."""
    found = _read(feed / _PLAN, TaskPlan)
    if found.units:
        work = releasing.stop if stop else releasing.deliver
        _task(lambda listener: work(found, settings, listener, feed), settings, feed)
    else:
        _task(lambda listener: steps.deliver_all(settings, listener, feed), settings, feed)


@_step((*ON_DISK, "merge"), "merge -o results -e ex --group SRX4563689")
@click.option("--group", default="", help="Only this group.")
def merge(settings: Settings, group: str) -> None:
    """Merge groups, and print which are ready."""
    _task(lambda listener: steps.merge(group, settings, listener), settings)


def _task(
    work: Callable[[Listener], Coroutine[Any, Any, tuple[Result, Table]]],
    settings: Settings,
    feed: Path | None = None,
) -> None:
    result, table = _run(work, settings)
    if feed:
        write_dated(feed / _RESULTS / f"{os.urandom(8).hex()}.json", msgspec.json.encode(result))
    summary.show_result(result)
    _reply(table)


@_step((*ON_DISK, "scratch"), "convert -o results --run SRR7706354")
@click.option("--run", required=True, help="The run.")
def convert(settings: Settings, run: str) -> None:
    """Convert a run, and print whether it is ready or can now be merged."""
    _task(lambda listener: steps.convert(run, settings, listener), settings)


@_step(("output",), "release -o results --unit SRR7706354 --item item.json")
@click.option("--unit", "units", multiple=True, help="A sample, run or group; repeatable.")
@click.option("--item", type=_FILE, required=True, help="What reached the release step.")
def release(settings: Settings, units: Sequence[str], item: Path) -> None:
    """Delete reads that have been used, and print which are gone."""
    with progress(settings.quiet) as listener:
        _reply(releasing.release(units, _read(item, Returned), settings, listener))


@_step(("output", "allow_failures"), "report -o results --feed feed")
@_feed_option
@click.option("--stopped", is_flag=True, help="There was no room for some reads.")
def report(settings: Settings, feed: Path, stopped: bool) -> None:
    """Write report.html and the lock, and print whether all that was asked for was delivered."""
    runs = chosen_runs(Path(settings.output), None)
    with progress(settings.quiet) as listener:
        folder = open_folder(Path(settings.output).absolute(), listener)
        result = summarise(folder, runs, (feed / _RESULTS).glob("*.json"))
    verdict = steps.verdict(result, str(folder.root / logs.FAIL), settings, stopped=stopped)
    _tell(replace(verdict, notes=steps.lock_delivered(folder, settings)))


def _tell(verdict: steps.Verdict) -> None:
    say(*verdict.lines)
    _reply(verdict)


# With no such folder


@_step(_RESOLVING, "plan -i list.txt -o plan --state state.json")
@_start_option
@_named_option
@_meta_columns_option
@click.option("--state", type=_FILE, help="What the last start's plan held.")
@click.option("--memory", type=_FILE, help="Its orders, and what their tasks delivered.")
@click.option("--repeat", type=_FILE, multiple=True, help="Outcomes since then, one on a line.")
@click.option("--stub", is_flag=True, help="Look nothing up.")
def plan(
    settings: Settings,
    start: Path,
    named: Path | None,
    meta_columns: str,
    state: Path | None,
    memory: Path | None,
    repeat: Sequence[Path],
    stub: bool,
) -> None:
    """Look the request up, and print an order for each run or merge group."""
    request = steps.request_of(settings, start, named)
    earlier = _read(state, State) if state else State()
    known, decoder = _read(memory, Memory) if memory else Memory(), msgspec.json.Decoder(Outcome)
    outcomes = [one for path in repeat for one in decoder.decode_lines(path.read_bytes())]
    wanted = MetaColumns.parse(meta_columns)
    _reply(
        planning.stub(request, settings, wanted)
        if stub
        else _run(
            lambda say: planning.plan(request, settings, say, earlier, known, outcomes, wanted),
            settings,
        )
    )


@_step((*_DOWNLOADING, "scratch"), "sample -o work --order order.json --at-once 4")
@click.option("--order", type=_FILE, required=True, help="One of those that plan printed.")
@_at_once_option
def sample(settings: Settings, order: Path, at_once: int) -> None:
    """Fetch one run or merge group into this folder, and print the outcome."""
    given, locked = _read(order, Order), LockedRuns.read(order.with_name(".settings.yaml"))
    outcome = _run(
        lambda listener: unit.fetch(given, locked, settings, listener, at_once), settings
    )
    summary.show_result(outcome.result)
    _reply(outcome)


@_step(("output", "merge", "allow_failures"), "tables -o work --state state.json --outcomes all")
@click.option("--state", type=_FILE, required=True, help="What the plan held.")
@click.option("--outcomes", type=_FILE, required=True, help="A line for each task.")
@click.option("--for", "target", default="", help="The pipeline that the samplesheet is for.")
def tables(settings: Settings, state: Path, outcomes: Path, target: str) -> None:
    """Write the logs, the tables and the report, and print whether all was delivered."""
    from adaptiseq_wf.integrations.nextflow.no_folder.summary import Located, write_documents

    tasks = msgspec.json.Decoder(Located).decode_lines(outcomes.read_bytes())
    with progress(settings.quiet) as listener:
        result, notes = write_documents(_read(state, State), tasks, target, settings, listener)
    _tell(replace(steps.verdict(result, logs.FAIL, settings), notes=notes))


@_step(("lock",), "lock --lock staged/reads.lock.tsv --memory memory.json --outcomes all")
@click.option("--memory", type=_FILE, required=True, help="What the plan held.")
@click.option("--outcomes", type=_FILE, required=True, help="A line for each task.")
def lock(settings: Settings, memory: Path, outcomes: Path) -> None:
    """Print the lock, with what the tasks delivered."""
    from adaptiseq_wf.integrations.nextflow.no_folder.summary import Located, result_of

    tasks = msgspec.json.Decoder(Located).decode_lines(outcomes.read_bytes())
    found = msgspec.json.decode(_read(memory, Memory).resolution, type=Resolution)
    _reply(new_lock(found, result_of(found, [task.outcome for task in tasks], settings), settings))
