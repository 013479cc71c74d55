"""The state of every run that was asked into an output folder."""

from pathlib import Path

from adaptiseq_wf.model.errors import Cause, InputError
from adaptiseq_wf.model.results import Delivery, Failure, Pending, Status
from adaptiseq_wf.pipeline.cleanup import part_path, partial_size
from adaptiseq_wf.pipeline.resolve.resolution import stored_resolution
from adaptiseq_wf.report.findings import unconverted
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.cache import Cache
from adaptiseq_wf.store.output_reader import OutputDirReader
from adaptiseq_wf.store.state import PRESENT


class FolderStatus(Status, frozen=True, kw_only=True):
    unconverted: list[Delivery]  # those of `done` whose .sra or BAM is still to become FASTQ


def folder_status(folder: Path) -> FolderStatus:
    """The state of every run asked into `folder`. It takes no lock, so a job may be running."""
    reader = existing_folder(folder)
    done, released, pending = [], [], []
    failed = sorted(reader.failures(), key=lambda failure: failure.id)
    for id in sorted(reader.ids - {failure.id for failure in failed}):
        state, delivery = reader.delivered_state(id), reader.delivery(id)
        if waiting := reader.waiting(id):
            size, files, cache = waiting
            held = sum(_held(reader, Cache(cache) if cache else None, *file) for file in files)
            pending.append(Pending(id, held, size))
        elif delivery and state in PRESENT:
            done.append(delivery)
        elif delivery and state == "released":
            released.append(delivery)
        else:
            failed.append(Failure(id, Cause.CHANGED, "a file is gone, or has another size"))
    runs = stored_resolution(reader).runs
    for run in runs:
        if run.accession not in reader.ids and not reader.failure(run.accession):
            pending.append(Pending(run.accession, 0, run.download_size))
    as_sra = unconverted(map(reader.as_delivered, runs), done)
    return FolderStatus(
        output=str(folder.absolute()),
        done=done,
        unconverted=[delivery for delivery in done if delivery.id in as_sra],
        released=released,
        partial=[run for run in pending if run.held],
        failed=failed,
        waiting=[run for run in pending if not run.held],
    )


def existing_folder(folder: Path) -> OutputDirReader:
    reader = OutputDirReader(folder)
    if not reader.marker:
        raise InputError(f"{folder} is not an output folder of adaptiseq-wf")
    return reader


def _held(reader: OutputDirReader, cache: Cache | None, name: str, key: str) -> int:
    if known := reader.unchanged(name, keys.accepted(key, needs_md5=False)):
        return known.file_stat.size
    return partial_size(part_path(reader, cache, name, key))
