"""The process that rebuilds a BAM file's reads, a fixed number of records at a time.

The pieces depend on the file alone, so the bytes are the same for any number of workers.
"""

import gc
import multiprocessing
import os
import sys
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from contextlib import nullcontext
from functools import cache
from itertools import islice
from pathlib import Path

import msgspec
import pysam
from msgspec import Struct

from adaptiseq_wf.fastq.bam.mates import Lone, Spill, paired, spots_in
from adaptiseq_wf.fastq.bam.messages import BadBam, CannotRebuild, Order, Outcome, Rebuilt
from adaptiseq_wf.fastq.bam.recipe import OPTIONAL, Recipe, recipe_of
from adaptiseq_wf.fastq.bam.records import Records, Row
from adaptiseq_wf.fastq.pack import Block, FastqWriter, encode
from adaptiseq_wf.fastq.sizes import require_within
from adaptiseq_wf.model.errors import DiskFullError, RunError, StorageError

RECORDS_A_PIECE = 8192
_MOST_LACKING = 0.01  # of the spots; a file in which more lack a barcode has been stripped of tags

Source = int | Path  # of a piece: a place in the BAM file, or a bucket of mates


class Piece(Struct):
    blocks: dict[tuple[str, int], Block]  # by library, and by place among the recipe's rules
    spots: int
    lone: list[Lone] = []
    lacking: int = 0
    gem_groups: set[str] = set()
    end: int | None = None  # where the next piece starts; None at the end of the file


def main(order_file: str) -> None:
    gc.disable()  # Rows form no cycles, and looking for some takes much of the time.
    order = msgspec.msgpack.decode(Path(order_file).read_bytes(), type=Order)
    try:
        outcome = _Rebuilding(order).run()
    except BadBam as error:
        outcome = _failure(CannotRebuild(str(error)))
    except (OSError, ValueError) as error:
        outcome = _failure(CannotRebuild(f"it is damaged, or is no BAM file ({error})"))
    except RunError as error:
        outcome = _failure(error)
    except StorageError as error:
        outcome = Outcome(problem=str(error), is_disk_full=isinstance(error, DiskFullError))
    sys.stdout.buffer.write(msgspec.msgpack.encode(outcome))


def _failure(error: RunError) -> Outcome:
    return Outcome(problem=str(error), cause=error.cause)


def _open(path: bytes) -> pysam.AlignmentFile:
    bam = pysam.AlignmentFile(path, "rb", check_sq=False)
    if not bam.is_bam:  # To read CRAM, htslib would fetch references.
        raise BadBam("it is not in the BAM format")
    return bam


@cache
def _reader(path: bytes, pid: int) -> tuple[pysam.AlignmentFile, Recipe]:
    """Each process has its own, since a forked one would share its parent's place in the file."""
    bam = _open(path)
    return bam, recipe_of(str(bam.header))


def _piece(order: Order, source: Source, limit: int | None = None) -> Piece:
    bam, recipe = _reader(order.bam, os.getpid())
    if isinstance(source, Path):
        spots = spots_in(source)[:limit]
        return Piece(_blocks(spots, recipe, order), len(spots))
    bam.seek(source)
    read = list(islice(bam, RECORDS_A_PIECE))
    end = bam.tell() if len(read) == RECORDS_A_PIECE else None
    records = Records(read, recipe)
    spots, lone = records.rows(0), list[Lone]()
    if recipe.is_paired:
        spots, lone = paired(spots, records.rows(1))
    spots = spots[:limit]
    blocks = _blocks(spots, recipe, order)
    return Piece(blocks, len(spots), lone, records.lacking, records.gem_groups, end)


def _blocks(spots: list[Row], recipe: Recipe, order: Order) -> dict[tuple[str, int], Block]:
    libraries = defaultdict(list)
    for spot in spots:
        libraries[spot[0]].append(spot)
    in_row = sorted(range(len(recipe.rules)), key=lambda place: recipe.rules[place].mate)
    blocks = {}
    for library, rows in libraries.items():
        for number, place in enumerate(in_row, 1):
            bases, qualities = 2 * number, 2 * number + 1
            text = "".join([f"@{row[1]}\n{row[bases]}\n+\n{row[qualities]}\n" for row in rows])
            block = encode(text.encode("ascii"), order.run.convert != "fastq")
            if block.lines != 4 * len(rows):
                raise BadBam("a record has a line break in it")
            blocks[library, place] = block
    return blocks


