import pytest

from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.model.manifest import File, Run
from adaptiseq_wf.model.results import Failure
from adaptiseq_wf.report.findings import next_step

WITH_FTP = File("a", "single", "https://host.invalid/a", mirrors=("ftp://host.invalid/a",))
RUNS = [
    Run(accession="ERR000001", files=(WITH_FTP,), source="ena"),
    Run(accession="SRR000001", files=(File("b", "sra", "https://host.invalid/b"),), source="ncbi"),
    Run(accession="CRR000001", files=(WITH_FTP,), source="gsa"),
]


def advice(cause, *ids):
    return next_step(cause, [Failure(id, cause, "") for id in ids], RUNS)


@pytest.mark.parametrize("cause", Cause)
def test_no_option_is_advised_that_cannot_help(cause):
    assert "-d sra" not in advice(cause, "SRR000001", "CRR000001", "CRA000001")
    assert "-e ex" not in advice(cause, "SRX000001")
    assert "-r" not in advice(cause, "SRR000001")


def test_options_that_can_help_are_named():
    assert advice(Cause.STALE, "ERR000001").endswith("try -d sra.")
    assert advice(Cause.DAMAGED, "ERR000001", "CRR000001").endswith("-d sra for ERR000001.")
    assert "-e ex" in advice(Cause.MERGE, "SRP000001")
    assert "(-r)" in advice(Cause.TRANSFER, "CRR000001")
