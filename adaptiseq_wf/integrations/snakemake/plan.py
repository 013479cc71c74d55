"""Which jobs a start of Snakemake needs. The rules take their inputs and parameters from here.

Three choices keep reruns small and failures contained:
- A file that is in place has no producer, so nothing above it can make a pipeline rerun.
- Work that remains goes to a new attempt, whose outputs are missing, so it is always retried.
- Jobs succeed when only accessions fail, so their logs survive. What fails is the link to a file
  that did not arrive, which blocks only what lies below that file, and a last job for the whole.
"""

import os
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from adaptiseq_wf.fastq.convert import missing_tools
from adaptiseq_wf.inputs.lists import read_request
from adaptiseq_wf.integrations.snakemake import PACKAGE, answers
from adaptiseq_wf.integrations.snakemake.engine import Engine
from adaptiseq_wf.integrations.snakemake.outcome import fates, read_outcome
from adaptiseq_wf.integrations.snakemake.outdir import Outdir
from adaptiseq_wf.integrations.snakemake.run_index import RunIndex
from adaptiseq_wf.integrations.snakemake.settings import WorkflowSettings, changed
from adaptiseq_wf.model.errors import StorageError
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Delivery, Failure
from adaptiseq_wf.model.text import first_few, one_line
from adaptiseq_wf.store import logs

TABLES = ("manifest.tsv", "metadata.tsv")
SUMMARIES = (logs.SUCCESS, logs.FAIL, "samplesheet.csv", "report.html")


def untracked(value: Callable[[], Any]) -> Callable[[Any, Any], Any]:
    """Snakemake reruns a job when a parameter changes, unless its function takes `resources`."""
    return lambda wildcards, resources: value()


