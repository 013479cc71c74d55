"""GEO in NCBI's search index: for lone samples, and those that a family file leaves open."""

import re
from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from adaptiseq_wf.archives.eutils import MOST_IDS, Eutils, read_json
from adaptiseq_wf.archives.geo_family import EXPERIMENT
from adaptiseq_wf.archives.ncbi import Ncbi
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.net.lookup import Reply, unexpected

_SAMPLE_UIDS = 300_000_000


class _Relation(Struct):
    targetobject: str = ""


class _Member(Struct):
    accession: str


class _Summary(Struct):
    accession: str = ""
    samples: list[_Member] = []
    n_samples: int | str = 0
    extrelations: list[_Relation] = []


class _Summaries(Struct):
    result: dict[str, Any]


class _Links(Struct):
    links: list[str | int] = []


class _LinkSet(Struct):
    ids: list[str | int] = []
    linksetdbs: list[_Links] = []  # left out when there are no links


class _LinkSets(Struct):
    linksets: list[_LinkSet]
    ERROR: str = ""


class GeoIndex:
    def __init__(self, eutils: Eutils, ncbi: Ncbi) -> None:
        self._eutils, self._ncbi = eutils, ncbi

    async def samples_of(self, series: str) -> list[str] | None:
        """None if the index has no such series. A search also hits related series."""
        _, uids = await self._eutils.page("gds", f"{series}[ACCN] AND gse[ETYP]")
        summary = (await self._summaries(uids[:MOST_IDS])).get(series) if uids else None
        if summary is None:
            return None
        samples = {m.accession for m in summary.samples if re.fullmatch(r"GSM\d+", m.accession)}
        if isinstance(summary.n_samples, int) and len(samples) < summary.n_samples:
            raise RunError(
                Cause.LOOKUP, f"GEO counts {summary.n_samples} samples but lists {len(samples)}"
            )
        return sorted(samples)

    async def add_experiments(self, samples: Sequence[str], found: dict[str, set[str]]) -> None:
        """Each way misses some samples, so each gets those that are left. Unknown ones stay out.

        What is in `found` stands, even if a later way fails.
        """
        for _ in range(2):  # a summary can fail for one UID inside a good reply
            if unknown := [one for one in samples if one not in found]:
                summaries = await self._summaries([_uid(one) for one in unknown])
                for one in summaries.keys() & set(unknown):
                    targets = " ".join(r.targetobject for r in summaries[one].extrelations)
                    found[one] = set(EXPERIMENT.findall(targets))
        if unlinked := sorted(one for one in found if not found[one]):
            found |= await self._linked(unlinked)
        if unlinked := [one for one in samples if not found.get(one)]:
            await self._add_named(unlinked, found)

    async def _summaries(self, uids: Sequence[str]) -> dict[str, _Summary]:
        def read(reply: Reply) -> dict[str, _Summary]:
            result = read_json(reply, _Summaries).result
            try:
                summaries = [msgspec.convert(result[u], _Summary) for u in uids if u in result]
            except msgspec.ValidationError:
                raise unexpected(reply) from None
            return {summary.accession: summary for summary in summaries}

        form = [("db", "gds"), ("id", ",".join(uids)), ("retmode", "json")]
        return await self._eutils.ask("esummary", form, read)

    async def _linked(self, samples: Sequence[str]) -> dict[str, set[str]]:
        # One `id` field a sample keeps their links apart.
        sample_of = {_uid(one): one for one in samples}
        form = [("dbfrom", "gds"), ("db", "sra"), ("retmode", "json")]
        form += [("id", uid) for uid in sample_of]
        found = {}
        for linkset in await self._eutils.ask("elink", form, _read_links):
            uids = sorted({str(uid) for db in linkset.linksetdbs for uid in db.links})
            if uids and len(linkset.ids) == 1 and (one := sample_of.get(str(linkset.ids[0]))):
                experiments = (await self._ncbi.describe(uids)).experiments
                if len(experiments) < len(uids):
                    raise RunError(Cause.LOOKUP, f"NCBI leaves out experiments of {one}")
                found[one] = set(EXPERIMENT.findall(" ".join(experiments)))
        return found

    async def _add_named(self, samples: Sequence[str], found: dict[str, set[str]]) -> None:
        """A text search also hits experiments that merely mention a sample."""
        uids = await self._eutils.search("sra", " OR ".join(samples))
        hits, wanted = await self._ncbi.describe(uids), set(samples)
        for record in hits.records.values():
            about = record.about
            own = {about["sample_alias"], about["library_name"]}
            own.add(about["experiment_title"].partition(":")[0])
            for one in own & wanted:
                found.setdefault(one, set()).update(EXPERIMENT.findall(about["experiment"]))
        if len(hits.experiments) < len(uids):
            raise RunError(Cause.LOOKUP, "NCBI leaves out experiments that may be this sample's")


def _read_links(reply: Reply) -> list[_LinkSet]:
    answer = read_json(reply, _LinkSets)
    if answer.ERROR:
        raise unexpected(Reply(reply.status, answer.ERROR.encode()))
    return answer.linksets


def _uid(sample: str) -> str:
    return str(_SAMPLE_UIDS + int(sample[3:][:18]))
