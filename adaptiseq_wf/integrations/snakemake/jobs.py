"""The work of the workflow's own rules. Each step is one job."""

import time
from collections.abc import Awaitable, Collection, Iterable
from pathlib import Path

from msgspec.structs import replace

from adaptiseq_wf import pipeline
from adaptiseq_wf.inputs.lists import read_request
from adaptiseq_wf.inputs.manifest_tsv import manifest_text
from adaptiseq_wf.integrations.snakemake import answers
from adaptiseq_wf.integrations.snakemake.cover import cover
from adaptiseq_wf.integrations.snakemake.job_description import JobDescription
from adaptiseq_wf.integrations.snakemake.outcome import (
    fates,
    read_outcome,
    with_work,
    write_outcome,
)
from adaptiseq_wf.integrations.snakemake.outdir import Outdir, stem
from adaptiseq_wf.integrations.snakemake.run_index import merge_groups
from adaptiseq_wf.integrations.snakemake.settings import WorkflowSettings
from adaptiseq_wf.model.errors import StorageError, writing
from adaptiseq_wf.model.events import Listener, Notice
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Delivery, Result
from adaptiseq_wf.system.drafts import replace_file


async def request(job: JobDescription, listener: Listener) -> Result:
    """Look up what is new, and make the folder cover just the present config."""
    settings = job.settings()
    outdir, manifest = Outdir(settings), Path(job.output["private"])

    def clear(runs: list[Run], incomplete: Collection[str]) -> None:
        with writing(outdir.files):
            outdir.files.mkdir(parents=True, exist_ok=True)
        # Links first: they are known for ours by the files that are about to be forgotten.
        held = pipeline.in_place(outdir.root, runs, settings).values()
        outdir.keep_only(_names(one for one in held if one.id not in incomplete))

    found = await cover(
        read_request(settings.accessions),
        outdir.answers,
        settings,
        listener,
        reuse=not settings.resolve_again,
        serial=int(manifest.stem),
        clear=clear,
    )
    for old in outdir.manifests.glob("*.tsv"):
        old.unlink()
    replace_file(manifest, manifest_text(found.runs).encode())
    return Result(output=settings.output, runs=found.runs, failed=found.failures)


async def convert(job: JobDescription, listener: Listener) -> Result:
    settings = job.settings(threads=job.threads)
    runs = [run for run in _runs(settings) if run.accession == job.wildcards["run"]]
    return await deliver(job, pipeline.convert(runs, settings, listener), settings, listener)


async def merge(job: JobDescription, listener: Listener) -> Result:
    settings = job.settings(threads=job.threads)
    runs = merge_groups(_runs(settings), settings)[job.wildcards["group"]]
    return await deliver(job, pipeline.merge(runs, settings, listener), settings, listener)


async def deliver(
    job: JobDescription, work: Awaitable[Result], settings: WorkflowSettings, listener: Listener
) -> Result:
    """Do `work`, and free the names of its files for the jobs that link them."""
    outdir, started = Outdir(settings), time.time()
    outdir.unlink_dangling()
    result = await work

    def notify(text: str) -> None:
        result.notices.append(text)
        listener(Notice(text))

    # Also the names of what failed: Snakemake would delete a user's file that lay there.
    # Only a conversion or merge has names that are not known beforehand.
    ids = fates(result).keys() - {run.accession for run in result.runs if not run.convert}
    names = {file.name for run in result.runs for file in run.files} | _names(result.delivered)
    names.update(path.name for path in outdir.fastq.glob("*") if stem(path.name) in ids)
    outdir.make_way(sorted(names), notify)
    write_outcome(job.output["outcome"], started, result)
    return result


async def publish(job: JobDescription, listener: Listener) -> Result:
    """Link what a batch has delivered, so that it shows long before the last one ends."""
    settings = job.settings()
    runs = [run for run in _runs(settings) if run.batch == job.wildcards["batch"]]
    return _linked(runs, replace(settings, merge=None), listener)


async def summary(job: JobDescription, listener: Listener) -> Result:
    from adaptiseq_wf.report.page import report_html
    from adaptiseq_wf.report.samplesheet import samplesheet_text

    settings = job.settings()
    outdir = Outdir(settings)
    result = _linked(_runs(settings), settings, listener)
    result.failed = sorted(outdir.failures(), key=lambda failure: failure.id)
    accounted = fates(result)
    if lost := [run.accession for run in result.runs if run.accession not in accounted]:
        raise StorageError(f"files of {lost[0]} changed while Snakemake ran; run it again")

    work = (outdir.attempts / str(outdir.last_attempt())).glob("*/*/outcome.json")
    result = with_work(result, map(read_outcome, work))
    delivered = {delivery.id: delivery for delivery in result.delivered}
    sheet = samplesheet_text(result.runs, delivered, outdir.fastq)
    pipeline.write_document(outdir.root, "samplesheet.csv", sheet.encode(), listener)
    pipeline.write_document(outdir.root, "report.html", report_html(result), listener)
    return result


def _runs(settings: WorkflowSettings) -> list[Run]:
    return answers.read_answers(Outdir(settings).answers).runs


def _names(deliveries: Iterable[Delivery]) -> set[str]:
    return {file.name for delivery in deliveries for file in delivery.files}


def _linked(runs: list[Run], settings: WorkflowSettings, listener: Listener) -> Result:
    outdir = Outdir(settings)
    delivered = list(pipeline.in_place(outdir.root, runs, settings).values())
    outdir.link(sorted(_names(delivered)), lambda text: listener(Notice(text)))
    return Result(output=str(outdir.root.absolute()), runs=runs, delivered=delivered)
