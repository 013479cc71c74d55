"""Which jobs a start of Snakemake needs. It is all known when the Snakefile is read.

- What is new is looked up while the Snakefile is read. Nothing that a pipeline sees is changed
  until the rule `resolve` runs, so a dry run is harmless.
- Work that remains goes to a new attempt. The logs of earlier ones have no producer, so a retry
  reruns no finished job.
- Jobs succeed when only accessions fail, so their logs survive. What fails is the job that links
  a run's files, which blocks only what lies below them, and a last job for the whole.
"""

import os
import shlex
import shutil
import sys
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from adaptiseq_wf.archives.batches import join_batches
from adaptiseq_wf.fastq.convert import missing_tools
from adaptiseq_wf.inputs.manifest_tsv import manifest_text
from adaptiseq_wf.integrations.snakemake import PACKAGE
from adaptiseq_wf.integrations.snakemake.arrivals import (
    ENDED,
    Arrivals,
    has_submitted_mates,
    has_unsure_files,
    remove_dead_links,
    timestamp_of,
)
from adaptiseq_wf.integrations.snakemake.engine import Command, Engine
from adaptiseq_wf.integrations.snakemake.jobs import OPTIONS, JobOptions
from adaptiseq_wf.integrations.snakemake.lookups import Lookups
from adaptiseq_wf.integrations.snakemake.notes import Notes
from adaptiseq_wf.integrations.snakemake.placement import check_placement, only_transfers
from adaptiseq_wf.integrations.snakemake.run_index import UNNAMED, RunIndex
from adaptiseq_wf.integrations.snakemake.settings import WorkflowSettings, changed
from adaptiseq_wf.integrations.snakemake.whole_request import shares
from adaptiseq_wf.model.errors import StorageError
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.samples import is_local
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.pipeline.plan.on_disk import on_disk
from adaptiseq_wf.pipeline.plan.sizes import Sizes
from adaptiseq_wf.pipeline.resolve.excerpt import open_excerpt
from adaptiseq_wf.pipeline.resolve.resolution import METADATA, Resolution, read_resolution
from adaptiseq_wf.store import keys, logs
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.output_reader import WORK, OutputDirReader
from adaptiseq_wf.store.state import PRESENT
from adaptiseq_wf.system.drafts import write_dated

Inputs = dict[str, list[str] | str]

_MOST_EXCERPTS = 8  # More of them take longer than reading the whole.


