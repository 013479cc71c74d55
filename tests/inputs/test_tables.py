import io

import pandas as pd
import pytest

from adaptiseq_wf.inputs.tables import read_table, table_pieces

TITLES = ['"Best" liver', 'a "b', "x, y; z", "=1+1", "+ctrl", "@me", "-/- mouse", "'=a", "5' end"]


def table_text(*args):
    return b"".join(table_pieces(*args)).decode()


@pytest.mark.parametrize("delimiter", ["\t", ","])
def test_titles_stay_text_and_come_back(delimiter, tmp_path):
    titles = [*TITLES, "-80", "'+dox", "-2+f(x)", "+a|b", "-A!1", "a\\", "é 肝", ""]
    text = table_text(["run", "title", "n"], [("r", title, 1) for title in titles], delimiter)
    frame = pd.read_csv(io.StringIO(text), sep=delimiter, keep_default_na=False)
    assert list(frame.n) == [1] * len(titles)
    assert [title for title in frame.title if title.startswith(tuple("=+-@"))] == [
        "+ctrl",
        "-/- mouse",
        "-80",
    ]
    (tmp_path / "t").write_text(text, encoding="utf-8")
    assert [row["title"] for row in read_table(tmp_path / "t", ["run"])] == titles


def test_a_table_with_the_wider_guard_of_earlier_releases_reads_back(tmp_path):
    (tmp_path / "t").write_text("run\ttitle\na\t'+dox\nb\t'-/- mouse\nc\t''+x\nd\t'-80\ne\t'\"q\n")
    titles = [row["title"] for row in read_table(tmp_path / "t", ["run"])]
    assert titles == ["+dox", "-/- mouse", "'+x", "'-80", '"q']


def test_a_row_is_one_line_that_splits_on_tabs():
    text = table_text(["a", "b"], [{"a": "x\ty\r\nz\u2028w", "b": None}, {"b": '\n=say "hi"'}])
    assert text == 'a\tb\nx y z w\t\n\t\'=say "hi"\n'
