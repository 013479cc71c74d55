"""What ENA leaves out: in an outage, on a mirror, or because it is too new."""

import pytest

from adaptiseq_wf.archives import ena
from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.model.flags import Flag

RUNS = [f"SRR{n:07}" for n in range(1, 13)]
WARNING = "ENA has listed no run at all"


@pytest.fixture
def add(archive):
    def add(names, **given):
        for name in names:
            archive.add_run(name, size=100, sra=b"x", **{"project": "PRJNA5"} | given)

    return add


@pytest.fixture
def _ena_itself(archive, monkeypatch):
    """The stand-in holds a run that the resolver knows it to have."""
    archive.add_run("ERR000001", size=100, project="PRJEB1")
    known = {archive.settings["ena_api_url"]: ("ERR000001",)}
    monkeypatch.setattr(ena, "KNOWN_RUNS", known, raising=False)


def sources(result):
    return [run.source for _, run in sorted(result.runs.items())]


@pytest.mark.usefixtures("_ena_itself")
@pytest.mark.parametrize(
    ("asked", "no_sra_fallback"), [(RUNS, False), (RUNS, True), (["PRJNA5"], False)]
)
def test_empty_tables_even_for_a_known_run_are_an_outage(archive, add, ask, asked, no_sra_fallback):
    add(RUNS)
    archive.plan("ena", "header-only", always=True)
    result = ask(*asked, no_sra_fallback=no_sra_fallback)
    assert (result.runs, result.causes) == ({}, dict.fromkeys(asked, Cause.LOOKUP))


@pytest.mark.usefixtures("_ena_itself")
def test_files_that_come_from_ncbi_anyway_do_not_wait_for_ena(archive, add, ask):
    add(RUNS)
    archive.plan("ena", "header-only", always=True)
    assert sources(ask(*RUNS, format="sra")) == ["ncbi"] * 12


@pytest.mark.usefixtures("_ena_itself")
def test_a_list_that_only_ncbi_has_is_no_outage(add, ask):
    add(RUNS, ena="absent")
    result = ask(*RUNS)
    assert sources(result) == ["ncbi"] * 12
    assert WARNING not in result.notices


def test_a_mirror_that_lists_nothing_is_believed_with_a_warning(add, ask):
    add(RUNS, ena="absent")
    result = ask(*RUNS)
    assert sources(result) == ["ncbi"] * 12
    assert result.notices.count(WARNING) == 1
    result = ask(*RUNS, no_sra_fallback=True)
    assert result.causes == dict.fromkeys(RUNS, Cause.NOT_FOUND)


def test_a_run_that_was_listed_a_moment_ago_shows_up_an_outage(archive, add, ask):
    add(RUNS[:2])
    experiment = archive.add_run("SRR0000099", size=100, sra=b"x").experiment
    archive.plan("ena", "ok", *["header-only"] * 20)
    result = ask(RUNS[0], experiment, meta_jobs=1)
    assert (sources(result), result.causes) == (["ena"], {experiment: Cause.LOOKUP})


def test_an_outage_that_ends_while_ncbi_is_asked_sends_nothing_there(archive, add, ask):
    add(RUNS[:1])
    archive.plan("ena", "header-only", "header-only")
    assert sources(ask(RUNS[0])) == ["ena"]


def test_runs_that_ena_could_not_be_asked_about_do_not_come_from_ncbi(archive, add, ask):
    add(RUNS[:2])
    archive.plan("ena", "header-only", "header-only", *[500] * 20)
    result = ask("PRJNA5")
    assert (result.runs, result.causes) == ({}, {"PRJNA5": Cause.LOOKUP})


def test_a_project_is_compared_with_the_announced_total(archive, add, ask):
    add(RUNS[:5])
    archive.plan("ena/search", "omit", "omit")
    assert len(ask("PRJNA5").runs) == 5
    archive.plan("ena/search", "omit", always=True)
    result = ask("PRJNA5", no_sra_fallback=True)
    assert (len(result.runs), result.failures) == (5, {})
    archive.plan("ena/filereport", "omit", always=True)
    result = ask("PRJNA5", no_sra_fallback=True)
    assert result.failures["PRJNA5"].detail == "could not ask: ENA counts 5 runs but lists 4"
    assert len(result.runs) == 4


