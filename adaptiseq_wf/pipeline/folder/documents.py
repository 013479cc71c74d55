"""The samplesheet and the report of an output folder, for every way in. All calls block."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import msgspec
from msgspec.structs import replace

from adaptiseq_wf.model.errors import Cause, InputError
from adaptiseq_wf.model.events import Listener, Notice
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Change, Delivery, Failure, Result
from adaptiseq_wf.model.samples import local_runs
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.pipeline.folder.checksums import write_checksums
from adaptiseq_wf.pipeline.folder.samplesheet import (
    SAMPLESHEET,
    has_other_names,
    in_order_of_request,
    is_cellranger,
    plan_sheet,
    target_of,
    write_samplesheet,
)
from adaptiseq_wf.pipeline.folder.status import folder_status
from adaptiseq_wf.pipeline.folder.tables import write_tables
from adaptiseq_wf.pipeline.resolve.attributes import KnownAttributes
from adaptiseq_wf.pipeline.resolve.resolution import (
    MANIFEST,
    METADATA,
    Resolution,
    stored_resolution,
)
from adaptiseq_wf.report import timeline
from adaptiseq_wf.report.samplesheet import GONE
from adaptiseq_wf.store.checksums import record_missing_md5s
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.output_reader import OutputDirReader
from adaptiseq_wf.store.transfers import read_transfers

REPORT = "report.html"
_TOLD = "changes_told.json"
_UNFINISHED = "its job did not finish"
_SEPARATOR = re.compile(r'[/,;"\r\n]')  # what stands around a file's name in the samplesheet


def write_documents(
    folder: OutputDir,
    runs: Sequence[Run],
    result: Result,
    resolution: Resolution,
) -> None:
    """The logs, a sheet of all the folder's `runs` in the columns that it has, and the report."""
    from adaptiseq_wf.report.page import report_pieces

    _write_sheet(folder, runs, resolution, result.delivered)
    record_missing_md5s(folder, folder.ids)
    write_checksums(folder)
    whole, transfers = (
        _whole_folder(folder, runs, result, resolution),
        read_transfers(folder.state_dir),
    )
    attributes = KnownAttributes(folder).of
    folder.write(REPORT, report_pieces(whole, resolution.samples, attributes, transfers))


def _whole_folder(
    folder: OutputDir, runs: Sequence[Run], result: Result, resolution: Resolution
) -> Result:
    """The `result` of one request, with what earlier requests have left in the folder."""
    with folder.locked():
        told = {one.id for one in result.delivered}.union(one.id for one in result.failed)
        earlier = sorted(folder.ids - told)
        return replace(
            result,
            runs=[folder.as_delivered(run) for run in runs if run.accession not in folder.given_up],
            metadata=resolution.metadata,
            delivered=[*result.delivered, *filter(None, map(folder.delivery, earlier))],
            released=[*result.released, *filter(folder.is_released, earlier)],
            failed=[*result.failed, *(one for one in folder.failures() if one.id not in told)],
            changes=resolution.changes,
        )


def _write_sheet(
    folder: OutputDir, runs: Sequence[Run], resolution: Resolution, present: Sequence[Delivery]
) -> None:
    samples = resolution.samples
    runs = [*runs, *local_runs(samples)]
    with folder.locked():
        folder.write_logs()  # a process that shares the folder may have died between two writes
        delivered, target = in_order_of_request(folder, runs, present), target_of(folder)
        plan = plan_sheet(runs, delivered, target, resolution, folder.reads)
        sheet, absent = plan.sheet, plan.absent
        for reason in list(dict.fromkeys(plan.parts.values()))[:6]:
            folder.notify(f"{reason}, so {SAMPLESHEET} has no row for it")
        if mixed := [one.id for one in present if one.id in plan.mixed]:
            folder.notify(
                f"{SAMPLESHEET} keeps your names, so it has no row for the merged "
                f"{first_few(mixed, 6)}, which joins what your sheet tells apart"
            )
        if target and not plan.listed:  # the pipeline would reject an empty sheet
            folder.notify(
                f"no run can have a row for {target}, so {SAMPLESHEET} has our own columns"
                + "".join(f"; {absent[id]}" for id in sorted(absent.keys() & delivered)[:1])
            )
            sheet, target = replace(sheet, pipeline=None), None
        if plan.listed or folder.is_ours(SAMPLESHEET) or folder.layout == "workflow":
            write_samplesheet(folder, sheet, plan.merges)
        if target and (unfit := sorted(absent.keys() & delivered)):
            folder.notify(
                f"the columns of {SAMPLESHEET} allow no row for {first_few(unfit, 6)}; "
                f"{unfit[0]}: {absent[unfit[0]]}"
            )
        elif samples and (unfit := sorted(absent.keys() & delivered)):
            reason = absent[unfit[0]].replace("no FASTQ files", "for FASTQ, add -g")
            folder.notify(f"{SAMPLESHEET} leaves out {first_few(unfit, 6)}; {reason}")
        if gone := [run.files[0].name for run in runs if absent.get(run.accession) == GONE]:
            folder.notify(f"{SAMPLESHEET} has no row for {first_few(gone)}: {GONE}")


