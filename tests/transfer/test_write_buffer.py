"""Writing behind the event loop: what counts as held, and how much may wait."""

import errno
import os
import random
from contextlib import closing

import pytest

from adaptiseq_wf.model.manifest import File
from adaptiseq_wf.system.threads import BLOCK
from adaptiseq_wf.transfer.partfile import PartFile
from adaptiseq_wf.transfer.write_buffer import QUEUED_BLOCKS, BlockWriter, WriteBuffer

DATA = random.Random(1).randbytes(3 * BLOCK + 17)


@pytest.fixture
def file(tmp_path):
    with closing(PartFile(tmp_path / "a.part", File("a", "single", "", len(DATA)))) as file:
        yield file


@pytest.fixture
def buffer(file):
    yield WriteBuffer(file, writer := BlockWriter())
    writer.shutdown()


@pytest.mark.parametrize("step", [500, 70_001, 2 * BLOCK])
def test_two_requests_in_pieces_of_any_size_fill_the_file(file, buffer, step):
    middle = len(DATA) // 2 + 1
    for at in range(0, middle, step):
        buffer.add(at, DATA[at : min(at + step, middle)])
        buffer.add(middle + at, DATA[middle + at : middle + at + step])
    assert file.held.size + buffer.size == len(DATA)
    buffer.flush()
    assert (list(file.held), buffer.size) == ([(0, len(DATA))], 0)
    assert file.path.read_bytes() == DATA


def test_a_request_that_ends_is_written_though_the_next_has_continued_it(file, buffer):
    for start, end in (0, 100), (100, 200), (500, 600):
        buffer.add(start, DATA[start:end])
    assert not file.held.size
    buffer.flush(100)
    assert list(file.held) == [(0, 200)]


def test_a_short_write_is_completed(file, buffer, monkeypatch):
    monkeypatch.setattr(os, "pwritev", lambda fd, pieces, at: os.pwrite(fd, pieces[0][:9], at))
    buffer.add(0, DATA)
    buffer.flush()
    assert file.path.read_bytes() == DATA


def test_a_block_that_could_not_be_written_is_not_held(file, buffer, monkeypatch):
    def pwritev(descriptor, pieces, offset, real=os.pwritev):
        if offset == BLOCK:
            raise OSError(errno.ENOSPC, "full")
        return real(descriptor, pieces, offset)

    monkeypatch.setattr(os, "pwritev", pwritev)
    buffer.add(0, DATA)
    buffer.flush()
    assert list(file.held) == [(0, BLOCK), (2 * BLOCK, len(DATA))]
    assert buffer.error.errno == errno.ENOSPC


def test_only_a_few_blocks_wait_for_the_disk(buffer):
    for number in range(4 * QUEUED_BLOCKS):
        buffer.add(number * BLOCK, DATA[:BLOCK])
        assert buffer.size <= QUEUED_BLOCKS * BLOCK
    buffer.flush()
