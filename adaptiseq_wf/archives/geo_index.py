"""GEO in NCBI's search index: for lone samples, and samples that a family file does not link."""

import re
from collections.abc import Sequence

from msgspec import Struct

from adaptiseq_wf.archives.eutils import MOST_IDS
from adaptiseq_wf.archives.geo_site import EXPERIMENT, GeoSample
from adaptiseq_wf.archives.ncbi import Ncbi
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.net.lookup import in_halves

_SAMPLE_UIDS = 300_000_000


class _Relation(Struct):
    targetobject: str = ""


class _Member(Struct):
    accession: str


class _Summary(Struct):
    accession: str = ""
    gse: str = ""  # numbers, joined by ;
    samples: list[_Member] = []
    n_samples: int | str = 0
    extrelations: list[_Relation] = []


class GeoIndex:
    def __init__(self, ncbi: Ncbi) -> None:
        self._eutils, self._ncbi = ncbi.eutils, ncbi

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

    async def summarise(self, names: Sequence[str]) -> dict[str, GeoSample]:
        """The samples that the index knows. Their links may be out of date."""
        found: dict[str, GeoSample] = {}
        for _ in range(2):  # a summary can fail for one UID inside a good reply
            unknown = [one for one in names if one not in found]
            summaries = await self._summaries([_uid(one) for one in unknown])
            for one in summaries.keys() & set(unknown):
                targets = " ".join(r.targetobject for r in summaries[one].extrelations)
                series = re.match(r"[0-9]{1,12}", summaries[one].gse)
                found[one] = GeoSample(
                    set(EXPERIMENT.findall(targets)), series=f"GSE{series[0]}" if series else ""
                )
        return found

    async def add_linked(self, names: Sequence[str], found: dict[str, set[str]]) -> None:
        """Add each sample's experiments. What is in `found` stands, even if this fails."""
        sample_of = {_uid(one): one for one in names}
        links = await self._eutils.links(list(sample_of), dbfrom="gds", db="sra")
        whole = True
        for uid, linked in links.items():
            experiments = (await self._ncbi.describe(linked or ())).experiments
            if linked is None or len(experiments) < len(linked):
                whole = False
            else:
                found[sample_of[uid]] = set(EXPERIMENT.findall(" ".join(experiments)))
        if not whole:
            raise RunError(Cause.LOOKUP, "NCBI leaves out experiments that may be this sample's")

    async def add_named(self, names: Sequence[str], found: dict[str, set[str]]) -> None:
        """The same by a text search, which also hits experiments that merely mention a sample."""
        uids: set[str] = set()

        async def search(batch: Sequence[str]) -> None:
            uids.update(await self._eutils.search("sra", " OR ".join(batch)))

        refused = await in_halves(self._eutils.services["esearch"], names, search)
        hits, wanted = await self._ncbi.describe(sorted(uids)), set(names)
        for record in hits.records.values():
            about = record.about
            own = {about["sample_alias"], about["library_name"]}
            own.add(about["experiment_title"].partition(":")[0])
            for one in own & wanted:
                found.setdefault(one, set()).update(EXPERIMENT.findall(about["experiment"]))
        if refused or len(hits.experiments) < len(uids):
            raise RunError(Cause.LOOKUP, "NCBI leaves out experiments that may be this sample's")

    async def _summaries(self, uids: Sequence[str]) -> dict[str, _Summary]:
        summaries = await self._eutils.summaries("gds", uids, _Summary)
        return {summary.accession: summary for summary in summaries.values()}


def _uid(sample: str) -> str:
    return str(_SAMPLE_UIDS + int(sample[3:][:18]))
