"""Which runs and merge groups have reached a workflow's folder, as its config describes them."""

import os
import re
from collections.abc import Collection
from functools import cached_property
from pathlib import Path

from msgspec.structs import astuple

from adaptiseq_wf.integrations.snakemake.run_index import RunIndex
from adaptiseq_wf.model.results import Delivery
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.output_reader import WORK, OutputDirReader

# What other jobs wait for. It is empty, as Snakemake starts the jobs with the largest inputs first,
# and its work grows with the pipeline's own jobs that are kept waiting.
ENDED = "ended"
FAILED = ".failed"  # ends the name of the file that stands in for those of a failed accession
_MADE = re.compile(r"(.+?)(_\d+)?\.(fastq(\.gz|\.bz2)?)")


class Arrivals:
    def __init__(
        self,
        reader: OutputDirReader,
        index: RunIndex,
        settings: Settings,
        outdated: Collection[str] = (),
    ) -> None:
        """The `outdated` runs have a better copy now."""
        self._reader, self.index, self._settings = reader, index, settings
        self._found: dict[str, Delivery] = {}
        self._outdated = outdated
        self._replaced: set[str] = set()  # by a job of this start, so an answer may not last
        # What is still to be delivered, as of now.
        self.pending = {id for id in (*index.runs, *index.groups) if not self.get(id)}
        self._outdated = ()
        groups = (id for id, runs in index.groups.items() for r in runs if r.accession in outdated)
        self._replaced = {*outdated, *groups}
        # The files of all that has arrived, or is to arrive as the archive has it.
        self.names = {
            id: [f.name for f in r.files] for id, r in index.runs.items() if not r.convert
        }
        self.names |= {id: [file.name for file in one.files] for id, one in self._found.items()}

    def get(self, id: str) -> Delivery | None:
        """The delivery, also if it was deleted after use. Once there is one, there always is."""
        if (id not in self._found or id in self._replaced) and (delivery := self._current(id)):
            self._found[id] = delivery
        return self._found.get(id)

    def is_linked(self, id: str) -> bool:
        return id in self._found and all(map(self._reader.is_linked, self.names[id]))

    def owner(self, name: str) -> str | None:
        """The run, merge group or failed accession that a name in fastq/ stands for, or may."""
        if name in self._owners:
            return self._owners[name]
        if name.endswith(FAILED):
            id = name.removesuffix(FAILED)
            return id if id in self.pending or id in self.index.failures else None
        made = _MADE.fullmatch(name)
        # A sample's own name may end like the number of a mate.
        ids = (made[1] + (made[2] or ""), made[1]) if made else ()
        if not made or not (id := next((one for one in ids if one in self.pending), "")):
            return None
        if (found := self._found.get(id)) and any(file.name == name for file in found.files):
            return id  # a switch to NCBI may have changed its names
        run = self.index.runs.get(id)
        return id if run is None or run.convert == made[3] else None

    @cached_property
    def _owners(self) -> dict[str, str]:
        return {name: id for id, names in self.names.items() for name in names}

    def _current(self, id: str) -> Delivery | None:
        reader = self._reader
        done, arrived = reader.done(id), reader.record.arrived.get(id)
        if not (done and arrived and arrived.output_key == done.output_key):
            return None
        if done.output_key not in self._accepted(id):
            return None
        if id in self._outdated:
            return None
        may_be_gone = done.released or id in reader.used or not arrived.marker
        for file in done.outcome.files:
            link, file_stat = f"{reader.reads}/{file.name}", reader.file_stat(file.name)
            known = reader.record.files.get(file.name)
            # Not the ctime, which chmod moves: a rerun of all below it would be a high price.
            if file_stat and not (known and astuple(known.file_stat)[:2] == astuple(file_stat)[:2]):
                return None
            if known and keys.plain(known.key) != known.key and not self._settings.skip_md5:
                return None
            if not reader.is_linked(file.name) and (not may_be_gone or os.path.exists(link)):  # noqa: PTH110
                return None
        return done.outcome

    def _accepted(self, id: str) -> tuple[str, ...]:
        index = self.index
        if id in index.runs:
            return keys.accepted(
                keys.output_keys(self._reader.as_delivered(index.runs[id]))[-1], self._settings
            )
        members = index.groups.get(id, ())
        parts = [index.local.get(run.accession) or self.get(run.accession) for run in members]
        if not (parts and all(parts)) or id in index.incomplete:
            return ()
        return (keys.merge_key(id, filter(None, parts)),)


def timestamp_of(reader: OutputDirReader, id: str) -> Path:
    """An empty file, dated when the reads of `id` last changed. It outlives them."""
    return reader.root / WORK / "timestamps" / id


def link_target(reader: OutputDirReader, name: str) -> str:
    """What the link `name` is to hold. It is relative, so the folder can be moved."""
    return os.path.relpath(Path(reader.data, name).resolve(), reader.reads.resolve())
