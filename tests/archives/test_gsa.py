"""GSA. No recording exists of its search page or of an error, so those are made up."""

import io

import openpyxl
import pytest

from adaptiseq_wf.archives import gsa
from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.model.flags import Flag

NAMES = ["CRR120307", "CRR1203071", "CRR1203072"]


@pytest.fixture
def made(archive):
    shared = {"study": "CRA000005", "project": "PRJCA000005", "size": 100}
    return [
        archive.add_run(NAMES[0], experiment="CRX000001", sample="SAMC000001", **shared),
        archive.add_run(NAMES[1], experiment="CRX000001", sample="SAMC000001", **shared),
        archive.add_run(NAMES[2], "single", **shared),
    ]


def md5s(runs):
    return {file.name: file.md5 for run in runs for file in run.files}


@pytest.mark.parametrize(
    ("asked", "count"),
    [("CRR120307", 1), ("CRX000001", 2), ("SAMC000001", 2), ("CRA000005", 3), ("PRJCA000005", 3)],
)
def test_every_kind_gives_exactly_its_runs_as_submitted(made, ask, asked, count):
    result = ask(asked, format="sra")
    assert (list(result.runs), result.failures) == (NAMES[:count], {})
    assert md5s(result.runs.values()) == md5s(made[:count])
    run = result.runs[NAMES[0]]
    assert [(f.role, f.url) for f in run.files] == [(f.role, f.url) for f in made[0].files]
    assert (run.source, run.convert, run.flags) == ("gsa", "", ())


def test_the_runs_of_a_dataset_share_its_look_ups(archive, made, ask):
    assert list(ask(*NAMES).runs) == NAMES
    assert [one.name for one in archive.lookups] == ["search", "getRunInfoByCra", "md5sum.txt"]


def test_huawei_cloud_comes_first_where_it_has_the_dataset(archive, made, ask):
    run = archive.add_run("CRR000009", size=100, study="CRA000009", cloud=True)
    result = ask("CRA000009", "CRA000005")
    file = result.runs["CRR000009"].files[0]
    assert file.url == f"{archive.settings['gsa_cloud_url']}/CRA000009/CRR000009/{file.name}"
    assert file.mirrors[0] == run.files[0].url
    assert [url.partition(":")[0] for url in file.mirrors[1:]] == ["ftp", "fasp"]
    assert result.runs[NAMES[0]].files[0].url == made[0].files[0].url


@pytest.mark.parametrize("fault", [404, 500, "empty", "html", "omit"])
def test_the_workbook_has_the_checksums_that_the_list_lacks(archive, made, ask, fault):
    archive.plan("gsa/md5sum.txt", fault, always=True)
    assert md5s(ask("CRA000005").runs.values()) == md5s(made)


def test_no_checksum_anywhere_is_flagged(archive, made, ask):
    archive.plan("gsa/md5sum.txt", 500, always=True)
    archive.plan("gsa/exportExcelFile", "drop", always=True)
    assert {run.flags for run in ask("CRA000005").runs.values()} == {
        (Flag.GSA_NO_MD5, Flag.RUNS_UNCHECKED)
    }
    assert sum(one.name == "exportExcelFile" for one in archive.requests) == 5


@pytest.mark.parametrize("asked", ["CRA000005", "PRJCA000005", NAMES[2]])
@pytest.mark.parametrize("fault", ["omit", "header-only", "error-line", "html", "cut", 503])
def test_a_passing_fault_changes_nothing(archive, made, ask, asked, fault):
    healthy = ask(asked)
    archive.plan("gsa", fault)
    result = ask(asked)
    assert (result.manifest, result.failures) == (healthy.manifest, {})


@pytest.mark.parametrize("asked", ["CRA000005", "PRJCA000005"])
@pytest.mark.parametrize("fault", [404, 500, "empty"])
def test_a_dropped_row_is_noticed_without_the_checksum_list(archive, made, ask, asked, fault):
    archive.plan("gsa/md5sum.txt", fault, always=True)
    for table in ("gsa/getRunInfoByCra", "gsa/getRunInfo"):
        archive.plan(table, "omit", always=True)
    result = ask(asked)
    assert (md5s(result.runs.values()), result.failures) == (md5s(made), {})


def test_a_run_that_only_the_checksum_list_has_is_named(archive, made, ask):
    for source in ("gsa/getRunInfoByCra", "gsa/exportExcelFile"):
        archive.plan(source, "omit", always=True)
    result = ask("CRA000005")
    assert (list(result.runs), result.failures) == (NAMES[:2], {})
    assert NAMES[2] in result.notices


