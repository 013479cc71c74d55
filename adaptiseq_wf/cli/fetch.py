"""fetch, and the steps that it is made of."""

from collections.abc import Callable, Coroutine
from pathlib import Path
from typing import Any

import click

from adaptiseq_wf.cli import signals, summary
from adaptiseq_wf.cli.choice import chosen_runs, manifest_option
from adaptiseq_wf.cli.options import SettingsCommand
from adaptiseq_wf.cli.progress import progress
from adaptiseq_wf.cli.streams import answer_json, say
from adaptiseq_wf.inputs.request import whole_request
from adaptiseq_wf.model.accessions import Request
from adaptiseq_wf.model.events import Listener
from adaptiseq_wf.model.results import Result
from adaptiseq_wf.model.settings import (
    ARCHIVES,
    CONTROLLER,
    REPORTING,
    SPEED,
    TRANSPORT,
    WHAT,
    WHERE,
    Settings,
)
from adaptiseq_wf.pipeline import steps
from adaptiseq_wf.pipeline.fetch import fetch_request, resolve_request

EVERY_GROUP = (WHAT, WHERE, SPEED, TRANSPORT, CONTROLLER, ARCHIVES, REPORTING)
_EVERY_STEP = ("output", "quiet", "json", "allow_failures")
ON_DISK = (
    *_EVERY_STEP,
    *("cache", "link", "skip_md5", "include_technical", "first_reads", "threads"),
)

_batch_option = click.option(
    "--batch", "batches", metavar="ID", multiple=True, help="Only this batch; repeatable."
)
_run_option = click.option(
    "--run", "accessions", metavar="ID", multiple=True, help="Only this run; repeatable."
)


@click.command(
    cls=SettingsCommand,
    takes=EVERY_GROUP,
    common=(
        *("input", "output", "gzip", "samples", "where", "merge", "dry_run"),
        *("first_reads", "max_disk", "exec"),
    ),
    examples=[
        ("SRR7706354 ERR2534072 -g -o reads", "Two runs, as .fastq.gz"),
        ("list.txt -g -o reads --dry-run", "How much a list comes to, and whether it fits"),
        ("PRJNA475187 -e sa -o reads", "A project, with the runs of each sample merged"),
        ("GSE142485 --where tissue=liver -g -o reads", "Only some samples of a series"),
        ("--samples samples.csv -e name -o reads", "Your sheet of samples, under your names"),
        ("list.txt -g -o reads --cache /data/cache -s 50", "Through a cache, at most 50 MB/s"),
    ],
)
def fetch(settings: Settings) -> int:
    """Look up, download, verify, convert and merge (the default)."""
    request = request_of(settings)
    return run_step(
        lambda listen: fetch_request(request, settings, listen, with_rows=settings.json),
        settings,
        settings.metadata,
    )


@click.command(
    cls=SettingsCommand,
    takes=(
        *(WHAT, ARCHIVES, REPORTING, "output", "cache", "batch_runs", "batch_gb"),
        *("meta_jobs", "retry_wait", "protocol", "aspera"),
    ),
    common=("input", "output", "gzip", "samples", "where"),
    examples=[("resolve list.txt -g -o reads", "Write reads/manifest.tsv, for .fastq.gz")],
)
def resolve(settings: Settings) -> int:
    """Look accessions up and write manifest.tsv; download no reads."""
    request = request_of(settings)
    return run_step(
        lambda listen: resolve_request(request, settings, listen, with_rows=settings.json),
        settings,
        resolving=True,
    )


@click.command(
    cls=SettingsCommand,
    takes=(*ON_DISK, "database", SPEED, TRANSPORT, CONTROLLER, ARCHIVES, REPORTING),
    common=("output", "cache", "database", "jobs", "speed", "dry_run", "quiet"),
    examples=[
        ("download -o reads", "Everything in reads/manifest.tsv"),
        ("download --manifest plan/manifest.tsv -o reads --run SRR7706354", "One run of a plan"),
    ],
)
@manifest_option
@_batch_option
@_run_option
def download(settings: Settings, **choice: Any) -> int:
    """Download and verify a manifest's files; look nothing up."""
    runs = chosen_runs(Path(settings.output), **choice)
    if settings.database == "sra" and not settings.quiet and any(r.source == "ena" for r in runs):
        say("Note: the manifest lists ENA's files. To use NCBI alone, resolve with -d sra first.")
    return run_step(lambda listen: steps.download(runs, settings, listen), settings)


@click.command(
    cls=SettingsCommand,
    takes=(*ON_DISK, "scratch"),
    examples=[("convert -o reads -t 8 --scratch /tmp", "After resolve -g, and download")],
)
@manifest_option
@_batch_option
@_run_option
def convert(settings: Settings, **choice: Any) -> int:
    """Turn .sra and 10x BAM files into FASTQ."""
    runs = chosen_runs(Path(settings.output), **choice)
    if not (settings.quiet or any(run.convert for run in runs)):
        say("Note: no run here is to be converted. To turn .sra into FASTQ, resolve with -q first.")
    return run_step(lambda listen: steps.convert(runs, settings, listen), settings)


@click.command(
    cls=SettingsCommand,
    takes=(*ON_DISK, "merge"),
    examples=[("merge -o reads -e sa", "One file, or pair of files, for each sample")],
)
@manifest_option
def merge(settings: Settings, manifest: Path | None) -> int:
    """Merge delivered runs by experiment, sample, study or name."""
    if not settings.merge:
        raise click.UsageError("Say what to merge by: -e ex, -e sa, -e st or -e name.")
    runs = chosen_runs(Path(settings.output), manifest)
    return run_step(lambda listen: steps.merge(runs, settings, listen, manifest), settings)


def run_step(
    step: Callable[[Listener], Coroutine[Any, Any, Result]],
    settings: Settings,
    resolving: bool = False,
) -> int:
    """Run a step of the pipeline with its progress and closing summary; give the exit status."""
    with progress(settings.quiet, live=not settings.exec) as listener:
        result = signals.run(step(listener))
    if settings.json:
        answer_json(result, ok=result.ok)
    elif result.estimate:
        summary.show_estimate(result.estimate, settings)
    if settings.quiet:
        summary.show_changes(result.changes if settings.update_lock else ())
        summary.list_failures(result.failed)
    elif result.estimate:
        summary.show_changes(result.changes)
        summary.show_failures(result.failed, most=None)
    else:
        summary.show_result(result, resolving)
    return 0 if result.ok or settings.allow_failures else 1


def request_of(settings: Settings) -> Request:
    if not (settings.input or settings.samples):
        raise click.UsageError("Give an accession, or a file of them.")
    return whole_request(settings.input, settings)
