"""The samplesheet command."""

from collections import defaultdict
from pathlib import Path

import click
from click.shell_completion import CompletionItem

from adaptiseq_wf.cli.choice import chosen_runs, manifest_option
from adaptiseq_wf.cli.options import SettingsCommand
from adaptiseq_wf.cli.progress import progress
from adaptiseq_wf.cli.streams import answer_json, say
from adaptiseq_wf.model.samples import local_runs
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.pipeline.folder.documents import open_folder
from adaptiseq_wf.pipeline.folder.samplesheet import (
    CELLRANGER,
    in_order_of_request,
    is_cellranger,
    plan_sheet,
    write_samplesheet,
)
from adaptiseq_wf.pipeline.folder.status import folder_status
from adaptiseq_wf.pipeline.resolve.resolution import stored_resolution
from adaptiseq_wf.report.quantities import counted
from adaptiseq_wf.report.samplesheet import PIPELINES
from adaptiseq_wf.report.target import target_for
from adaptiseq_wf.store.output_reader import OutputDirReader


def _complete(
    _context: click.Context, _option: click.Parameter, typed: str
) -> list[CompletionItem]:
    names = [CompletionItem(name) for name in PIPELINES if name.startswith(typed.lower())]
    return names or [CompletionItem(typed, type="file")]


@click.command(
    "samplesheet",
    cls=SettingsCommand,
    takes=("output", "quiet", "json", "allow_failures"),
    examples=[
        ("samplesheet -o reads --for rnaseq", "reads/samplesheet.csv, for nf-core/rnaseq"),
        ("samplesheet -o reads --for assets/schema_input.json", "For any nf-core pipeline"),
        ("samplesheet --manifest plan/manifest.tsv -o reads", "Before anything is downloaded"),
    ],
)
@manifest_option
@click.option(
    "--for",
    "pipeline",
    metavar="NAME|SCHEMA",
    shell_complete=_complete,
    help="Use the columns of a pipeline: the path of its schema_input.json, or one of "
    f"{', '.join(PIPELINES)}. For cellranger, also make links.",
)
@click.option(
    "--planned", is_flag=True, help="List the files that the manifest expects, delivered or not."
)
def command(settings: Settings, manifest: Path | None, pipeline: str | None, planned: bool) -> int:
    """Write samplesheet.csv, for nf-core or your own pipeline.

    It lists the FASTQ files delivered to the output folder. If no download has begun there, it
    lists those that the manifest expects.
    """
    folder, target = Path(settings.output), None if pipeline is None else target_for(pipeline)
    runs = chosen_runs(folder, manifest)
    beside = manifest.resolve().parent if manifest else folder
    origin = beside if OutputDirReader.exists_at(beside) else folder
    resolution = stored_resolution(OutputDirReader(origin))
    samples = resolution.samples
    planned = planned or not _begun(folder, {run.accession for run in runs})
    planned &= bool(runs) or not samples
    runs += local_runs(samples)
    reader = OutputDirReader(folder)
    deliveries = None if planned else in_order_of_request(reader, runs)
    path = folder / "samplesheet.csv"
    plan = plan_sheet(runs, deliveries, target, resolution, reader.reads)
    listed, absent = plan.listed, plan.absent | plan.parts
    # With no row to write, an earlier sheet is worth more than an empty one, which every
    # pipeline rejects.
    ok = bool(listed) or (settings.allow_failures and not target)
    # A slip in one cell must not quietly cost the analysis a sample.
    ok &= settings.allow_failures or not plan.sheet.has_refused_cells
    if ok:
        with progress(settings.quiet) as listener:
            write_samplesheet(open_folder(folder, listener), plan.sheet, plan.merges)

    paths = {run.accession: run.files[0].name for run in local_runs(samples)}
    absent = {paths.get(id, id): reason for id, reason in absent.items()}
    if settings.json:
        answer_json(
            {"path": str(path), "runs": listed, "planned": planned, "left_out": absent}, ok=ok
        )
    reasons = defaultdict(list)
    for accession, reason in absent.items():
        reasons[reason].append(accession)
    for reason, accessions in reasons.items():
        say(f"No row for {first_few(accessions, 6)}: {reason}", colour="yellow")
    if not ok:
        why = "A value on your sheet is refused" if listed else "No run can have a row"
        say(f"{why}, so {path} was not written.", colour="red")
    elif not settings.quiet:
        basis = ", as the manifest expects them" if planned else ""
        say(f"Wrote {path}: the files of {counted(listed, 'run')}{basis}")
        if is_cellranger(target):
            say(f"Give Cell Ranger --fastqs {folder / CELLRANGER}, and a name as --sample")
    return 0 if ok else 1


def _begun(folder: Path, accessions: set[str]) -> bool:
    if not OutputDirReader(folder).marker:
        return False
    status = folder_status(folder)
    begun = (status.done, status.released, status.failed, status.partial)
    ids = [entry.id for group in begun for entry in group]
    return not accessions.isdisjoint(ids)
