"""Units: the runs that are used and released together, and the room that each takes on disk."""

from collections import defaultdict
from copy import copy

from msgspec import Struct

from adaptiseq_wf.fastq import merge
from adaptiseq_wf.fastq.sizes import largest_fastq, text_on_disk
from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Failure
from adaptiseq_wf.model.samples import is_local
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.plan.space import copies_from_cache
from adaptiseq_wf.pipeline.resolve.resolution import Resolution
from adaptiseq_wf.report.quantities import size_text
from adaptiseq_wf.store.output_reader import OutputDirReader

SLACK = 12_288  # for each file: the rest of its last block, its resume record and its link
_LEAST_GROWTH = {"fastq": 2, "fastq.gz": 0.75}  # of FASTQ over its .sra
_USUAL_REPACKING, _MOST_REPACKING = 1.25, 1.5  # of our gzip over ENA's, which takes more time


class Unit(Struct, frozen=True):
    id: str
    runs: tuple[Run, ...]  # local reads too
    groups: tuple[str, ...]  # the merges that are made of them
    certain: int  # bytes that its downloads and their copies take, whatever is converted
    least: int  # with less room, it cannot arrive
    peak: int  # the room to reserve for it, at most the limit

    @property
    def fetched(self) -> list[Run]:
        return [run for run in self.runs if not is_local(run.accession)]

    @property
    def ids(self) -> list[str]:
        """Those that have a line in the logs."""
        return [*(run.accession for run in self.fetched), *self.groups]


class Allowance:
    """What is left of a unit's room for the files whose size was not known beforehand."""

    def __init__(self, unit: Unit, settings: Settings) -> None:
        self._room, self._left = unit.peak, unit.peak - unit.certain
        self._copies = copies_on_disk(settings)
        # A conversion may use all that is left, so nothing can be lent beside one.
        self._lends = unit.least == unit.certain and all(run.size for run in unit.fetched)
        self._spare = self._left / max(1, sum(run.size for run in unit.fetched))  # for each byte

    def fits_copy(self, run: Run, sra: int, *, beside: bool) -> bool:
        """Whether NCBI's copy is likely to fit the run's part, `beside` ENA's files or instead."""
        fastq = run.size * (_USUAL_REPACKING - (not beside)) * self._copies
        return self._lends and sra + SLACK + fastq <= self._spare * run.size

    def lend(self, run: Run, sra: int) -> "Allowance":
        """Set the run's part aside for NCBI's copy. What is left of it is for the conversion."""
        size = int(self._spare * run.size)
        if not self._lends:
            raise RunError(Cause.NO_ROOM, "another run of its sample needs the room")
        self._take(size, "NCBI's copy")
        part = copy(self)
        part._room = part._left = size
        part.add_sra(sra)
        return part

    def take_back(self, part: "Allowance") -> None:
        self._left += part._room

    @property
    def for_fastq(self) -> int:
        return self._left // self._copies

    def add_fastq(self, size: int) -> None:
        self._left -= size * self._copies

    def add_sra(self, size: int) -> None:
        self._lends = False
        self._take(size + SLACK, "NCBI's .sra")

    def add_download(self, size: int) -> None:
        """A file whose size only its host has told."""
        self._take(size * self._copies, "a file")

    def _take(self, size: int, what: str) -> None:
        if size > self._left:
            left = f"{size_text(max(0, self._left))} of {size_text(self._room)}"
            raise RunError(Cause.NO_ROOM, f"{what} needs {size_text(size)}, and {left} is left")
        self._left -= size


def units(
    resolution: Resolution, reader: OutputDirReader, settings: Settings, by: str
) -> list[Unit]:
    """`by` is "run", or as for -e. It must not part a merge group, as "name" never does."""
    members: dict[str, list[Run]] = defaultdict(list)
    names = _names_of_groups(resolution.runs, settings.merge) if by == "name" else {}
    for run in resolution.runs + resolution.local:
        if is_local(run.accession) or (by == "name" and not settings.merge):
            id = run.name
        elif by == "name":
            id = names[merge.group_of(run, settings.merge or "")]
        else:
            id = "" if by == "run" else merge.group_of(run, by)
        members[id or run.accession].append(run)
    counts = ((row["run"], row.get("base_count", "")) for row in resolution.metadata)
    bases = {id: int(count) for id, count in counts if count.isdecimal()}
    copies = copies_on_disk(settings)
    return [_unit(id, runs, bases, copies, reader, settings) for id, runs in members.items()]