class Plan:
    def __init__(self, settings: WorkflowSettings, engine: Engine) -> None:
        self.settings, self.engine = settings, engine
        self.outdir = outdir = Outdir(settings)
        self._outcomes: dict[str, dict[str, Delivery | Failure]] = {}

        earlier = answers.read_answers(outdir.answers)
        request = read_request(settings.accessions)
        answered: frozenset[str] = frozenset()
        if earlier.serial and not settings.resolve_again:
            answered = answers.still_answered(earlier, request, settings, outdir.failures())
        self.is_resolved = (
            earlier.request_key == answers.request_key(request, settings)
            and answered == earlier.accessions
            and not request.malformed
            and (outdir.manifests / f"{earlier.serial}.tsv").exists()
            and outdir.files.is_dir()
            and all((outdir.root / name).exists() for name in TABLES)
        )
        self._next_manifest = outdir.manifests / f"{earlier.serial + (not self.is_resolved)}.tsv"
        self._last_manifest = outdir.manifests / f"{earlier.serial}.tsv"
        # Runs that no look-up can change need not wait for one.
        known = [run for run in earlier.runs if not engine.is_main or answered & set(run.asked)]
        self.known = RunIndex(replace(earlier, runs=known), settings)
        self._last_attempt = outdir.last_attempt()

    @property
    def stock(self) -> RunIndex:
        """The whole request, once it is resolved. No download has begun when this is first read."""
        if self.is_resolved or not self.engine.is_main:
            return self.known
        self.engine.wait_for("resolve")
        return self._resolved

    @cached_property
    def _resolved(self) -> RunIndex:
        found = answers.read_answers(self.outdir.answers)
        if found.serial != int(self._next_manifest.stem):  # as a network file system may show it
            raise StorageError(f"{self.outdir.answers} is out of date; run Snakemake again")
        return RunIndex(found, self.settings)

    @cached_property
    def is_settled(self) -> bool:
        """Whether the last attempt left nothing to do."""
        return (
            self.is_resolved
            and (self.outdir.attempts / str(self._last_attempt) / "finished").exists()
            and all(map(self.known.is_ready, [*self.known.runs, *self.known.groups]))
        )

    @cached_property
    def attempt(self) -> str:
        return str(self._last_attempt + (not self.is_settled))

    # Paths, as text: they are asked for several times a file, and Path is slow

    def path(self, *parts: str) -> str:
        return os.path.normpath("/".join((self.settings.outdir, *parts)))

    def work(self, *parts: str) -> str:
        return "/".join((str(self.outdir.work), *parts))

    def in_attempt(self, *parts: str) -> str:
        return self.work("attempts", self.attempt, *parts)

    @property
    def manifest(self) -> str:
        """The jobs' own copy, under a name that is new whenever there is something to resolve."""
        return str(self._next_manifest)

    def complete(self, wildcards: Any = None) -> list[str]:
        """Targets that deliver the whole request, and fail if any of it did."""
        markers = [self.manifest, self.in_attempt("finished"), self.in_attempt("complete")]
        return [*map(self.path, TABLES + SUMMARIES), *markers]

    def _nothing(self) -> list[str]:
        return self.engine.drop_job(self.work("no such file in the manifest"))

    # Inputs

    def download_input(self, wildcards: Any) -> str:
        return self.manifest if self.engine.is_main else str(self._last_manifest)

    def download_all_input(self, wildcards: Any) -> list[str]:
        stock = self.stock
        held = stock.downloaded.union(stock.held)
        batches = {run.batch for id, run in stock.runs.items() if id not in held}
        return [self._download_of(batch) for batch in sorted(batches)]

    def convert_input(self, wildcards: Any) -> list[str]:
        if not self.engine.is_main or wildcards.run in self.stock.downloaded:
            return []
        return [self._download_of(self.stock.runs[wildcards.run].batch)]

    def converted_input(self, wildcards: Any) -> list[str]:
        return self._remaining([r.accession for r in self._batch(wildcards) if r.convert])

    def merge_input(self, wildcards: Any) -> list[str]:
        if not self.engine.is_main:
            return []
        ids = [run.accession for run in self.stock.groups[wildcards.group]]
        return self._remaining([id for id in ids if id not in self.stock.held])

    def fastq_input(self, wildcards: Any) -> list[str]:
        name, path = wildcards.name, self.path("fastq", wildcards.name)
        early = name in self.known.linked and self.known.owner(name) in self.known.runs
        if early or name in self.stock.linked:
            return [] if self.engine.is_target(path) else self._nothing()
        owner = self.stock.owner(name)
        # Snakemake would delete a user's own file, such as an unpacked copy, before the job.
        if owner is None or (os.path.lexists(path) and not self.stock.may_yield(name)):
            return self._nothing()
        # What was made from an earlier file of this name may be out of date.
        if self.engine.tracks_inputs or os.path.lexists(path):
            self.engine.force(path)
        return [] if owner in self.stock.failures else [self.outcome_of(owner)]

    def publish_input(self, wildcards: Any) -> list[str]:
        runs = self._batch(wildcards)
        inputs = self._remaining([run.accession for run in runs if not run.convert])
        if self.converted_input(wildcards):
            inputs.append(self.in_attempt("converted", wildcards.batch))
        return inputs

    def finished_input(self, wildcards: Any) -> list[str]:
        if self.is_settled:
            return self._nothing()
        stock = self.stock
        batches = {run.batch for id, run in stock.runs.items() if not stock.is_ready(id)}
        published = [self.in_attempt("published", batch) for batch in sorted(batches)]
        return published + self._remaining(list(stock.groups))

    def summary_input(self, wildcards: Any) -> list[str]:
        if not self.is_settled:
            self.engine.wait_for("finished", attempt=self.attempt)
        return [self.manifest, self.in_attempt("finished")]

    def outcome_of(self, id: str) -> str:
        """The output of the last job on the way of a run or merge group."""
        run = self.stock.runs.get(id)
        if run is None:
            return self.in_attempt("merge", id, "outcome.json")
        if run.convert:
            return self.in_attempt("convert", id, "outcome.json")
        return self._download_of(run.batch)

    def _download_of(self, batch: str) -> str:
        return self.in_attempt("download", batch, "outcome.json")

    def _batch(self, wildcards: Any) -> list[Run]:
        return self.stock.batches[wildcards.batch]

    def _remaining(self, ids: Sequence[str]) -> list[str]:
        return sorted({self.outcome_of(id) for id in ids if not self.stock.is_ready(id)})

    # Parameters

    def params(self, accessions: Sequence[str] = ()) -> dict[str, Any]:
        """What every job is told. Tuning must rerun nothing, so none of it is tracked."""
        settings = changed(self.settings) | {"accessions": accessions, "allow_failures": True}
        return {"package": untracked(lambda: str(PACKAGE)), "settings": untracked(lambda: settings)}

    def can_convert(self, wildcards: Any, resources: Any) -> bool:
        """False only if conversions are to run here, without sra-tools. No .sra is fetched then."""
        return not (self.engine.runs_jobs_here and missing_tools())

    def fate(self, id: str) -> Delivery | Failure | None:
        """What has become of a run or merge group, if its job has run or had no need to."""
        if self.stock.is_ready(id) or not self.engine.is_main:
            return self.stock.held.get(id)
        if id in self.stock.failures:
            return self.stock.failures[id]
        path = self.outcome_of(id)
        if path not in self._outcomes and os.path.exists(path):  # noqa: PTH110
            result = read_outcome(path).result
            self._outcomes[path] = fates(result)
            if id in self.stock.groups and result.failed:  # it may have no name of its own
                self._outcomes[path][id] = result.failed[0]
        return self._outcomes.get(path, {}).get(id)

    def link_problem(self, wildcards: Any, input: Sequence[str]) -> str:
        """Why a file cannot be linked, or "none". Snakemake asks again just before the job."""
        name = wildcards.name
        if name in self.known.linked and not input:
            return "none"
        if self.manifest in input:
            return "not resolved yet"
        id = self.stock.owner(name) or name
        fate = self.fate(id)
        if fate is None:
            return f"{id} was not fetched"
        if isinstance(fate, Delivery) and any(file.name == name for file in fate.files):
            return "none"
        self.engine.keep_going()
        if isinstance(fate, Failure):
            return one_line(f"{fate.id}: {fate.detail}")
        return f"{id} has no {name}, only {', '.join(file.name for file in fate.files)}"

    def link_target(self, wildcards: Any, input: Sequence[str]) -> str:
        known = all(map(os.path.exists, input))
        return self.outdir.target(wildcards.name) if known else "<TBD>"

    def request_problem(self, wildcards: Any, input: Sequence[str]) -> str:
        """Why the request as a whole has failed, or "none"."""
        if self.settings.allow_failures or not Path(self.in_attempt("finished")).exists():
            return "none"
        failed = [failure.id for failure in self.outdir.failures()]
        if not failed:
            return "none"
        self.engine.keep_going()
        listed = re.sub(r"[^ -~]", "?", first_few(failed, 10))
        return f"Not delivered: {listed}. The reasons are in {self.path(logs.FAIL)}."
