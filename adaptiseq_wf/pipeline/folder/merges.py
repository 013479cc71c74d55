"""Takes merges that no longer hold their group out of the logs. All calls block."""

from collections import defaultdict
from collections.abc import Iterable

from adaptiseq_wf.model.accessions import Kind, kind_of
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Delivery
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.pipeline.cleanup import collect
from adaptiseq_wf.store.holds import Holds


def withdraw_outdated_merges(holds: Holds, runs: Iterable[Run]) -> None:
    """A merge is outdated if its group gained a run or was renamed, or if its parts changed."""
    folder = holds.folder
    with folder.locked():
        lines = filter(None, map(folder.delivery, folder.ids))
        groups = [one for one in lines if one.parts and not folder.is_released(one.id)]
        members, named = defaultdict(set), set()
        for run in runs if groups else ():
            named.update([run.accession] * bool(run.name))
            for id in (run.experiment, run.sample, run.study, run.name):
                members[id].add(run.accession)
        members.pop("", None)  # A hand-made manifest need not say where a run belongs.
        listed = set[str]().union(*members.values())

        def is_outdated(group: Delivery) -> bool:
            is_experiment = kind_of(group.id) in (Kind.EXPERIMENT, Kind.GSA_EXPERIMENT)
            # By name, an experiment's group has only those of its runs that have no name.
            forms = (members[group.id], members[group.id] - named if is_experiment else None)
            is_whole = listed.intersection(group.parts) in forms
            has_lost_run = any(folder.failure(id) for id in group.parts if id not in listed)
            return has_lost_run or not (is_whole and folder.reads_of(group.id))

        outdated = list(filter(is_outdated, groups))
        folder.forget(group.id for group in outdated)
        holds.end_unlisted()
    for group in outdated:
        names = first_few([file.name for file in group.files])
        folder.notify(
            f"{group.id} was renamed; these keep its old name and are in no table: {names}"
            if not (members[group.id] or kind_of(group.id)) and listed.issuperset(group.parts)
            else f"the runs of {group.id} have changed, so its merged files have left "
            "success.log and the samplesheet; -e merges them again"
        )
    collect(folder, holds.cache)
