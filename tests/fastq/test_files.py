"""Compression, checks and inspection."""

import asyncio
import bz2
import gzip
import hashlib
import random
import zlib

import pytest

from adaptiseq_wf.fastq import inspect
from adaptiseq_wf.fastq.integrity import check_gzip, validate_sra
from adaptiseq_wf.fastq.pack import pack
from adaptiseq_wf.model.errors import Cause, DiskFullError, RunError
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import DeliveredFile
from adaptiseq_wf.system.threads import BLOCK
from adaptiseq_wf.testing.reads import fastq_members


def fastq(qualities):
    return b"".join(b"@r\n%b\n+\n%b\n" % (b"A" * len(line), line) for line in qualities)


def test_gzip_is_one_member_and_the_same_for_any_number_of_threads(tmp_path):
    data = random.Random(1).randbytes(5 * BLOCK + 1000).translate(b"ACGTACG\n" * 32)
    results = set()
    for threads in (1, 2, 5):
        (tmp_path / "raw").write_bytes(data)
        packed = pack(tmp_path / "raw", tmp_path / "out.gz", threads)
        results.add((tmp_path / "out.gz").read_bytes())
    [result] = results
    assert zlib.decompress(result, 31) == data
    assert (packed.lines, packed.size) == (data.count(b"\n"), len(result))
    assert packed.bases == sum(map(len, data.split(b"\n")[1::4]))
    assert packed.md5 == hashlib.md5(result).hexdigest()


def test_a_full_disk_stops_compression_with_its_own_error(tmp_path):
    (tmp_path / "raw").write_bytes(random.Random(1).randbytes(8 * BLOCK))
    (tmp_path / "out.gz").symlink_to("/dev/full")
    with pytest.raises(DiskFullError):
        pack(tmp_path / "raw", tmp_path / "out.gz", 2)


WHOLE = gzip.compress(random.Random(2).randbytes(5000), mtime=0)


@pytest.mark.parametrize(
    "data",
    [
        b"",
        b"<html>",
        WHOLE[:-1],
        WHOLE + WHOLE[:900],
        WHOLE[:99] + b"??" + WHOLE[101:],
        WHOLE[:10] + b"\xff" * 99,
    ],
    ids=["empty", "page", "cut", "second member cut", "flipped", "not deflate"],
)
def test_damaged_gzip_is_found(data, tmp_path):
    (tmp_path / "good").write_bytes(WHOLE + WHOLE)
    asyncio.run(check_gzip(tmp_path / "good"))
    (tmp_path / "bad").write_bytes(data)
    with pytest.raises(RunError) as caught:
        asyncio.run(check_gzip(tmp_path / "bad"))
    assert caught.value.cause is Cause.DAMAGED


@pytest.mark.parametrize("data", [b"", b"<html>Sorry</html>"])
def test_what_vdb_validate_would_pass_in_silence_is_no_sra(data, tmp_path):
    (tmp_path / "a.sra").write_bytes(data)
    with pytest.raises(RunError, match=r"not an \.sra file"):
        asyncio.run(validate_sra(tmp_path / "a.sra"))


LITE = fastq([b"$" * 100, b"?" * 100] * 200)
CONTENTS = {
    "lite": (LITE, True),
    "lite, gzipped": (gzip.compress(LITE), True),
    "lite, CRLF": (LITE.replace(b"\n", b"\r\n"), True),
    "lite, long reads": (gzip.compress(fastq([b"?" * 200_000])), True),
    "all Q3": (fastq([b"$" * 100] * 500), True),
    "binned": (fastq([b"F" * 100] * 500), False),
    "binned at Q30": (fastq([b"?" * 100] * 20 + [b"?" * 99 + b"+"]), False),
    "mixed within a read": (fastq([b"?$" * 50] * 500), False),
    "tiny": (fastq([b"?" * 100] * 2), False),
    "empty": (b"", False),
    "cut gzip": (gzip.compress(LITE)[:30], False),
    "bad gzip": (b"\x1f\x8b\x08" + b"\xff" * 100, False),
    "bzip2": (bz2.compress(LITE), True),
    "no line ends": (gzip.compress(b"@" * 5_000_000), False),
    "no FASTQ": (b"?" * 100 + b"\n" * 4000, False),
}


@pytest.mark.parametrize("name", CONTENTS)
def test_only_lite_qualities_are_flagged(name, tmp_path):
    data, lite = CONTENTS[name]
    (tmp_path / "file").write_bytes(data)
    found = inspect.flags(
        Run(accession="r", files=()), [DeliveredFile("file", "single", 0)], tmp_path
    )
    assert found == ((Flag.FLAT_QUALITIES,) if lite else ())


@pytest.mark.parametrize("flat", [True, False])
def test_the_front_of_a_gzip_file_is_enough_to_tell(flat):
    data = b"".join(
        fastq_members("SRR1", 1, 5, flat=b"?" * flat)
        + fastq_members("SRR1", 1, 500, flat=b"?" * flat)
    )
    assert [inspect.is_flat(data[:cut]) for cut in (1, 20, 3000, 9001)] == [
        False,
        False,
        flat,
        flat,
    ]


@pytest.mark.parametrize(
    ("layout", "roles", "words"),
    [
        ("PAIRED", ["single"], "no pair of mates"),
        ("SINGLE", ["R1", "R2"], "has several files of reads"),
        ("PAIRED", ["R1", "R2", "unpaired"], None),
        ("PAIRED", ["sra"], None),
        ("SINGLE", ["single", "index"], None),
    ],
)
def test_a_layout_that_disagrees_with_the_files_is_flagged(layout, roles, words, tmp_path):
    run = Run(accession="r", files=(), layout=layout, source="ena")
    found = inspect.flags(run, [DeliveredFile(role, role, 0) for role in roles], tmp_path)
    assert [words in flag for flag in found] == ([True] if words else [])