class Plan:
    def __init__(self, settings: WorkflowSettings, engine: Engine) -> None:
        self.settings, self.engine = settings, engine
        check_placement(settings)
        self.lookups = Lookups(settings, engine)
        self._was_moved = False
        if engine.is_main:
            self.reader.require_layout("workflow")
            self.lookups.look_up(self.reader)
            self.known = self._arrivals(self.lookups.known)
            remove_dead_links(self.reader, self.known.unlinked if engine.builds_dag else ())
            marker = self.reader.marker
            self._was_moved = bool(marker and marker.path != os.path.realpath(settings.outdir))
        self.resolves_in_job = settings.resolves_in_job and (
            bool(self.lookups.left) or not engine.is_main
        )
        started = (path.parent.name for path in Path(self.work("attempts")).glob("*/*"))
        self.last_attempt = max(map(int, filter(str.isdecimal, started)), default=0)
        if Path(self.work("attempts", str(self.last_attempt), "dry-run")).exists():
            self.last_attempt -= 1
        self.attempt = str(self.last_attempt + engine.is_main)
        self._excerpts: dict[str, Arrivals] = {}
        self.notes = Notes(Path(self.work("notes")), engine)
        self._written: set[str] = set()
        self._passed: set[str] = set()
        self._has_begun = self._only_fetches = False
        must_fit_whole = settings.max_disk and not settings.release_after
        if must_fit_whole and engine.is_main and engine.builds_dag:
            self.sizes.require_room(self.lookups.known.runs + self.lookups.known.local)

    # A cluster's job reads the Snakefile again, and must not pay for the whole request.

    @cached_property
    def reader(self) -> OutputDirReader:
        return OutputDirReader(Path(self.settings.outdir), "workflow")

    @cached_property
    def known(self) -> Arrivals:
        return self._arrivals(self.lookups.known)

    def known_about(self, id: str) -> Arrivals:
        """What is `known`, or in a cluster's job as much of that as concerns `id`."""
        if self.engine.is_main or len(self._excerpts) == _MOST_EXCERPTS:
            return self.known
        if id not in self._excerpts:
            root, by = Path(self.settings.outdir), self.settings.merge
            # A job that needs no reads may start before `resolve` has changed the folder.
            reader, found = open_excerpt(root, [id.removesuffix(UNNAMED)], by, self.lookups.path)
            self._excerpts[id] = Arrivals(reader, RunIndex(found, by), self.settings)
        return self._excerpts[id]

    @cached_property
    def sizes(self) -> Sizes:
        return Sizes(self.lookups.known, self.reader, self.settings)

    def check_use(self, id: str | None = None) -> None:
        """Called when the pipeline asks for reads, and so has defined all its rules."""

    def asked_for_all(self, target: Callable[[Any], list[str]]) -> None:
        """Called by the input function `target`, which stands for the whole request."""
        self._only_fetches |= self.engine.is_main and not self.engine.runs_pipeline_beside(target)

    def had_part_of_the_limit(self, id: str) -> bool:
        return False

    # Paths, as text: they are asked for several times a file, and Path is slow

    def path(self, *parts: str) -> str:
        return self.engine.local(os.path.normpath("/".join((self.settings.outdir, *parts))))

    def work(self, *parts: str) -> str:
        return self.path(WORK, *parts)

    def in_attempt(self, *parts: str) -> str:
        return self.work("attempts", self.attempt, *parts)

    @property
    def manifest(self) -> str:
        """A copy of the manifest whose name is new whenever the folder has to change."""
        return self.work("manifests", f"{self.lookups.serial}.tsv")

    @property
    def next_manifest(self) -> str:
        """The same, also as `resolve` sees it when it reads the Snakefile on another node."""
        return self.work("manifests", f"{self.lookups.serial + (not self.engine.is_main)}.tsv")

    def no_job(self, why: str) -> list[str]:
        """An input that no rule makes. Snakemake drops the job, and takes its output as given."""
        return [self.work(f"({why})")]

    # What there is to do

    def _arrivals(self, resolution: Resolution) -> Arrivals:
        index = RunIndex(resolution, self.settings.merge)
        return Arrivals(self.reader, index, self.settings, self.lookups.replaceable)

    @cached_property
    def whole(self) -> Arrivals:
        """The whole request. That is what is `known`, unless the job `resolve` has to look up."""
        left = first_few(sorted(self.lookups.left))
        if not left or not self.wait_for("resolve", f"the runs of {left} are not known yet"):
            return self.known
        found = read_resolution(self.lookups.path)
        if not (found and Path(self.manifest).exists()):
            raise StorageError(f"{left} was not looked up; run Snakemake again")
        return self._arrivals(found)

    @property
    def is_guessing(self) -> bool:
        return bool(self.lookups.left) and self.engine.is_dry_run

    @cached_property
    def jobs(self) -> dict[str, dict[str, list[Run]]]:
        """The runs of each download, conversion and merge, by rule and wildcard."""
        state, reader = self.whole, self.reader
        index = state.index
        merges = {id: runs for id, runs in index.groups.items() if id in state.pending}
        wanted = state.pending.union(
            run.accession
            for runs in merges.values()
            for run in runs
            if not (state.get(run.accession) and reader.delivered_state(run.accession) in PRESENT)
        )
        runs = [run for id, run in index.runs.items() if id in wanted]
        conversions = {run.accession: [run] for run in runs if run.convert}
        # No .sra is fetched for a conversion that is sure to fail.
        needs_tools = any(run.convert and not run.is_from_bam for run in runs)
        lacks_tools = needs_tools and self.engine.runs_jobs_here and missing_tools()
        downloads = defaultdict(list)
        for run in runs:
            hopeless = lacks_tools and not run.is_from_bam
            if not (run.convert and (hopeless or self._has_sra(run))):
                downloads[run.batch].append(run)
        batches = dict(downloads)
        if self._only_fetches:
            awaited = {
                run.batch for one in (*conversions.values(), *merges.values()) for run in one
            }
            others = {name: batches.pop(name) for name in downloads if name not in awaited}
            batches |= join_batches(others, self.settings)
        return {"download": batches, "convert": conversions, "merge": merges}

    def _has_sra(self, run: Run) -> bool:
        """Also true if the run's conversion is in place. An aligned run may lack references."""
        output = self.reader.output_for(run, needs_md5=not self.settings.skip_md5)
        needs_more = run.aligned and only_transfers(self.settings)
        return on_disk(self.reader, None, output, converts=needs_more).ready is not None

    def marker_of(self, id: str) -> list[str]:
        """The output of the last job on the way of a run or merge group, if it needs one."""
        if marker := self.copies_marker(id):
            return [marker]
        for rule in ("merge", "convert"):
            if id in self.jobs[rule]:
                return [self.in_attempt(rule, id, ENDED)]
        return self._download_marker(id)

    def markers_of(self, ids: Iterable[str]) -> list[str]:
        return sorted({one for id in ids for one in self.marker_of(id)})

    def last_markers(self) -> list[str]:
        return self.markers_of(self.whole.pending)

    def marker_of_arrived(self, id: str) -> list[str]:
        """The output of the job that `id` first came with."""
        if not (marker := self.reader.arrival(id).marker):
            return []
        path = self.path(marker)
        if not os.path.exists(path):  # noqa: PTH110
            write_dated(Path(path), b"", old=True)
            with suppress(FileNotFoundError):  # its job may have been stopped at the last moment
                shutil.copystat(timestamp_of(self.reader, id), path)
        return [path]

    def _download_marker(self, id: str) -> list[str]:
        batch = self._download_batches.get(id)
        return [] if batch is None else [self.in_attempt("download", batch, ENDED)]

    def copies_marker(self, id: str) -> str:
        """What a run's links wait for, if a switch to NCBI would take a further job."""
        return ""

    @property
    def restores_by_jobs(self) -> bool:
        """Whether deleted reads come back through the usual jobs, and not through `restore`."""
        return False

    def need_input(self, wildcards: Any) -> list[str]:
        """By the timestamp, Snakemake sees that results are older than reads which have no link."""
        path = timestamp_of(self.reader, wildcards.id)
        return [self.engine.local(str(path))] if path.exists() else []

    @cached_property
    def _download_batches(self) -> dict[str, str]:
        return {run.accession: id for id, runs in self.jobs["download"].items() for run in runs}

    # Inputs

    def job_file(self, rule: str, name: str) -> str:
        """Only this attempt has a producer. A cluster job is told which that is."""
        attempt = self.attempt if self.engine.is_main else r"\d+"
        return self.work("attempts", f"{{attempt,{attempt}}}", rule, "{id,[^/]+}", name)

    def job_outputs(self, rule: str) -> dict[str, str]:
        names = {"success": logs.SUCCESS, "fail": logs.FAIL, "ended": ENDED}
        return {name: self.job_file(rule, file) for name, file in names.items()}

    def job_input(self, rule: str) -> Callable[[Any], Inputs]:
        def inputs(wildcards: Any) -> Inputs:
            id = wildcards.id
            manifest = self.work("attempts", wildcards.attempt, rule, id, "manifest.tsv")
            if not self.engine.is_main:
                return {"manifest": manifest}
            runs = self.jobs[rule][id]
            runs = [self.whole.index.runs[id]] if rule == "convert" else runs
            self._prepare(
                Path(manifest), [run for run in runs if not is_local(run.accession)], rule
            )
            before = self._download_marker(id) if rule == "convert" else []
            if rule == "merge":
                before = self.markers_of(run.accession for run in runs)
            return {"manifest": manifest, "before": [self.manifest, *before]}

        return inputs

    def _prepare(self, manifest: Path, runs: list[Run], rule: str) -> None:
        """Give a job its own manifest, so that its cost does not grow with the request."""
        if str(manifest) in self._written:
            return
        self._written.add(str(manifest))
        self.begin_attempt()
        write_dated(manifest, manifest_text(runs).encode())
        markers = (self.copies_marker(run.accession) for run in runs if rule != "merge")
        ids = [manifest.parent.name] if rule == "merge" else [run.accession for run in runs]
        earlier = [id for id in ids if id not in self.whole.pending]
        rooms = {id: self._shares[id] for id in ids if id in self._shares}
        options = JobOptions(self.engine.retries, str(max(markers, default="")), earlier, rooms)
        write_dated(manifest.with_name(OPTIONS), msgspec.json.encode(options))
        # An output older than its input: the job runs even if all below it looks up to date.
        write_dated(manifest.with_name("fail.log"), b"", old=True)

    @cached_property
    def _shares(self) -> dict[str, int]:
        found, settings = self.whole.index.resolution, self.settings
        return shares(found, self.reader, settings) if settings.disk_limit else {}

    def register_links(self) -> None:
        """After a move, even if there is nothing to do, or pruning would take our files."""
        if self._was_moved and self.engine.is_main and not self.engine.is_dry_run:
            self._was_moved = False
            OutputDir(self.reader.root, self.engine.say, "workflow", tidy=False)

    def begin_attempt(self) -> None:
        """The next start takes a new number, unless this one is a dry run."""
        if self._has_begun:
            return
        self._has_begun, marker = True, Path(self.in_attempt("dry-run"))
        if self.engine.is_dry_run:
            write_dated(marker, b"")
        else:
            marker.unlink(missing_ok=True)
            # Every job updates the logs, and Snakemake warns of an output that appears early.
            for log in (Path(self.path(name)) for name in (logs.SUCCESS, logs.FAIL)):
                if not os.path.lexists(log):
                    write_dated(log, b"", old=True)

    def describe_input(self, wildcards: Any) -> list[str]:
        """`resolve` writes the table first, and Snakemake warns of an output that appears early."""
        table = Path(self.path(METADATA))
        if self.engine.is_main and not (self.engine.is_dry_run or os.path.lexists(table)):
            write_dated(table, b"", old=True)
        return [self.manifest]

    def download_all_input(self, wildcards: Any) -> list[str]:
        self.asked_for_all(self.download_all_input)
        batches = (self.in_attempt("download", batch, ENDED) for batch in self.jobs["download"])
        return [self.path(METADATA), *batches]

    def outcome_input(self, wildcards: Any) -> list[str]:
        """A stage is resolving, describing, the conversions of one batch, or all jobs."""
        self.begin_attempt()
        if wildcards.stage == "resolve":
            return [self.manifest]
        if wildcards.stage == "describe":
            return [self.path(METADATA)]
        if wildcards.stage == "all":
            return self.markers_of(self.whole.pending)
        runs = (run for run in self.whole.index.runs.values() if run.batch == wildcards.stage)
        unclear = (r for r in runs if has_unsure_files(r, self.settings) or has_submitted_mates(r))
        return self.markers_of(run.accession for run in unclear)

    def has_ended(self, id: str) -> bool:
        """Whether the pipeline has waited for the jobs that bring `id`."""
        return "all" in self._passed or not self.engine.is_main

    def wait_for(self, stage: str, assumption: str) -> bool:
        """False in a dry run, which cannot wait, and so says what it assumes."""
        if self.engine.is_main and self.engine.is_dry_run:
            self.engine.say(assumption)
            return False
        if self.engine.is_main and stage not in self._passed:
            self.engine.wait_for("await_outcome", stage=stage)
            self.reader.catch_up()
            self._passed.add(stage)
        return True

    def wait_for_all(self, ids: Collection[str], assumption: str) -> bool:
        return self.wait_for("all", assumption)

    def wait_for_files(self, run: Run, assumption: str) -> bool:
        return self.wait_for(run.batch, assumption)

    # Parameters

    @cached_property
    def settings_file(self) -> str:
        """Named by its content, since another start may have other settings."""
        asked = self.settings.accessions if self.resolves_in_job else ()
        data = msgspec.json.encode(changed(self.settings) | {"accessions": asked})
        path = self.work("settings", f"{keys.digest(data)}.json")
        if self.engine.builds_dag and not Path(path).exists():
            write_dated(Path(path), data)
        return path

    def command(self, step: str, *args: str, in_conda: bool = True) -> Command:
        """Under conda too, jobs run the copy of the package that the rules came with."""
        self.notes.write()
        python = "python" if in_conda and self.engine.uses_conda else sys.executable
        words = [python, "-P", PACKAGE / "_boot.py", "workflow", "step", step, self.settings_file]
        return Command(shlex.join(map(str, [*words, *args])))

    def step(self, step: str) -> Callable[[Any, Any], Command]:
        return lambda wildcards, output: self.command(step, output[0])

    def resolve_command(self, wildcards: Any, output: Any) -> Command:
        asking = ["ask"] if self.lookups.left or not self.engine.is_main else []
        return self.command("resolve", output[0], str(self.lookups.path), *asking)

    def for_wrapper(self, wildcards: Any, output: Any) -> dict[str, str]:
        self.notes.write()
        return {"package": str(PACKAGE), "settings": str(self.settings_file)}
