"""checksums.md5 covers what is delivered and there, as the real md5sum finds."""

import os
import shutil

import pytest

from adaptiseq_wf.store import disk


@pytest.fixture
def runs(archive):
    return [archive.add_run(f"SRR000000{n}", size=3000, experiment="SRX0000001") for n in (1, 2)]


def names(*runs):
    return {file.name for run in runs for file in run.files}


def test_it_covers_merges_and_other_formats_and_hashes_nothing(
    fetch, archive, out, md5sum, monkeypatch
):
    odd = {"* my reads (é).bam": b"made up", "checksums.md5": b"the submitter's"}
    ids = {"experiment": "SRX0000001", "size": 3000}
    first = archive.add_run("SRR0000001", submitted=odd, **ids)
    second = archive.add_run("SRR0000002", checksums=False, **ids)
    monkeypatch.delattr(disk, "md5_of")

    submitted = {
        path.name for path in fetch(first, format="submitted", gzip=None).paths[first.accession]
    }
    assert fetch("SRX0000001", merge="ex").ok

    assert len(submitted - {"checksums.md5"}) == 2
    merged = {"SRX0000001_1.fastq.gz", "SRX0000001_2.fastq.gz"}
    assert md5sum(out) == names(first, second) | merged | submitted


def test_it_follows_a_trial_and_a_replaced_file(fetch, runs, out, md5sum):
    assert fetch("SRX0000001", first_reads=2).ok
    assert md5sum(out) == names(*runs)
    assert fetch("SRX0000001").ok
    runs[0].files[0].change()
    assert fetch("SRX0000001").ok
    assert md5sum(out) == names(*runs)
    assert runs[0].files[0].md5 in (out / "checksums.md5").read_text()


def test_under_k_it_has_the_md5_of_what_came(fetch, runs, out, md5sum, monkeypatch):
    runs[0].files[0].mislist(md5="0" * 32)
    assert fetch(runs[0], skip_md5=True).ok
    assert md5sum(out) == names(runs[0])

    monkeypatch.delattr(disk, "md5_of")
    assert fetch(runs[0], skip_md5=True).ok
    assert md5sum(out) == names(runs[0])


def test_released_reads_leave_it_and_the_last_take_it_along(fetch, runs, out, md5sum):
    assert fetch(*runs).ok
    assert fetch(runs[0], exec="true", max_disk="1GB").ok
    assert md5sum(out) == names(runs[1])
    assert fetch(runs[1], exec="true", max_disk="1GB").ok
    assert not (out / "checksums.md5").exists()


def test_an_unchecked_file_under_a_released_name_gets_no_row(fetch, runs, out):
    assert fetch(runs[0], exec="true", max_disk="1GB").ok
    for file in runs[0].files:
        (out / file.name).write_bytes(bytes(len(file.data)))
    assert fetch(runs[1]).ok
    sheet = (out / "samplesheet.csv").read_text()
    assert runs[0].accession not in sheet and runs[1].accession in sheet


def test_the_steps_write_it_and_verify_takes_damage_out(command, runs, out, tmp_path, md5sum):
    out.mkdir()
    (out / "checksums.md5").write_text("mine")
    command("resolve", "SRX0000001", "-g", "-o", "out")
    assert (out / "checksums.md5").read_text() == "mine"

    command("download", "-o", "out", "-k")
    assert md5sum(out) == names(*runs)
    assert (out / "checksums.md5.kept-1").read_text() == "mine"

    copy = shutil.copytree(out, tmp_path / "copy", copy_function=shutil.copy)
    command("resolve", "SRX0000001", "-g", "-o", "copy")
    assert md5sum(copy) == names(*runs)

    command("merge", "-o", "out", "-e", "ex", "-k")
    damaged = out / runs[0].files[0].name
    before = damaged.stat()
    damaged.write_bytes(bytes(before.st_size))
    os.utime(damaged, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert command("verify", "-o", "out").returncode == 1
    assert md5sum(out) == {path.name for path in out.glob("*.gz")} - {damaged.name}
