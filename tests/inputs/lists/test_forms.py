"""Lists as people type and save them: each form gives its accessions, a failure, or a cause."""

import io

import openpyxl
import pytest

from adaptiseq_wf.inputs.lists import read_accessions, read_request
from adaptiseq_wf.model.errors import Cause, InputError

A, B, C = "SRR1000001", "ERR2000002", "DRR300003"
P, Q = "PRJNA12345", "PRJEB678"


def read(text):
    return read_request(["-"], io.BytesIO(text if isinstance(text, bytes) else text.encode()))


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def test_real_lists_read_to_what_their_owners_mean(shared):
    expectations = sorted((shared / "lists").glob("*.expected"))
    assert expectations
    for expected in expectations:
        path = expected.with_suffix("")
        assert read_accessions(path) == expected.read_text().split(), path.name
        marked = read(b"\xef\xbb\xbf" + path.read_bytes())
        assert (list(marked.accessions), marked.malformed) == (expected.read_text().split(), ())


@pytest.mark.parametrize(
    "text",
    [
        f"{A}\n{B}\n",
        f"{A}\r{B}",
        f"{A}\r\n{B}\r\n\x1a",
        f"{A.lower()}\n\n  {B}\xa0\n{A}\n",
        f"{A}\r\n{B}\r\n".encode("utf-16"),
        f"Échantillon;Run\nfoie é;{A}\xa0\ncœur;{B}\n".encode("cp1252"),
        f"\ufeff{A}\n\ufeff{B}\u200b\n",
        f"\x1b[01;31m\x1b[K{A}\x1b[m\n{B}\n",
        f"{A}, {B}",
        f"{A} {B}",
        f"{A}\uff0c{B}",
        f"{A},\n{B},\n",
        f'["{A}", "{B}"]',
        f"accessions:\n  - {A}\n  - {B}\n",
        f"1. {A}\n2. {B}\n",
        f"```\n{A}\n{B}\n```\n",
        f"# {P}\n{A}  # from {P}, not {C}\n#{C}\n{B}#liver\n",
        f"Runs of {P}\n\n{A}\n{B}\n",
        f"Runs of {P}\n{A} control\n{B} treated\n",
        f"Liver RNA-seq ({P})\n{A}\n{B}\n",
        f"Liver study {P}\nwt {A}\nko {B}\n",
        f"Runs of {P}\nwild type {A}\nmutant {B}\n",
        f"Project: {P}\nSample 1 {A}\nSample 2 {B}\n",
        f"Liver study {P}\nPublished as GSE1000\n{A}\n{B}\n",
        f"BioProject,{P}\nStudy,SRP000001\nSeries,GSE1000\n{A}\n{B}\n",
        *(f"{word}\n{A}\n{B}\n" for word in ("batch2024", "set001", "exp123", "proj2024", "ids")),
        f"My samples, 2024\nacc\n{A}\n{B}\n",
        f"{A} liver, rep 1\n{B} heart, rep 2\n",
        f"wild type {A}\nmutant {B}\n",
        f"wt {A} {P}\nko {B} {P}\n",
        f"Run BioProject\n{A} {P}\n{B} {P}\n",
        f"{A},{P}\n{B},{P}\n",
        f"{P},{A}\n{P},{B}\n",
        f"{P}\tSRX1000001\t{A}\n{Q}\tERX2000002\t{B}\n",
        f"#Run\tBioProject\n{A}\t{P}\n{B}\t{P}\n",
        f"BioProject,Run\n{P},{A}\n{P},{B}\n",
        f"BioProject;Run;Size\n{P};{A};1,5\n{P};{B};2,5\n;;\nTotal;;4,0\n",
        f"sep=;\nProjekt;Lauf\n{P};{A}\n{P};{B}\n",
        f"BioProject,{P}\n,\nRun,Tissue\n{A},liver\n{B},heart\n",
        f"BioProject,{P}\ncontrol,{A}\ntreated,{B}\n",
        f"Table 1: runs of {P},,\nRun,BioProject,x\n{A},{P},1\n{B},{P},2\n",
        f'Run,Title\n{A},"two\nlines, of {P}"\n{B},"a ""b"""\n',
        f'Run\tTitle\n{A}\t"5 inch\n{B}\t6 inch"\n',
        f'Run\tTitle\n{A}\t"open\n{B}\tx\n',
        f"Run,BioProject\n{A},{P}\nRun,BioProject\n{B},{Q}\n",
        f'"Run"\t"BioProject"\n"1"\t"{A}"\t"{P}"\n"2"\t"{B}"\t"{P}"\n',
        f"| Run | BioProject |\n|---|---|\n| {A} | {P} |\n| {B} | {P} |\n",
        f"sample,runs\nliver,{A};{B}\n",
        f'sample,runs,project\nliver,"{A}, {B}",{P}\n',
        f"Run,Notes\n{A},{C} was worse\n{B},\n",
        f"run_accession\trun_alias\n{A}\t{C}\n{B}\t{B}\n",
        f"Sample Name,BioProject\n{A},{P}\n{B},{P}\n",
        f"sample_id,Run\nLIB20240001,{A}\nLIB20240002,{B}\n",
        f"LIB20240001,{A}\nLIB20240002,{B}\n",
        f"{A},LIB20240001\n{B},LIB20240002\n",
        f"{A} LIB20240001\n{B} LIB20240002\n",
        f"sample,Run\nSAM1,{A}\nSAM2,{B}\n",
        f"SRP54_ko,{A}\nGSE1-rescue,{B}\n",
        f"sample,Run\nERR1_ko,{A}\nERR2_ko,{B}\n",
        f"{A},{A}_1.fastq.gz\n{B},{B}_1.fastq.gz\n",
        f"{A} {A}_1.fastq.gz\n{B} {B}_1.fastq.gz\n",
        f"id,fastq_1\n{A},{A}_1.fastq.gz\n{B},{B}_1.fastq.gz\n",
        f"{A}\t{A}\n{B}\t{B}\n",
        f"{A} - 1\n{B} - 2\n",
        f"{A} (control)\n{B} (treated)\n",
        f"{A},liver\n{B}\n",
        f"Run,Tissue\n{A} (rep 1),liver\n{B} (rep 2),heart\n",
        f"{A}\t12345678\n{B}\t23456789\n",
        f"Exported,20240105\nRun,BioProject\n{A},{P}\n{B},{P}\n",
        f"Sample list\nSample\n{A}\n{B}\n",
        f"Samples\nfor the liver paper\n\nRun\n{A}\n{B}\n",
        f"{A}\n{B}\n,,\n---\n",
        f"sample,Run\n#1,{A}\nctrl,{B}\n",
        f'sample,Run\n"#1",{A}\n"#2",{B}\n',
        f"sample\tRun\n#A1\t{A}\n#A2\t{B}\n",
        f"#1,{A}\n#2,{B}\n",
        f"#1 {A}\n#2 {B}\n",
        f"#1 {A}\n{B}\n",
        f"mouse #1 {A}\nmouse #2 {B}\n",
        f"mouse #A {A}\nmouse #B {B}\n",
        f"mouse #1,{A}\nmouse #2,{B}\n",
        f"liver,#1,{A}\nliver,#2,{B}\n",
        f"{A},#1,{B}\n",
        f"{A} #1\n{B} #12345 in the freezer\n",
        f"#1st batch\n{A}\n#2 is lost\n{B}\n",
        f"sample,Run\nS1,{A}\n#S2,{C}\nS3,{B}\n#liver,{C}\n# 4,{C}\n",
        f"{A},liver # was SRR1000009, {C}\n{B},heart\n",
        f"Source: {P}\n{A}\n{B}\n",
    ],
)
def test_ordinary_forms_give_the_same_as_a_clean_list(text):
    request = read(text)
    assert (request.accessions, request.malformed) == ((A, B), ())


