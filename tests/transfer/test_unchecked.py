"""axel gets only the files whose content can be checked."""

import random


def test_a_file_with_no_md5_comes_right_without_axel(archive, command, needs, tmp_path):
    needs("axel")
    data = random.Random(2).randbytes(3_000_000)
    archive.add_run("ERR0000001", size=3000, checksums=False, submitted={"a.fast5": data})
    archive.add_run("ERR0000002", size=3000, submitted={"b.fast5": data[::-1]})
    archive.plan("a.fast5", "ok", "wrong-range")
    words = ("--format", "submitted", "--engine", "classic", "-p", "4")
    checked = command("-i", "ERR0000002", "-o", "checked", *words)
    both = command("-i", "ERR0000001", "-i", "ERR0000002", "-o", "both", *words)
    assert (checked.returncode, both.returncode) == (0, 0)
    assert (tmp_path / "both/a.fast5").read_bytes() == data
    assert (tmp_path / "both/b.fast5").read_bytes() == data[::-1]
    assert ["without axel" in done.stderr for done in (checked, both)] == [False, True]
