"""What an output folder's record shows for a paper. It takes no lock and needs no network."""

from pathlib import Path

from adaptiseq_wf.model.errors import Cause, InputError
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.pipeline.folder.conditions import stored_conditions
from adaptiseq_wf.pipeline.folder.status import FolderStatus, existing_folder, folder_status
from adaptiseq_wf.pipeline.resolve.attributes import KnownAttributes
from adaptiseq_wf.pipeline.resolve.resolution import stored_resolution
from adaptiseq_wf.report.citation import Citation, CitedRun, Facts, data_availability, methods

_AFTER_DELIVERY = (Cause.COMMAND, Cause.CHANGED)


def cite_folder(folder: Path) -> Citation:
    reader, state = existing_folder(folder), folder_status(folder)
    resolution = stored_resolution(reader)
    listed = {run.accession: reader.as_delivered(run) for run in resolution.runs}
    left_out = {row["run"] for row in resolution.excluded.metadata}
    # Reads were delivered all the same if the user's command failed on them, or they are gone.
    used = [
        one for f in state.failed if f.cause in _AFTER_DELIVERY and (one := reader.delivery(f.id))
    ]
    merged = {part for one in state.done for part in one.parts} & listed.keys()
    deleted = (reader.output_for(listed[one.id]) for one in state.waiting if one.id in merged)
    used += filter(None, map(reader.made, deleted))
    deliveries = sorted((*state.done, *state.released, *used), key=lambda one: one.id)
    runs = [
        # A manifest from elsewhere leaves no run in the resolution.
        CitedRun(listed.get(id) or Run(accession=id, files=()), one, reader.delivery_date(id))
        for one in deliveries
        if one.files and not one.parts and (id := one.id) not in left_out
    ]
    if not runs:
        raise InputError(f"no run has been delivered into {folder}, so there is nothing to cite")
    # A run that is listed with no flag has come back.
    sound = {id for id, run in listed.items() if Flag.WITHDRAWN not in run.flags}
    latest = {change.id: change for change in resolution.changes if change.id not in sound}
    withdrawn = {id: change for id, change in latest.items() if change.kind == "withdrawn"}
    # A lock leaves out runs that came later, which is no selection.
    conditions, locked = stored_conditions(reader), set(resolution.locked)
    rows = (row for row in resolution.excluded.metadata if row["run"] not in withdrawn)
    leads = (row.get("accession", "").split(";") for row in rows)
    unchosen = [ids for ids in leads if conditions.keys() & ids or not locked.issuperset(ids)]
    facts = Facts(
        runs=runs,
        merges=[one for one in deliveries if one.parts and left_out.isdisjoint(one.parts)],
        samples=resolution.samples,
        conditions=conditions,
        left_out=unchosen,
        withdrawn=list(withdrawn.values()),
        pubmed_ids=KnownAttributes(reader).pubmed_ids(),
    )
    return Citation(methods(facts), data_availability(facts), _warnings(facts, state))


def _warnings(facts: Facts, state: FolderStatus) -> list[str]:
    def flagged(*flags: str) -> list[str]:
        return [one.run.accession for one in facts.runs if {*flags} & {*one.delivery.flags}]

    cited = {one.run.accession for one in facts.runs}
    missing = [one.id for one in state.failed if one.cause not in _AFTER_DELIVERY]
    missing += (one.id for one in (*state.partial, *state.waiting) if one.id not in cited)
    studies = {one.run.study for one in facts.runs if one.run.source != "gsa"} - {""}
    is_cut = bool(facts.unexplained) and not flagged(Flag.SAMPLE_CUT, Flag.STUDY_CUT)
    found = {
        "these reads are a trial's, cut short by --first-reads or --first-runs": flagged(
            Flag.FIRST_READS, Flag.SAMPLE_CUT, Flag.STUDY_CUT
        ),
        "the reads are incomplete, and the text leaves out what was not delivered": missing,
        "the reads are incomplete, as these are still to be converted": [
            one.id for one in state.unconverted
        ],
        "the reads may be incomplete, as the check for further runs failed for": flagged(
            Flag.RUNS_UNCHECKED
        ),
        "--first-runs or an earlier release's --where left out runs of": sorted(
            {id for ids in facts.unexplained for id in ids if is_cut}
        ),
        "the text leaves out what iSeq or adaptiSeq downloaded": [
            one.id for one in state.done if not one.files
        ],
        "PubMed IDs were not looked up for": sorted(studies - facts.pubmed_ids.keys()),
    }
    return [f"{text}: {first_few(ids)}" for text, ids in found.items() if ids]