def test_a_table_that_ends_in_an_error_is_not_believed(archive, made, ask):
    archive.plan("gsa", "error-line", always=True)
    result = ask("CRA000005")
    assert (result.runs, result.causes) == ({}, {"CRA000005": Cause.LOOKUP})


def test_a_table_that_may_be_cut_is_completed_or_called_incomplete(archive, made, ask, monkeypatch):
    monkeypatch.setattr(gsa, "MOST_ROWS", 2)
    archive.plan("gsa/md5sum.txt", 404, always=True)
    archive.plan("gsa/getRunInfoByCra", "omit", always=True)
    assert list(ask("CRA000005").runs) == NAMES
    assert not ask("PRJCA000005").failures
    archive.plan("gsa/specific", "error-line", always=True)
    result = ask("PRJCA000005")
    assert (list(result.runs), result.causes) == (NAMES, {"PRJCA000005": Cause.LOOKUP})


@pytest.mark.parametrize("asked", ["CRA000005", "PRJCA000005", NAMES[0]])
def test_a_browser_check_is_reported_as_one(archive, made, ask, asked):
    archive.plan("gsa", "browser-check", always=True)
    assert ask(asked).causes == {asked: Cause.BROWSER_CHECK}


def test_a_refused_user_agent_is_named(made, ask):
    assert "--user-agent" in ask("CRA000005", user_agent="Wget").failures["CRA000005"].message


def test_unknown_accessions_and_gsa_human(made, ask):
    unknown = ["CRA000112", "CRR12030", "CRX9", "PRJCA9", "SAMC9"]
    result = ask(*unknown, "HRA000087")
    assert result.failures["HRA000087"].message.endswith("/gsa-human/browse/HRA000087")
    assert result.causes == dict.fromkeys(unknown, Cause.NOT_FOUND) | {"HRA000087": Cause.NOT_FOUND}


def test_metadata_saves_the_workbook_or_says_why_not(archive, made, ask):
    result = ask(NAMES[0], metadata=True)
    assert result.attachments["CRA000005.metadata.xlsx"].startswith(b"PK")
    assert result.metadata[NAMES[0]]["instrument_model"] == "Illumina NovaSeq 6000"
    assert not ask(NAMES[0]).attachments
    archive.plan("gsa/exportExcelFile", "html", always=True)
    result = ask(NAMES[0], metadata=True)
    assert (list(result.runs), result.causes) == (NAMES[:1], {"CRA000005": Cause.LOOKUP})


HEADER = "Run,FileType,LibraryLayout,FileSize,Download_path,Experiment,Submission\n"


def row(run, kind, *names):
    links = "|".join(f"ftp://download.big.ac.cn/gsa/CRA1/{run}/{name}" for name in names)
    return f"{run},{kind},Paired,,{links},CRX1,CRA1\n"


def test_old_and_odd_files(replies):
    rows = [
        row("CRR1", "fastq", "CRD015671.gz", "CRD015672.gz"),
        row("CRR2", "bam", "CRR2.bam"),
        row("CRR3", "fastq"),
        row("SRR000004", "fastq", "SRR000004.fq.gz"),
    ]
    replies.to["getRunInfoByCra"] = "\ufeff" + HEADER + "".join(rows)
    result = replies.ask("CRA1")
    assert result.roles("CRR1") == {"CRD015671.gz": "R1", "CRD015672.gz": "R2"}
    assert result.roles("CRR2") == {"CRR2.bam": "bam"}
    assert "FASTQ" in result.runs["CRR2"].flags[-1]
    assert (len(result.runs), result.causes) == (2, {"CRR3": Cause.NO_FILES})


def test_an_experiment_is_found_while_the_search_page_is_down(replies):
    table = HEADER + row("CRR1", "fastq", "CRR1_f1.fq.gz", "CRR1_r2.fq.gz")
    replies.to |= {"search": (503, ""), "getRunInfo": table, "getRunInfoByCra": table}
    assert list(replies.ask("CRX1").runs) == ["CRR1"]


def test_a_run_that_the_search_shows_is_not_absent(archive, made, ask):
    archive.plan("gsa/getRunInfoByCra", "header-only", always=True)
    assert md5s(ask(NAMES[0]).runs.values()) == md5s(made[:1])
    archive.plan("gsa/exportExcelFile", 500, always=True)
    assert ask(NAMES[0]).causes == {NAMES[0]: Cause.LOOKUP}


