"""The runs of a request, indexed, with what the output folder held of them at one moment."""

import re
from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from adaptiseq_wf import pipeline
from adaptiseq_wf.fastq import merge
from adaptiseq_wf.integrations.snakemake.answers import Answers
from adaptiseq_wf.integrations.snakemake.outdir import Outdir, stem
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import UNANSWERED, Delivery
from adaptiseq_wf.model.settings import Settings

_FAMILY = ("accession", "experiment", "sample", "study", "geo_samples")


def merge_groups(runs: Sequence[Run], settings: Settings) -> dict[str, list[Run]]:
    groups = merge.groups(runs, settings.merge) if settings.merge else {}
    return {group or "ungrouped": members for group, members in groups.items()}


class RunIndex:
    def __init__(self, answers: Answers, settings: Settings) -> None:
        runs = answers.runs
        self._metadata = answers.metadata
        self._failed_samples = answers.failed_samples
        self._settings = settings
        self._outdir = Outdir(settings)
        self.runs = {run.accession: run for run in runs}
        # By names that are fit for a path, which a malformed entry may not be.
        self.failures = {
            re.sub(r"[^A-Za-z0-9]", "_", failure.id)[:60]: failure for failure in answers.failures
        }
        self.groups = merge_groups(runs, settings)
        self.batches: dict[str, list[Run]] = defaultdict(list)
        for run in runs:
            self.batches[run.batch].append(run)

    @cached_property
    def held(self) -> dict[str, Delivery]:
        """The runs and merge groups that are delivered, whether or not they are linked."""
        return pipeline.in_place(self._outdir.root, list(self.runs.values()), self._settings)

    @cached_property
    def downloaded(self) -> set[str]:
        """The runs to convert that need no download first."""
        runs = [run for run in self.runs.values() if run.convert]
        return set(pipeline.in_place(self._outdir.root, runs, self._settings, converted=False))

    @cached_property
    def linked(self) -> set[str]:
        """The names in fastq/ that are as they should be."""
        names = (file.name for delivery in self.held.values() for file in delivery.files)
        return set(filter(self._outdir.is_linked, names))

    def is_ready(self, id: str) -> bool:
        return id in self.held and all(file.name in self.linked for file in self.held[id].files)

    def members(self, id: str) -> list[Run]:
        """The runs of any accession that was asked for or that the manifest names, in order."""
        return self._members.get(id, [])

    def lacking(self, id: str) -> list[str]:
        """The failures of resolving that keep an accession from being whole."""
        members = self.members(id)
        found = {id, *self._unresolved.get(id, ()), *self._failed_samples.get(id, ())}
        origins = {origin for run in members for origin in (*run.asked, *run.geo_samples)}
        if id not in self.runs and id not in origins:
            # It is known only through other accessions, so it is no surer than their answers.
            cut = origins & self.failures.keys()
            found.update(one for one in cut if self.failures[one].cause in UNANSWERED)
        lacking = sorted(found & self.failures.keys())
        if not (members or lacking or id in self.groups):
            raise InputError(f"{id} is not among the config's accessions, nor part of one")
        return lacking

    def owner(self, name: str) -> str | None:
        """The run, merge group or failed accession that a name in fastq/ stands for."""
        if name in self._owners:
            return self._owners[name]
        id = stem(name)
        return id if id in self.runs or id in self.groups or id in self.failures else None

    def may_yield(self, name: str) -> bool:
        """Whether `name` is one of our files, or could turn out to be once its job has run."""
        id = self.owner(name)
        if id in self.held:
            return any(file.name == name for file in self.held[id].files)
        if id in self.runs:
            return bool(self.runs[id].convert) or name in self._owners
        return id in self.groups and id not in self.failures

    @cached_property
    def _owners(self) -> dict[str, str]:
        plain = (run for run in self.runs.values() if not run.convert)
        return {file.name: run.accession for run in plain for file in run.files}

    @cached_property
    def _unresolved(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for row in self._metadata:
            if row["run"] in self.failures:
                for id in {id for column in _FAMILY for id in row.get(column, "").split(";")}:
                    found[id].append(row["run"])
        return found

    @cached_property
    def _members(self) -> dict[str, list[Run]]:
        found = defaultdict(list)
        for _, run in sorted(self.runs.items()):
            family = {run.accession, run.experiment, run.sample, run.study}
            for id in family.union(run.geo_samples, run.asked) - {""}:
                found[id].append(run)
        return found
