"""The state of every run that was asked into an output folder."""

from pathlib import Path

from adaptiseq_wf.model.errors import Cause, InputError
from adaptiseq_wf.model.results import (
    Failure,
    Pending,
    Status,
)
from adaptiseq_wf.pipeline.plan.outputs import partial_size
from adaptiseq_wf.pipeline.resolve.resolution import stored_resolution
from adaptiseq_wf.store import keys
from adaptiseq_wf.store.output_reader import OutputDirReader
from adaptiseq_wf.store.record import Failed, Waiting
from adaptiseq_wf.transfer.part_meta import part_of


def folder_status(folder: Path) -> Status:
    """The state of every run asked into `folder`. It takes no lock, so a job may be running."""
    reader = existing_folder(folder)
    done, released, failed, pending = [], [], [], []
    for id, state in sorted(reader.record.states.items()):
        if isinstance(state, Failed):
            failed.append(state.outcome)
        elif isinstance(state, Waiting):
            pending.append(Pending(id, sum(_held(reader, *f) for f in state.files), state.size))
        elif reader.is_whole(state.outcome):
            done.append(state.outcome)
        elif reader.is_released(state):
            released.append(state.outcome)
        else:
            failed.append(Failure(id, Cause.CHANGED, "a file is gone, or has another size"))
    for run in stored_resolution(reader).runs:
        if run.accession not in reader.record.states:
            pending.append(Pending(run.accession, 0, run.download_size))
    return Status(
        output=str(folder.absolute()),
        done=done,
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


def _held(reader: OutputDirReader, name: str, key: str, part: str) -> int:
    if known := reader.unchanged(name, (key, keys.unchecked(key))):
        return known.file_stat.size
    return partial_size(Path(part) if part else part_of(reader.data / name))
