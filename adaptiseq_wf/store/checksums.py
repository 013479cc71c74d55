"""The md5 of each delivered file, from the record. Every call blocks."""

from collections.abc import Iterable, Iterator
from contextlib import suppress

from msgspec.structs import replace

from adaptiseq_wf.store import disk
from adaptiseq_wf.store.output_dir import OutputDir
from adaptiseq_wf.store.output_reader import OutputDirReader
from adaptiseq_wf.store.outputs import VerifiedFile
from adaptiseq_wf.store.state import is_same


def known_md5s(reader: OutputDirReader) -> dict[str, str]:
    """By name, for the delivered files that are there. Nothing is hashed."""
    return {known.name: md5 for known, md5 in _files(reader, reader.ids) if md5}


def record_missing_md5s(folder: OutputDir, ids: Iterable[str]) -> None:
    """Hash the files of these IDs that came under -k. The archive's md5 may not be theirs."""
    with folder.locked():
        lacking = [known for known, md5 in _files(folder, ids) if not md5]
    for known in lacking:
        with suppress(FileNotFoundError, PermissionError):  # Another job may have released it.
            md5 = disk.md5_of(folder.data / known.name)
            with folder.locked():
                is_unchanged = is_same(known.file_stat, folder.file_stat(known.name))
                if is_unchanged and folder.files.get(known.name) == known:
                    folder.commit([replace(known, found_md5=md5)])


def _files(reader: OutputDirReader, ids: Iterable[str]) -> Iterator[tuple[VerifiedFile, str]]:
    """Each file with its md5, or with "" if it was never hashed."""
    for id in ids:
        current = reader.delivery(id)
        for delivery in filter(None, (*reader.other_formats(id), current)):
            for file in delivery.files:
                known, now = reader.files.get(file.name), reader.file_stat(file.name)
                if not (known and now and now.size == file.size):
                    continue
                # A copy of the folder has new dates, and must keep the lines that can check it.
                is_right = is_same(known.file_stat, now) or (
                    delivery is current and bool(file.md5 or known.found_md5)
                )
                if is_right and file.md5 in ("", known.md5):
                    yield known, file.md5 or known.found_md5
