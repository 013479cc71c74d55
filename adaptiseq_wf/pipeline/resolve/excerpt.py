"""The part of a folder's resolution that one job of a workflow needs. All calls block."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
from msgspec.structs import replace

from adaptiseq_wf.fastq.merge import group_of
from adaptiseq_wf.inputs.request import as_on_disk
from adaptiseq_wf.model.codes import decoded
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import UNANSWERED
from adaptiseq_wf.model.samples import NAME_COLUMN, is_local
from adaptiseq_wf.pipeline.resolve.resolution import (
    RESOLUTION,
    Excluded,
    Resolution,
    Row,
    read_resolution,
    stored_resolution,
    without,
)
from adaptiseq_wf.store.output_reader import STATE, OutputDirReader
from adaptiseq_wf.store.scope import Scope

_NEXT_LIST = b"\n]"


def words_of(runs: Iterable[Run], by: str | None) -> set[str]:
    """The IDs and file names under which the record may know of these runs."""
    words = set[str]()
    for run in runs:
        words.update((run.name, group_of(run, by) if by else ""))
        if not is_local(run.accession):
            words.update((run.accession, *(file.name for file in run.files)))
    return words - {""}


def open_excerpt(
    root: Path, ids: Collection[str] | None, by: str | None, path: Path | None = None
) -> tuple[OutputDirReader, Resolution]:
    """A folder and its resolution, cut down to what these runs, batches, samples or groups need.

    That is their runs, and all others of the same name or merge group. With no `ids`, it is whole.
    A resolution at `path` takes the place of the folder's own.
    """
    if ids is None or not (found := _excerpt(path or root / STATE / RESOLUTION, ids, by)):
        reader = OutputDirReader(root)
        return reader, (path and read_resolution(path)) or stored_resolution(reader)
    about = words_of(found.runs + found.local, by).union(ids, (r["run"] for r in found.metadata))
    reader = OutputDirReader(root, about=about)
    if reader.layout == "flat":  # A workflow reads the user's sheet at every start.
        samples = [replace(one, local=tuple(map(as_on_disk, one.local))) for one in found.samples]
        found = replace(found, samples=samples)
    return reader, without(found, reader.given_up)


def _excerpt(path: Path, ids: Collection[str], by: str | None) -> Resolution | None:
    """None unless the file has a line for each run and row, as `Resolution.lines` writes it."""
    with suppress(OSError, ValueError):
        data = path.read_bytes()
        first, runs_end = data.index(b"\n"), data.index(_NEXT_LIST)
        second = data.index(b"\n", runs_end + 1)
        rows_end = data.index(_NEXT_LIST, second)
        # What --where left out lies in the two lists that follow.
        third, last = data.index(b"\n", rows_end + 1), data.rindex(_NEXT_LIST)
        pieces = (data[:first], data[runs_end:second], data[rows_end:third], data[last:])
        frame = msgspec.json.decode(b"".join(pieces), type=Resolution)
        # A run that could not be looked up may belong to any group, unless its row says which.
        scope = Scope([*ids, *(one.id for one in frame.failures if one.cause in UNANSWERED)])
        runs, rows = [], []

        def ties(line: bytes) -> list[str]:
            if line.startswith(b'{"accession"'):
                runs.append(run := decoded(msgspec.json.decode(line.rstrip(b",\n"), type=Run)))
                return [run.accession, run.name, group_of(run, by) if by else ""]
            rows.append(row := msgspec.json.decode(line.rstrip(b",\n"), type=Row))
            return [row["run"], row.get(NAME_COLUMN, "")]

        scope.lines_in(data, ties, [(first, runs_end + 1), (second, rows_end + 1)])
        names = {row.get(NAME_COLUMN) for row in rows}.union(ids)
        return replace(
            frame,
            runs=sorted(runs, key=lambda run: run.accession),
            metadata=sorted(rows, key=lambda row: row["run"]),
            samples=[one for one in frame.samples if one.name in names],
            superseded=[],
            excluded=Excluded(),
        )
    return None
