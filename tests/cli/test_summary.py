"""The closing summary: each number says what it counts."""

import pytest

from adaptiseq_wf.cli.summary import show_result
from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import DeliveredFile, Delivery, Failure, Measured, Result

PAIR = (DeliveredFile("a", "R1", 1000), DeliveredFile("b", "R2", 1000))


@pytest.fixture
def said(capsys, tmp_path):
    def lines(**result):
        show_result(Result(output=str(tmp_path), **result))
        return capsys.readouterr().err.splitlines()

    return lines


def test_each_number_of_connections_is_listed_with_its_speed(said):
    measured = [Measured("ena", n, mb * 1e6, "explore") for n, mb in [(16, 50), (1, 30), (16, 60)]]
    speeds = "Speed from ena: 55.0 MB/s with 16 connections, 30.0 MB/s with 1 connection"
    assert said(measured=measured)[0] == speeds


def test_runs_and_groups_are_not_taken_for_files(said):
    delivered = [
        Delivery("SRR0000001", PAIR, "md5"),
        Delivery("SRR0000002", PAIR, "md5"),
        Delivery("SRR0000003", PAIR, "md5", origin="present"),
        Delivery("SRX0000001", PAIR, "md5", origin="present", parts=("SRR0000003",)),
    ]
    assert said(delivered=delivered)[:2] == [
        "All delivered: 3 runs and 1 merged group",
        "  8 files, 8.0 kB (2 runs downloaded, 1 run already in place, 1 group already in place)",
    ]


def test_ncbis_sra_in_place_of_enas_fastq_is_not_called_delivered(said):
    run = Run(accession="SRR0000001", files=(), source="ena")
    sra = Delivery(
        run.accession, (DeliveredFile("a", "sra", 9),), "md5", (Flag.NCBI_FOR_UNAVAILABLE,)
    )
    failed = [Failure("SRR0000002", Cause.TRANSFER, "")]
    verdict = "Partly downloaded: 1 run (1 still to be converted) in place, 1 failed"
    assert verdict in said(runs=[run], delivered=[sra], failed=failed)


def test_a_failed_project_is_not_taken_for_one_run(said):
    failed = [
        Failure("SRR0000002", Cause.TRANSFER, ""),
        Failure("PRJNA1", Cause.LOOKUP, ""),
        Failure("GSE1", Cause.NOT_FOUND, ""),
        Failure("SAMN1", Cause.MERGE, ""),
        Failure("SRR12", Cause.MALFORMED, ""),
    ]
    kinds = "(1 run, 2 projects, 1 merge, 1 mistyped accession)"
    assert f"Nothing delivered: 5 failed {kinds}" in said(failed=failed)
    assert "Nothing delivered: 1 failed" in said(failed=failed[:1])


def test_released_runs_are_not_said_to_be_in_place(said):
    used = Delivery("SRR0000001", PAIR, "md5", origin="used")
    failed = [Failure("liver", Cause.NO_ROOM, "liver needs at least 1.0 GB")]
    lines = said(delivered=[used], released=[used.id], failed=failed)
    assert lines[1] == "  liver needs at least 1.0 GB"
    assert lines[3:5] == [
        "Partly delivered: 1 run done, 1 failed (1 sample)",
        "  2 files, 2.0 kB (1 run done earlier)",
    ]
