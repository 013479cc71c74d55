"""The first reads of a FASTQ file, copied out of its bytes as they come. All calls block."""

import bz2
import hashlib
import operator
import re
import zlib
from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path

from adaptiseq_wf.fastq.sizes import require_within
from adaptiseq_wf.model.errors import Cause, RunError, writing
from adaptiseq_wf.model.file_names import compression_of
from adaptiseq_wf.system.threads import blocks, pause

_BLOCK = 1 << 18  # of text; small, since every file in flight holds a few
_FIRST_BYTES, _MOST_GROWTH = 1 << 15, 64
_LONGEST_READ = 1 << 26
_GZIP = 16 + zlib.MAX_WBITS


class Head:
    """Writes up to `limit` reads to `target`, packed as its name says.

    Reads that are named `@NUMBERED.N` belong to spot N, and then `limit` is the last spot.
    """

    def __init__(self, target: Path, limit: int, room: int | None, numbered: str = "") -> None:
        self.reads = self.spot = 0
        self.is_done = not limit
        self._limit, self._fed, self._rest = limit, 0, b""
        self._name = re.compile(rb"@%s\.(\d{1,18})\b" % re.escape(numbered.encode()))
        self._is_numbered = bool(numbered)
        self._unpacker, self.output = _Unpacker(), _Packer(target, room)

    @property
    def wanted(self) -> int:
        """A guess at the bytes that are still needed, from the bytes that the reads so far took."""
        if not self.spot:
            return max(_FIRST_BYTES, self._fed // 2)
        guess = 1.02 * self._fed * (self._limit - self.spot) / self.spot
        return min(int(guess), _MOST_GROWTH * self._fed) + _FIRST_BYTES // 8

    def feed(self, data: bytes) -> None:
        """Take the file's next bytes; none at its end."""
        if not self.is_done:
            try:
                self._feed(data)
            except (OSError, EOFError, zlib.error) as error:
                raise RunError(Cause.DAMAGED, f"it cannot be unpacked ({error})") from error

    def copy(self, source: Path) -> None:
        with source.open("rb") as stream:
            for block in blocks(stream):
                self.feed(block)
                if self.is_done:
                    return
        self.feed(b"")

    def _feed(self, data: bytes) -> None:
        self._fed += len(data)
        for text in self._unpacker.unpack(data):
            pause()
            self._take(text)
            if self.is_done:
                return
        if not data and self._rest.strip():
            self._take(b"\n")  # the last line need not have an end
            if self._rest.strip() and not self.is_done:
                raise RunError(Cause.DAMAGED, "it ends in the middle of a read")

    def _take(self, text: bytes) -> None:
        lines = (self._rest + text).split(b"\n")
        count = (len(lines) - 1) // 4
        while count and not b"".join(lines[4 * count - 4 : 4 * count]).strip():
            count -= 1  # blank lines, which may follow the last read
        self._rest = b"\n".join(lines[4 * count :])
        if len(self._rest) > _LONGEST_READ:
            raise _not_fastq(self.reads + count)

        def spot_of(read: int) -> int:
            named = self._is_numbered and self._name.match(lines[4 * read])
            return int(named[1]) if named else self.reads + read + 1

        kept = bisect_right(range(count), self._limit, key=spot_of)
        self.spot = spot_of(kept - 1) if kept else self.spot
        # With long reads, one spot can have several reads in one file.
        self.is_done = kept < count or (self.spot == self._limit and not self._is_numbered)
        del lines[4 * kept :]
        if not _is_fastq(lines):
            bad = next(n for n in range(kept) if not _is_fastq(lines[4 * n : 4 * n + 4]))
            raise _not_fastq(self.reads + bad)
        self.reads += kept
        self.output.write(b"\n".join([*lines, b""]))


def _is_fastq(lines: list[bytes]) -> bool:
    surplus = map(operator.sub, map(len, lines[1::4]), map(len, lines[3::4]))
    return (
        {line[:1] for line in lines[::4]} <= {b"@"}
        and {line[:1] for line in lines[2::4]} <= {b"+"}
        and set(surplus) <= {0, 1}  # SOLiD's reads start with a base that has no quality
    )


def _not_fastq(before: int) -> RunError:
    return RunError(Cause.DAMAGED, f"read {before + 1:,} is not FASTQ of four lines")


class _Unpacker:
    """gzip or bzip2 of any number of members, or plain text. The content says which."""

    def __init__(self) -> None:
        self._member: zlib._Decompress | bz2.BZ2Decompressor | None = None
        self._held, self._is_plain, self._is_packed = b"", False, False

    def unpack(self, data: bytes) -> Iterator[bytes]:
        if not data and (self._member or self._held):
            raise EOFError("it ends too soon")
        data, self._held = self._held + data, b""
        while data:
            if self._is_plain:
                yield data[:_BLOCK]
                data = data[_BLOCK:]
            elif self._member:
                yield from self._inflate(self._member, data)
                if not self._member.eof:
                    return
                data, self._member = self._member.unused_data, None
            elif len(data := data.lstrip(b"\0")) < 2:  # tapes pad a member with zeros
                self._held = data
                return
            else:
                self._begin(data)

    def _begin(self, data: bytes) -> None:
        if data.startswith(b"\x1f\x8b"):
            self._member, self._is_packed = zlib.decompressobj(_GZIP), True
        elif data.startswith(b"BZ"):
            self._member, self._is_packed = bz2.BZ2Decompressor(), True
        elif self._is_packed:
            raise OSError("other data follows the packed")
        elif data.startswith(b"@"):
            self._is_plain = True
        else:
            raise _not_fastq(0)

    @staticmethod
    def _inflate(member: "zlib._Decompress | bz2.BZ2Decompressor", data: bytes) -> Iterator[bytes]:
        while not member.eof and (text := member.decompress(data, _BLOCK)):
            yield text
            data = b"" if isinstance(member, bz2.BZ2Decompressor) else member.unconsumed_tail


class _Packer:
    """Packs blocks of one length, so the bytes do not depend on how the text arrived."""

    def __init__(self, path: Path, room: int | None) -> None:
        from isal import isal_zlib

        self.size, self._path, self._room, self._text = 0, path, room, bytearray()
        self._md5 = hashlib.md5(usedforsecurity=False)
        packing = compression_of(path.name)
        self._packer: isal_zlib.Compress | bz2.BZ2Compressor | None = None
        if packing:
            gzip = packing == ".gz"
            self._packer = isal_zlib.compressobj(wbits=_GZIP) if gzip else bz2.BZ2Compressor(1)
        with writing(path):
            path.write_bytes(b"")

    def write(self, text: bytes) -> None:
        self._text += text
        while len(self._text) >= _BLOCK:
            self._append(self._packed(bytes(self._text[:_BLOCK])))
            del self._text[:_BLOCK]

    def finish(self) -> str:
        """Complete the file, and give its md5."""
        self._append(self._packed(bytes(self._text)))
        self._append(self._packer.flush() if self._packer else b"")
        self._packer, self._text = None, bytearray()
        return self._md5.hexdigest()

    def _packed(self, text: bytes) -> bytes:
        return self._packer.compress(text) if self._packer else text

    def _append(self, data: bytes) -> None:
        require_within(self.size + len(data), self._room)
        self._md5.update(data)
        with writing(self._path), self._path.open("ab") as file:
            self.size += file.write(data)