@pytest.mark.parametrize(
    ("text", "meant"),
    [
        (f"{P}\n{A}\nGSE1234\nCRR000001\n", (P, A, "GSE1234", "CRR000001")),
        (f"{P} {Q}\n", (P, Q)),
        (f"{P} mouse liver\n{Q} human\n", (P, Q)),
        (f"{P},mouse\n{A},human\n", (P, A)),
        (f"accession,species\n{P},mouse\n{A},human\n", (P, A)),
        (f"name,project\nmouse,{P}\nhuman,{Q}\n", (P, Q)),
        (f"GSE,BioProject\nGSE1,{P}\nGSE2,{Q}\n", (P, Q)),
        (f"BioProject,Sample\n{P},GSM1\n{P},GSM2\n", ("GSM1", "GSM2")),
        (f"project,notes\n{P},{A}\n{Q},\nGSE1,\n", (P, Q, "GSE1")),
        (f"{A} {B}\n{C}\n", (A, B, C)),
        (f"1. {P}\n2. {Q}\n", (P, Q)),
        (f"Projects like {Q}\n{P}\n", (P,)),
        (f"BioProject\n{P}\n{P}\n", (P,)),
        (f"{A},{B}\n{C}\n", (A, B, C)),
    ],
)
def test_other_kinds_are_read_where_they_are_meant(text, meant):
    request = read(text)
    assert (request.accessions, request.malformed) == (meant, ())


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        (f"{A}\nSRR12\n{B}\n", 2, "six digits"),
        (f"SRR12345O7\n{A}\n{B}\n", 1, "SRR12345O7"),
        (f"SSR1234567\n{A}\n{B}\n", 1, "SSR1234567"),
        *((f"{typo}\n{A}\n{B}\n", 1, typo) for typo in ("ges1234", "prnja123", "Gsr123", "gs1234")),
        (f"SRRXXXXXXX\n{A}\n{B}\n", 1, "SRRXXXXXXX"),
        (f"sample,Run\n#1,{A}\n#2,SSR1234567\n#3,{B}\n", 3, "SSR1234567"),
        (f"Run\nbanana\n{A}\n{B}\n", 2, "banana"),
        (f"acc\nnot sequenced yet\n{A}\n{B}\n", 2, "was not understood"),
        (f"{A}\nsample 2 is lost\n{B}\n", 2, "was not understood"),
        (f"1234567\n{A}\n{B}\n", 1, "1234567"),
        (f"{A}\n\n# x\nbanana\n{B}\n", 4, "banana"),
        (f"{A}\nSRR 1234567\n{B}\n", 2, "did you mean SRR1234567?"),
        (f"{A}\n{B}\n{C}.sra\n", 3, f"did you mean {C}?"),
        (f"https://example.org/{P}\n{A}\n{B}\n", 1, "does not lead to an archive"),
        (f"{A}\n{B}\nSRR1000009 - SRR1000005\n", 3, "range"),
        (f"{A}\n{B}\nSRR1000005-2024\n", 3, "range"),
        (f"{A}\n{B}\nSRR1000005 to SRR2000009\n", 3, "range"),
        (f"{A}\n{B}\n{C} replaces SRR1000009\n", 3, "words between"),
        (f"{A}\n{B}\nnever use {C}\n", 3, "does not start"),
        (f"{A}\n{B}\nall of these are from {P}\n", 3, "whole project"),
        (f"{A} SSR1234567 {B}\n", 1, "SSR1234567"),
        (f"{A}, banana, {B}\n", 1, "banana"),
        (f"{A},SRR12,{B}\n", 1, "SRR12"),
        (f"Run,BioProject\n{A},{P}\n,{P}\n{B},{P}\n", 3, "no accession under 'Run'"),
        (f"Run,BioProject\n{A},{P}\n#N/A,{P}\n{B},{P}\n", 3, "#N/A"),
        (f"Run,BioProject\nSSR1234567,{P}\n{A},{P}\n{B},{P}\n", 2, "SSR1234567"),
        (f"{A},{P}\n,{P}\n{B},{P}\n", 2, "no run"),
        (f"{A},{P}\nSRR12,{P}\n{B},{P}\n", 2, "SRR12"),
        (f"SSR1234567,x\n{A},y\n{B},z\n", 1, "SSR1234567"),
        (f"SRR12,x\n{A},y\n{B},z\n", 1, "SRR12"),
        (f'Title,Run\n"a\nb",{A}\nc,SRR12\nd,{B}\n', 4, "SRR12"),
    ],
)
def test_an_entry_that_is_not_understood_is_named_and_costs_only_itself(text, line, said):
    request = read(text)
    assert request.accessions == (A, B)
    [failure] = request.malformed
    assert failure.cause is Cause.MALFORMED
    told = f"{failure.id}: {failure.message}"
    assert told.count(f"standard input, line {line}") == told.count(said) == 1


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (f"{A},{P}\n", "line 1: .* may be a list, or a table's row"),
        (f"{A}\n{B}\n{C} {P}\n", "line 3: .* may be a list"),
        (f"{P} mouse liver\n{A}\n{B}\n", "line 1: .* may be a title"),
        ("mouse GSE1000\nhuman GSE2000\nGSE3000\n", "line 1: GSE1000 may be a title"),
        ("mouse GSE1000\nGSE3000\n", "line 1: GSE1000 may be a title"),
        (f"mouse,GSE1000\nhuman,GSE2000\n{A}\n{B}\n", "line 1: GSE1000 may be a title"),
        (f"mouse GSE1000\nhuman {P}\n{A}\n{B}\n", "line 1: .* may be a title"),
        (f"project,{P}\nproject,{Q}\n{A}\n{B}\n", "line 2: .* may be a title"),
        (f"mouse,{P}\nhuman,{Q}\nRun,Tissue\n{A},liver\n", "line 2: .* may be a title"),
        (f"mouse liver {P}\nmouse brain {A}\nmouse gut {B}\n", "line 1: .* may be a title"),
        (f"project,{P}\nrun,{A}\n", "line 1: .* may be a title"),
        (f"Study: {P}\nRun: {A}\n", "line 1: .* may be a title"),
        *(
            (f"{label}{P}\n{A}\n{B}\n", "line 1: .* may be a title")
            for label in ("liver,", "liver\t", "liver ", "liver study,", "response to drug,")
        ),
        (f"liver,{P}\n{A},\n{B},\n", "line 1: .* may be a title"),
        (f"liver {P},\n{A},\n{B},\n", "line 1: .* may be a title"),
        (f"liver,{P}\nRun,Tissue\n{A},liver\n", "line 1: .* may be a title"),
        (f"liver,{P}\nRun\n{A}\n{B}\n", "line 1: .* may be a title"),
        (f"n,Run\n1,{A}\n#2,{C}\n3,{B}\n", "line 3: '#2' may be a name"),
        (f"sample,Run\nctrl,{A}\n#24h,{B}\n", "line 3: '#24h' may be a name"),
        (f"{A},#{C},{B}\n", "line 1: .* may switch off"),
        (f"{P}:\n{A}\n{B}\n", "line 1: .* may be a title"),
        (f"{P}\n  {A}\n  {B}\n", "line 1: .* may be a title"),
        (f"{P}\nRun\n{A}\n{B}\n", "line 1: .* may be a title"),
        (f"{P},\nRun,Tissue\n{A},liver\n", "line 1: .* may be a title"),
        (f"{P},\n{A},liver\n{B},heart\n", "line 1: .* may be a title"),
        (f"Run,Tissue\n{P},\n{A},liver\n{B},heart\n", "line 2: .* may be a title"),
        (f"{P},{Q}\n{A},{B}\n", "line 1: .* may be a title"),
        (f"Run,{A},{B}\nBioProject,{P},{P}\n", "line 2: .* may be a title"),
        (f"Sample Name,BioProject\nliver,{P}\nheart,{P}\n", "line 3: several rows name"),
        (f"liver,{P}\nheart,{P}\n", "line 2: several rows name"),
        (f"Run,BioProject\n,{P}\n,{Q}\n", "'Run' holds no run"),
        (f"Run,BioProject\nSRR1,{P}\nSRR2,{P}\n", "holds no accession\n  SRR1: "),
        (f"Run,BioProject\n1000001,{P}\n", "'Run' holds no run"),
        (f"tumour,normal\n{A},{B}\n", "'tumour' and 'normal' both"),
        (f"Run,Sample\n{A},GSM1\n{Q},GSM2\n{C},GSM3\n", "line 3: .* each other's columns"),
        (f"Runs of {P}\n", "holds no accession"),
        ("Run\n", "holds no accession"),
        ("", "holds no accession"),
        (b"\x1f\x8b\x08\0\0\0\0\0", "not text"),
        (b"PK\x03\x04 cut short", "not a readable .xlsx"),
    ],
)
def test_a_list_that_could_mean_two_things_stops_with_the_cause(text, cause):
    with pytest.raises(InputError, match=cause):
        read(text)


