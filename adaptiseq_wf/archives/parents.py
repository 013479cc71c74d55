"""Accessions that stand for other accessions: ArrayExpress studies and umbrella BioProjects."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence

from adaptiseq_wf.archives.array_express import ArrayExpress
from adaptiseq_wf.archives.ena import Ena
from adaptiseq_wf.archives.ena_portal import chunk_size
from adaptiseq_wf.archives.eutils import Eutils
from adaptiseq_wf.archives.insdc import KINDS, Insdc
from adaptiseq_wf.archives.queries import chunks
from adaptiseq_wf.archives.records import Findings, RunMatch
from adaptiseq_wf.archives.umbrellas import children
from adaptiseq_wf.model.accessions import Kind, kind_of
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.results import UNANSWERED
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.net.lookup import Lookup


class Parents:
    def __init__(self, lookup: Lookup, ena: Ena, eutils: Eutils, insdc: Insdc) -> None:
        self._settings, self._ena, self._eutils, self._insdc = lookup.settings, ena, eutils, insdc
        self._array_express = ArrayExpress(lookup)

    async def find_study(self, study: str) -> Findings:
        try:
            members = await self._array_express.members(study)
        except RunError as error:
            return Findings(problems={study: error})
        by_kind = defaultdict(list)
        for member in members:
            by_kind[kind_of(member)].append(member)
        found = Findings()
        for kind in KINDS:
            for chunk in chunks(by_kind[kind], chunk_size(kind)):
                found.absorb(await self._insdc.find(kind, chunk))
        return _as_those_of(study, found)

    async def find_projects(
        self,
        projects: Sequence[str],
        early: Callable[[Findings], None] | None = None,
        above: Collection[str] = (),
    ) -> Findings:
        """Those without runs of their own may be umbrellas."""
        findings = await self._insdc.find(Kind.BIOPROJECT, projects, early)
        if not (empty := sorted(set(projects) - {match.asked for match in findings.matches})):
            return findings
        below = await children(empty, self._ena, self._eutils, self._settings)
        for project in empty:
            found = Findings()
            names = sorted(below.of.get(project, set()) - {project, *above})
            for chunk in chunks(names, chunk_size(Kind.BIOPROJECT)):
                found.absorb(await self.find_projects(chunk, above={project, *above}))
            # Projects of assemblies, say, have no runs.
            found.problems = {n: e for n, e in found.problems.items() if e.cause in UNANSWERED}
            if with_runs := {match.asked for match in found.matches}:
                for name in found.problems.keys() - with_runs:
                    found.unchecked.append(name)
                    del found.problems[name]
            if found.matches or found.problems:
                found.unchecked += [project] if below.failure else []
                del findings.problems[project]
                findings.absorb(_as_those_of(project, found))
            elif names and findings.problems[project].cause is Cause.NOT_FOUND:
                message = f"no project under it has a public run: {first_few(names)}"
                findings.problems[project] = RunError(Cause.NOT_FOUND, message)
            elif below.failure and not below.answered:
                findings.problems[project] = below.failure
        return findings


def _as_those_of(parent: str, found: Findings) -> Findings:
    """The parent has its members' runs, and fails if any of them does."""
    findings = Findings([RunMatch(parent, match.offer) for match in found.matches])
    findings.unchecked = [parent] if found.unchecked else []
    if problems := found.problems:
        worst = min(problems, key=lambda name: (problems[name].cause not in UNANSWERED, name))
        alike = sorted(name for name in problems if problems[name].cause is problems[worst].cause)
        message = f"it includes {first_few(alike)}: {problems[worst]}"
        findings.problems[parent] = RunError(problems[worst].cause, message)
    return findings
