"""Keeps an aligned run's references from the job that downloads it for the job that converts it."""

import asyncio
import hashlib
import os
import shutil
from collections.abc import Sequence
from pathlib import Path

from adaptiseq_wf.model.errors import RunError, StorageError, writing
from adaptiseq_wf.model.events import Notice
from adaptiseq_wf.pipeline.job import Job
from adaptiseq_wf.pipeline.plan.on_disk import OnDisk
from adaptiseq_wf.store import disk
from adaptiseq_wf.store.lock_dir import LockDir
from adaptiseq_wf.store.outputs import Output
from adaptiseq_wf.store.prune import NEEDED_BY, REFERENCES, are_references_needed
from adaptiseq_wf.system.threads import pause


def may_lack_references(job: Job, found: OnDisk) -> bool:
    """Whether this job has the network, and leaves an aligned run's .sra to a later job."""
    is_converted = found.ready is found.output
    only_downloads = job.mode.online and not job.mode.converts
    return only_downloads and found.run.aligned and bool(found.output.source) and not is_converted


async def fetch_references(job: Job, found: OnDisk) -> None:
    """Call this once the .sra is in place. A failure is only a notice: conversion tries again."""
    if not may_lack_references(job, found):
        return
    from adaptiseq_wf.fastq import references

    id, home = found.output.id, _homes(job)[0]
    try:
        lock, name = home.lock(REFERENCES), "the references of aligned runs"
        async with job.holding([lock], asyncio.Semaphore(), name):
            await job.disk(_note_need, job, home, found.output)
            sra, folder = _sra(job, found.output), home.root / REFERENCES
            await references.fetch(id, sra, folder, home.mode & 0o444)
    except (RunError, StorageError) as error:
        why = f"its references could not be fetched ({error})"
        job.emit(Notice(f"{id} is an aligned run, and {why}; its conversion will need a network"))


def reference_folders(job: Job) -> list[Path]:
    """Blocks."""
    return [folder for home in _homes(job) if (folder := home.root / REFERENCES).is_dir()]


def release_references(job: Job, made: Sequence[Output]) -> None:
    """Remove the references inside the output folder once no run waits for them. Blocks."""
    for home in _homes(job):
        folder = home.root / REFERENCES
        if not folder.is_dir():
            continue
        with writing(folder):
            for output in (one for one in made if one.source and one.run and one.run.aligned):
                _need(job, home, output)[0].unlink(missing_ok=True)
            lock = home.lock(REFERENCES)
            while _is_private(job, home) and folder.is_dir() and not are_references_needed(folder):
                if lock.take():
                    try:
                        if not are_references_needed(folder):
                            shutil.rmtree(folder, ignore_errors=True)
                    finally:
                        lock.release()
                    break
                pause(0.05)  # The lock's holder is about to note a need, or is removing them.


def _homes(job: Job) -> list[LockDir]:
    """Where references may lie. New ones go into the first."""
    return [*([job.cache.lock_dir] if job.cache else []), job.folder.lock_dir]


def _is_private(job: Job, home: LockDir) -> bool:
    return home is job.folder.lock_dir or home.root.is_relative_to(job.folder.real_root)


def _sra(job: Job, output: Output) -> Path:
    assert output.run
    return job.folder.data / next(file.name for file in output.run.files if file.role == "sra")


def _need(job: Job, home: LockDir, output: Output) -> tuple[Path, bytes]:
    """The file that says that `output` needs references, and its content: the way to the .sra."""
    folder, sra = home.root / REFERENCES, _sra(job, output)
    place = sra.parent.resolve() / sra.name
    # An output folder may be moved, with all that is in it.
    way = os.fsencode(os.path.relpath(place, folder.resolve()) if _is_private(job, home) else place)
    return folder / NEEDED_BY / hashlib.sha256(output.key.encode() + way).hexdigest()[:32], way


def _note_need(job: Job, home: LockDir, output: Output) -> None:
    path, way = _need(job, home, output)
    disk.make_folder(path.parent.parent)
    disk.make_folder(path.parent)
    home.write(path, way)
