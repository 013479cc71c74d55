"""Which figures of the archive agree with the reads that were counted."""

import pytest

from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import DeliveredFile, Delivery
from adaptiseq_wf.pipeline.folder.read_counts import ReadCounts
from adaptiseq_wf.pipeline.resolve.resolution import Resolution


def judge(reads, listed, parts=()):
    delivery = Delivery("SRR1", tuple(DeliveredFile(r, r, 0) for r in reads), "", parts=parts)
    ids = parts or ["SRR1"]
    resolution = Resolution(
        runs=[Run(accession=id, files=()) for id in ids],
        metadata=[{"run": id, "read_count": str(listed)} for id in ids],
    )
    counts = ReadCounts([delivery], reads, resolution)
    return counts.uneven(delivery) or counts.disagreement(delivery)


@pytest.mark.parametrize(("listed", "agrees"), [(13, True), (23, True), (10, False), (14, False)])
def test_the_archive_may_count_spots_or_reads(listed, agrees):
    assert (judge({"R1": 10, "R2": 10, "unpaired": 3}, listed) == "") == agrees


def test_a_merge_whose_runs_have_gone_is_held_to_the_sum_of_their_figures():
    assert judge({"R1": 20, "R2": 20}, 10, ("SRR2", "SRR3")) == ""
    assert "lists 22" in judge({"single": 20}, 11, ("SRR2", "SRR3"))


def test_a_barcode_is_a_mate():
    assert "its mate barcode has 9" in judge({"R1": 10, "R2": 10, "barcode": 9}, 10)
