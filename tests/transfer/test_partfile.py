"""NAME.part and its record: what is trusted on a resume, and what is not."""

import json
import os
import socket
import subprocess
import time
from pathlib import Path

import msgspec
import pytest

from adaptiseq_wf.model.errors import FormatVersionError
from adaptiseq_wf.model.manifest import File
from adaptiseq_wf.transfer.part_meta import (
    claim_path,
    foreign_files,
    held_bytes,
    record_path,
    remove_partial,
)
from adaptiseq_wf.transfer.partfile import PartFile

DATA = bytes(range(251)) * 400
FILE = File("a.fastq.gz", "single", "https://example.invalid/a.fastq.gz", len(DATA), "ab" * 16)
HELD = [(0, 20_000), (50_000, 60_000)]


@pytest.fixture
def part(tmp_path):
    path = tmp_path / "a.fastq.gz.part"
    file = PartFile(path, FILE)
    for start, end in HELD:
        file.write(start, DATA[start:end])
    file.close()
    return path


def edit_record(part, **changes):
    record = record_path(part)
    record.write_text(json.dumps(json.loads(record.read_text()) | changes))


def finish(file, target, data=DATA):
    for start, end in file.held.gaps(len(data)):
        file.write(start, data[start:end])
    file.publish(target)
    file.close()


def test_a_resume_keeps_the_ranges_and_publishing_leaves_only_the_file(part, tmp_path):
    assert held_bytes(part) == 30_000
    inode, file = part.stat().st_ino, PartFile(part, FILE)
    assert list(file.held) == HELD
    finish(file, tmp_path / "a")
    assert [(p.name, p.read_bytes(), p.stat().st_ino) for p in tmp_path.iterdir()] == [
        ("a", DATA, inode)
    ]


def test_a_version_1_record_as_first_released_is_read(tmp_path):
    part = tmp_path / "a.part"
    part.write_bytes(b"0123456789")
    record_path(part).write_text(
        '{"format":"adaptiseq-wf part","version":1,"size":20,"identity":"ab","validator":"",'
        '"ranges":[[0,10]],"fingerprint":4236884693,"writer":""}'
    )
    file = PartFile(part, File("a", "single", "", 20, "ab"))
    assert list(file.held) == [(0, 10)]
    file.close()


SPOILERS = {
    "data deleted": lambda part: part.unlink(),
    "data truncated": lambda part: os.truncate(part, 55_000),
    "data zeroed": lambda part: part.write_bytes(bytes(60_000)),
    "data too long": lambda part: os.truncate(part, len(DATA) + 1),
    "record deleted": lambda part: record_path(part).unlink(),
    "record empty": lambda part: record_path(part).write_bytes(b""),
    "record binary": lambda part: record_path(part).write_bytes(b'{"format":"\xff\xfe"}'),
    "another program's record": lambda part: record_path(part).write_text('{"version": 7}'),
    "another file's md5": lambda part: edit_record(part, identity="cd" * 16),
    "another file's size": lambda part: edit_record(part, size=len(DATA) + 1),
    "ranges that were never written": lambda part: edit_record(part, ranges=[[0, 60_000]]),
    "ranges that make no sense": lambda part: edit_record(part, ranges=[[-5, 3]]),
}


@pytest.mark.parametrize("spoil", SPOILERS.values(), ids=SPOILERS)
def test_damaged_foreign_or_orphaned_state_is_found_out(part, spoil):
    spoil(part)
    file = PartFile(part, FILE)
    assert (file.held.size, part.stat().st_size) == (0, 0)
    file.close()
    assert not list(part.parent.iterdir())


def test_a_newer_record_is_refused_and_left_as_it_is(part):
    edit_record(part, version=2, ranges="of another shape")
    before = {path: path.read_bytes() for path in part.parent.iterdir()}
    with pytest.raises(FormatVersionError, match="upgrade"):
        PartFile(part, FILE)
    assert {path: path.read_bytes() for path in part.parent.iterdir()} == before


