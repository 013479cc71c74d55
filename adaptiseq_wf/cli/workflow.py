"""Commands that only our rules and wrappers call."""

import sys
from contextlib import ExitStack, redirect_stderr
from pathlib import Path

import click
import msgspec

from adaptiseq_wf.cli import signals, summary
from adaptiseq_wf.cli.progress import progress
from adaptiseq_wf.cli.streams import answer, say
from adaptiseq_wf.integrations.snakemake import jobs, wrappers
from adaptiseq_wf.integrations.snakemake.job_description import JobDescription
from adaptiseq_wf.model.errors import AdaptiseqError
from adaptiseq_wf.model.events import Event, Notice
from adaptiseq_wf.report.findings import headline

_STEPS = {
    "resolve": wrappers.resolve,
    "download": wrappers.download,
    "run": wrappers.run,
    "request": jobs.request,
    "convert": jobs.convert,
    "merge": jobs.merge,
    "publish": jobs.publish,
    "summary": jobs.summary,
}


@click.group()
def command() -> None:
    """What the workflow's rules call. Not for use by hand."""


@command.command()
def schema() -> None:
    """Print the schema of the workflow's config."""
    from adaptiseq_wf.integrations.snakemake.schema import schema_text

    answer(*schema_text().splitlines())


@command.command()
@click.argument("step", type=click.Choice(list(_STEPS)))
def job(step: str) -> int:
    """Run the Snakemake job that standard input describes."""
    job = msgspec.json.decode(sys.stdin.buffer.read(), type=JobDescription)
    notices = []
    with ExitStack() as stack:
        if job.log:
            stack.enter_context(redirect_stderr(stack.enter_context(Path(job.log).open("w"))))
        show = stack.enter_context(progress(quiet=False))

        def listener(event: Event) -> None:
            if isinstance(event, Notice):
                notices.append(event.text)
            show(event)

        try:
            result = signals.run(_STEPS[step](job, listener))
        except AdaptiseqError as error:
            if job.log:
                say(f"Error: {error}")
            raise
        verdict = summary.resolved(result) if step in ("resolve", "request") else headline(result)
        summary.show_result(result, verdict)

    # Few people open a job's log, so what they must know also goes to Snakemake's own output.
    if job.log:
        say(*(f"Note: {text}" for text in notices))
        if step == "summary":
            summary.show_result(result, verdict)
        else:
            summary.show_failures(result.failed)
    return 0 if result.ok or (step != "run" and job.allows_failures()) else 1