class _Rebuilding:
    def __init__(self, order: Order) -> None:
        self._order, self._bam = order, _open(order.bam)
        self._recipe = recipe_of(str(self._bam.header))
        self._spill = Spill(Path(os.fsdecode(order.scratch)))
        self._writers: dict[tuple[str, int], FastqWriter] = {}
        self._spots = self._lacking = 0
        self._gem_groups: set[str] = set()

    def run(self) -> Outcome:
        order, fork = self._order, multiprocessing.get_context("fork")
        limit = order.run.first_reads or sys.maxsize
        with ProcessPoolExecutor(order.cpus, fork) if order.cpus > 1 else nullcontext() as pool:
            for source, piece in self._pieces(pool):
                if self._spots + piece.spots > limit:
                    self._write(_piece(order, source, limit - self._spots))
                    return self._finish(is_whole=False)
                self._write(piece)
        return self._finish(is_whole=True)

    def _pieces(self, pool: Executor | None) -> Iterator[tuple[Source, Piece]]:
        if pool:
            yield from self._in_order(pool, self._starts())
        else:
            start: int | None = self._bam.tell()
            while start is not None:
                yield start, (piece := _piece(self._order, start))
                start = piece.end
        for bucket, piece in self._in_order(pool, self._spill.buckets()):
            yield bucket, piece
            assert isinstance(bucket, Path)
            self._spill.remove(bucket)

    def _starts(self) -> Iterator[int]:
        """Only reading the records shows where they start, but that is a small part of the work."""
        while True:
            yield self._bam.tell()
            if next(islice(self._bam, RECORDS_A_PIECE - 1, None), None) is None:
                return

    def _in_order(
        self, pool: Executor | None, sources: Iterable[Source]
    ) -> Iterator[tuple[Source, Piece]]:
        if pool is None:
            yield from ((source, _piece(self._order, source)) for source in sources)
            return
        ahead: deque[tuple[Source, Future[Piece]]] = deque()
        for source in sources:
            ahead.append((source, pool.submit(_piece, self._order, source)))
            if len(ahead) > 2 * self._order.cpus:
                first, coming = ahead.popleft()
                yield first, coming.result()
        yield from ((source, coming.result()) for source, coming in ahead)

    def _write(self, piece: Piece) -> None:
        order, writers = self._order, self._writers
        self._spots += piece.spots
        self._lacking += piece.lacking
        self._gem_groups |= piece.gem_groups
        if len(self._gem_groups) > 1:
            raise BadBam("it holds several libraries, and no read groups that tell them apart")
        self._spill.add(piece.lone)
        coming = sum(len(block.data) for block in piece.blocks.values())
        written = sum(writer.size for writer in writers.values())
        require_within(coming + written + self._spill.size, order.room)
        for key, block in piece.blocks.items():
            if key not in writers:
                name = f"{len(writers)}.{order.run.convert}"
                writers[key] = FastqWriter(Path(os.fsdecode(order.folder), name))
            writers[key].write([block])

    def _finish(self, *, is_whole: bool) -> Outcome:
        if not self._spots:
            raise BadBam("it has no reads")
        # A trial has looked at the whole of its last piece.
        seen = self._spots + (0 if is_whole else RECORDS_A_PIECE)
        if self._lacking > _MOST_LACKING * seen:
            raise BadBam(f"{self._lacking:,} records lack a tag that its recipe names")
        files = []
        for (library, place), writer in sorted(self._writers.items()):
            rule, packed = self._recipe.rules[place], writer.finish()
            if packed.bases:
                name = writer.path.name
                files.append(Rebuilt(name, library, place + 1, rule.mark, rule.is_index, packed))
            elif any(tag not in OPTIONAL for tag, _ in rule.parts):
                raise BadBam(f"its records lack the tags of {rule.mark}")
            else:
                writer.path.unlink()
        # The libraries that a trial has not reached count too.
        listed = () if is_whole else self._recipe.libraries.values()
        libraries = sorted({*(file.library for file in files), *listed})
        return Outcome(files, libraries, self._spots, self._lacking, is_whole)
