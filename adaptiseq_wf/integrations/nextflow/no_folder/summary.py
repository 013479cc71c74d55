"""The last task: the logs, the tables and the report of the whole request, from the outcomes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from adaptiseq_wf.inputs.manifest_tsv import manifest_pieces
from adaptiseq_wf.inputs.tables import guard_notes, table_pieces
from adaptiseq_wf.integrations.nextflow.no_folder.cached import as_asked
from adaptiseq_wf.integrations.nextflow.no_folder.messages import Outcome, State
from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.model.events import Listener
from adaptiseq_wf.model.flags import as_of_now
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Delivery, Failure, Result
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.folder.checksums import CHECKSUMS, checksum_lines
from adaptiseq_wf.pipeline.folder.documents import REPORT, open_folder, with_jobs
from adaptiseq_wf.pipeline.folder.samplesheet import SAMPLESHEET, plan_sheet
from adaptiseq_wf.pipeline.plan.units import plan
from adaptiseq_wf.pipeline.resolve.attributes import KnownAttributes
from adaptiseq_wf.pipeline.resolve.groups import incomplete_groups
from adaptiseq_wf.pipeline.resolve.resolution import (
    MANIFEST,
    METADATA,
    Resolution,
    stored_resolution,
)
from adaptiseq_wf.report.page import report_pieces
from adaptiseq_wf.report.target import target_for
from adaptiseq_wf.report.timeline import stretches_of
from adaptiseq_wf.store import logs

_MOST_NOTES = 10
_ANYWHERE = Path("/reads")  # A sheet is planned for one folder, and a URI is no Path.


class Located(Struct):
    outcome: Outcome
    paths: dict[str, str]  # where the pipeline finds each file, by name


def write_documents(
    state: State, tasks: Sequence[Located], target: str, settings: Settings, listener: Listener
) -> tuple[Result, list[str]]:
    """Write the documents into the current folder. Also says what the sheet for `target` lacks."""
    folder = open_folder(Path(settings.output), listener)
    state.restore(folder.state_dir)
    found, attributes = stored_resolution(folder), KnownAttributes(folder)
    result = result_of(found, [task.outcome for task in tasks], settings)
    paths = {name: path for task in tasks for name, path in task.paths.items()}
    sheet, notes = _sheet(result, found, target, paths)
    result.notices += notes
    transfers = stretches_of((task.outcome.ended, task.outcome.result) for task in tasks)
    whole = replace(result, changes=found.changes)
    documents = {
        logs.SUCCESS: _lines(result.delivered),
        logs.FAIL: _lines(result.failed),
        MANIFEST: manifest_pieces(result.runs),
        METADATA: attributes.table(found.metadata),
        SAMPLESHEET: sheet,
        REPORT: report_pieces(whole, found.samples, attributes.of, transfers),
    }
    if md5s := _md5s(tasks):  # md5sum fails on a list with no line.
        documents[CHECKSUMS] = iter(checksum_lines(md5s))
    for name, pieces in documents.items():
        with Path(name).open("wb") as file:
            file.writelines(pieces)
    return result, notes


def _md5s(tasks: Sequence[Located]) -> dict[str, str]:
    """Of the files that the tasks kept. An earlier release's outcome has only its result."""
    found: dict[str, str] = {}
    for task in tasks:
        files = (file for one in task.outcome.result.delivered for file in one.files)
        md5s = {file.name: file.md5 for file in files} | task.outcome.md5s
        found |= {name: md5s[name] for name in task.paths if md5s.get(name)}
    return found


def result_of(found: Resolution, outcomes: Sequence[Outcome], settings: Settings) -> Result:
    jobs = {one.id: (one.ended, one.result) for one in outcomes}
    runs = {run.accession: run for run in found.runs}
    failed = {failure.id: failure for failure in found.failures}
    failed |= incomplete_groups(found, settings.merge) if settings.merge else {}
    delivered = list[Delivery]()
    for unit in plan(found, settings, settings.merge or "run"):
        job = jobs[unit.id][1] if unit.id in jobs else Result(output="")
        runs |= {run.accession: as_asked(run, runs[run.accession]) for run in job.runs}
        failed |= {failure.id: failure for failure in job.failed}
        if is_whole := job.ok and unit.id in jobs:
            delivered += (_as_of_now(one, runs) for one in job.delivered)
        is_broken = unit.id in failed or not job.ok
        why = f"{unit.id} could not be merged" if is_broken else "its task did not finish"
        for id in () if is_whole else unit.ids:
            failed.setdefault(id, Failure(id, Cause.NOT_DOWNLOADED, why))
    result = Result(
        output="Nextflow's work folder",
        runs=list(runs.values()),
        metadata=found.metadata,
        delivered=sorted(delivered, key=lambda one: one.id),
        failed=sorted(failed.values(), key=lambda one: one.id),
    )
    return with_jobs(result, list(jobs.values()))


def _as_of_now(delivery: Delivery, runs: Mapping[str, Run]) -> Delivery:
    ids = filter(runs.__contains__, delivery.parts or (delivery.id,))
    flags = [flag for id in ids for flag in runs[id].flags]
    return replace(delivery, flags=as_of_now(delivery.flags, flags))


def _lines(outcomes: Iterable[Delivery | Failure]) -> Iterator[bytes]:
    return (logs.line(logs.now(), outcome).encode() for outcome in outcomes)


def _sheet(
    result: Result, found: Resolution, target: str, paths: Mapping[str, str]
) -> tuple[Iterator[bytes], list[str]]:
    # A task keeps only the merged files of its runs.
    there = {one.id: one for one in result.delivered if all(f.name in paths for f in one.files)}
    pipeline = target_for(target) if target else None
    planned = plan_sheet(result.runs + found.local, there, pipeline, found, _ANYWHERE)
    reasons = [*dict.fromkeys(planned.parts.values())]
    reasons += (f"{id} joins several of your names" for id in sorted(planned.mixed))
    reasons += (f"{id}: {why}" for id, why in planned.absent.items() if target and id in there)
    notes = [f"{why}, so {SAMPLESHEET} has no row for it" for why in reasons[:_MOST_NOTES]]
    places = {str(_ANYWHERE / name): path for name, path in paths.items()}

    def located(cell: str) -> str:
        return ";".join(places.get(part, part) for part in cell.split(";"))

    columns, rows = planned.sheet.table()
    rows = ({column: located(cell) for column, cell in row.items()} for row in rows)
    changed: set[str] = set()
    pieces = list(table_pieces(columns, rows, ",", changed))
    return iter(pieces), notes + guard_notes(SAMPLESHEET, changed)
