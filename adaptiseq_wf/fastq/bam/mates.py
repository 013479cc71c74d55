"""Brings together mates that lie far apart in a BAM file, by way of the disk."""

import marshal
import zlib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from adaptiseq_wf.fastq.bam.messages import BadBam
from adaptiseq_wf.fastq.bam.records import Row
from adaptiseq_wf.model.errors import writing

Lone = tuple[int, Row]  # which mate it is, and its reads
_BAM_A_BUCKET = 4 << 20  # bytes; so a bucket fits in memory even if no mates lie together
_MOST_WAITING = 50_000  # rows in memory


def paired(firsts: list[Row], seconds: list[Row]) -> tuple[list[Row], list[Lone]]:
    """The whole spots, with the first mate's reads before the second's; and the other rows."""
    waiting = {row[:2]: row for row in seconds}
    if len(waiting) < len(seconds):
        raise BadBam("several of its reads have the same name")
    spots: list[Row] = []
    lone: list[Lone] = []
    for row in firsts:
        if second := waiting.pop(row[:2], None):
            spots.append(row + second[2:])
        else:
            lone.append((0, row))
    return spots, lone + [(1, row) for row in waiting.values()]


class Spill:
    """Files of lone mates. A read's name decides its file, so both mates get into the same one."""

    def __init__(self, folder: Path, bam_size: int) -> None:
        self._folder, self._buckets = folder, 1 + bam_size // _BAM_A_BUCKET
        self._waiting: list[Lone] = []
        self.sizes: dict[Path, int] = defaultdict(int)
        self.size = 0

    def add(self, lone: Iterable[Lone]) -> None:
        self._waiting += lone
        if len(self._waiting) >= _MOST_WAITING:
            self.flush()

    def flush(self) -> None:
        buckets = defaultdict(list)
        for one in self._waiting:
            buckets[zlib.crc32(one[1][1].encode()) % self._buckets].append(one)
        self._waiting = []
        for number, rows in buckets.items():
            path = self._folder / f"mates-{number}"
            with writing(path), path.open("ab") as file:
                size = file.write(marshal.dumps(zlib.compress(marshal.dumps(rows), 1)))
            self.sizes[path] += size
            self.size += size

    def remove(self, path: Path) -> None:
        with writing(path):
            path.unlink()
        self.size -= self.sizes.pop(path)


def spots_in(bucket: Path) -> list[Row]:
    mates: tuple[list[Row], list[Row]] = [], []
    with bucket.open("rb") as file:
        while file.peek(1):
            for mate, row in marshal.loads(zlib.decompress(marshal.load(file))):
                mates[mate].append(row)
    spots, lone = paired(*mates)
    if lone:
        raise BadBam(f"the read {lone[0][1][1]} has no mate")
    return spots
