"""GEO: series to samples to experiments. Never by project or BioSample, which others share."""

from collections import defaultdict
from collections.abc import Sequence

from adaptiseq_wf.archives.ena import chunk_size
from adaptiseq_wf.archives.eutils import MOST_IDS, REQUESTS_A_SECOND
from adaptiseq_wf.archives.geo_family import FamilySieve, Sample, read_family
from adaptiseq_wf.archives.geo_index import GeoIndex
from adaptiseq_wf.archives.geo_page import GeoPage
from adaptiseq_wf.archives.insdc import Insdc
from adaptiseq_wf.archives.records import Findings, RunMatch, address, chunks
from adaptiseq_wf.model.accessions import Kind
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.events import Listener, Notice
from adaptiseq_wf.model.results import UNANSWERED
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.net.lookup import Lookup, Service
from adaptiseq_wf.net.rate import RateLimit

MOST_PAGES = 10  # for each chunk of samples


class Geo:
    def __init__(self, lookup: Lookup, index: GeoIndex, insdc: Insdc, listener: Listener) -> None:
        self._lookup, self._index, self._insdc, self._listener = lookup, index, insdc, listener
        self._files = Service("GEO", RateLimit(REQUESTS_A_SECOND), lookup.settings)
        self._page = GeoPage(lookup)

    async def find_samples(self, accessions: Sequence[str]) -> Findings:
        return await self._follow({one: Sample() for one in accessions}, series="")

    async def find_series(self, series: str) -> Findings:
        try:
            samples = await self._samples_of(series, seen={series})
        except RunError as error:
            return Findings(problems={series: error})
        arrays = sorted(
            name
            for name, sample in samples.items()
            if sample.type not in ("SRA", "") and not sample.experiments
        )
        for name in arrays:
            del samples[name]
        findings = await self._follow(samples, series)
        if findings.problems:
            findings.failed_samples[series] = sorted(findings.problems)
        if arrays and findings.links:
            names = ", ".join(arrays)
            self._listener(Notice(f"{series}: not sequenced, and so without reads: {names}."))
        if not findings.links:
            causes = {problem.cause for problem in findings.problems.values()}
            if UNANSWERED & causes:
                problem = RunError(Cause.LOOKUP, "none of its samples could be followed to a run")
            elif names := first_few(sorted([*arrays, *samples]), most=20):
                why = "" if samples else ", as they were not sequenced"
                problem = RunError(Cause.NO_FILES, f"its samples have no reads{why}: {names}")
            else:
                problem = RunError(Cause.NO_FILES, "GEO lists no samples for it")
            findings.problems[series] = problem
        return findings

    async def _samples_of(self, series: str, seen: set[str]) -> dict[str, Sample]:
        path = f"series/GSE{series[3:-3]}nnn/{series}/soft/{series}_family.soft.gz"
        family = await self._lookup.ask(
            self._files,
            address(self._lookup.settings.geo_url, path),
            lambda reply: read_family(reply, series),
            also=(404,),
            sieve=FamilySieve,
        )
        if family is None:
            names = await self._index.samples_of(series)
            if names is None:
                raise RunError(
                    Cause.NOT_FOUND,
                    f"GEO has no public series {series}; it may be mistyped, private or deleted",
                )
            return {name: Sample() for name in names}
        if not family.samples:  # a SuperSeries' file normally holds those of all its parts
            for part in sorted(set(family.subseries) - seen):
                seen.add(part)
                family.samples |= await self._samples_of(part, seen)
        return family.samples

    async def _follow(self, samples: dict[str, Sample], series: str) -> Findings:
        findings = Findings()
        unlinked = sorted(name for name, sample in samples.items() if not sample.experiments)
        for chunk in chunks(unlinked, MOST_IDS):
            found: dict[str, set[str]] = {}
            try:
                await self._index.add_experiments(chunk, found)
            except RunError as error:
                findings.problems |= {name: error for name in chunk if not found.get(name)}
            # A sample's block in a family file says all that its page would.
            unread = [
                name
                for name in chunk
                if not (found.get(name) or samples[name].type or name in findings.problems)
            ]
            findings.problems |= await self._read_pages(unread[:MOST_PAGES], found)
            for name in chunk:
                samples[name].experiments = found.get(name, set())
                if not samples[name].experiments:
                    problem = _no_reads(known=bool(series) or name in found)
                    findings.problems.setdefault(name, problem)

        samples_of = defaultdict(list)
        for name, sample in samples.items():
            for experiment in sample.experiments:
                samples_of[experiment].append(name)
        for chunk in chunks(sorted(samples_of), chunk_size(Kind.EXPERIMENT)):
            runs = await self._insdc.find(Kind.EXPERIMENT, chunk)
            for link in runs.links:
                for name in samples_of[link.asked]:
                    findings.links.append(RunMatch(series or name, link.offer, name))
            for experiment, problem in sorted(runs.problems.items()):
                for name in samples_of[experiment]:
                    message = f"its experiment {experiment}: {problem}"
                    findings.problems[name] = RunError(problem.cause, message)
        return findings

    async def _read_pages(
        self, names: Sequence[str], found: dict[str, set[str]]
    ) -> dict[str, RunError]:
        """Add to `found`. Where a page is just unavailable, the index's answer stands."""
        problems = {}
        for name in names:
            try:
                if (experiments := await self._page.experiments_of(name)) is not None:
                    found[name] = experiments
            except RunError as error:
                if error.cause is Cause.BROWSER_CHECK:
                    state = "links it to no reads" if name in found else "has no such sample"
                    problems[name] = RunError(error.cause, f"NCBI's index {state}, and {error}")
        return problems


def _no_reads(known: bool) -> RunError:
    if known:
        return RunError(
            Cause.NO_FILES,
            "GEO links this sample to no reads; it is an array, or they are withheld",
        )
    return RunError(
        Cause.NOT_FOUND, "GEO has no such public sample; it may be mistyped, private or deleted"
    )
