"""From a GEO series to its samples, and from a sample to its reads, by whichever way works."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

from adaptiseq_wf.archives.eutils import MOST_IDS
from adaptiseq_wf.archives.geo_index import GeoIndex
from adaptiseq_wf.archives.geo_site import FamilyFiles, GeoPage, GeoSample
from adaptiseq_wf.archives.ncbi import Ncbi
from adaptiseq_wf.archives.queries import chunks
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.net.lookup import Lookup

MOST_PAGES = 10  # for each chunk of samples


class GeoLinks:
    def __init__(self, lookup: Lookup, ncbi: Ncbi) -> None:
        self._index, self._locator = GeoIndex(ncbi), ncbi.locator
        self._files, self._page = FamilyFiles(lookup), GeoPage(lookup)

    async def samples_of(self, series: str) -> dict[str, GeoSample]:
        failure = RunError(
            Cause.NOT_FOUND,
            f"GEO has no public series {series}; it may be mistyped, private or deleted",
        )
        try:
            if (samples := await self._files.samples_of(series)) is not None:
                return samples
        except RunError as error:
            failure = error
        try:
            names = await self._index.samples_of(series)
        except RunError:
            if failure.cause is Cause.NOT_FOUND:
                raise
            names = None
        if names is None:
            raise failure
        return {name: GeoSample() for name in names}

    async def link(
        self, samples: Mapping[str, GeoSample], known: bool, seen: Collection[str] = ()
    ) -> dict[str, RunError]:
        """Fill in experiments or runs, and say why a sample has none. `known` ones exist."""
        problems: dict[str, RunError] = {}
        for chunk in chunks(_without_reads(samples), MOST_IDS):
            problems |= await self._link({name: samples[name] for name in chunk}, known)
        seen = {*seen, *samples}
        reanalysed = [name for name in problems if samples[name].originals]
        originals = {one: GeoSample() for name in reanalysed for one in samples[name].originals}
        new = {name: sample for name, sample in originals.items() if name not in seen}
        failed = problems | (await self.link(new, False, seen) if new else {})
        for name in reanalysed:
            del problems[name]
            for one in sorted(samples[name].originals):
                original = samples.get(one, originals[one])
                samples[name].experiments |= original.experiments
                samples[name].runs |= original.runs
                if not original.has_reads:
                    error = failed.get(one) or _no_reads(True)
                    problems[name] = RunError(error.cause, f"it reanalyses {one}: {error}")
        return problems

    async def relink(
        self, stale: Mapping[str, set[str]]
    ) -> tuple[dict[str, GeoSample], RunError | None]:
        """Look again for samples whose `stale` experiments have no runs. Also gives any error."""
        samples, failure = {name: GeoSample() for name in stale}, None
        for chunk in chunks(sorted(stale), MOST_IDS):
            failure = await self._search({name: samples[name] for name in chunk}, stale) or failure
        if failure:
            await self._locate(samples)
        return samples, failure

    async def _link(self, samples: dict[str, GeoSample], known: bool) -> dict[str, RunError]:
        """Each way misses some samples, so each gets the samples that still have no reads."""
        existing = set(samples) if known else set()
        failure = None
        try:
            for name, summary in (await self._index.summarise(sorted(samples))).items():
                samples[name].experiments = summary.experiments
                samples[name].series = summary.series
                existing.add(name)
        except RunError as error:
            failure = error
        failure = await self._search(samples, {}) or failure
        if failure:
            await self._locate(samples)
        # A sample's block in a family file says all that its page would.
        unread = [name for name in _without_reads(samples) if not samples[name].type]
        problems = await self._read_blocks(samples, unread, existing)
        return {
            name: failure or problems.get(name) or _no_reads(name in existing)
            for name in _without_reads(samples)
        }

    async def _search(
        self, samples: Mapping[str, GeoSample], stale: Mapping[str, set[str]]
    ) -> RunError | None:
        failure = None
        for way in (self._index.add_linked, self._index.add_named):
            found: dict[str, set[str]] = {}
            try:
                if names := _without_reads(samples):
                    await way(names, found)
            except RunError as error:
                failure = error
            for name, experiments in found.items():
                if experiments - stale.get(name, set()):
                    samples[name].experiments = experiments
        return failure

    async def _locate(self, samples: Mapping[str, GeoSample]) -> None:
        for name in _without_reads(samples):
            with suppress(RunError):
                samples[name].runs = set(await self._locator.runs_of(name))

    async def _read_blocks(
        self, samples: dict[str, GeoSample], names: Sequence[str], existing: set[str]
    ) -> dict[str, RunError]:
        """Read a sample's page, or else the family file, which can be large."""
        problems = {}
        blocks: dict[str, GeoSample] = {}
        families: dict[str, RunError | None] = {}
        for count, name in enumerate(names):
            series = samples[name].series
            try:
                if name not in blocks and count < MOST_PAGES:
                    if block := await self._page.read(name):
                        blocks[name] = block
                    continue
            except RunError as error:
                if error.cause is Cause.BROWSER_CHECK:
                    state = "links it to no reads" if name in existing else "has no such sample"
                    problems[name] = RunError(error.cause, f"NCBI's index {state}, and {error}")
            if name not in blocks and series and series not in families:
                families[series] = None
                try:
                    blocks |= await self._files.samples_of(series) or {}
                except RunError as error:
                    families[series] = error
            if failure := families.get(series):  # only GEO itself tells of a reanalysis
                problems[name] = failure
        for name in blocks.keys() & set(names):
            sample, block = samples[name], blocks[name]
            sample.experiments, sample.originals = block.experiments, block.originals
            sample.type = block.type
            existing.add(name)
            problems.pop(name, None)
        return problems


def _without_reads(samples: Mapping[str, GeoSample]) -> list[str]:
    return sorted(name for name, one in samples.items() if not one.has_reads)


def _no_reads(known: bool) -> RunError:
    if known:
        return RunError(
            Cause.NO_FILES,
            "GEO links this sample to no reads; it is an array, or they are withheld",
        )
    return RunError(
        Cause.NOT_FOUND, "GEO has no such public sample; it may be mistyped, private or deleted"
    )
