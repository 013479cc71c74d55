"""Each run once, however many accessions lead to it and in whatever order they are answered."""

from collections import defaultdict

from msgspec import Struct

from adaptiseq_wf.archives.records import Findings, Offer
from adaptiseq_wf.archives.renaming import is_settled, settle
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.events import Listener, Notice
from adaptiseq_wf.model.flags import Flag, layout_flag
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Failure
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.model.text import first_few

_NOTHING_TO_FETCH = (Cause.NO_FILES, Cause.CONTROLLED, Cause.LITE_ONLY)


class Answer(Struct):
    runs: list[Run] = []
    failures: list[Failure] = []
    metadata: list[dict[str, str]] = []  # also for runs that have no files
    attachments: dict[str, bytes] = {}
    failed_samples: dict[str, list[str]] = {}  # by GEO series
    unchecked: list[str] = []  # accessions whose answer may be incomplete, to be asked again


class RunCollector:
    def __init__(self, settings: Settings, listener: Listener) -> None:
        self._settings, self._listener = settings, listener
        self._offers: dict[str, Offer] = {}
        self._asked: defaultdict[str, tuple[str, ...]] = defaultdict(tuple)
        self._geo_samples: defaultdict[str, tuple[str, ...]] = defaultdict(tuple)
        self._problems: dict[str, RunError] = {}
        self._unsettled: set[str] = set()
        self._unchecked: set[str] = set()

    def add(self, findings: Findings) -> Answer:
        """The runs that can start now."""
        self._problems |= findings.problems
        for link in findings.links:
            name = link.offer.record.run
            if name not in self._offers or self._offers[name].problem:
                self._offers[name] = link.offer
            self._asked[name] += (link.asked,)
            if link.geo_sample:
                self._geo_samples[name] += (link.geo_sample,)
        names = {link.offer.record.run for link in findings.links}
        if unchecked := set(findings.unchecked):  # their runs come again, with the flag
            self._unchecked |= unchecked
            names.update(name for name, asked in self._asked.items() if unchecked & set(asked))
        unchecked.update(
            link.asked
            for link in findings.links
            if Flag.READS_UNCHECKED in self._offers[link.offer.record.run].flags
        )
        answer = Answer(
            attachments=findings.attachments,
            failed_samples=findings.failed_samples,
            unchecked=sorted(unchecked),
        )
        for name in sorted(names):
            if self._offers[name].problem:
                continue
            if is_settled(run := self._run(name)):
                answer.runs.append(run)
                answer.metadata.append(self._row(run))
            else:
                self._unsettled.add(name)
        return answer

    def close(self) -> Answer:
        """What only the whole list decides: names that may clash, and what failed for good."""
        good = {name for name, offer in self._offers.items() if not offer.problem}
        answer = Answer()
        for name in good & self._problems.keys():  # its own look-up failed, yet it was found
            del self._problems[name]
            self._asked[name] += (name,)
            if name not in self._unsettled:
                answer.runs.append(self._run(name))
        if self._unsettled:
            named = settle([self._run(name) for name in good])
            answer.runs += (run for run in named if run.accession in self._unsettled)
        answer.metadata = [self._row(run) for run in answer.runs]
        described = []
        for name, offer in sorted(self._offers.items()):
            if problem := offer.problem:
                answer.metadata.append(self._row(self._run(name)))
                if self._settings.metadata and problem.cause in _NOTHING_TO_FETCH:
                    described.append(name)
                else:
                    self._problems[name] = problem
        if described:
            self._listener(
                Notice(
                    f"Not in the manifest, for lack of files to fetch: {first_few(described)}. "
                    "The remarks in metadata.tsv say why."
                )
            )
        answer.failures = [self._failure(*item) for item in sorted(self._problems.items())]
        return answer

    def _failure(self, name: str, problem: RunError) -> Failure:
        parents = sorted(set(self._asked.get(name, ())) - {name})
        origin = f" (a run of {first_few(parents)})" if parents else ""
        return Failure(name, problem.cause, f"{problem}{origin}")

    def _run(self, name: str) -> Run:
        offer = self._offers[name]
        about = offer.record.about
        wanted = self._settings.wanted
        roles = [file.role for file in offer.files]
        unchecked = None if self._unchecked.isdisjoint(self._asked[name]) else Flag.RUNS_UNCHECKED
        flags = (*offer.flags, layout_flag(about["layout"], roles, offer.source), unchecked)
        return Run(
            accession=name,
            files=tuple(sorted(offer.files, key=lambda file: (file.name, file.url))),
            asked=tuple(sorted(set(self._asked[name]))),
            source=offer.source,
            convert=("fastq" if wanted == "fastq" else "fastq.gz") if offer.convert else "",
            experiment=about["experiment"],
            sample=about["sample"] or about["secondary_sample"],
            study=about["study"] or about["secondary_study"],
            geo_samples=tuple(sorted(set(self._geo_samples.get(name, ())))),
            layout=about["layout"],
            spots=offer.record.spots,
            aligned=offer.record.aligned,
            platform=about["platform"],
            organism=about["organism"],
            sample_title=about["sample_title"],
            flags=tuple(filter(None, flags)),
        )

    def _row(self, run: Run) -> dict[str, str]:
        offer = self._offers[run.accession]
        problem = offer.problem
        return offer.record.about | {
            "accession": ";".join(run.asked),
            "geo_samples": ";".join(run.geo_samples),
            "remarks": f"{problem.cause}: {problem}" if problem else "; ".join(run.flags),
            "bytes": str(run.size or ""),
        }