def dead_pid():
    with subprocess.Popen(["true"]) as process:
        return process.pid


@pytest.mark.parametrize(
    ("host", "alive", "age", "in_place"),
    [(None, False, 0, True), (None, True, 0, False), ("far", 0, 0, False), ("far", 0, 999, True)],
)
def test_a_writer_that_may_be_alive_keeps_its_inode(part, host, alive, age, in_place):
    edit_record(
        part, writer=f"{os.getpid() if alive else dead_pid()}@{host or socket.gethostname()}"
    )
    os.utime(record_path(part), (time.time() - age,) * 2)
    with part.open("rb") as before:
        file = PartFile(part, FILE)
        assert list(file.held) == HELD
        assert os.path.samestat(os.fstat(before.fileno()), part.stat()) == in_place
    file.close()


@pytest.mark.parametrize("recorded", [True, False])
def test_a_second_writer_without_a_lock_cannot_spoil_the_first(part, tmp_path, recorded):
    first = PartFile(part, FILE)
    if not recorded:
        record_path(part).unlink()
    second = PartFile(part, FILE)
    second.write(30_000, b"wrong bytes")
    finish(first, tmp_path / "first")
    second.write(0, b"more wrong bytes")
    second.discard()
    second.close()
    assert [(p.name, p.read_bytes()) for p in tmp_path.iterdir()] == [("first", DATA)]


def test_a_failed_rename_keeps_the_data(part, tmp_path):
    file = PartFile(part, FILE)
    with pytest.raises(FileNotFoundError):
        file.publish(tmp_path / "no such folder" / "a")
    file.close()
    assert held_bytes(part) == 30_000


def test_a_kill_as_the_file_gets_its_name_leaves_only_drafts(part, tmp_path, monkeypatch):
    target, rename, left = tmp_path / "a", Path.replace, []

    def watched(source, to):
        rename(source, to)
        if to == target:
            left.extend(p.name for p in tmp_path.iterdir() if p.suffix != ".draft")

    monkeypatch.setattr(Path, "replace", watched)
    finish(PartFile(part, FILE), target)
    assert left == ["a"]


def test_a_size_learnt_from_the_host_is_resumed_too(part):
    file = PartFile(part, msgspec.structs.replace(FILE, size=0))
    assert (file.size, list(file.held)) == (len(DATA), HELD)
    file.close()


def test_only_our_own_traces_are_removed(part, tmp_path):
    remove_partial(part)
    assert not list(tmp_path.iterdir())
    theirs = [part, record_path(part), tmp_path / f"{part.name}.d" / "piece"]
    for path in theirs:
        path.parent.mkdir(exist_ok=True)
        path.write_text("theirs")
    remove_partial(part)
    assert [path.read_text() for path in theirs] == ["theirs"] * 3


def test_a_record_of_ours_does_not_make_another_programs_data_ours(part):
    part.write_bytes(DATA[::-1])
    assert foreign_files(part) == [part]


@pytest.mark.parametrize("earlier", [FILE, msgspec.structs.replace(FILE, md5="cd" * 16), None])
def test_no_kill_leaves_our_data_looking_foreign(tmp_path, monkeypatch, earlier):
    """Every change of a name is a moment at which a kill could come."""
    part, looks = tmp_path / "a.part", []
    if earlier:
        file = PartFile(part, earlier)
        file.write(0, DATA[:100])
        file.close()

    def watched(change):
        def call(*args, **options):
            looks.append(foreign_files(part))
            return change(*args, **options)

        return call

    for name in ("unlink", "rename", "replace"):
        monkeypatch.setattr(os, name, watched(getattr(os, name)))
    file = PartFile(part, FILE)
    file.write(100, DATA[100:200])
    (tmp_path / "by wget").write_bytes(DATA)
    file.adopt(tmp_path / "by wget")
    finish(file, tmp_path / "a")
    assert len(looks) > 5 and not any(looks)
    assert not claim_path(part).exists()
