"""Brings together mates that lie far apart in a BAM file, by way of the disk."""

import marshal
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path

from adaptiseq_wf.fastq.bam.messages import BadBam
from adaptiseq_wf.fastq.bam.records import Row
from adaptiseq_wf.model.errors import writing

Lone = tuple[int, Row]  # which mate it is, and its reads
MOST_ROWS = 30_000  # in memory at once
_FAN_OUT = 32  # buckets that one is divided into; few, so that each write is a large one
_SAME_NAME = "several of its reads have the same name"


def paired(firsts: list[Row], seconds: list[Row]) -> tuple[list[Row], list[Lone]]:
    """The whole spots, with the first mate's reads before the second's; and the other rows."""
    waiting = {row[:2]: row for row in seconds}
    if len(waiting) < len(seconds):
        raise BadBam(_SAME_NAME)
    spots: list[Row] = []
    lone: list[Lone] = []
    for row in firsts:
        if second := waiting.pop(row[:2], None):
            spots.append(row + second[2:])
        else:
            lone.append((0, row))
    return spots, lone + [(1, row) for row in waiting.values()]


class Spill:
    """Buckets of lone mates. A read's name decides its bucket, so both mates get into the same."""

    def __init__(self, folder: Path) -> None:
        self._root = folder / "mates"
        self._waiting: list[Lone] = []
        self._rows, self._sizes = Counter[Path](), Counter[Path]()
        self.size = 0  # on disk

    def add(self, lone: Iterable[Lone]) -> None:
        self._add(lone, self._root)

    def buckets(self) -> list[Path]:
        """Call this last. It divides the buckets until each fits in memory."""
        self._flush(self._root)
        while large := [path for path, rows in self._rows.items() if rows > MOST_ROWS]:
            for path in large:
                if _FAN_OUT ** len(path.suffixes) >= 1 << 32:  # The checksum has no further digit.
                    raise BadBam(_SAME_NAME)
                for batch in _batches(path):
                    self._add(batch, path)
                self._flush(path)
                self.remove(path)
        return sorted(self._rows)

    def remove(self, path: Path) -> None:
        with writing(path):
            path.unlink()
        del self._rows[path]
        self.size -= self._sizes.pop(path)

    def _add(self, lone: Iterable[Lone], parent: Path) -> None:
        self._waiting += lone
        if len(self._waiting) >= MOST_ROWS:
            self._flush(parent)

    def _flush(self, parent: Path) -> None:
        """Each level of buckets goes by the next digit of the name's checksum."""
        buckets, unit = defaultdict(list), _FAN_OUT ** len(parent.suffixes)
        for one in self._waiting:
            buckets[zlib.crc32(one[1][1].encode()) // unit % _FAN_OUT].append(one)
        self._waiting = []
        for digit, rows in buckets.items():
            path = parent.with_name(f"{parent.name}.{digit}")
            with writing(path), path.open("ab") as file:
                size = file.write(marshal.dumps(zlib.compress(marshal.dumps(rows), 1)))
            self._rows[path] += len(rows)
            self._sizes[path] += size
            self.size += size


def spots_in(bucket: Path) -> list[Row]:
    mates: tuple[list[Row], list[Row]] = [], []
    for batch in _batches(bucket):
        for mate, row in batch:
            mates[mate].append(row)
    spots, lone = paired(*mates)
    if lone:
        raise BadBam(f"the read {lone[0][1][1]} has no mate")
    return spots


def _batches(bucket: Path) -> Iterator[list[Lone]]:
    with bucket.open("rb") as file:
        while file.peek(1):
            yield marshal.loads(zlib.decompress(marshal.load(file)))