def test_a_project_that_stays_short_costs_only_itself(replies, ena_table, ena_row):
    def search(form):
        asked = form["includeAccessions"].split(",")
        return ena_table(*(ena_row(f"ERR00000{one[-1]}", study_accession=one) for one in asked))

    replies.to["search"] = search
    replies.to["count"] = lambda f: str(f["query"].count("PRJ") + ("PRJEB2" in f["query"]))
    result = replies.ask("PRJEB1", "PRJEB2", "PRJEB3")
    assert (len(result.runs), result.causes) == (3, {"PRJEB2": Cause.LOOKUP})


def test_a_project_has_the_runs_that_have_not_reached_ena(archive, add, ask):
    add(RUNS[:2])
    add(RUNS[2:3], ena="absent")
    add(RUNS[3:5], project="PRJNA6", study="SRP000006")
    result = ask("PRJNA5", "PRJNA6")
    assert (sources(result), result.failures) == (["ena", "ena", "ncbi", "ena", "ena"], {})
    assert result.runs[RUNS[2]].asked == ("PRJNA5",)
    assert f"{RUNS[2]}, so NCBI's copy is used" in result.notices
    assert sources(ask("PRJNA5", no_sra_fallback=True)) == ["ena"] * 2


@pytest.mark.parametrize("format", ["fastq.gz", "sra"])
@pytest.mark.parametrize(
    "asked",
    ["SRX000001", "SRS000001", "SAMN000001", "SRP000001", "PRJNA5", "SRA000001", "GSE1", "GSM1"],
)
def test_a_new_run_of_an_experiment_that_ena_lists(archive, ask, asked, format):
    shared = {"experiment": "SRX000001", "sample": "SRS000001", "study": "SRP000001"}
    shared |= {"project": "PRJNA5", "size": 100, "sra": b"x"}
    made = [archive.add_run(RUNS[0], **shared), archive.add_run(RUNS[1], ena="absent", **shared)]
    archive.add_series("GSE1", {"GSM1": made})
    result = ask(asked, format=format)
    assert (sorted(result.runs), result.failures, result.unchecked) == (RUNS[:2], {}, set())
    assert result.runs[RUNS[1]].files[0].md5 == made[1].sra.md5


@pytest.mark.parametrize("asked", ["PRJNA5", "SRX0000001", "SRS0000001", "GSE1", "E-MTAB-1"])
def test_runs_that_could_not_be_compared_stand_with_a_flag(archive, ask, asked):
    run = archive.add_run(RUNS[0], size=100, sra=b"x", project="PRJNA5")
    archive.add_run(RUNS[1], size=100, sra=b"x", study="SRP000002")
    archive.add_series("GSE1", {"GSM1": [run]})
    archive.add_array_express("E-MTAB-1", [run])
    for service in ("eutils", "trace", "sdl", "biostudies/sdrf"):
        archive.plan(service, 503, always=True)
    result = ask(asked, RUNS[1])
    assert (result.failures, result.unchecked) == ({}, {asked})
    assert [result.runs[one].flags for one in RUNS[:2]] == [(Flag.RUNS_UNCHECKED,), ()]
    assert result.metadata[RUNS[0]]["remarks"] == Flag.RUNS_UNCHECKED
    assert "too new for ENA" in result.notices


def test_a_project_that_ena_cannot_count_is_unchecked(archive, ask):
    archive.add_run("ERR000001", size=100, project="PRJEB1")
    for endpoint in ("ena/count", "ena/filereportcount"):
        assert not ask("PRJEB1").unchecked
        archive.plan(endpoint, 500, always=True)
    result = ask("PRJEB1")
    assert (list(result.runs), result.failures, result.unchecked) == (["ERR000001"], {}, {"PRJEB1"})
    assert {request.host for request in archive.requests} == {"ena"}


@pytest.mark.usefixtures("_ena_itself")
def test_an_empty_file_report_is_not_believed_while_the_search_is_out(archive, add, ask):
    add(RUNS[:1])
    archive.plan("ena/search", 500, always=True)
    archive.plan("ena/filereport", "header-only", always=True)
    assert ask(RUNS[0]).causes == {RUNS[0]: Cause.LOOKUP}
