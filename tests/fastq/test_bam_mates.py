"""Mates meet on disk, however many there are, in buckets that fit in memory."""

import pytest

from adaptiseq_wf.fastq.bam import mates
from adaptiseq_wf.fastq.bam.messages import BadBam


@pytest.fixture
def spill(monkeypatch, tmp_path):
    monkeypatch.setattr(mates, "MOST_ROWS", 20)
    return mates.Spill(tmp_path)


def test_large_buckets_are_divided(spill, tmp_path):
    names = [f"r{n}" for n in range(500)]
    for mate, bases in enumerate("AC"):
        spill.add((mate, ("", name, bases, "F")) for name in names)

    buckets = [mates.spots_in(path) for path in spill.buckets()]

    assert max(map(len, buckets)) <= 10
    spots = sorted(spot for bucket in buckets for spot in bucket)
    assert spots == [("", name, "A", "F", "C", "F") for name in sorted(names)]
    assert spill.size == sum(path.stat().st_size for path in tmp_path.iterdir())


def test_reads_of_one_name_are_not_divided_for_ever(spill):
    spill.add([(0, ("", "r", "A", "F"))] * 21)
    with pytest.raises(BadBam, match="the same name"):
        spill.buckets()
