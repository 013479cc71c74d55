import pytest

from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.manifest import File, Run
from adaptiseq_wf.model.results import Failure
from adaptiseq_wf.pipeline.make.alternatives import FlatQualities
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


def advice_for(cause, message="", name="SRR1.fastq.gz", url="", **facts):
    run = Run(accession="SRR1", files=(File(name, "single", url),), **{"source": "ena"} | facts)
    return next_step(cause, [Failure("SRR1", cause, message)], [run])


def test_ncbi_is_not_advised_where_it_has_nothing_more():
    assert "-d sra" in advice_for(Cause.DAMAGED)
    assert "-d sra" not in advice_for(Cause.MISSING_FILE)  # NCBI was asked already.
    assert "NCBI" not in advice_for(Cause.STALE, "wrong md5, and for NCBI's copy: wrong md5")
    assert "NCBI" not in advice_for(Cause.DAMAGED, name="SRR1.sra", convert="fastq.gz")
    assert "NCBI" not in advice_for(Cause.STALE, name="a.bam", url="https://a.invalid/vol1/run/a")


@pytest.mark.parametrize("cause", [Cause.MISSING_PROGRAM, Cause.NO_ROOM])
def test_allow_lite_is_advised_where_enas_fastq_would_be_taken(cause):
    assert "--allow-lite" in advice_for(cause, f"{FlatQualities()}, and for NCBI's copy: no")
    assert "--allow-lite" in advice_for(cause, source="ncbi", flags=(Flag.NCBI_FOR_READ,))
    assert "--allow-lite" not in advice_for(cause, source="ncbi", flags=(Flag.NCBI_FOR_FASTQ,))
