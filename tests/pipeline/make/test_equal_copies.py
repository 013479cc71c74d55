"""The runs that -d any may take from NCBI."""

import pytest

from adaptiseq_wf.model.manifest import File, Run
from adaptiseq_wf.pipeline.make.equal_copies import may_be_equal


@pytest.mark.parametrize(
    ("id", "single_cell", "expected"),
    [("SRR1", False, True), ("SRR1", True, False), ("ERR1", False, False), ("DRR1", False, False)],
)
def test_only_bulk_runs_that_were_submitted_to_ncbi(id, single_cell, expected):
    files = (File(f"{id}.fastq.gz", "single", "", 100),)
    assert may_be_equal(Run(accession=id, files=files, single_cell=single_cell)) == expected
