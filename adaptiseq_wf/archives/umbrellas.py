"""Umbrella BioProjects, which hold other projects and no runs."""

from collections.abc import Awaitable, Callable, Sequence

from msgspec import Struct

from adaptiseq_wf.archives.ena import Ena
from adaptiseq_wf.archives.eutils import Eutils
from adaptiseq_wf.archives.formats import may_ask_ncbi
from adaptiseq_wf.model.accessions import Kind, kind_of
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.settings import Settings


class _Summary(Struct):
    project_acc: str


class Children(Struct):
    of: dict[str, set[str]] = {}
    answered: bool = False  # by at least one archive
    failure: RunError | None = None  # of NCBI, or of ENA if it alone is asked


async def children(
    projects: Sequence[str], ena: Ena, eutils: Eutils, settings: Settings
) -> Children:
    """Both archives are asked, as a new project reaches ENA late."""
    ways: list[Callable[[], Awaitable[dict[str, list[str]]]]] = []
    if settings.database != "sra":
        ways.append(lambda: ena.portal.children(projects))
    if may_ask_ncbi(settings):
        ways.append(lambda: children_at_ncbi(projects, eutils))
    found = Children()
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
        if names[uid] in projects  # a search also hits those that mention one
    }
