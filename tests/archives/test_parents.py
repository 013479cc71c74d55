"""Accessions that stand for others: ArrayExpress, umbrellas, and GEO's indirect links."""

import pytest

from adaptiseq_wf.model.errors import Cause

RUNS = ["SRR0000001", "SRR0000002", "SRR0000003"]


@pytest.fixture
def made(archive):
    return [
        archive.add_run(name, size=100, sra=b"x", study=f"PRJNA{n}")
        for n, name in enumerate(RUNS, 1)
    ]


def test_nested_umbrellas(archive, made, ask):
    archive.add_umbrella("PRJNA10", ["PRJNA1", "PRJNA11", "PRJNA99"])
    archive.add_umbrella("PRJNA11", ["PRJNA2", "PRJNA10"])
    archive.add_umbrella("PRJNA12", ["PRJNA99"])
    for database in ("ena", "sra"):
        result = ask("PRJNA10", "PRJNA12", "PRJNA13", "PRJNA3", database=database)
        assert [result.runs[one].asked for one in RUNS] == [("PRJNA10",)] * 2 + [("PRJNA3",)]
        assert result.causes == dict.fromkeys(["PRJNA12", "PRJNA13"], Cause.NOT_FOUND)


def test_an_umbrella_is_unchecked_if_a_project_under_it_may_have_runs(archive, made, ask):
    archive.add_umbrella("PRJNA10", ["PRJNA1", "PRJNA99"])
    archive.plan("eutils/esearch", 503, always=True)
    result = ask("PRJNA10")
    assert (list(result.runs), result.failures, result.unchecked) == (RUNS[:1], {}, {"PRJNA10"})


def test_array_express_gives_its_own_runs_and_not_the_whole_study(archive, made, ask):
    archive.add_run("SRR0000009", size=100, study="PRJNA1")
    archive.add_array_express("E-MTAB-1", made[:2])
    archive.add_array_express("E-MTAB-2", [])
    result = ask("E-MTAB-1", "E-MTAB-2", "E-MTAB-3")
    assert sorted(result.runs) == RUNS[:2]
    assert result.causes == {"E-MTAB-2": Cause.NO_FILES, "E-MTAB-3": Cause.NOT_FOUND}
    made[1].ena = made[1].ncbi = "absent"
    assert RUNS[1] in ask("E-MTAB-1").failures["E-MTAB-1"].message
    archive.plan("biostudies", 500, always=True)
    assert ask("E-MTAB-1").causes == {"E-MTAB-1": Cause.LOOKUP}


def test_a_split_table_with_repeated_columns_that_is_first_served_cut(replies, ena_table, ena_row):
    header = "Source Name\tComment [ENA_RUN]\tComment[ENA_RUN]\tComment[ENA_EXPERIMENT]\n"
    long = header + f'{"s" * 5000}\t"ERR000001"\tERR000002\tERX000009\n'
    served = [long, long[:4096]]
    rows = [ena_row(f"ERR00000{n}", experiment_accession=f"ERX00000{n}") for n in (1, 2, 3, 9)]
    replies.to |= {
        "E-MTAB-1.idf.txt": "Investigation Title\tx\r\nSDRF File\ta.txt\tb.txt\r\n",
        "a.txt": lambda form: served.pop(),
        "b.txt": header + "s\t\t\tERX000003\n",
        "search": ena_table(*rows),
    }
    assert sorted(replies.ask("E-MTAB-1").runs) == ["ERR000001", "ERR000002", "ERR000003"]


@pytest.mark.parametrize("page", ["ok", "browser-check"])
def test_a_reanalysis_has_the_runs_of_its_original(archive, made, ask, page):
    archive.add_series("GSE1", {"GSM1": made[:1]})
    archive.add_series("GSE2", reanalyses={"GSM2": "GSM1", "GSM3": "GSM4", "GSM4": "GSM3"})
    archive.add_series("GSE3", reanalyses={"GSM5": "GSM2"})
    archive.plan("geo/acc.cgi", page, always=True)
    result = ask("GSE3", "GSM2", "GSM3")
    assert result.runs[RUNS[0]].geo_samples == ("GSM2", "GSM5")
    assert (len(result.runs), result.causes) == (1, {"GSM3": Cause.NO_FILES})


def test_a_reanalysis_is_not_without_reads_while_geo_is_out(archive, made, ask):
    archive.add_series("GSE1", {"GSM1": made[:1]}, reanalyses={"GSM2": "GSM1"})
    archive.plan("geo", 503, always=True)
    result = ask("GSE1")
    assert (list(result.runs), result.causes) == (RUNS[:1], {"GSM2": Cause.LOOKUP})


def test_a_link_to_a_replaced_experiment(archive, made, ask):
    stale = {"GSM1": "SRX999991", "GSM2": "SRX999992"}
    archive.add_series("GSE1", {"GSM1": made[:1], "GSM2": []}, stale_links=stale)
    archive.plan("eutils/elink", "odd-record")
    result = ask("GSE1")
    assert (list(result.runs), result.causes) == (RUNS[:1], {"GSM2": Cause.NOT_FOUND})
    assert "sdl" not in {one.host for one in archive.requests}


def test_arrays_are_no_failure_while_the_family_file_is_out(archive, made, ask):
    archive.add_series("GSE1", {"GSM1": made[:1], "GSM2": []})
    archive.plan("geo/family", 500, always=True)
    result = ask("GSE1")
    assert (list(result.runs), result.failures) == (RUNS[:1], {})
