"""Whether the pipeline has finished with all of a sample's items. Every call blocks.

They may reach the release step one by one or grouped, and `meta` need not say which.
"""

import os
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct

from adaptiseq_wf.integrations.nextflow.tables import Item
from adaptiseq_wf.integrations.nextflow.work_dir import WorkDir


class ReleaseInput(Struct, frozen=True):
    """What the release step was sent."""

    names: list[str]  # of runs, or else of the sample
    results: list[str]


def is_finished(
    fetched: Sequence[Item],
    local: Sequence[Item],
    release_inputs: Sequence[ReleaseInput],
    work: WorkDir,
) -> bool:
    items = [*fetched, *local]
    item_of = {os.path.realpath(path): n for n, item in enumerate(items) for path in item.paths}

    def sources(paths: Iterable[str]) -> set[int]:
        """The items that these came from, by the last task on each way that read any."""
        paths = list(paths)
        tasks = work.upstream(paths, until=item_of.keys())
        read = [*map(os.path.realpath, paths), *(path for task in tasks for path in task.inputs)]
        return {item_of[path] for path in read if path in item_of}

    finished: set[int] = set()
    untraced = 0
    for one in release_inputs:
        named = {n for n, item in enumerate(items) if {*item.meta["run"].split(";")} & {*one.names}}
        found = named or sources(result_paths(one.results))
        finished |= found
        untraced += not found
    if finished.issuperset(range(len(fetched))) or len(finished) + untraced >= len(items):
        return True
    # With no file to go by, one item stands for all only if a task has brought them together.
    since = min(Path(path).lstat().st_mtime_ns for item in fetched for path in item.paths)
    return bool(untraced) and any(
        len(sources([str(task.folder)])) == len(items)
        for task in work.tasks()
        if task.started >= since or not item_of.keys().isdisjoint(task.inputs)
    )


def result_paths(results: Iterable[str]) -> list[str]:
    """A result that is a link stays in its task's folder."""
    return [str(Path(one).parent.resolve() / Path(one).name) for one in results if one[:1] == "/"]