def summarise(folder: OutputDir, runs: list[Run], jobs: Iterable[Path]) -> Result:
    """Write a workflow's documents. `jobs` are the results that its jobs have written as JSON."""
    state, resolution = folder_status(folder.root), stored_resolution(folder)
    if (copies := list(map(folder.as_delivered, runs))) != runs and resolution.runs:
        with folder.locked():
            write_tables(folder, resolution)
    gone = {one.id for one in state.released}
    unfinished = [
        Failure(run.id, Cause.NOT_DOWNLOADED, _UNFINISHED) for run in state.partial + state.waiting
    ]
    unfinished += (Failure(one.id, Cause.CONVERSION, _UNFINISHED) for one in state.unconverted)
    unconverted = {one.id for one in state.unconverted}
    result = Result(
        output=state.output,
        runs=copies,
        metadata=resolution.metadata,
        delivered=[
            replace(one, origin="used" if one.id in gone else "present")
            for one in state.done + state.released
            if one.id not in unconverted
        ],
        released=sorted(gone),
        failed=state.failed + unfinished,
        changes=_untold(folder, resolution.changes),
    )
    work = [(p.stat().st_mtime, msgspec.json.decode(p.read_bytes(), type=Result)) for p in jobs]
    result = with_jobs(result, work)
    write_documents(folder, runs, result, resolution)
    return result


def _untold(folder: OutputDir, changes: list[Change]) -> list[Change]:
    """A summary names the changes that no earlier one has. The report keeps them all."""
    path = folder.state_dir / _TOLD
    told = msgspec.json.decode(path.read_bytes(), type=set[Change]) if path.exists() else set()
    if untold := [change for change in changes if change not in told]:
        folder.write_state(_TOLD, msgspec.json.encode(changes))
    return untold


def with_jobs(result: Result, jobs: Sequence[tuple[float, Result]]) -> Result:
    """`result`, with what these jobs did. Each comes with the time of its end."""
    origins = {d.id: d.origin for _, job in jobs for d in job.delivered if d.origin != "present"}
    started = [(end - job.seconds, job) for end, job in jobs]
    return replace(
        result,
        delivered=[replace(d, origin=origins.get(d.id, d.origin)) for d in result.delivered],
        notices=list(dict.fromkeys(notice for _, job in jobs for notice in job.notices)),
        measured=[step for _, job in jobs for step in job.measured],
        timeline=timeline.join([(start, job.timeline) for start, job in started]),
        received=sum(job.received for _, job in jobs),
        seconds=max((end for end, _ in jobs), default=0)
        - min((start for start, _ in started), default=0),
    )


def withdraw_outdated_rows(folder: OutputDir, merged: Sequence[Delivery] = ()) -> None:
    """For steps that write no sheet: ours must not keep old names, merges or lost files.

    The groups that have just been `merged` take the rows of their runs. The checksums follow too.
    """
    with folder.locked():
        write_checksums(folder)
        if not folder.is_ours(SAMPLESHEET):
            return
        words = set(_SEPARATOR.split((folder.root / SAMPLESHEET).read_text("utf-8")))

        def is_listed(name: str) -> bool:
            return words.issuperset(_SEPARATOR.split(name))

        current = {file.name for one in folder.deliveries().values() for file in one.files}
        groups = folder.merged_groups()
        names_links = is_cellranger(target_of(folder))  # and not the files behind them
        is_outdated = any(
            (known.owner in groups or not folder.unchanged(name, [known.key]))
            and (names_links or is_listed(name))
            for name, known in folder.files.items()
            if name not in current
        )
        is_outdated |= bool(merged) or any(map(is_listed, folder.former_names()))
        if folder.is_scoped and not is_outdated:
            return
        folder.widen()
        stored = stored_resolution(folder)
        if stored.runs and (is_outdated or has_other_names(folder, stored.samples)):
            _write_sheet(folder, stored.runs, stored, merged)


def refuse_to_replace_lists(lists: Iterable[Path], folder: Path, *, fetching: bool) -> None:
    """Refuse to replace the user's list. The same command, run again, would read our table."""
    places = {os.path.realpath(path) for path in lists}
    for name in (MANIFEST, METADATA, *([SAMPLESHEET] if fetching else [])):
        if os.path.realpath(folder / name) in places and not OutputDirReader(folder).is_ours(name):
            raise InputError(
                f"the list {folder / name} lies where our own {name} is to be written; "
                "rename it, or choose another folder with -o"
            )


def open_folder(root: Path, listener: Listener) -> OutputDir:
    return OutputDir(root, lambda notice: listener(Notice(notice)))
