"""Each run once, however many accessions lead to it and in whatever order they are answered."""

from msgspec import Struct
from msgspec.structs import replace

from adaptiseq_wf.archives.all_reads import is_single_cell
from adaptiseq_wf.archives.records import Findings, Offer
from adaptiseq_wf.archives.renaming import is_settled, settle
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.events import Listener, Notice
from adaptiseq_wf.model.flags import Flag, layout_flag
from adaptiseq_wf.model.interning import interned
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
    unconfirmed: list[str] = []  # runs that are not listed, though they may still be there


class RunCollector:
    def __init__(self, settings: Settings, listener: Listener) -> None:
        self._settings, self._listener = settings, listener
        # Of an offer, only what is passed on is kept, and as the same objects.
        self._runs: dict[str, Run] = {}
        self._rows: dict[str, dict[str, str]] = {}
        self._unfit: dict[str, RunError] = {}  # why a run has no files
        self._problems: dict[str, RunError] = {}
        self._unsettled: set[str] = set()
        self._unchecked: set[str] = set()

    def add(self, findings: Findings) -> Answer:
        """The runs that can start now."""
        self._problems |= findings.problems
        for match in findings.matches:
            name = match.offer.record.run
            if name not in self._runs or name in self._unfit:
                self._take(match.offer)
            self._link(name, match.asked, match.geo_sample)
        names = {match.offer.record.run for match in findings.matches}
        if unchecked := set(findings.unchecked):  # their runs come again, with the flag
            self._unchecked |= unchecked
            names.update(name for name, run in self._runs.items() if unchecked & set(run.asked))
        unchecked.update(
            match.asked
            for match in findings.matches
            if Flag.READS_UNCHECKED in self._runs[match.offer.record.run].flags
        )
        answer = Answer(
            attachments=findings.attachments,
            failed_samples=findings.failed_samples,
            unchecked=sorted(unchecked),
            unconfirmed=findings.unconfirmed,
        )
        for name in sorted(names):
            if name in self._unfit:
                continue
            if is_settled(run := self._run(name)):
                answer.runs.append(run)
                answer.metadata.append(self._row(run))
            else:
                self._unsettled.add(name)
        return answer

    def close(self) -> Answer:
        """What only the whole list decides: names that may clash, and what failed for good."""
        good = self._runs.keys() - self._unfit.keys()
        answer = Answer()
        for name in good & self._problems.keys():  # another accession led to this run
            del self._problems[name]
            self._link(name, name)
            if name not in self._unsettled:
                answer.runs.append(self._run(name))
        if self._unsettled:
            named = settle([self._run(name) for name in good])
            answer.runs += (run for run in named if run.accession in self._unsettled)
        answer.metadata = [self._row(run) for run in answer.runs]
        described = []
        for name, problem in sorted(self._unfit.items()):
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
        parents = sorted({*self._runs[name].asked} - {name}) if name in self._runs else []
        origin = f" (a run of {first_few(parents)})" if parents else ""
        return Failure(name, problem.cause, f"{problem}{origin}")

    def _link(self, name: str, asked: str, geo_sample: str = "") -> None:
        run = self._runs[name]
        self._runs[name] = replace(
            run,
            asked=tuple(sorted({*run.asked, asked})),
            geo_samples=tuple(sorted({*run.geo_samples, geo_sample} - {""})),
        )

    def _run(self, name: str) -> Run:
        run = self._runs[name]
        is_checked = self._unchecked.isdisjoint(run.asked)
        return run if is_checked else replace(run, flags=(*run.flags, Flag.RUNS_UNCHECKED))

    def _take(self, offer: Offer) -> None:
        name, about = offer.record.run, offer.record.about
        earlier = self._runs.get(name)
        self._rows[name] = about
        self._unfit.pop(name, None)
        if offer.problem:
            self._unfit[name] = offer.problem
        wanted = self._settings.wanted
        roles = [file.role for file in offer.files]
        flags = (*offer.flags, layout_flag(about["layout"], roles))
        self._runs[name] = Run(
            accession=name,
            files=tuple(sorted(offer.files, key=lambda file: (file.name, file.url))),
            asked=earlier.asked if earlier else (),
            source=offer.source,
            convert=("fastq" if wanted == "fastq" else "fastq.gz") if offer.convert else "",
            experiment=about["experiment"],
            sample=about["sample"] or about["secondary_sample"],
            study=about["study"] or about["secondary_study"],
            geo_samples=earlier.geo_samples if earlier else (),
            layout=about["layout"],
            spots=offer.record.spots,
            aligned=offer.record.aligned and Flag.FROM_BAM not in offer.flags,
            single_cell=is_single_cell(about) or Flag.FROM_BAM in offer.flags,
            platform=about["platform"],
            organism=about["organism"],
            sample_title=about["sample_title"],
            flags=tuple(filter(None, flags)),
        )

    def _row(self, run: Run) -> dict[str, str]:
        problem = self._unfit.get(run.accession)
        self._rows[run.accession] = row = self._rows[run.accession] | {
            "accession": ";".join(run.asked),
            "geo_samples": ";".join(run.geo_samples),
            "remarks": f"{problem.cause}: {problem}" if problem else "; ".join(run.flags),
            "bytes": interned(str(run.size or "")),
        }
        return row
