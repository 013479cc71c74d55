"""What a request needs: units, which are the runs that are used and released together."""

from collections import defaultdict
from collections.abc import Iterable

from msgspec import Struct

from adaptiseq_wf.fastq import merge
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.samples import is_local, local_deliveries
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.resolve.resolution import Resolution
from adaptiseq_wf.store.output_reader import OutputDirReader
from adaptiseq_wf.store.outputs import Output, merge_output
from adaptiseq_wf.store.uses import Given


class Unit(Struct, frozen=True, gc=False):
    id: str
    runs: tuple[Run, ...]  # local reads too
    groups: tuple[str, ...] = ()  # the merges that are made of them
    by: str = ""  # as for -e, if they are merged

    @classmethod
    def of(cls, id: str, runs: Iterable[Run], by: str | None) -> "Unit":
        runs = tuple(runs)
        return cls(id, runs, tuple(filter(None, merge.groups(runs, by))) if by else (), by or "")

    @property
    def fetched(self) -> list[Run]:
        return [run for run in self.runs if not is_local(run.accession)]

    @property
    def ids(self) -> list[str]:
        """Those that have a line in the logs."""
        return [*(run.accession for run in self.fetched), *self.groups]


def plan(resolution: Resolution, settings: Settings, by: str = "name") -> list[Unit]:
    """`by` is "run", or as for -e. It must not part a merge group, as "name" never does."""
    members: dict[str, list[Run]] = defaultdict(list)
    names = _names_of_groups(resolution.runs, settings.merge) if by == "name" else {}
    for run in resolution.runs + resolution.local:
        if is_local(run.accession) or (by == "name" and not settings.merge):
            id = run.name
        elif by == "name":
            id = names[merge.group_of(run, settings.merge or "")]
        else:
            id = "" if by == "run" else merge.group_of(run, by)
        members[id or run.accession].append(run)
    return [Unit.of(id, runs, settings.merge) for id, runs in members.items()]


def _names_of_groups(runs: list[Run], by: str | None) -> dict[str, str]:
    """A merge group goes with the named sample that holds all of it, or else by itself."""
    groups = merge.groups(runs, by) if by else {}
    names = {id: {run.name for run in members} for id, members in groups.items()}
    return {id: (len(given) == 1 and id and given.pop()) or id for id, given in names.items()}


def reads_of(unit: Unit, reader: OutputDirReader, settings: Settings) -> Given:
    """The outputs of a unit. That of a merge is known only once its runs have been made."""
    outputs = [reader.output_for(run, needs_md5=not settings.skip_md5) for run in unit.fetched]
    local = local_deliveries(unit.runs)
    if unit.groups:
        made = {output.id: reader.made(output) for output in outputs} | local
        for id, members in merge.groups(unit.runs, unit.by).items():
            parts = [part for run in members if (part := made[run.accession])]
            outputs += [merge_output(id, parts)] * bool(id and len(parts) == len(members))
    return Given(unit.id, outputs, unit.groups, [*local])


def outputs_of(units: Iterable[Unit], reader: OutputDirReader, settings: Settings) -> list[Output]:
    return [output for unit in units for output in reads_of(unit, reader, settings).outputs]


def is_in_place(unit: Unit, reader: OutputDirReader, settings: Settings) -> bool:
    outputs = reads_of(unit, reader, settings).outputs
    return len(outputs) == len(unit.ids) and all(map(reader.is_present, outputs))
