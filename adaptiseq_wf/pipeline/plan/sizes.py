"""The room that a unit takes on disk. Dry runs, refusals, queues and clusters all go by this."""

import os
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from adaptiseq_wf.fastq.sizes import largest_fastq, text_on_disk
from adaptiseq_wf.model.errors import Cause, DiskFullError, RunError
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.samples import is_local
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.pipeline.plan.units import Unit
from adaptiseq_wf.pipeline.resolve.resolution import Resolution
from adaptiseq_wf.report.quantities import size_text
from adaptiseq_wf.store.disk import nearest
from adaptiseq_wf.store.output_reader import OutputDirReader

SLACK = 12_288  # for each file: the rest of its last block, its resume record and its link

# FASTQ as a multiple of its .sra, by rule of thumb.
_LEAST_GROWTH = {"fastq": 2, "fastq.gz": 0.75}
_LIKELY_GROWTH = {"fastq": 7.0, "fastq.gz": 1.6}
# The same for a 10x BAM, which also holds alignments and corrected barcodes.
_LEAST_OF_BAM = {"fastq": 1, "fastq.gz": 0.25}
_LIKELY_OF_BAM = {"fastq": 5.0, "fastq.gz": 1.1}
_BASES_IN_TAGS = 100  # of a spot, at most: the barcodes and trimmed bases that no archive counts
_LIKELY_NAMES = 100  # bytes in the name lines of a spot
_MOST_REPACKING = 1.5  # of our gzip over ENA's, which takes more time


class Size(Struct, frozen=True, gc=False):
    """In bytes, with every copy counted."""

    certain: int  # of the downloads, whatever they are converted to
    least: int  # With less room, the unit cannot arrive.
    likely: int
    largest: int  # This is the room to reserve, and at most the limit.


class Sizes:
    def __init__(self, resolution: Resolution, reader: OutputDirReader, settings: Settings) -> None:
        self._reader, self._settings = reader, settings
        counts = ((row["run"], row.get("base_count", "")) for row in resolution.metadata)
        self._bases = {id: int(count) for id, count in counts if count.isdecimal()}
        self.copies = 1 + copies_from_cache(settings) + bool(settings.merge)  # of each read

    def of(self, unit: Unit) -> Size:
        settings, copies = self._settings, self.copies
        certain = least = likely = most = text = 0
        is_known = True
        for run in unit.runs:
            copy = self._reader.copy_of(run)
            was_raced = copy is not None and Flag.NCBI_FOR_SPEED in copy.flags
            run = self._reader.as_delivered(run) if was_raced else run
            size = run.size + SLACK * len(run.files)
            if is_local(run.accession):  # Local reads may be packed anew before they are merged.
                certain += 2 * size * (settings.merge == "name")
                continue
            # After a switch to NCBI's copy or a lack of room, the archive's figures are no guide.
            failure = self._reader.failure(run.accession)
            is_known &= was_raced or copy is None
            is_known &= not (failure and failure.cause is Cause.NO_ROOM)
            is_known &= all(file.size for file in run.files)
            if run.convert:
                certain += size + 3 * SLACK * copies
                growth = _LEAST_OF_BAM if run.is_from_bam else _LEAST_GROWTH
                least += int(run.size * growth[run.convert] * run.share) * copies
                bases = self._bases.get(run.accession, 0)
                likely += fastq_size(run, bases) * copies
                is_known &= bool(bases and run.spots)
                bases += _BASES_IN_TAGS * run.spots * run.is_from_bam
                # An aligned run is converted whole, and a trial's reads are then cut from that.
                made = (1 if run.aligned else run.share) + 2 * run.share * bool(run.first_reads)
                most += int(
                    largest_fastq(bases, run.spots, gzip=run.convert != "fastq") * copies * made
                )
                text = max(text, text_on_disk(bases, run.spots) * copies * run.aligned)
            elif run.first_reads:
                certain += SLACK * len(run.files) * copies
                likely += min(run.download_size, run.size or run.download_size) * copies
                largest = max((min(3 * run.wanted_of(f), 2 * f.size) for f in run.files), default=0)
                most += largest * len(run.files) * copies  # The files get equal shares.
            else:
                certain += size * copies
                if run.source == "ena" and (settings.database == "any" or was_raced):
                    most += size + int(size * _MOST_REPACKING) * copies  # NCBI's copy beside ENA's
        room = certain + max(most, 3 * least) + text
        if limit := settings.disk_limit:
            room = min(room, limit) if is_known else limit
        return Size(certain, certain + least, certain + likely, room)

    def refusal(self, unit: Unit) -> RunError | None:
        """The failure of a unit that can never fit."""
        limit, least = self._settings.disk_limit, self.of(unit).least
        if not limit or least <= limit:
            return None
        needs = f"needs at least {size_text(least)} at once, and the limit is {size_text(limit)}"
        return RunError(Cause.NO_ROOM, f"{unit.id} {needs}")

    def delivered(self, run: Run) -> int | None:
        """What a run took when it was delivered, if it was. A cache keeps what was converted."""
        output = self._reader.output_for(run)
        if not (self._reader.is_delivered(output) and (made := self._reader.made(output))):
            return None
        sra = output.run.size if output.run and output.source and self._settings.cache else 0
        return sra + self.copies * (made.size + SLACK * len(made.files))

    def excess(self, runs: Iterable[Run]) -> str:
        """Why these runs do not fit the limit if all are kept; "" if they do.

        Reads that were deleted count too, as any rule or rerun may bring them back.
        """
        if not (limit := self._settings.disk_limit):
            return ""
        total, is_guess = 0, False
        for run in runs:
            size = self.of(Unit("", (run,)))
            delivered = None if is_local(run.accession) else self.delivered(run)
            total += size.likely if delivered is None else min(size.likely, delivered)
            is_guess |= size.likely > size.certain
        if total <= limit:
            return ""
        return (
            f"this request does not fit: it needs {'about' if is_guess else 'at least'} "
            f"{size_text(total)}, and the limit on disk is {size_text(limit)}. Raise the limit, or "
            "let reads go once they are used: with --exec, with release_after in Snakemake, or "
            "with the release step in Nextflow"
        )

    def require_room(self, runs: Iterable[Run]) -> None:
        if excess := self.excess(runs):
            raise DiskFullError(excess)


def fastq_size(run: Run, bases: int = 0) -> int:
    """The likely size of one copy of what is delivered."""
    if not run.convert:
        return run.download_size
    if run.is_from_bam:
        return int(run.size * _LIKELY_OF_BAM[run.convert] * run.share)
    if run.convert == "fastq" and bases and run.spots:
        return int((2 * bases + run.spots * _LIKELY_NAMES) * run.share)
    return int(run.size * _LIKELY_GROWTH[run.convert] * run.share)


def scratch_size(run: Run) -> int:
    """The likely size of a conversion's working files. An aligned run needs its text twice."""
    return int(2 * run.size * _LIKELY_GROWTH["fastq"]) if run.aligned and run.convert else 0


def copies_from_cache(settings: Settings) -> bool:
    """Whether outputs are copies of the cache's files, not links to them."""
    if not settings.cache or settings.link:
        return bool(settings.cache) and settings.link == "copy"
    folders = (nearest(Path(one).absolute()) for one in (settings.cache, settings.output))
    return os.geteuid() == 0 or len({folder.stat().st_dev for folder in folders}) > 1