def test_typed_accessions_and_files_mix_in_the_order_given(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "ids").write_text(f"{B}\nSRR12\n")
    (tmp_path / A).mkdir()  # as prefetch leaves one
    request = read_request([A, "~/ids", f"{P.lower()},{B}", "SRR13", "lost"])
    assert request.accessions == (A, B, P)
    assert [f"{failure.id}: {failure.message}" for failure in request.malformed] == [
        "SRR12: it needs at least six digits (~/ids, line 2)",
        "SRR13: it needs at least six digits",
        "lost: neither an accession nor the name of a file here",
    ]


@pytest.mark.parametrize("name", ["SRR_Acc_List.txt", f"{P}.csv", "lists/mine"])
def test_a_missing_list_is_not_taken_for_a_mistyped_accession(name, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=f"{name}: no such file"):
        read_request([A, name])


def test_a_list_named_after_its_project_does_not_fetch_the_project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / P).write_text(A)
    with pytest.raises(InputError, match="both a project and a file"):
        read_request([P])
    assert read_request([f"./{P}"]).accessions == (A,)


def test_read_accessions_does_not_drop_a_mistyped_entry(tmp_path):
    (tmp_path / "ids.txt").write_text(f"{A}\nSRR12\n")
    with pytest.raises(InputError, match=r"SRR12.*line 2"):
        read_accessions(tmp_path / "ids.txt")


