"""What an .sra file says of itself: its counts, and the reads of a sample of its spots."""

import re
import statistics
from itertools import zip_longest

from msgspec import Struct

from adaptiseq_wf.fastq.workspace import Workspace
from adaptiseq_wf.model.spot import Read

_PLACES, _SPOTS_A_PLACE = 5, 100


class Contents(Struct, frozen=True):
    """Whatever the tools could not say is 0 or empty."""

    spots: int
    bases: int
    biological_bases: int
    tables: frozenset[str]
    platform: str
    reads: tuple[Read, ...]

    @property
    def aligned(self) -> bool:
        return "PRIMARY_ALIGNMENT" in self.tables

    @property
    def pacbio(self) -> bool:
        return self.platform == "PACBIO_SMRT"

    @property
    def has_technical(self) -> bool:
        return self.bases > self.biological_bases or any(r.technical for r in self.reads)


async def contents(work: Workspace) -> Contents:
    tables = await work.ask("vdb-dump", "--table_enum")
    counts = await work.ask("sra-stat", "--xml", "--quick")
    heading = re.search(r"<Run [^>]*", counts)
    numbers = dict(re.findall(r'(\w+)="(\d+)"', heading[0] if heading else ""))
    spots = int(numbers.get("spot_count", 0))
    firsts = sorted({1 + spots * place // _PLACES for place in range(_PLACES)})
    ranges = ",".join(f"{first}-{first + _SPOTS_A_PLACE - 1}" for first in firsts)
    columns = "PLATFORM,READ_LEN,READ_TYPE"
    sample = await work.ask("vdb-dump", "--format", "tab", "--rows", ranges, "--columns", columns)
    rows = re.findall(r"^(\w*)\t(\d[\d, ]*)\t(.+)$", sample, re.MULTILINE)
    places = zip_longest(*(zip(n.split(","), t.split(","), strict=False) for _, n, t in rows))
    return Contents(
        spots,
        int(numbers.get("base_count", 0)),
        int(numbers.get("base_count_bio", 0)),
        frozenset(re.findall(r"^tbl[^:\n]*: (\w+)", tables, re.MULTILINE)),
        rows[0][0].removeprefix("SRA_PLATFORM_") if rows else "",
        tuple(_read(place) for place in places),
    )


def _read(place: tuple[tuple[str, str] | None, ...]) -> Read:
    present = [(int(length), kind) for length, kind in filter(None, place) if int(length)]
    return Read(
        statistics.median_high([length for length, _ in present] or [0]),
        len(present) / len(place),
        bool(present) and not any("BIOLOGICAL" in kind for _, kind in present),
    )
