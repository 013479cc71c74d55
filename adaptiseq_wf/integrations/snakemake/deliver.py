"""The jobs that link files into fastq/: one for each run or merge group that a rule asks for.

A job's input is an output of the job that its files first came with, for good. So Snakemake finds
no reason to run it again, even when the files were deleted after use, unless a rule needs them.
"""

import os
import re
import shlex
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Any

from msgspec import Struct

from adaptiseq_wf.integrations.snakemake.arrivals import (
    FAILED,
    Arrivals,
    has_unsure_files,
    link_target,
    make_way,
)
from adaptiseq_wf.integrations.snakemake.engine import Command
from adaptiseq_wf.integrations.snakemake.plan import Plan
from adaptiseq_wf.integrations.snakemake.restart import Restart
from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.results import Delivery
from adaptiseq_wf.model.text import one_line
from adaptiseq_wf.store import disk, keys
from adaptiseq_wf.store.output_reader import USED, OutputDirReader
from adaptiseq_wf.store.state import PRESENT

_ID, _ANY = r"[A-Z]+\d+", "[^/]*"
_LAYOUTS = {"single": ("",), "paired": ("_1", "_2"), "three": ("", "_1", "_2")}


class Shape(Struct, frozen=True, order=True):
    """A form that a run's file names take. A rule's outputs are fixed, so each has a rule."""

    stem: str  # a regular expression for what the names share
    endings: tuple[str, ...]

    @classmethod
    def of(cls, id: str, names: Iterable[str]) -> "Shape":
        ordered = sorted(names)
        if ordered == [id + FAILED]:
            return FAILURE
        stem = os.path.commonprefix(ordered)  # noqa: RUF071 (of letters, not of folders)
        by_id = stem.startswith(id) and re.fullmatch(_ID, id)
        start = len(id if by_id else stem)
        return cls(_ID if by_id else _ANY, tuple(name[start:] for name in ordered))

    @property
    def name(self) -> str:
        return _NAMES.get(self) or keys.digest(self)[:8]


def _layouts(format: str) -> dict[Shape, str]:
    return {Shape(_ID, tuple(f"{m}.{format}" for m in ms)): word for word, ms in _LAYOUTS.items()}


def _usual_shapes(format: str) -> set[Shape]:
    """What a conversion or a merge comes to. Any other name gets a job of its own."""
    return {ONE_FILE, *_layouts("fastq" if format == "fastq" else "fastq.gz")}


ONE_FILE, FAILURE = Shape(_ANY, ("",)), Shape(_ANY, (FAILED,))
_NAMES = {ONE_FILE: "file", FAILURE: "failed", **_layouts("fastq.gz")}


