"""Input past a limit is refused, by a process that has too little memory to hold it."""

import io
import subprocess
import sys
import zipfile

import openpyxl
import pytest

CAPPED = """
import resource, sys
from adaptiseq_wf.inputs import config
from adaptiseq_wf.model import errors
from adaptiseq_wf.inputs import lists
from adaptiseq_wf.inputs import manifest_tsv
resource.setrlimit(resource.RLIMIT_DATA, (400 << 20, 400 << 20))
readers = {
    "list": lambda path: lists.read_request([path]),
    "manifest": manifest_tsv.read_manifest,
    "config": lambda path: config.load_settings({}, path),
}
try:
    readers[sys.argv[1]](sys.argv[2])
except errors.InputError as error:
    print(error)
"""


def refusal(kind, path, **options):
    command = [sys.executable, "-c", CAPPED, kind, str(path)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def with_sheet(path, pieces):
    plain = io.BytesIO()
    openpyxl.Workbook().save(plain)
    with zipfile.ZipFile(plain) as old, zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as new:
        for name in old.namelist():
            with new.open(name, "w") as member:
                if not name.endswith("sheet1.xml"):
                    member.write(old.read(name))
                    continue
                space = b"http://schemas.openxmlformats.org/spreadsheetml/2006/main"
                member.write(b'<worksheet xmlns="%b"><sheetData>' % space)
                member.writelines(pieces)
                member.write(b"</sheetData></worksheet>")
    return path


@pytest.mark.parametrize(("kind", "limit"), [("list", 50), ("manifest", 500), ("config", 2)])
def test_a_huge_file_is_refused_unread(kind, limit, tmp_path):
    with (tmp_path / "huge").open("wb") as stream:
        stream.truncate(10**10)
    assert f"larger than the limit of {limit} MB" in refusal(kind, tmp_path / "huge")


def test_endless_standard_input_is_refused():
    with open("/dev/zero", "rb") as endless:  # noqa: PTH123
        assert "standard input is larger than the limit" in refusal("list", "-", stdin=endless)


@pytest.mark.parametrize("filler", ["x\n", "x,", "x ", "x\xa0", "x\uff0c", "\ufdfa"])
def test_too_many_lines_or_cells_are_refused(filler, tmp_path):
    (tmp_path / "ids").write_text("SRR1000001\n" + filler * 6_000_000)
    assert "past the limit" in refusal("list", tmp_path / "ids")


def test_too_many_accessions_in_few_lines_are_refused(tmp_path):
    with (tmp_path / "ids").open("w") as stream:
        for start in range(10**6, 4 * 10**6, 10):
            stream.write(f"SRR{',SRR'.join(map(str, range(start, start + 10)))}\n")
    assert "500,000 entries" in refusal("list", tmp_path / "ids")


@pytest.mark.parametrize(("row", "said"), [("a\n", "cell is empty"), ("a\t", "past the limit")])
def test_a_large_manifest_is_refused_at_its_first_bad_line(row, said, tmp_path):
    (tmp_path / "m.tsv").write_text("run\tfile\turl\n" + row * 20_000_000)
    message = refusal("manifest", tmp_path / "m.tsv")
    assert "line 2: " in message
    assert said in message


def test_a_workbook_that_unpacks_to_far_more_is_refused(tmp_path):
    rows = [b"<row><c><v>1</v></c></row>" * 40_000] * 20
    assert "unpacks to 20 MB" in refusal("list", with_sheet(tmp_path / "bomb.xlsx", rows))


def test_a_workbook_of_far_flung_cells_is_refused(tmp_path):
    rows = [b'<row r="%d"><c r="XFD%d"><v>1</v></c></row>' % (n, n) for n in range(1, 5000)]
    assert "5,000,000 cells" in refusal("list", with_sheet(tmp_path / "wide.xlsx", rows))
