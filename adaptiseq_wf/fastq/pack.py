"""Writing FASTQ: each block is counted and gzipped by itself, so any thread can take any block."""

import hashlib
import io
import struct
from collections import deque
from collections.abc import Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from msgspec import Struct

from adaptiseq_wf.model.errors import writing
from adaptiseq_wf.system.threads import blocks

_GZIP_HEADER = b"\x1f\x8b\x08\0\0\0\0\0\0\xff"  # with no name and no time
_LAST_DEFLATE_BLOCK = b"\x03\0"


class Block(Struct, frozen=True):
    data: bytes
    length: int  # of the text
    crc: int
    lines: int
    columns: tuple[int, ...]  # the letters in every fourth line, from each of the first four


class Packed(Struct, frozen=True):
    lines: int
    bases: int
    size: int
    md5: str


def encode(text: bytes, gzip: bool) -> Block:
    """`text` may start and end anywhere in a read."""
    from isal import isal_zlib

    lengths = list(map(len, io.BytesIO(text)))  # twice as fast as split
    lines = len(lengths) - (not text.endswith(b"\n"))
    columns = tuple(sum(lengths[first::4]) - len(range(first, lines, 4)) for first in range(4))
    data, crc = text, 0
    if gzip:
        deflate = isal_zlib.compressobj(wbits=-isal_zlib.MAX_WBITS)
        data = deflate.compress(text) + deflate.flush(isal_zlib.Z_SYNC_FLUSH)
        crc = isal_zlib.crc32(text)
    return Block(data, len(text), crc, lines, columns)


class FastqWriter:
    """Joins blocks into a file, which if named .gz is one gzip member. Its calls block."""

    def __init__(self, path: Path) -> None:
        self.path, self.gzip = path, path.suffix == ".gz"
        self._md5 = hashlib.md5(usedforsecurity=False)
        self.size = self._length = self._crc = self._lines = self._bases = 0
        self._append([_GZIP_HEADER * self.gzip], "wb")

    def write(self, encoded: list[Block]) -> None:
        from isal import isal_zlib

        for block in encoded:
            self._bases += block.columns[(1 - self._lines) % 4]
            self._lines += block.lines
            self._length += block.length
            self._crc = isal_zlib.crc32_combine(self._crc, block.crc, block.length)
        self._append(block.data for block in encoded)

    def finish(self) -> Packed:
        if self.gzip:
            self._append([_LAST_DEFLATE_BLOCK, struct.pack("<II", self._crc, self._length % 2**32)])
        return Packed(self._lines, self._bases, self.size, self._md5.hexdigest())

    def _append(self, pieces: Iterable[bytes], mode: str = "ab") -> None:
        with writing(self.path), self.path.open(mode) as file:
            for piece in pieces:
                self._md5.update(piece)
                self.size += file.write(piece)


def pack(source: Path, target: Path, threads: int) -> Packed:
    """Move `source` to `target`, through gzip if that is named .gz. Blocks."""
    writer = FastqWriter(target)
    ahead: deque[Future[Block]] = deque()
    with writing(source), source.open("rb") as text, ThreadPoolExecutor(threads) as pool:
        for block in blocks(text):
            ahead.append(pool.submit(encode, block, writer.gzip))
            if len(ahead) > 8 * threads:
                writer.write([ahead.popleft().result() for _ in range(4 * threads)])
        writer.write([future.result() for future in ahead])
        source.unlink()
    return writer.finish()