class DeliverJobs:
    """`shapes` get a rule that runs here; `restored` one that may have to download."""

    def __init__(self, plan: Plan, restart: Restart) -> None:
        self._plan, self._restart = plan, restart
        self._expected: dict[str, list[str]] = {}  # by ID: the names that the pipeline was given
        self._shape_of: dict[str, Shape] = {}  # by file name
        self._asked: set[str] = set()  # names that Snakemake has a job for, so their shape is fixed
        self.shapes = {FAILURE}
        self.restored = set(plan.notes.get("restored", list[Shape], self._find_shapes))
        self.shapes |= self.restored

    @property
    def _reader(self) -> OutputDirReader:
        return self._plan.reader

    @cached_property
    def _restored(self) -> set[str]:
        plan = self._plan
        return {
            id for id in plan.known.names if not plan.engine.is_main or self._needs_download(id)
        }

    def _find_shapes(self) -> list[Shape]:
        """Give each known file its shape. Those of the reads that must come back are returned."""
        plan, known = self._plan, self._plan.known
        shapes = {id: Shape.of(id, names) for id, names in known.names.items()}
        self.shapes = {FAILURE, *shapes.values()}
        # The IDs whose files are not known yet. Any run's files may change by a switch to NCBI,
        # but only a pipeline that waits for the downloads can learn of that in time.
        unknown = known.pending if plan.settings.allow_failures else known.pending - shapes.keys()
        runs = (run for id, run in known.index.runs.items() if id in known.pending)
        if plan.lookups.left or unknown or any(has_unsure_files(r, plan.settings) for r in runs):
            self.shapes |= _usual_shapes(plan.settings.wanted)
        for id, names in known.names.items():
            self._assign(names, shapes[id])
        return sorted({shapes[id] for id in self._restored})

    def constraint(self, shape: Shape) -> str:
        """A cluster job is told its rule, and must find no producer for its inputs."""
        return shape.stem if self._plan.engine.is_main else "(?!)"

    def _needs_download(self, id: str) -> bool:
        delivery = self._plan.known.get(id)
        if delivery is None:
            return False
        has_marker = bool(self._reader.arrival(id).marker)
        if self._plan.restores_by_jobs:
            return not has_marker and self._plan.known.is_linked(id)
        return not (has_marker and self._is_on_disk(id))

    def _is_on_disk(self, id: str) -> bool:
        return self._reader.delivered_state(id) in PRESENT

    def paths(self, id: str, names: Iterable[str]) -> list[str]:
        """The paths of all the files of `id`. One job makes them, if a rule has their shape."""
        given = self._expected[id] = list(names)
        if self._asked.isdisjoint(given):
            shape = Shape.of(id, given)
            self._assign(given, shape if shape in self.shapes else ONE_FILE)
        return [self._plan.path("fastq", name) for name in given]

    def _assign(self, names: Iterable[str], shape: Shape) -> None:
        self._shape_of.update(dict.fromkeys(names, shape))

    def _state_for(self, name: str) -> Arrivals:
        """What has arrived need not wait for a look-up."""
        known = self._plan.known
        return known if known.get(known.owner(name) or "") else self._plan.whole

    def input(self, shape: Shape, restoring: bool) -> Callable[[Any], list[str]]:
        plan = self._plan

        def inputs(wildcards: Any) -> list[str]:
            if not plan.engine.is_main:
                return []
            name = wildcards.stem + shape.endings[0]
            refusal = plan.no_job("not a file of the config's accessions")
            if name not in self._shape_of:  # a rule names it by its path
                if shape != (FAILURE if name.endswith(FAILED) else ONE_FILE) or restoring:
                    return refusal
                if os.path.lexists(self._reader.reads / name) and not plan.known.owner(name):
                    return refusal
                self._assign([name], shape)
            if self._shape_of[name] != shape:
                return refusal
            self._asked.update(wildcards.stem + ending for ending in shape.endings)
            if restoring != (plan.known.owner(name) in self._restored):
                return refusal
            state = self._state_for(name)
            if not (id := state.owner(name)):
                return [plan.manifest] if plan.is_guessing else refusal
            self._note_use(id)
            if id in state.pending:
                return plan.marker_of(id) or [plan.manifest]
            return [plan.manifest] if id in state.index.failures else plan.marker_of_arrived(id)

        return inputs

    def _note_use(self, id: str) -> None:
        if id not in self._reader.asked_by_rules:
            self._reader.read_by_rules.add(id)
            self._reader.asked_by_rules.add(id)
            if not self._plan.engine.is_dry_run:
                disk.append(self._reader.root / USED, f"{id}\n".encode())
        self._plan.register_links()

    def command(self, shape: Shape) -> Callable[[Any, Any], Command]:
        """Snakemake asks again just before the job. Starting Python would cost more than the job,
        so Python runs only for files that must be fetched, or whose state is not visible here."""
        plan = self._plan

        def command(wildcards: Any, input: Any) -> Command:
            names = [wildcards.stem + ending for ending in shape.endings]
            id = None
            if all(map(os.path.exists, input)):
                if plan.engine.has_begun_jobs:  # Snakemake deletes a job's outputs before it runs.
                    make_way(self._reader, names, plan.engine.say)
                state = self._state_for(names[0])
                id = state.owner(names[0])
            if id is None:
                return plan.command("deliver", *names, in_conda=False)
            self._reader.catch_up()
            delivery = state.get(id)
            if plan.settings.release_after and id not in state.pending:  # it was fetched anew
                delivery = self._reader.delivery(id)
            flags = [f for f in delivery.flags if f != Flag.NCBI_FOR_SPEED] if delivery else []
            if flags and id in state.pending:
                plan.engine.say(f"{id} is flagged: {'; '.join(flags)}")
            if problem := self._problem(state, id, delivery, names, shape):
                return plan.engine.fail(one_line(problem))
            if not (delivery and self._is_on_disk(id)):
                return plan.command("deliver", *names, in_conda=self.converts(wildcards, shape))
            links = ([link_target(self._reader, n), plan.path("fastq", n)] for n in names)
            return Command("; ".join(shlex.join(["ln", "-sfn", "--", *one]) for one in links))

        return command

    def converts(self, wildcards: Any, shape: Shape) -> bool:
        """Whether bringing these files back may take sra-tools or pysam."""
        known = self._plan.known
        id = known.owner(wildcards.stem + shape.endings[0]) or ""
        delivery = known.get(id)
        gone = id in self._restored and not (delivery and self._is_on_disk(id))
        return gone and any(run.convert for run in known.index.members(id))

    def _problem(
        self, state: Arrivals, id: str, delivery: Delivery | None, names: list[str], shape: Shape
    ) -> str:
        is_gone = delivery and self._plan.settings.release_after and not self._is_on_disk(id)
        if is_gone and not self._reader.failure(id):
            return f"{id} was released, but a rule still needs it; add its result to release_after"
        if delivery and not is_gone:
            there = sorted(file.name for file in delivery.files)
            # A job that links one of several files must not let a rule go on without a new one.
            expected = sorted(self._expected.get(id, there)) if shape == ONE_FILE else names
            if expected == there and names[0] in there:
                return ""
            advice = self._restart.advice(id) if expected != there else "run Snakemake again"
            wanted = ", ".join(sorted({*expected, *names}))
            return f"{id} has {', '.join(there)}, not {wanted}; {advice}"
        failure = state.index.failures.get(id) or self._reader.failure(id)
        if not failure:
            is_limited = self._plan.settings.release_after
            return f"{id} did not arrive; run Snakemake again" if is_limited else ""
        advice = " (reads.delivered() leaves it out)" if self._plan.settings.allow_failures else ""
        if failure.cause is Cause.NO_ROOM and self._plan.had_part_of_the_limit(id):
            advice += f"; {self._restart.advice(id)}, and it then gets all of max_disk"
        return f"{failure.id}: {failure.detail}{advice}"
