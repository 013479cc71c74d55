"""The runs of a resolution, by every ID that a pipeline may ask for."""

import re
from collections import defaultdict
from functools import cached_property

from adaptiseq_wf.fastq import merge
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import UNANSWERED
from adaptiseq_wf.model.samples import NAME_COLUMN, local_deliveries
from adaptiseq_wf.pipeline.resolve.groups import incomplete_groups
from adaptiseq_wf.pipeline.resolve.resolution import Resolution

_FAMILY = ("accession", "experiment", "sample", "study", "geo_samples")
UNNAMED = "_unnamed"


class RunIndex:
    def __init__(self, resolution: Resolution, by: str | None) -> None:
        self.resolution, self._by = resolution, by
        self.runs = {run.accession: run for run in resolution.runs}
        # By names that are fit for a path, which a malformed entry may not be.
        self.failures = {re.sub(r"\W", "_", f.id, flags=re.A)[:60]: f for f in resolution.failures}
        self.samples = {sample.name: sample for sample in resolution.samples}
        self.local = local_deliveries(resolution.local)
        groups = merge.groups(resolution.runs + resolution.local, by) if by else {}
        self.groups = {id or "ungrouped": members for id, members in groups.items()}
        self.incomplete = incomplete_groups(resolution, by) if by else {}

    def members(self, id: str) -> list[Run]:
        """The archives' runs of a name, or of any accession that was asked for or came up."""
        return self._members.get(id, [])

    def name_of(self, run: Run) -> str:
        """The ID of its sample. Where an accession also has named runs, it would give those too."""
        id = run.name or (self._by and merge.group_of(run, self._by)) or run.label
        return id + UNNAMED if not run.name and id in self._with_named_runs else id

    @cached_property
    def _with_named_runs(self) -> set[str]:
        named = (run for run in self.runs.values() if run.name)
        found = {id for run in named for id in (run.experiment, run.sample, run.study)}
        rows = (row for row in self.resolution.metadata if row.get(NAME_COLUMN))  # failed runs too
        return found | {row.get(kind, "") for row in rows for kind in _FAMILY[1:4]}

    def local_of(self, id: str) -> list[Run]:
        return list(self.samples[id].local) if id in self.samples else []

    def group_of(self, id: str) -> str | None:
        """The merge group that has just the runs of `id`. A run stands for itself."""
        members = self.members(id) + self.local_of(id)
        if not (self._by and members) or id in self.runs:
            return None
        group = merge.group_of(members[0], self._by)
        return group if self.groups.get(group) == members else None

    def lacking(self, id: str) -> list[str]:
        """The failures of resolving that keep an accession from being whole."""
        members, failed_samples = self.members(id), self.resolution.failed_samples
        if id in self.samples:
            parts = {
                part
                for one in self.samples[id].accessions
                for part in (one, *self._unresolved.get(one, ()), *failed_samples.get(one, ()))
            }
            return sorted(name for name, failure in self.failures.items() if failure.id in parts)
        found = {id, *self._unresolved.get(id, ()), *failed_samples.get(id, ())}
        origins = {origin for run in members for origin in (*run.asked, *run.geo_samples)}
        if id not in self.runs and id not in origins:
            # It is known only through other accessions, so it is no surer than their answers.
            cut = origins & self.failures.keys()
            found.update(one for one in cut if self.failures[one].cause in UNANSWERED)
        lacking = sorted(found & self.failures.keys())
        if not (members or lacking):
            lacking = [name for name, failure in self.failures.items() if failure.id == id]
            if not lacking:
                kept = " that meets the tests of where" * bool(self.resolution.excluded.metadata)
                raise InputError(
                    f"{id} is not among the config's accessions, nor part of one{kept}"
                )
        return lacking

    @cached_property
    def _unresolved(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for row in self.resolution.metadata:
            if row["run"] in self.failures:
                for id in {id for column in _FAMILY for id in row.get(column, "").split(";")}:
                    found[id].append(row["run"])
                    found[id + UNNAMED] += [] if row.get(NAME_COLUMN) else [row["run"]]
        return found

    @cached_property
    def _members(self) -> dict[str, list[Run]]:
        found = defaultdict(list)
        for run in self.runs.values():
            family = {run.accession, run.experiment, run.sample, run.study, self.name_of(run)}
            for id in family.union(run.geo_samples, run.asked) - {""}:
                found[id].append(run)
        return found
