"""Keeps a unit within its room while it is made."""

from copy import copy

from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.pipeline.plan.sizes import SLACK, Size
from adaptiseq_wf.pipeline.plan.units import Unit
from adaptiseq_wf.report.quantities import size_text

_USUAL_REPACKING = 1.25  # of our gzip over ENA's, which takes more time


class Allowance:
    """What is left of a unit's room for the files whose size was not known beforehand."""

    def __init__(self, unit: Unit, size: Size, room: int, copies: int) -> None:
        self._room, self._left, self._copies = room, room - size.certain, copies
        # A conversion may use all that is left, so nothing can be lent beside one.
        self._lends = size.least == size.certain and all(run.size for run in unit.fetched)
        self._per_byte = self._left / max(1, sum(run.size for run in unit.fetched))

    def fits_copy(self, run: Run, sra: int, *, beside: bool) -> bool:
        """Whether NCBI's copy is likely to fit the run's part, `beside` ENA's files or instead."""
        fastq = run.size * (_USUAL_REPACKING - (not beside)) * self._copies
        return self._lends and sra + SLACK + fastq <= self._per_byte * run.size

    def lend(self, run: Run, sra: int) -> "Allowance":
        """Set the run's part aside for NCBI's copy. What is left of it is for the conversion."""
        size = int(self._per_byte * run.size)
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
