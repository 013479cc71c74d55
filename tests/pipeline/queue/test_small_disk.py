"""A real file system that fills up: a tmpfs, in a mount namespace of the test's own."""

import os
import re
import subprocess
from pathlib import Path

import pytest

from adaptiseq_wf.testing import Link
from adaptiseq_wf.transfer.part_meta import held_bytes


@pytest.fixture
def disk(tmp_path, needs, archive):
    """2 MB at ./small. `disk(script)` runs there, and `disk.path` shows it to the test."""
    needs("unshare", "nsenter")
    (tmp_path / "small").mkdir()
    script = "mount -t tmpfs -o size=2m none small && echo mounted && read wait"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["unshare", "-rm", "sh", "-c", script], cwd=tmp_path, **pipes) as keeper:
        if not keeper.stdout.readline():
            pytest.skip("this system allows no mount namespace")

        def start(script):
            enter = ["nsenter", f"-t{keeper.pid}", "-U", "-m", "-w", "--preserve-credentials"]
            environ = os.environ | archive.environ | {"HOME": str(tmp_path / "home")}
            return subprocess.Popen(
                [*enter, "sh", "-c", script], env=environ, stderr=subprocess.PIPE, text=True
            )

        start.path = Path(f"/proc/{keeper.pid}/cwd/small")
        yield start


@pytest.mark.usefixtures("exact_bytes")
def test_a_full_disk_is_named_burns_no_retries_and_keeps_partial_data(
    archive, disk, arrived, logs, until, tmp_path
):
    run = archive.add_run("SRR0000001", "single", 1_500_000)
    file, out = run.files[0], disk.path / "out"
    fetch = "adaptiseq-wf -i SRR0000001 -g -o small/out"
    archive.link = Link(total_rate=400_000)
    process = disk(fetch)
    until(lambda: archive.sent[file.name] > 50_000)
    (disk.path / "ballast").write_bytes(bytes(1_000_000))
    said = process.communicate()[1]

    assert process.returncode == 1
    assert "full" in said and "Traceback" not in said
    assert archive.sent[file.name] < file.size
    assert logs(out)[0] == {}
    held = held_bytes(out / f"{file.name}.part")
    assert held > 0

    (disk.path / "ballast").unlink()
    archive.link = Link()
    archive.sent.clear()
    assert disk(fetch).wait() == 0
    assert arrived(run, folder=out)
    assert archive.sent[file.name] < file.size - held + 10_000
    assert not (tmp_path / "home").exists()


def test_space_is_estimated_before_anything_is_fetched(archive, disk):
    archive.add_run("SRR0000001", size=1_500_000)
    process = disk("adaptiseq-wf -i SRR0000001 -g -o small/out")
    assert "needs at least 3" in process.communicate()[1]
    assert process.returncode == 1
    assert not archive.sent


@pytest.mark.parametrize(
    ("size", "limit", "said"),
    [
        (1_200_000, "", "needs at least 2.4 MB"),
        (600_000, "--max-disk 1MB", "needs at least 1.2 MB"),
    ],
)
def test_the_copies_that_root_gets_from_a_cache_are_counted(archive, disk, size, limit, said):
    archive.add_run("SRR0000001", "single", size)
    process = disk(f"adaptiseq-wf -i SRR0000001 -g --cache small/cache -o small/out {limit}")
    assert said in process.communicate()[1]
    assert process.returncode == 1
    assert not archive.sent


def test_a_cache_on_another_file_system_gives_copies(archive, disk, arrived, out, needs):
    needs("setpriv")
    run = archive.add_run("SRR0000001", size=5_000)
    # Who can write to read-only files gets copies anyway, so root must give that up.
    fetch = "setpriv --bounding-set=-dac_override adaptiseq-wf -i SRR0000001 -g --cache small/cache"
    assert disk(f"{fetch} -o small/near && {fetch} -o out").wait() == 0
    assert arrived(run)
    names = [folder / run.files[0].name for folder in (disk.path / "near", out)]
    assert [(name.is_symlink(), name.stat().st_nlink) for name in names] == [(False, 2), (False, 1)]


def test_an_unwritable_folder_is_named(archive, disk):
    archive.add_run("SRR0000001", size=5_000)
    process = disk("mount -o remount,bind,ro small && adaptiseq-wf -i SRR0000001 -g -o small/out")
    assert re.search("cannot write .*small/out", process.communicate()[1])
    assert process.returncode == 1
    assert not archive.sent


def test_space_that_wget_has_filled_is_not_asked_for_again(archive, disk, arrived, needs, until):
    needs("wget")
    run = archive.add_run("SRR0000001", "single", 1_500_000)
    out = disk.path / "out"
    fetch = "exec adaptiseq-wf -i SRR0000001 -g -o small/out --engine classic"
    archive.link = Link(total_rate=700_000)
    process = disk(fetch)
    until(lambda: any(path.stat().st_size > 700_000 for path in out.glob("*.part.d/**/*")))
    process.terminate()
    process.communicate()

    archive.link = Link()
    process = disk(fetch)
    assert process.wait() == 0, process.stderr.read()
    assert arrived(run, folder=out)


@pytest.mark.parametrize("where", ["", "--cache small/cache --link hardlink"])
def test_a_file_that_two_runs_share_needs_space_once(archive, disk, tmp_path, where):
    file = archive.add_run("SRR0000001", "single", 1_200_000).files[0]
    rows = [f"{run}\t{file.name}\t{file.url}\t{file.size}\t{file.md5}\n" for run in "AB"]
    (tmp_path / "m.tsv").write_text("".join(["run\tfile\turl\tbytes\tmd5\n", *rows]))
    process = disk(f"adaptiseq-wf download --manifest m.tsv -o small/out {where}")
    assert process.wait() == 0, process.stderr.read()


def test_a_merge_that_cannot_fit_is_announced_and_not_begun(archive, disk, logs):
    for n in (1, 2):
        archive.add_run(f"SRR000000{n}", "single", 600_000, experiment="SRX000001")
    process = disk("adaptiseq-wf -i SRX000001 -e ex -o small/out")
    said = process.communicate()[1]
    assert process.returncode == 1
    assert "merging may need" in said and "needs at least 1.2 MB" in said
    assert len(logs(disk.path / "out")[0]) == 2
