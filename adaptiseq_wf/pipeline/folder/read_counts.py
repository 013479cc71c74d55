"""What `verify --reads` makes of the numbers of reads in a folder's files."""

from collections.abc import Mapping, Sequence

from adaptiseq_wf.fastq.counts import uneven_mates
from adaptiseq_wf.model.file_names import holds_reads, is_fastq
from adaptiseq_wf.model.flags import Flag, is_partial
from adaptiseq_wf.model.platforms import LONG_READS, platform_name
from adaptiseq_wf.model.results import DeliveredFile, Delivery
from adaptiseq_wf.pipeline.resolve.resolution import Resolution


def is_countable(file: DeliveredFile) -> bool:
    return holds_reads(file.role) or is_fastq(file.name)


class ReadCounts:
    """`reads` is by file name. A delivery is judged only if all its FASTQ was counted."""

    def __init__(
        self, deliveries: Sequence[Delivery], reads: Mapping[str, int], resolution: Resolution
    ) -> None:
        self._reads = reads
        self.counted = {
            one.id: one
            for one in deliveries
            if (names := {file.name for file in one.files if is_countable(file)})
            and names <= reads.keys()
        }
        listed = {row["run"]: row.get("read_count", "") for row in resolution.metadata}
        self._figures: dict[str, list[int]] = {}
        for run in resolution.runs:
            text = listed.get(run.accession, "")
            figures = [int(text) if text.isdecimal() else 0, run.spots]
            # A spot of long reads can give any number of them.
            if any(figures) and platform_name(run.platform) not in LONG_READS:
                self._figures[run.accession] = [*filter(None, figures)]

    def uneven(self, delivery: Delivery) -> str:
        return uneven_mates(delivery.files, self._reads)

    def has_figure(self, delivery: Delivery) -> bool:
        """Whether there is a number that its reads should come to."""
        if delivery.parts and all(id in self.counted for id in delivery.parts):
            return True
        # The archive counts neither a trial's reads nor those that we rebuild from a BAM.
        is_comparable = not (is_partial(delivery) or Flag.FROM_BAM in delivery.flags)
        return is_comparable and all(id in self._figures for id in delivery.parts or [delivery.id])

    def disagreement(self, delivery: Delivery) -> str:
        """How its reads differ from the archive's figure or from its parts; "" if they agree."""
        if not self.has_figure(delivery):
            return ""
        spots, totals = self._spots(delivery), self._totals(delivery)
        if not delivery.parts:
            figures = self._figures[delivery.id]
            agrees = not totals.isdisjoint(figures)
        elif all(id in self.counted for id in delivery.parts):
            return self._against_parts(delivery)
        else:  # Some of its runs may be listed in spots, and others in reads.
            figures = [sum(self._figures[id][0] for id in delivery.parts)]
            agrees = min(totals) <= figures[0] <= max(totals)
        why = f"its files hold {spots:,} spots, but the archive lists {figures[0]:,}"
        return "" if agrees else why

    def _against_parts(self, group: Delivery) -> str:
        parts = [file for id in group.parts for file in self.counted[id].files]
        for file in group.files:
            found = self._reads[file.name]
            expected = sum(self._reads[part.name] for part in parts if part.role == file.role)
            if found != expected:
                return f"{file.name} has {found:,} reads, but its runs have {expected:,}"
        return ""

    def _spots(self, delivery: Delivery) -> int:
        counts = [(f.role, self._reads[f.name]) for f in delivery.files if is_countable(f)]
        lone = sum(reads for role, reads in counts if role in ("single", "unpaired"))
        first = sum(reads for role, reads in counts if role == "R1")
        unplaced = [reads for role, reads in counts if role == "other" or not lone]
        return lone + (first or max(unplaced, default=0))

    def _totals(self, delivery: Delivery) -> set[int]:
        """ENA's read_count is of spots for some runs, and of reads for others."""
        files = [file for file in delivery.files if is_countable(file)]
        spots = self._spots(delivery)
        return {
            spots,
            spots // 2 if Flag.INTERLEAVED in delivery.flags else spots,
            sum(self._reads[file.name] for file in files),
            sum(self._reads[f.name] for f in files if f.role not in ("index", "barcode")),
        }