def test_a_workbook_is_read_from_the_sheet_that_has_accessions(tmp_path):
    rows = [[f"Runs of {P}"], [], [None, "BioProject", "Run"], [None, P, A], [7, P, "SRR12"]]
    path = workbook(tmp_path / "a.xlsx", About=[[f"Taken from {P}"]], Data=[*rows, [None, P, B]])
    request = read_request([str(path)])
    assert request.accessions == (A, B)
    assert "sheet Data, row 5" in request.malformed[0].message


def test_sheets_that_differ_are_not_guessed_between(tmp_path):
    with pytest.raises(InputError, match="sheets Keep, Drop"):
        read_accessions(workbook(tmp_path / "a.xlsx", Keep=[[A]], Drop=[[B]]))


def test_a_sheet_called_run_does_not_hide_further_runs(tmp_path):
    with pytest.raises(InputError, match="sheets Runs, Extra"):
        read_accessions(workbook(tmp_path / "a.xlsx", Runs=[[A]], Extra=[[B]]))
    assert read_accessions(workbook(tmp_path / "b.xlsx", Sample=[["GSM1"]], Run=[[A]])) == [A]


def test_a_workbook_is_read_as_it_is_shown(tmp_path):
    rows = [["sample", "Run"], ["#1", A], ["#2", C], ["#3", B]]
    path = workbook(tmp_path / "a.xlsx", About=[["x"]], Data=rows)
    assert read_accessions(path) == [A, C, B]
    book = openpyxl.load_workbook(path)
    sheet = book["Data"]
    sheet.row_dimensions[3].hidden = True
    book.save(path)
    assert read_accessions(path) == [A, B]

    sheet["B4"].font = openpyxl.styles.Font(strike=True)
    book.save(path)
    with pytest.raises(InputError, match="sheet Data, row 4 is struck out"):
        read_accessions(path)
    sheet.row_dimensions[3].outlineLevel = 1
    book.save(path)
    with pytest.raises(InputError, match="sheet Data, row 3 is in a collapsed group"):
        read_accessions(path)


@pytest.mark.filterwarnings("ignore:Workbook contains no default style")
def test_gsa_exports_yield_their_runs(shared):
    exports = list((shared / "archives/recorded/gsa").glob("*.xlsx"))
    assert exports
    for path in exports:
        header, *rows = openpyxl.load_workbook(path)["Run"].values
        runs = [row[header.index("Accession")] for row in rows]
        assert read_accessions(path) == list(dict.fromkeys(filter(None, runs)))


def test_closed_standard_input_holds_no_accession(monkeypatch):
    monkeypatch.setattr("sys.stdin", None)
    with pytest.raises(InputError, match="standard input holds no accession"):
        read_request(["-"])
