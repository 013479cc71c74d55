"""Batches: the runs that one download job takes.

A pipeline starts on a run when its batch has ended. So batches are numbered in the order in which
to fetch them: the first are small, for work to start early, and later ones grow, for few jobs.
"""

import itertools
import math
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping

from msgspec.structs import replace

from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.settings import MB, Settings

_WORTH_A_JOB = 500 * MB  # on a fast link, less arrives in the time that a job takes to start
_GROWTH = 3  # each change of job costs the link a moment, so there are few
_LEAST_BATCHES = 4  # no download overlaps the work on the last batch, so that must be small
_JOINED_RUNS = 1000  # even on one connection, their round trips take only minutes


def assign_batches(
    runs: Iterable[Run], settings: Settings, earlier: Mapping[str, str] | None = None
) -> list[Run]:
    """The runs, sorted, each with its batch.

    A run keeps its `earlier` batch and new runs get new ones, so a longer list reruns no job.
    """
    ordered = sorted(runs, key=lambda run: run.accession)
    batch_of = {run: batch for run, batch in (earlier or {}).items() if batch}
    taken = set(batch_of.values())
    names = (name for n in itertools.count(1) if (name := f"b{n:04}") not in taken)
    new = [run for run in ordered if run.accession not in batch_of]
    for group in _cut(_smallest_samples_first(new), settings):
        batch_of |= dict.fromkeys(group, next(names))
    return [r if r.batch == (b := batch_of[r.accession]) else replace(r, batch=b) for r in ordered]


def join_batches(batches: Mapping[str, list[Run]], settings: Settings) -> dict[str, list[Run]]:
    """As few jobs as the caps allow, for batches that nothing waits for one by one.

    Each job has the name of its first batch. Runs of unknown size may be large, so their batches
    stay as they are.
    """
    most_runs, most_bytes = settings.batch_runs or _JOINED_RUNS, settings.batch_gb * 1000 * MB
    jobs: dict[str, list[Run]] = {}
    job: list[Run] = []
    size = 0.0
    for name in sorted(batches, key=lambda name: (len(name), name)):
        runs = batches[name]
        added = sum(run.download_size or math.inf for run in runs)
        if not job or len(job) + len(runs) > most_runs or size + added > most_bytes:
            job = jobs[name] = []
            size = 0
        job += runs
        size += added
    return jobs


def batch_bytes(before: int, total: int, settings: Settings) -> int:
    """The most for a batch of several runs, when `before` bytes of `total` are in earlier ones."""
    grown = max(_WORTH_A_JOB, min(_GROWTH * before, total // _LEAST_BATCHES))
    return min(grown, int(settings.batch_gb * 1000 * MB))


def _smallest_samples_first(runs: list[Run]) -> list[Run]:
    """A sample's runs stay together, as its jobs may need them all."""

    def sample(run: Run) -> str:
        return run.name or run.sample or run.accession

    sizes: Counter[str] = Counter()
    for run in runs:
        sizes[sample(run)] += run.size
    return sorted(runs, key=lambda run: (sizes[sample(run)], sample(run), run.size))


def _cut(runs: list[Run], settings: Settings) -> Iterator[list[str]]:
    total, before, size = sum(run.size for run in runs), 0, 0
    group: list[str] = []
    for run in runs:
        is_full = size + run.size > batch_bytes(before, total, settings)
        if group and (is_full or len(group) == settings.runs_in_a_batch):
            yield group
            group, before, size = [], before + size, 0
        group.append(run.accession)
        size += run.size
    if group:
        yield group
