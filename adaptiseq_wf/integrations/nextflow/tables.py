"""What a task tells the subworkflow: the reads that are ready, and the work that can begin."""

import asyncio
import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct

from adaptiseq_wf.fastq import merge
from adaptiseq_wf.integrations.nextflow.items import Item, items_of
from adaptiseq_wf.integrations.nextflow.meta_columns import MetaColumns
from adaptiseq_wf.model.events import Event
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Delivery
from adaptiseq_wf.model.samples import local_deliveries
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.resolve.excerpt import open_excerpt
from adaptiseq_wf.store.migrate import nextflow_link
from adaptiseq_wf.store.outputs import Output, merge_output
from adaptiseq_wf.system.drafts import write_dated

_GATHER = 0.1  # seconds, so that the runs which are in place already make one table


class Table(Struct, kw_only=True):
    ready: list[Item] = []
    to_convert: list[str] = []
    to_merge: list[str] = []
    released: list[str] = []
    warnings: list[str] = []
    in_use: list[str] = []  # the units that hold room
    next: Literal["", "now", "after release", "never"] = ""  # when to start another delivery task


class Tables:
    def __init__(self, settings: Settings, ids: Collection[str] | None = None) -> None:
        """One task of many gives the `ids` of its runs, batches or units, and sees only those."""
        self._settings = settings
        self.reader, found = open_excerpt(Path(settings.output).absolute(), ids, settings.merge)
        self.resolution = found
        self._samples = {sample.name: sample for sample in found.samples}
        self._columns = MetaColumns.load(self.reader.state_dir)
        self.groups = (
            merge.groups(found.runs + found.local, settings.merge) if settings.merge else {}
        )

    def of(self, runs: Sequence[Run]) -> Table:
        """How far these runs have come or, with `merge`, their groups."""
        self.reader.catch_up()
        delivered, to_convert = self._delivered(runs)
        table, by = Table(to_convert=to_convert), self._settings.merge
        if by is None:
            table.ready = self.items(runs, delivered)
            return table
        for id in sorted({merge.group_of(r, by) for r in runs if r.accession in delivered}):
            members = self.groups.get(id, [])
            parts = self._delivered(members)[0]
            for group in merge.plan(members, by, parts)[0]:
                if made := self._ready(merge_output(id, [parts[run] for run in group.runs])):
                    table.ready += self.items(members, {id: made})
                else:
                    table.to_merge.append(id)
        return table

    def local(self) -> list[Item]:
        """The user's own reads, unless they are to be merged."""
        own = [] if self._settings.merge == "name" else self.resolution.local
        return self.items(own, local_deliveries(own))

    def items(self, runs: Sequence[Run], delivered: Mapping[str, Delivery]) -> list[Item]:
        return items_of(runs, delivered, self._samples, self._path, self._columns)

    def _path(self, name: str) -> str:
        return str(nextflow_link(self.reader.state_dir, name) or self.reader.root / name)

    def _ready(self, output: Output) -> Delivery | None:
        is_ready = self.reader.is_delivered(output) and self.reader.state(output) == "ready"
        return self.reader.made(output) if is_ready else None

    def _delivered(self, runs: Sequence[Run]) -> tuple[dict[str, Delivery], list[str]]:
        """The runs that are as they were asked for, and those that wait for conversion."""
        delivered, to_convert = local_deliveries(runs), []
        for run in (run for run in runs if run.accession not in delivered):
            output = self.reader.output_for(run, needs_md5=not self._settings.skip_md5)
            if made := self._ready(output):
                delivered[run.accession] = made
            elif output.source and self._ready(output.source):
                to_convert.append(run.accession)
        return delivered, to_convert


def feed_table(folder: Path, table: Table) -> None:
    """For the subworkflow to find at once, since a task's outputs come only at its end."""
    write_dated(folder / f"{os.urandom(8).hex()}.json", msgspec.json.encode(table))


class Feed:
    """A listener that feeds a table whenever runs have arrived."""

    def __init__(self, tables: Tables, runs: Iterable[Run], folder: Path) -> None:
        self._tables, self._folder = tables, folder
        self._runs = {run.accession: run for run in runs}
        self._arrived: list[Run] = []

    def __call__(self, event: Event) -> None:
        if isinstance(event, Delivery) and (id := (*event.parts, event.id)[0]) in self._runs:
            if not self._arrived:
                asyncio.get_running_loop().call_later(_GATHER, self._write)
            self._arrived.append(self._runs[id])

    def _write(self) -> None:
        runs, self._arrived = self._arrived, []
        feed_table(self._folder, self._tables.of(runs))
