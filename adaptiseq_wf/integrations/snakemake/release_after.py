"""The key release_after: the results of a pipeline that each unit of reads stays for."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence

from msgspec import Struct

from adaptiseq_wf.integrations.snakemake.run_index import RunIndex
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.plan.sizes import Size, Sizes
from adaptiseq_wf.pipeline.plan.units import Unit, plan
from adaptiseq_wf.store.output_reader import OutputDirReader

WILDCARDS = ("run", "experiment", "sample", "name")
_WILDCARD = re.compile(r"\{\s*(\w+)\s*\}")


class QueueItem(Struct, frozen=True):
    """A unit, the room that it takes, and the results that its reads stay on disk for."""

    unit: Unit
    size: Size
    results: tuple[str, ...]
    lacking: tuple[str, ...]  # accessions that did not resolve, so a result cannot be made


def wildcards_of(*patterns: str) -> set[str]:
    return {name for pattern in patterns for name in _WILDCARD.findall(pattern)}


def check_pattern(pattern: str) -> None:
    names = wildcards_of(pattern)
    if not names or names - {*WILDCARDS} or {"{", "}"} & {*_WILDCARD.sub("", pattern)}:
        raise InputError(
            "the config: release_after takes the path of a result with the wildcard {run}, "
            f'{{experiment}}, {{sample}} or {{name}} and no other, as in "counts/{{run}}.tsv", '
            f"not {pattern!r}"
        )


def queue_items(
    index: RunIndex, reader: OutputDirReader, settings: Settings, patterns: Sequence[str]
) -> list[QueueItem]:
    """Runs that share a merge or a result are one unit. The order is that of the batches."""
    parts = plan(index.resolution, settings, settings.merge or "run")
    results = [dict(_results(part, patterns, index)) for part in parts]
    sizes, found = Sizes(index.resolution, reader, settings), []
    for numbers in _connected(results):
        unit = _joined([parts[n] for n in numbers], settings)
        ids = {path: ids for n in numbers for path, ids in results[n].items()}
        if not unit.ids:
            continue
        if not ids:
            raise InputError(f"release_after names no result of {unit.id}; use {{name}}")
        lacking = {one for id in set().union(*ids.values()) for one in index.lacking(id)}
        found.append(QueueItem(unit, sizes.of(unit), tuple(ids), tuple(sorted(lacking))))
    return sorted(found, key=lambda item: max(run.batch for run in item.unit.runs))


def _results(
    unit: Unit, patterns: Sequence[str], index: RunIndex
) -> Iterator[tuple[str, set[str]]]:
    """Each path, with the IDs in it."""
    for pattern in patterns:
        names = wildcards_of(pattern)
        for run in unit.runs if names == {"name"} else unit.fetched:
            ids = {name: _id_of(run, name, index) for name in names}
            path = _WILDCARD.sub(r"{\1}", pattern).format_map(ids)
            yield os.path.normpath(path), set(ids.values())


def _id_of(run: Run, wildcard: str, index: RunIndex) -> str:
    if wildcard == "name":
        return index.name_of(run)
    if id := getattr(run, "accession" if wildcard == "run" else wildcard):
        return str(id)
    raise InputError(
        f"release_after has {{{wildcard}}}, but the archive names no {wildcard} "
        f"for {run.accession}; use {{run}} or {{name}}"
    )


def _connected(results: Sequence[dict[str, set[str]]]) -> Iterator[list[int]]:
    """The numbers of the parts that share results, also by way of other parts."""
    sharing = defaultdict(list)
    for number, paths in enumerate(results):
        for path in paths:
            sharing[path].append(number)
    seen: set[int] = set()
    for first in range(len(results)):
        found, reached = [], [first]
        while reached:
            if (number := reached.pop()) not in seen:
                seen.add(number)
                found.append(number)
                reached += (other for path in results[number] for other in sharing.pop(path, ()))
        if found:
            yield sorted(found)


def _joined(parts: list[Unit], settings: Settings) -> Unit:
    if len(parts) == 1:
        return parts[0]
    runs = tuple(run for part in parts for run in part.runs)
    shared = ({getattr(run, kind) for run in runs} for kind in ("name", "experiment", "sample"))
    id = next((min(ids) for ids in shared if len(ids) == 1 and all(ids)), parts[0].id)
    return Unit.of(id, runs, settings.merge)
