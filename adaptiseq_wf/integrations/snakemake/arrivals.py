"""Which runs and merge groups have reached a workflow's folder, as its config describes them."""

import os
import re
from collections.abc import Callable, Collection, Iterable
from functools import cached_property
from pathlib import Path

from adaptiseq_wf.integrations.snakemake.run_index import RunIndex
from adaptiseq_wf.model.errors import writing
from adaptiseq_wf.model.file_names import made_names
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Delivery
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.make.alternatives import may_switch
from adaptiseq_wf.store.disk import move_aside
from adaptiseq_wf.store.output_reader import WORK, OutputDirReader
from adaptiseq_wf.store.outputs import Output, merge_output

# What other jobs wait for. The file is empty, as Snakemake starts the jobs with the largest inputs
# first, and its scheduler slows down with each of the pipeline's own jobs that is kept waiting.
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
        self.unlinked: set[str] = set()  # the names of delivered files that fastq/ does not lead to
        self._replaced: set[str] = set()  # by a job of this start, so an answer may not last
        # What is still to be delivered, as of now.
        self.pending = {id for id in (*index.runs, *index.groups) if not self.get(id)}
        self._outdated = ()
        groups = (id for id, runs in index.groups.items() for r in runs if r.accession in outdated)
        # A deleted run comes back for its group's next merge, and may then be NCBI's copy.
        parts = (run.accession for id in self.pending for run in index.groups.get(id, ()))
        self._replaced = {*outdated, *groups, *parts}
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
        reader, output = self._reader, self._output(id)
        delivery, arrival = reader.delivery(id), reader.arrival(id)
        if not (delivery and output and reader.is_delivered(output) and arrival.key == output.key):
            return None
        if id in self._outdated or not (self._settings.skip_md5 or reader.is_checked(output)):
            return None
        # A ctime is not compared: chmod moves it, and must not rerun all the rules below.
        if reader.has_changed_file(output):
            return None
        may_be_gone = reader.is_released(id) or id in reader.read_by_rules or not arrival.marker
        unlinked = [file.name for file in delivery.files if not reader.is_linked(file.name)]
        self.unlinked.update(unlinked)
        for name in unlinked:
            if not may_be_gone or os.path.exists(f"{reader.reads}/{name}"):  # noqa: PTH110
                return None
        return delivery

    def _output(self, id: str) -> Output | None:
        index = self.index
        if id in index.runs:
            return self._reader.output_for(index.runs[id])
        members = index.groups.get(id, ())
        parts = [index.local.get(run.accession) or self.get(run.accession) for run in members]
        if not (parts and all(parts)) or id in index.incomplete:
            return None
        return merge_output(id, [*filter(None, parts)])


def has_unsure_files(run: Run, settings: Settings) -> bool:
    """Whether only the reads show its files and roles. NCBI's copy may split ENA's one file."""
    is_odd = len(run.files) == 1 if run.layout == "PAIRED" else len(run.files) > 1
    return bool(run.convert) or run.roles_need_reads or (is_odd and may_switch(run, settings))


def has_submitted_mates(run: Run) -> bool:
    """Whether its mates may prove out of step. Those that ENA makes come from the same spots."""
    made = made_names(run.accession, "fastq.gz")
    return any(file.role == "R2" and file.name not in made for file in run.files)


def awaits_conversion(reader: OutputDirReader, run: Run) -> bool:
    """Whether only its .sra has come, which may be NCBI's copy."""
    source = reader.output_for(run).source
    return source is not None and reader.is_delivered(source)


def timestamp_of(reader: OutputDirReader, id: str) -> Path:
    """An empty file, dated when the reads of `id` last changed. It outlives them."""
    return reader.root / WORK / "timestamps" / id


def link_target(reader: OutputDirReader, name: str) -> str:
    """What the link `name` is to hold. It is relative, so the folder can be moved."""
    return os.path.relpath(Path(reader.data, name).resolve(), reader.reads.resolve())


def remove_dead_links(reader: OutputDirReader, names: Iterable[str]) -> None:
    """Snakemake takes a link whose reads were deleted for a file, and then fails on its date."""
    for path in (reader.reads / name for name in names):
        if path.is_symlink() and not path.exists():
            with writing(path):
                path.unlink(missing_ok=True)


def make_way(reader: OutputDirReader, names: Iterable[str], say: Callable[[str], None]) -> None:
    """Free names in fastq/ that hold anything but the right link, before Snakemake deletes it."""
    for path in (reader.reads / name for name in names):
        if os.path.lexists(path) and not reader.is_linked(path.name):
            with writing(path):
                if path.exists():
                    say(f"{path} was in the way; it is kept as {move_aside(path).name}")
                else:
                    path.unlink(missing_ok=True)
