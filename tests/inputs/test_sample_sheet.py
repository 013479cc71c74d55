from pathlib import Path

import openpyxl
import pytest

from adaptiseq_wf.inputs.request import whole_request
from adaptiseq_wf.inputs.sample_sheet import read_sheet
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.settings import Settings

A, B = "SRR1000001", "SRR1000002"
HEADER = "sample,accession,fastq_1,fastq_2,Cell type\n"
SHEET = f"{HEADER}wt,{A},,,T\nko,GSM12,NA,NA,B\nwt,{B}.1,,,\nmine,,a_1.fq.gz,a_2.fq.gz,\n"


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a_1.fq.gz", "a_2.fq.gz"):
        Path(name).touch()

    def read(text, path="samples.csv"):
        Path(path).write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_sheet(Path(path), Path()).samples

    return read


def summary(sheet):
    return {
        sample.name: (
            [one for source in sample.sources for one in (*source.accessions, *source.files)],
            sample.attributes,
        )
        for sample in sheet
    }


def test_a_sheet_gives_each_name_its_reads_lines_and_columns(read, tmp_path):
    sheet = read(SHEET)
    assert summary(sheet) == {
        "wt": ([A, B], {"Cell type": "T"}),
        "ko": (["GSM12"], {"Cell type": "B"}),
        "mine": ([tmp_path / "a_1.fq.gz", tmp_path / "a_2.fq.gz"], {"Cell type": ""}),
    }
    assert [source.line for source in sheet[0].sources] == [2, 4]
    assert whole_request([], Settings(samples="samples.csv")).accessions == (A, "GSM12", B)


@pytest.mark.parametrize(
    "text",
    [
        SHEET.replace(",", ";").replace("\n", "\r\n").encode("utf-8-sig"),
        SHEET.replace(",", "\t").encode("utf-16"),
        f"My samples\n\n{SHEET}# old,SRR1000009\n,,,,\nTotal,,,,4\n",
        SHEET.replace("sample,accession,fastq_1,fastq_2", "Sample Name, Run, fq1, fq2"),
    ],
    ids=range(4),
)
def test_it_is_the_same_however_it_is_saved(read, text):
    assert summary(read(text)) == summary(read(SHEET))


def test_a_workbook_is_read_without_its_hidden_rows(read):
    book = openpyxl.Workbook()
    for row in (["sample", "accession"], [1, A], [2, B]):
        book.active.append(row)
    book.active.row_dimensions[3].hidden = True
    book.save("samples.xlsx")
    assert summary(read_sheet(Path("samples.xlsx"), Path()).samples) == {"1": ([A], {})}


def test_local_reads_are_found_beside_the_sheet_unless_that_is_ambiguous(read, tmp_path):
    Path("plan").mkdir()
    for name in ("b.fq", "a_1.fq.gz"):
        Path("plan", name).touch()
    sheet = read("sample,fastq_1\nx,b.fq\n", "plan/s.csv")
    assert summary(sheet) == {"x": ([tmp_path / "plan/b.fq"], {})}
    with pytest.raises(InputError, match=r"line 2: .* both here and beside the sheet"):
        read("sample,fastq_1\nx,a_1.fq.gz\n", "plan/s.csv")


def test_a_mistyped_accession_costs_only_itself(read):
    read(f"sample,accession\nwt,{A}\nko,SRR12\n")
    request = whole_request([], Settings(samples="samples.csv"))
    assert request.accessions == (A,)
    assert "samples.csv, line 3" in request.malformed[0].message


@pytest.mark.parametrize(
    ("row", "said"),
    [
        ("WT,SRR1000009,,,T", "repeats wt of line 2"),
        *(
            (f"{name},GSM9,,,", "not safe")
            for name in ("../x", "a b", "-x", "a$b", "#7", "x" * 201)
        ),
        (",GSM9,,,", "no name"),
        (f"other,{A},,,", "already given to wt on line 2"),
        ("other,,./a_1.fq.gz,,", "already given to mine on line 5"),
        ("other,,gone.fq.gz,,", "gone.fq.gz: no such file"),
        ("other,,a_1.fq.gz,a_1.fq.gz,", "the same file"),
        ("other,,,a_2.fq.gz,", "not fastq_1"),
        ("other,,,,T", "neither"),
    ],
)
def test_a_bad_row_is_named_with_its_line(read, row, said):
    with pytest.raises(InputError, match=f"samples.csv, line 6: .*{said}"):
        read(f"{SHEET}{row}\n")


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("sample,tissue\nwt,liver\n", "the column accession"),
        (HEADER, "holds no sample"),
        (f"{HEADER}wt,{A},,,cœur\n".encode("cp1252"), "line 2: .* not UTF-8"),
    ],
)
def test_a_sheet_that_cannot_be_used_is_refused(read, text, said):
    with pytest.raises(InputError, match=said):
        read(text)
