"""Commands that only our rules and wrappers call."""

import sys
from collections.abc import Callable, Coroutine
from importlib import import_module
from pathlib import Path
from typing import Any

import click
import msgspec
from msgspec.structs import replace

from adaptiseq_wf.cli import signals, summary
from adaptiseq_wf.cli.progress import progress
from adaptiseq_wf.cli.streams import answer, copied_to, say
from adaptiseq_wf.integrations.snakemake.settings import WorkflowSettings, schema_text
from adaptiseq_wf.model.events import Listener
from adaptiseq_wf.model.results import Result
from adaptiseq_wf.report.findings import headline

# A job imports only the module of its own step.
_STEPS = {
    **dict.fromkeys(("resolve", "describe", "download", "convert", "merge", "deliver"), "jobs"),
    **dict.fromkeys(("transfer", "fetch", "release"), "limited_jobs"),
    **dict.fromkeys(("summary", "verdict"), "closing"),
}


@click.group()
def command() -> None:
    """What the workflow's rules call. Not for use by hand."""


@command.command()
def schema() -> None:
    """Print the schema of the workflow's config."""
    answer(*schema_text().splitlines())


@command.command()
@click.argument("name", type=click.Choice(list(_STEPS)))
@click.argument("settings_file", type=click.Path(exists=True, path_type=Path))
@click.argument("paths", nargs=-1)
@click.option("--threads", type=int)
@click.option("--log")
def step(
    name: str, settings_file: Path, paths: list[str], threads: int | None, log: str | None
) -> int:
    """Run a job of one of the workflow's rules."""
    settings = msgspec.json.decode(settings_file.read_bytes(), type=WorkflowSettings)
    if threads is not None:
        settings = replace(settings, threads=max(1, threads))
    work = getattr(import_module(f"adaptiseq_wf.integrations.snakemake.{_STEPS[name]}"), name)
    with copied_to(log):
        result = _run(lambda listener: work(settings, listener, *paths))
        if name in ("summary", "deliver"):
            summary.show_result(result)
        elif name in ("download", "convert", "merge", "transfer", "fetch"):
            # The reasons come with the job that a failure blocks, or else with the summary.
            say(headline(result))
            summary.show_transfer(result)
    return int(name in ("deliver", "verdict") and not result.ok)


@command.command()
@click.argument("wrapper", type=click.Choice(["resolve", "download", "run"]))
@click.pass_context
def job(ctx: click.Context, wrapper: str) -> int:
    """Run the job of a wrapper, which standard input describes."""
    from adaptiseq_wf.integrations.snakemake import wrappers  # which imports the queue

    job = msgspec.json.decode(sys.stdin.buffer.read(), type=wrappers.JobDescription)
    if ours := job.params.get("workflow"):
        given = {"settings_file": Path(ours["settings"]), "paths": job.outputs[:1], "log": job.log}
        return int(ctx.invoke(step, name=wrapper, **given))
    with copied_to(job.log):
        result = _run(lambda listener: getattr(wrappers, wrapper)(job, listener))
        summary.show_result(result, resolving=wrapper == "resolve")
    return 0 if result.ok or (wrapper != "run" and job.allows_failures()) else 1


def _run(work: Callable[[Listener], Coroutine[Any, Any, Result]]) -> Result:
    with progress(quiet=False, live=False) as listener:
        return signals.run(work(listener))
