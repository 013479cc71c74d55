"""The commands that look at an output folder."""

from pathlib import Path

import click
from msgspec.structs import replace

from adaptiseq_wf.cli import signals, summary
from adaptiseq_wf.cli.options import SettingsCommand
from adaptiseq_wf.cli.progress import progress
from adaptiseq_wf.cli.streams import aligned, answer, answer_json, say
from adaptiseq_wf.model.flags import lacks_reads
from adaptiseq_wf.model.results import Delivery
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.pipeline.folder.citation import cite_folder
from adaptiseq_wf.pipeline.folder.status import folder_status
from adaptiseq_wf.pipeline.folder.verify import CountedVerification, verify_folder
from adaptiseq_wf.report.findings import runs_and_groups
from adaptiseq_wf.report.quantities import counted, size_text


@click.command(
    cls=SettingsCommand,
    takes=("output", "json"),
    examples=[("status -o reads", "During a download, from another terminal, or after it")],
)
def status(settings: Settings) -> None:
    """Count a folder's runs: done, partial, waiting and failed."""
    state = folder_status(Path(settings.output))
    as_sra = {delivery.id for delivery in state.unconverted}
    state = replace(state, done=[one for one in state.done if one.id not in as_sra])
    if settings.json:
        answer_json(state)
        return
    runs = [delivery for delivery in state.done if not delivery.parts]
    merged = [delivery for delivery in state.done if delivery.parts]
    released = [delivery for delivery in state.released if not delivery.parts]
    held, begun = sum(run.held for run in state.partial), sum(run.size for run in state.partial)
    rows = [
        (name, f"{len(group):,}", size if group else "", first_few([run.id for run in group], 2))
        for name, group, size in (
            ("done", runs, _size(runs)),
            ("merged", merged, _size(merged)),
            ("released", released, _size(released)),
            ("unconverted", state.unconverted, _size(state.unconverted)),
            ("partial", state.partial, f"{size_text(held)} of {size_text(begun)}"),
            ("waiting", state.waiting, size_text(sum(run.size for run in state.waiting))),
            ("failed", state.failed, ""),
        )
        if group or name not in ("merged", "released", "unconverted")
    ]
    answer(str(Path(state.output).absolute()), *aligned(rows))
    if cut := [one.id for one in state.done if lacks_reads(one.id, one.flags)]:
        answer(
            f"Done, but cut short by --first-reads or --first-runs: {first_few(cut, 6)}",
            colour="yellow",
        )
    summary.show_failures(state.failed, show=answer)
    if state.partial or state.waiting:
        answer("If no job is at work here, run your command again to fetch the rest.")
    elif as_sra:
        answer("If no job is at work here, run your command again, or `convert`, to get the FASTQ.")


def _size(deliveries: list[Delivery]) -> str:
    return size_text(sum(delivery.size for delivery in deliveries))


@click.command(
    cls=SettingsCommand,
    takes=("output", "threads", "quiet", "json"),
    examples=[
        ("verify -o reads -t 8", "Check eight files at a time"),
        ("verify -o reads --reads", "Count the reads too"),
    ],
)
@click.option(
    "--reads", is_flag=True, help="Also count each file's reads against its mate and the archive."
)
def verify(settings: Settings, reads: bool) -> int:
    """Check a folder's files again; exit with 1 if any is damaged."""
    with progress(settings.quiet) as listener:
        found = signals.run(verify_folder(settings, listener, reads=reads))
    files = f"{counted(found.files, 'file')}, {size_text(found.size)}"
    checked = f"{runs_and_groups(found.runs, found.groups)} ({files})"
    if settings.json:
        answer_json(found, ok=found.ok)
    elif settings.quiet:
        summary.list_failures(found.damaged)
    elif found.ok and not found.files:
        answer("Nothing to check: the folder holds no delivered file")
    elif not found.damaged:
        answer(f"No damage in {checked}", colour="green")
    else:
        summary.show_failures(found.damaged, show=answer)
        answer(f"Damage in {len(found.damaged):,} of {checked}", colour="red")
    if isinstance(found, CountedVerification) and not settings.json:
        _show_counts(found, quiet=settings.quiet)
    return 0 if found.ok else 1


@click.command(
    cls=SettingsCommand,
    takes=("output", "json"),
    examples=[("cite -o reads > methods.txt", "Once the download is complete")],
)
def cite(settings: Settings) -> None:
    """Write a paper's paragraphs on methods and data availability."""
    found = cite_folder(Path(settings.output))
    if settings.json:
        answer_json(found)
    else:
        answer("Methods", "", found.methods, "", fold=False)
        answer("Data availability", "", found.data_availability, fold=False)
    say(*(f"Warning: {warning}" for warning in found.warnings), colour="yellow")


def _show_counts(found: CountedVerification, *, quiet: bool) -> None:
    for id, why in found.miscounted.items():
        answer(f"{id}: {why}")
    if found.miscounted and not quiet:
        answer(
            f"The reads do not add up in {len(found.miscounted):,}. The files are as they arrived, "
            "so look at the archive's record, and pair uneven mates by read name.",
            colour="red",
        )
    elif found.reads and not quiet:
        total, files = sum(found.reads.values()), counted(len(found.reads), "file")
        answer(f"No count disagrees: {counted(total, 'read')} in {files}", colour="green")
