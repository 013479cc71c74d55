"""Accessions that stand for other accessions: ArrayExpress studies and umbrella BioProjects."""

from collections.abc import Awaitable, Callable, Collection, Sequence

from msgspec import Struct

from adaptiseq_wf.archives.array_express import ArrayExpress
from adaptiseq_wf.archives.ena_portal import chunk_size
from adaptiseq_wf.archives.eutils import Eutils
from adaptiseq_wf.archives.formats import may_ask_ncbi
from adaptiseq_wf.archives.insdc import Insdc
from adaptiseq_wf.archives.queries import chunks
from adaptiseq_wf.archives.records import Findings, RunMatch
from adaptiseq_wf.model.accessions import Kind, kind_of
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.results import UNANSWERED
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.net.lookup import Lookup


class _Summary(Struct):
    project_acc: str


class _Children(Struct):
    of: dict[str, set[str]] = {}
    answered: bool = False  # by at least one archive
    failure: RunError | None = None  # of NCBI, or of ENA if it alone is asked


class Parents:
    def __init__(self, lookup: Lookup, insdc: Insdc) -> None:
        self._settings, self._insdc = lookup.settings, insdc
        self._array_express = ArrayExpress(lookup)

    async def find_study(self, study: str) -> Findings:
        try:
            members = await self._array_express.members(study)
        except RunError as error:
            return Findings(problems={study: error})
        return _credited_to(study, await self._insdc.find_all(members))

    async def find_projects(
        self,
        projects: Sequence[str],
        early: Callable[[Findings], None] | None = None,
        above: Collection[str] = (),
    ) -> Findings:
        """A project without runs of its own may be an umbrella, which holds other projects."""
        findings = await self._insdc.find(Kind.BIOPROJECT, projects, early)
        if not (empty := sorted(set(projects) - {match.asked for match in findings.matches})):
            return findings
        below = await self._children(empty)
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
                findings.absorb(_credited_to(project, found))
            elif names and findings.problems[project].cause is Cause.NOT_FOUND:
                message = f"no project under it has a public run: {first_few(names)}"
                findings.problems[project] = RunError(Cause.NOT_FOUND, message)
            elif below.failure and not below.answered:
                findings.problems[project] = below.failure
        return findings

    async def _children(self, projects: Sequence[str]) -> _Children:
        """Both archives are asked, as a new project reaches ENA late."""
        ways: list[Callable[[], Awaitable[dict[str, list[str]]]]] = []
        if self._settings.database != "sra":
            ways.append(lambda: self._insdc.ena.portal.children(projects))
        if may_ask_ncbi(self._settings):
            ways.append(lambda: children_at_ncbi(projects, self._insdc.ncbi.eutils))
        found = _Children()
        for way in ways:
            try:
                for parent, names in (await way()).items():
                    found.of.setdefault(parent, set()).update(names)
                found.answered, found.failure = True, None
            except RunError as error:
                found.failure = error
        return found


async def children_at_ncbi(projects: Sequence[str], eutils: Eutils) -> dict[str, list[str]]:
    uids = await eutils.search("bioproject", " OR ".join(projects))
    links = await eutils.links(
        uids, dbfrom="bioproject", db="bioproject", linkname="bioproject_bioproject_u2d"
    )
    below = {uid: linked for uid, linked in links.items() if linked}
    wanted = sorted({*below, *(uid for linked in below.values() for uid in linked)})
    names = {
        uid: summary.project_acc
        for uid, summary in (await eutils.summaries("bioproject", wanted, _Summary)).items()
    }
    if None in links.values() or len(names) < len(wanted):
        raise RunError(Cause.LOOKUP, "NCBI leaves out projects that may be under it")
    return {
        names[uid]: [names[one] for one in linked if kind_of(names[one]) is Kind.BIOPROJECT]
        for uid, linked in below.items()
        if names[uid] in projects  # a search also hits projects that only mention ours
    }


def _credited_to(parent: str, found: Findings) -> Findings:
    """The parent has its members' runs, and fails if any of them does."""
    findings = Findings([RunMatch(parent, match.offer) for match in found.matches])
    findings.unchecked = [parent] if found.unchecked else []
    if problems := found.problems:
        worst = min(problems, key=lambda name: (problems[name].cause not in UNANSWERED, name))
        alike = sorted(name for name in problems if problems[name].cause is problems[worst].cause)
        message = f"it includes {first_few(alike)}: {problems[worst]}"
        findings.problems[parent] = RunError(problems[worst].cause, message)
    return findings