def test_tables_that_turn_empty_are_an_outage(archive, made, ask):
    archive.add_run("CRR000009", size=100, study="CRA000009", project="PRJCA000009")
    archive.plan("gsa/getRunInfoByCra", "ok", *["header-only"] * 9)
    archive.plan("gsa/getRunInfo", "header-only", always=True)
    archive.plan("gsa/exportExcelFile", 500, always=True)
    result = ask("CRA000005", "PRJCA000009")
    assert (list(result.runs), result.causes) == (NAMES, {"PRJCA000009": Cause.LOOKUP})


def test_index_reads_that_the_table_does_not_list(replies):
    names = ["CRR1_f1.fq.gz", "CRR1_r2.fq.gz", "CRR1_x.fq.gz"]
    replies.to["getRunInfoByCra"] = HEADER + row("CRR1", "fastq", *names[:2])
    replies.to["md5sum.txt"] = "".join(f"{'a' * 32}\t/CRA1/CRR1/{name}\n" for name in names)
    assert "CRR1_x.fq.gz" in replies.ask("CRA1").notices

    book, export = openpyxl.Workbook(), io.BytesIO()
    for sheet in ("Sample", "Experiment"):
        book.create_sheet(sheet).append(["Accession"])
    runs = book.create_sheet("Run")
    runs.append(["Accession", "Index file1 MD5", "DownLoad Index file1"])
    runs.append(["CRR1", "b" * 32, f"ftp://download.big.ac.cn/gsa/CRA1/CRR1/{names[2]}"])
    book.save(export)
    replies.to["exportExcelFile"] = export.getvalue()
    result = replies.ask("CRA1")
    assert result.roles("CRR1") == dict(zip(names, ["R1", "R2", "index"], strict=True))
    assert result.runs["CRR1"].flags == ()


@pytest.mark.parametrize("asked", ["CRA000001", "PRJCA000001", "CRR000001", "CRX000001"])
@pytest.mark.parametrize(
    ("given", "down"),
    [
        ({"links": "none", "folder": "1"}, "gsa/exportExcelFile"),
        ({"links": "workbook", "folder": "1"}, "gsa/md5sum.txt"),
        ({"links": "none"}, "gsa/md5sum.txt"),
    ],
)
def test_a_blank_link_is_no_absence(archive, ask, asked, given, down):
    run = archive.add_run("CRR000001", size=100, **given)
    archive.plan(down, 404, always=True)
    files = ask(asked).runs["CRR000001"].files
    assert [(f.url, f.role, f.size, f.md5) for f in files] == [
        (f.url, f.role, f.size, f.md5) for f in run.files
    ]
    assert files[0].mirrors[0] == archive.settings["gsa_ftp_url"] + run.files[0].path


def test_a_file_host_that_hides_the_dataset_is_waited_for_and_never_believed(archive, ask):
    run = archive.add_run("CRR000001", size=100, links="none", folder="1")
    archive.plan("gsa/md5sum.txt", *[404] * 20)
    assert ask("CRA000001").runs["CRR000001"].files[0].url == run.files[0].url
    archive.plan("gsa/md5sum.txt", 404, always=True)
    assert ask("CRA000001").causes == {"CRR000001": Cause.LOOKUP}


def test_a_flood_of_unrelated_rows_is_no_answer(archive, made, ask):
    archive.plan("gsa/getRunInfo", "unrelated", always=True)
    result = ask("PRJCA000005")
    assert (list(result.runs), result.failures) == (NAMES, {})


def test_gsa_human(archive, ask, monkeypatch):
    monkeypatch.setattr("adaptiseq_wf.archives.gsa_human.PAGE", 3)
    made = [archive.add_run(f"HRR00000{n}", size=100, study="HRA000001") for n in (1, 2)]
    archive.add_run("HRR000003", size=100, study="HRA000002", ncbi="controlled")
    result = ask("HRA000001", "HRA000002", "HRR000003")
    assert [(f.url, f.role, f.md5) for files in result.files.values() for f in files] == [
        (f.url, f.role, f.md5) for run in made for f in run.files
    ]
    assert result.causes == {"HRA000002": Cause.CONTROLLED, "HRR000003": Cause.NOT_FOUND}
    archive.plan("gsa/md5sum.txt", 404, always=True)
    assert ask("HRA000001").runs["HRR000001"].flags == (Flag.GSA_NO_MD5,)
    archive.plan("gsa/runinstudy", "omit", always=True)
    assert ask("HRA000001").causes == {"HRA000001": Cause.LOOKUP}
