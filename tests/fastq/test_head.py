import bz2
import gzip
import random

import pytest

from adaptiseq_wf.fastq.head import Head
from adaptiseq_wf.model.errors import Cause, RunError

UNPACK = {"": bytes, ".gz": gzip.decompress, ".bz2": bz2.decompress}


def reads(spots, end=b"\n"):
    return [end.join([b"@SRR1.%d x" % n, b"ACGT" * 9, b"+", b"@+F:" * 9, b""]) for n in spots]


def head_of(path, pieces, limit, numbered="", room=None):
    head = Head(path, limit, room, numbered)
    for piece in (*pieces, b""):
        head.feed(piece)
    head.output.finish()
    return UNPACK[path.suffix.removeprefix(".fq")](path.read_bytes())


def cut(data, chance, count):
    edges = sorted(chance.sample(range(1, len(data)), count))
    return [data[a:b] for a, b in zip([0, *edges], [*edges, None], strict=True)]


@pytest.mark.parametrize("packing", UNPACK)
def test_the_bytes_depend_neither_on_members_nor_on_how_they_arrive(tmp_path, packing):
    chance, path = random.Random(packing), tmp_path / f"a.fq{packing}"
    pack = {"": bytes, ".gz": gzip.compress, ".bz2": bz2.compress}[packing]
    for count, limit in [(5, 1), (5, 5), (5, 9), (40, 17), (4000, 3500)]:
        whole, written = reads(range(1, count + 1), chance.choice([b"\n", b"\r\n"])), set()
        for members in (0, 1, 7):
            padding = b"\0" * members * bool(packing)
            data = b"".join(map(pack, cut(b"".join(whole), chance, members))) + padding
            pieces = cut(data, chance, min(len(data) - 1, chance.choice([0, 3, 400])))
            assert head_of(path, pieces, limit) == b"".join(whole[:limit])
            written.add(path.read_bytes())
        assert len(written) == 1


def test_numbered_reads_are_taken_up_to_the_last_spot(tmp_path):
    whole = reads([2, 2, 5, 5, 6, 9])
    for limit, kept in [(1, 0), (5, 4), (8, 5), (9, 6)]:
        assert head_of(tmp_path / "a.fq", whole, limit, "SRR1") == b"".join(whole[:kept])
    assert head_of(tmp_path / "a.fq", whole, 3, "SRR7") == b"".join(whole[:3])


@pytest.mark.parametrize("ending", [b"", b"\n\n", b"\n" * 9])
def test_a_file_may_end_with_no_line_break_or_with_several(tmp_path, ending):
    text = b"".join(reads([1, 2]))
    assert head_of(tmp_path / "a.fq", [text[:-1] + ending], 5) == text


TEXT = b"".join(reads(range(1, 9)))


@pytest.mark.parametrize(
    ("data", "why"),
    [
        (b"<html>no such file</html>", "read 1 is not FASTQ"),
        (gzip.compress(b">one\nACGT\n>two\nACGT\n"), "read 1 is not FASTQ"),
        (TEXT + b"@9\nACGT\nACGT\n+\nFFFF\nFFFF\n", "read 9 is not FASTQ"),
        (TEXT[:-9], "read 8 is not FASTQ"),
        (TEXT[:-40], "middle of a read"),
        (gzip.compress(TEXT)[:-3], "ends too soon"),
        (gzip.compress(TEXT)[:-8] + bytes(8), "cannot be unpacked"),
        (bz2.compress(TEXT) + b"junk", "other data follows"),
    ],
    ids=range(8),
)
def test_what_is_not_fastq_is_damaged(tmp_path, data, why):
    with pytest.raises(RunError, match=why) as caught:
        head_of(tmp_path / "a.fq.gz", [data], 100)
    assert caught.value.cause is Cause.DAMAGED


def test_the_output_stays_within_its_room(tmp_path):
    with pytest.raises(RunError) as caught:
        head_of(tmp_path / "a.fq", [TEXT], 8, room=len(TEXT) - 1)
    assert caught.value.cause is Cause.NO_ROOM
    assert not (tmp_path / "a.fq").stat().st_size
