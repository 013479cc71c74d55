"""GEO: series to samples to experiments. Never by project or BioSample, which others share."""

from collections import defaultdict
from collections.abc import Sequence

from adaptiseq_wf.archives.geo_links import GeoLinks
from adaptiseq_wf.archives.geo_site import GeoSample
from adaptiseq_wf.archives.insdc import Insdc
from adaptiseq_wf.archives.records import Findings, RunMatch
from adaptiseq_wf.model.accessions import Kind, kind_of
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.events import Listener, Notice
from adaptiseq_wf.model.results import UNANSWERED
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.net.lookup import Lookup

MOST_RELINKED = 20  # when more samples go unanswered, an outage is the cause, not stale links


class Geo:
    def __init__(self, lookup: Lookup, insdc: Insdc, listener: Listener) -> None:
        self._links, self._insdc, self._listener = GeoLinks(lookup, insdc.ncbi), insdc, listener

    async def find_samples(self, accessions: Sequence[str]) -> Findings:
        return await self._follow({one: GeoSample() for one in accessions}, series="")

    async def find_series(self, series: str) -> Findings:
        try:
            samples = await self._links.samples_of(series)
        except RunError as error:
            return Findings(problems={series: error})
        arrays = _arrays(samples)
        samples = {name: samples[name] for name in samples.keys() - set(arrays)}
        findings = await self._follow(samples, series)
        for name in _arrays(samples):  # a sample's page tells an array, but the index does not
            arrays.append(name)
            del samples[name], findings.problems[name]
        if findings.problems:
            findings.failed_samples[series] = sorted(findings.problems)
        if arrays and findings.matches:
            names = ", ".join(arrays)
            self._listener(
                Notice(f"{series} has no reads for samples that were not sequenced: {names}.")
            )
        if not findings.matches:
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

    async def _follow(self, samples: dict[str, GeoSample], series: str) -> Findings:
        findings = Findings(problems=await self._links.link(samples, known=bool(series)))
        failed = await self._add_runs(samples, series, findings)
        # A link can name an experiment that has since been replaced.
        causes = {Cause.NOT_FOUND, *(UNANSWERED if len(failed) <= MOST_RELINKED else ())}
        stale = {
            name: gone
            for name, errors in failed.items()
            if (gone := {one for one, error in errors.items() if error.cause in causes})
        }
        fresh, failure = await self._links.relink(stale)
        for name, sample in fresh.items():
            if sample.has_reads:
                for one in stale[name] - sample.experiments:
                    del failed[name][one]
                sample.experiments -= samples[name].experiments
            elif failure:
                failed[name] |= dict.fromkeys(stale[name], failure)
        for name, errors in (await self._add_runs(fresh, series, findings)).items():
            failed[name] |= errors
        for name, errors in failed.items():
            for one, error in sorted(
                errors.items(), key=lambda e: (e[1].cause in UNANSWERED, e[0])
            ):
                what = "run" if kind_of(one) is Kind.RUN else "experiment"
                findings.problems[name] = RunError(error.cause, f"its {what} {one}: {error}")
        return findings

    async def _add_runs(
        self, samples: dict[str, GeoSample], series: str, findings: Findings
    ) -> dict[str, dict[str, RunError]]:
        """Returns what went wrong, by sample and by its experiment or run."""
        samples_of = defaultdict(list)
        for name, sample in samples.items():
            for one in sample.experiments | sample.runs:
                samples_of[one].append(name)
        runs = await self._insdc.find_all(samples_of, (Kind.EXPERIMENT, Kind.RUN))
        for match in runs.matches:
            for name in samples_of[match.asked]:
                findings.matches.append(RunMatch(series or name, match.offer, name))
        for one in runs.unchecked:
            findings.unchecked += [series] if series else samples_of[one]
        failed: defaultdict[str, dict[str, RunError]] = defaultdict(dict)
        for one, problem in runs.problems.items():
            for name in samples_of[one]:
                failed[name][one] = problem
        return failed


def _arrays(samples: dict[str, GeoSample]) -> list[str]:
    return sorted(
        name for name, one in samples.items() if one.type not in ("SRA", "") and not one.has_reads
    )
