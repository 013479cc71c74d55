"""Batches: the runs that one download job takes."""

import heapq
import itertools
import math
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.settings import MB, Settings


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
    groups = _balance(new, settings.batch_runs, settings.batch_gb * 1000 * MB)
    for group in sorted(groups, key=min):
        batch_of |= dict.fromkeys(group, next(names))
    return [replace(run, batch=batch_of[run.accession]) for run in ordered]


def _balance(runs: list[Run], most_runs: int, most_bytes: float) -> list[list[str]]:
    """Largest first, each to the lightest batch that has room."""
    alone = [[run.accession] for run in runs if run.size >= most_bytes]
    rest = sorted((run for run in runs if run.size < most_bytes), key=lambda run: -run.size)
    count = math.ceil(max(len(rest) / most_runs, sum(run.size for run in rest) / most_bytes))
    groups: list[list[str]] = [[] for _ in range(count)]
    with_room = [(0, 0, index) for index in range(count)]  # bytes, runs, group
    for run in rest:
        if with_room and with_room[0][0] + run.size <= most_bytes:
            size, _, index = heapq.heappop(with_room)
        else:
            size, index = 0, len(groups)
            groups.append([])
        groups[index].append(run.accession)
        if len(groups[index]) < most_runs:
            heapq.heappush(with_room, (size + run.size, len(groups[index]), index))
    return alone + groups
