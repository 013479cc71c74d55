"""The work of the Nextflow modules that no public command does. All is on one output folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import msgspec

from adaptiseq_wf import pipeline
from adaptiseq_wf.inputs.lists import read_request
from adaptiseq_wf.integrations.snakemake.outcome import Outcome, with_work
from adaptiseq_wf.integrations.snakemake.settings import as_fastq
from adaptiseq_wf.model.errors import Cause, InputError
from adaptiseq_wf.model.events import Listener
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Delivery, Failure, Result
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.report.samplesheet import ReadFiles, all_reads
from adaptiseq_wf.store.output_reader import STATE


async def resolve(settings: Settings, listener: Listener, *, resume: bool) -> None:
    from adaptiseq_wf.integrations.snakemake.cover import cover

    if settings.dry_run or settings.metadata:
        raise InputError("dry_run and metadata are settings of the command, not of the pipeline")
    kept = Path(settings.output, STATE, "answers.json")
    await cover(read_request(settings.input), kept, as_fastq(settings), listener, reuse=resume)


def reads(runs: list[Run], settings: Settings, *, merged: bool) -> dict[str, Any]:
    """The reads that are ready, and the runs that wait for conversion."""
    folder = Path(settings.output).absolute()
    delivered = pipeline.in_place(folder, runs, settings)
    downloaded = pipeline.in_place(folder, runs, settings, converted=False)
    chosen = {id: one for id, one in delivered.items() if bool(one.parts) == merged}
    ready = [_item(one, chosen[one.id], folder) for one in all_reads(runs, chosen)]
    return {"ready": ready, "to_convert": sorted(downloaded.keys() - delivered.keys())}


def _item(reads: ReadFiles, delivery: Delivery, folder: Path) -> dict[str, Any]:
    """Nextflow hashes `meta`, so it holds nothing that depends on the rest of the request."""
    # Among further read files, the first two need not be the mates.
    mates = [] if reads.other else [name for name in (reads.first, reads.second) if name]
    unpaired = [reads.unpaired] if mates and reads.unpaired else []
    other = sorted(file.name for file in delivery.files if file.name not in mates + unpaired)
    meta: dict[str, Any] = {"id": reads.id, "single_end": len(mates) == 1}
    for level in ("experiment", "sample", "study"):
        meta[level] = ";".join(sorted({getattr(run, level) for run in reads.runs}))
    files = {"reads": mates, "unpaired": unpaired, "other": other}
    paths = {kind: [str(folder / name) for name in names] for kind, names in files.items()}
    return {"meta": meta, **paths}


def report(
    runs: list[Run], downloads: Sequence[Path], settings: Settings, listener: Listener
) -> Result:
    """Write report.html. `downloads` hold the results of the download tasks."""
    from adaptiseq_wf.report.page import report_html

    folder = Path(settings.output)
    status = pipeline.status(folder)
    unfinished = [
        Failure(run.id, Cause.NOT_DOWNLOADED, "its job did not finish")
        for run in status.partial + status.waiting
    ]
    state = Result(
        output=status.output,
        runs=runs,
        delivered=status.done,
        failed=status.failed + unfinished,
    )
    work = []
    for path in downloads:
        job = msgspec.json.decode(path.read_bytes(), type=Result)
        work.append(Outcome(path.stat().st_mtime - job.seconds, job))
    result = with_work(state, work)
    pipeline.write_document(folder, "report.html", report_html(result), listener)
    return result
