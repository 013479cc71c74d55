"""What a run still needs, judged from the record and a look at the disk. Nothing is changed."""

import os
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from adaptiseq_wf.model.flags import as_of_now
from adaptiseq_wf.model.manifest import File, Run
from adaptiseq_wf.model.results import Delivery
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.cache import Cache
from adaptiseq_wf.store.disk import occupied
from adaptiseq_wf.store.output_reader import OutputDirReader
from adaptiseq_wf.store.record import VerifiedFile
from adaptiseq_wf.transfer.part_meta import held_bytes, part_of, program_dir_of


class FilePlan(Struct, frozen=True, gc=False):
    """One of a run's files at the archive."""

    file: File
    key: str
    known: VerifiedFile | None = None  # it is in place
    taken: bool = False  # something lies under its name
    present: bool = False  # and that has its size
    cached: bool = False
    held: int = 0  # by partial data


class RunPlan(Struct, frozen=True, gc=False):
    run: Run
    output_key: str  # names what is to be delivered
    delivery: Delivery | None = None  # if that is in place, and nothing is left to do
    made: Literal["", "present", "cache"] = ""  # where a conversion lies, to be checked or linked
    files: tuple[FilePlan, ...] = ()


def settled(
    reader: OutputDirReader, run: Run, settings: Settings, *, converted: bool
) -> RunPlan | None:
    """The run's delivery, if it is in place. Unless it must be `converted`, its .sra will do."""
    run = reader.as_delivered(run)
    if run.convert or run.first_reads:
        for output_key in keys.accepted(keys.conversion_key(run), settings):
            if made := reader.made(output_key):
                flags = as_of_now(made.flags, run.flags)
                return RunPlan(run, output_key, replace(made, flags=flags))
        if converted or not run.convert:
            return None
    done = reader.done(run.accession)
    if done is None or done.output_key != keys.download_key(run):
        return None
    for file in run.files:
        known = reader.unchanged(file.name, keys.accepted(keys.file_key(run, file), settings))
        if known is None or (known.temporary and not run.convert):
            return None
    return RunPlan(run, done.output_key, done.outcome)


def plan_run(
    reader: OutputDirReader, cache: Cache | None, run: Run, settings: Settings, converted: bool
) -> RunPlan:
    if plan := settled(reader, run, settings, converted=converted):
        return plan
    run = reader.as_delivered(run)
    files = tuple(_file_plan(reader, cache, run, file, settings) for file in run.files)
    output_key = keys.output_keys(run)[-1]
    if not run.convert:
        return RunPlan(run, output_key, files=files)
    accepted = keys.accepted(output_key, settings)
    if run.first_reads:  # which can be cut from a whole conversion
        accepted += keys.accepted(keys.conversion_key(run.whole), settings)
    if any(map(reader.has_made, accepted)):
        return RunPlan(run, output_key, made="present", files=files)
    cached = cache and any(map(cache.conversion, accepted))
    return RunPlan(run, output_key, made="cache" if cached else "", files=files)


def plan_from_scratch(run: Run) -> RunPlan:
    """The plan for a run of which nothing is on disk."""
    files = tuple(FilePlan(file, keys.file_key(run, file)) for file in run.files)
    return RunPlan(run, keys.output_keys(run)[-1], files=files)


def is_cached(cache: Cache | None, key: str) -> bool:
    return cache is not None and (cache.has(key) or cache.has(keys.unchecked(key)))


def partial_size(part: Path) -> int:
    """What a transfer has on disk: ours, recorded or not, and that of wget, axel or ascp."""
    paths = list(filter(os.path.lexists, (part, program_dir_of(part))))
    # The record counts too, since a file system may compress or report blocks late.
    return max(sum(map(occupied, paths)), held_bytes(part)) if paths else 0


def _file_plan(
    reader: OutputDirReader, cache: Cache | None, run: Run, file: File, settings: Settings
) -> FilePlan:
    key = keys.file_key(run, file)
    if known := reader.unchanged(file.name, keys.accepted(key, settings)):
        return FilePlan(file, key, known, taken=True, present=True)
    taken = os.path.lexists(f"{reader.data}/{file.name}")
    file_stat = reader.file_stat(file.name) if taken else None
    part = cache.part(key) if cache else part_of(reader.data / file.name)
    return FilePlan(
        file,
        key,
        taken=taken,
        present=file_stat is not None and file_stat.size == file.size,
        cached=is_cached(cache, key),
        held=0 if run.first_reads and not run.convert else partial_size(part),
    )