def refusal(unit: Unit, settings: Settings) -> Failure | None:
    """The failure of a unit that can never fit."""
    if not settings.disk_limit or unit.least <= settings.disk_limit:
        return None
    limit = size_text(settings.disk_limit)
    needs = f"{unit.id} needs at least {size_text(unit.least)} at once, and the limit is {limit}"
    return Failure(unit.id, Cause.NO_ROOM, needs)


def _names_of_groups(runs: list[Run], by: str | None) -> dict[str, str]:
    """A merge group goes with the named sample that holds all of it, or else by itself."""
    groups = merge.groups(runs, by) if by else {}
    names = {id: {run.name for run in members} for id, members in groups.items()}
    return {id: (len(given) == 1 and id and given.pop()) or id for id, given in names.items()}


def _unit(
    id: str,
    runs: list[Run],
    bases: dict[str, int],
    copies: int,
    reader: OutputDirReader,
    settings: Settings,
) -> Unit:
    groups = [*filter(None, merge.groups(runs, settings.merge))] if settings.merge else []
    certain = least = most = text = 0
    is_known = True
    for run in runs:
        if _was_raced(reader, run):
            run = reader.as_delivered(run)
        size = run.size + SLACK * len(run.files)
        if is_local(run.accession):  # which may be packed anew before it is merged
            certain += 2 * size * (settings.merge == "name")
            continue
        is_known &= all(file.size for file in run.files) and not _lacked_room(reader, run)
        if run.first_reads and not run.convert:
            certain += SLACK * len(run.files) * copies
            largest = max((min(3 * run.wanted_of(f), 2 * f.size) for f in run.files), default=0)
            most += largest * len(run.files) * copies  # the files get equal shares
            continue
        if not run.convert:
            certain += size * copies
            if run.source == "ena" and (settings.database == "any" or _was_raced(reader, run)):
                most += size + int(size * _MOST_REPACKING) * copies  # NCBI's copy, beside ENA's
            continue
        certain += size + 3 * SLACK * copies
        made = 1 if run.aligned else run.share  # an aligned run is converted whole
        made += 2 * run.share * bool(run.first_reads)  # which is then cut
        least += int(run.size * _LEAST_GROWTH[run.convert] * run.share) * copies
        count = bases.get(run.accession, 0)
        is_known &= bool(count and run.spots)
        most += int(largest_fastq(count, run.spots, gzip=run.convert != "fastq") * copies * made)
        text = max(text, text_on_disk(count, run.spots) * copies * run.aligned)
    peak = certain + max(most, 3 * least) + text
    if limit := settings.disk_limit:
        peak = min(peak, limit) if is_known else limit
    return Unit(id, tuple(runs), tuple(groups), certain, certain + least, peak)


def _lacked_room(reader: OutputDirReader, run: Run) -> bool:
    """Then the archive's figures are no guide, as after a switch to NCBI's copy."""
    failure = reader.failure(run.accession)
    is_switched = run.accession in reader.record.switched and not run.convert
    is_switched &= not _was_raced(reader, run)
    return is_switched or (failure is not None and failure.cause is Cause.NO_ROOM)


def _was_raced(reader: OutputDirReader, run: Run) -> bool:
    switch = reader.record.switched.get(run.accession)
    return switch is not None and Flag.NCBI_FOR_SPEED in switch.run.flags


def copies_on_disk(settings: Settings) -> int:
    """How often a run's reads lie on disk: as they came, as a copy from the cache, and merged."""
    return 1 + copies_from_cache(settings) + bool(settings.merge)
