"""One pass over a FASTQ file that counts its reads, takes its md5 and, if asked, gzips it."""

import hashlib
import io
import os
import shutil
from pathlib import Path
from typing import Any

from msgspec import Struct

from adaptiseq_wf.model.errors import writing
from adaptiseq_wf.system.threads import blocks


class Packed(Struct, frozen=True):
    lines: int
    size: int
    md5: str


class _HashingFile(io.BufferedWriter):
    def __init__(self, path: Path | str) -> None:
        super().__init__(io.FileIO(path, "w"))
        self.md5 = hashlib.md5(usedforsecurity=False)
        self.error: OSError | None = None

    def write(self, data: Any) -> int:
        self.md5.update(data)
        try:
            return super().write(data)
        except OSError as error:  # raised in one of its threads, it would hang isal before 1.9
            self.error = error
            return len(data)


def pack(source: Path, target: Path, threads: int) -> Packed:
    """Move `source` to `target`, through gzip if that is named .gz. Blocks."""
    from isal import igzip_threaded

    gzip, lines = target.suffix == ".gz", 0
    with writing(target):
        with (
            source.open("rb") as text,
            _HashingFile(target if gzip else os.devnull) as file,
            igzip_threaded.open(file, "wb", threads=threads) if gzip else file as out,  # type: ignore[no-untyped-call]
        ):
            for block in blocks(text):
                lines += block.count(b"\n")
                out.write(block)
                if file.error:
                    break
        if file.error:
            raise file.error
        if gzip:
            source.unlink()
        else:
            shutil.move(source, target)
        return Packed(lines, target.stat().st_size, file.md5.hexdigest())
