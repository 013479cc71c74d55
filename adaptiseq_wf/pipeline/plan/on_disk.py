"""How much of a run's output is on disk already. Nothing is changed."""

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import Literal

from msgspec import Struct

from adaptiseq_wf.model.manifest import File, Run
from adaptiseq_wf.pipeline.cleanup import part_path, partial_size
from adaptiseq_wf.pipeline.plan.sizes import SLACK
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.cache import Cache
from adaptiseq_wf.store.output_reader import OutputDirReader
from adaptiseq_wf.store.outputs import Output, VerifiedFile, output_of


class FileOnDisk(Struct, frozen=True, gc=False):
    listed: File  # as the archive lists it
    key: str
    known: VerifiedFile | None = None  # It is in place.
    taken: bool = False  # Something lies under its name.
    present: bool = False  # That has its size.
    cached: bool = False
    held: int = 0  # by partial data


class OnDisk(Struct, frozen=True, gc=False):
    output: Output
    run: Run
    ready: Output | None = None  # the output, or its .sra for a job that does not convert
    at_hand: Literal["", "present", "cache"] = ""  # where a conversion lies, to check or to link
    files: tuple[FileOnDisk, ...] = ()

    @classmethod
    def nothing(cls, output: Output) -> "OnDisk":
        assert output.run
        run = output.run
        return cls(
            output, run, files=tuple(FileOnDisk(f, keys.file_key(run, f)) for f in run.files)
        )

    @property
    def is_nothing(self) -> bool:
        is_begun = any(file.taken or file.cached or file.held for file in self.files)
        return not (self.ready or self.at_hand or is_begun)


def on_disk(
    reader: OutputDirReader, cache: Cache | None, output: Output, *, converts: bool = True
) -> OnDisk:
    run, source = output.run, output.source
    assert run
    if reader.state(output) == "ready":
        return OnDisk(output, run, output)
    at_hand: Literal["", "present", "cache"] = ""
    if source:
        # A trial's reads can be cut from a whole conversion.
        forms = (output, output_of(run.whole))[: 1 + bool(run.first_reads)]
        cached = (key for form in forms for key in keys.accepted(form.key, output.needs_md5))
        if any(
            reader.is_present(f) and (reader.is_checked(f) or not output.needs_md5) for f in forms
        ):
            at_hand = "present"
        elif not converts and reader.state(source) == "ready":
            return OnDisk(output, run, source)
        elif cache and any(map(cache.conversion, cached)):
            at_hand = "cache"
    files = tuple(_file_on_disk(reader, cache, output, run, file) for file in run.files)
    return OnDisk(output, run, None, at_hand, files)


def _file_on_disk(
    reader: OutputDirReader, cache: Cache | None, output: Output, run: Run, file: File
) -> FileOnDisk:
    key = keys.file_key(run, file)
    if known := reader.unchanged(file.name, keys.accepted(key, output.needs_md5)):
        return FileOnDisk(file, key, known, taken=True, present=True)
    taken = os.path.lexists(f"{reader.data}/{file.name}")
    file_stat = reader.file_stat(file.name) if taken else None
    is_whole = run.convert or not run.first_reads
    return FileOnDisk(
        file,
        key,
        taken=taken,
        present=file_stat is not None and file_stat.size == file.size,
        cached=is_cached(cache, key),
        held=partial_size(part_path(reader, cache, file.name, key)) if is_whole else 0,
    )


def is_cached(cache: Cache | None, key: str) -> bool:
    return cache is not None and (cache.has(key) or cache.has(keys.unchecked(key)))


def bytes_on_disk(reader: OutputDirReader, cache: Cache | None, outputs: Iterable[Output]) -> int:
    """What these outputs take in the folder and the cache, with their sources and alternatives."""
    sizes, partial = {}, 0
    for output in (other for one in outputs for other in one.related()):
        files = reader.files_of(output)
        paths = [reader.data / file.name for file in files]
        paths += [(reader.data / file.link) for file in files if file.link]
        content = [form for _, key in output.files for form in keys.accepted(key, needs_md5=False)]
        paths += (cache.path(key) for key in (*content, *(f.key for f in files)) if cache)
        for path in paths:
            with suppress(OSError):
                info = path.lstat()
                sizes[info.st_dev, info.st_ino] = max(info.st_size, 512 * info.st_blocks)
        parts = (partial_size(part_path(reader, cache, *file)) for file in output.files)
        partial += sum(size + SLACK for size in parts if size)
    return sum(sizes.values()) + partial
