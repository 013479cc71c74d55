"""The real wget and axel under our runner."""

import asyncio
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

import pytest

from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.net import faults
from adaptiseq_wf.testing import Archive, Link
from adaptiseq_wf.transfer import programs

FLAGS = {"wget": ["--engine", "classic"], "axel": ["--engine", "classic", "-p", "3"]}


@pytest.fixture(params=[*FLAGS, "wget2"])
def name(request, needs, tmp_path_factory, monkeypatch):
    needs(request.param)
    if request.param == "wget2":  # as Fedora installs it
        folder = tmp_path_factory.mktemp("bin")
        (folder / "wget").symlink_to(shutil.which("wget2"))
        monkeypatch.setenv("PATH", str(folder), prepend=os.pathsep)
    return request.param


@pytest.fixture
def file(archive):
    return archive.add_run("ERR0000001", "single", 1_000_000).files[0]


def fetch(name, url, folder, size, rate=None, progress=lambda held: None, **settings):
    program = programs.classic(Settings(parallel=3 if name == "axel" else None, **settings))
    return program.fetch(url, folder, size, rate, progress)


@pytest.mark.parametrize(
    ("fault", "kind"),
    [
        (404, faults.Missing),
        (403, faults.Refused),
        (429, faults.Refused),
        (502, faults.Refused),
        (503, faults.Refused),
        ("drop", faults.Unanswered),
        (500, faults.Fault),
        ("html", faults.Fault),
        ("directory", faults.Fault),
        ("empty", faults.Fault),
    ],
)
def test_failures_have_the_engines_types(name, archive, file, tmp_path, fault, kind):
    archive.plan(file.name, fault, always=True)
    with pytest.raises(faults.Fault) as caught:
        asyncio.run(fetch(name, file.url, tmp_path, file.size, **archive.settings))
    assert caught.type is kind
    assert len(archive.requests) <= 3

    archive.lift()
    assert asyncio.run(fetch(name, file.url, tmp_path, file.size)).read_bytes() == file.data


def test_only_enas_403_is_a_refusal(name, archive, tmp_path):
    file = archive.add_run("CRR0000001", "single", 1000).files[0]
    archive.plan(file.name, 403, always=True)
    with pytest.raises(faults.Missing):
        asyncio.run(fetch(name, file.url, tmp_path, file.size, **archive.settings))


def test_a_refused_connection_is_no_answer(name, tmp_path):
    with pytest.raises(faults.Unanswered):
        asyncio.run(fetch(name, os.environ["ASEQ_ENA_FILES_URL"] + "/file", tmp_path, 1))


@pytest.mark.parametrize("difference", [-1000, 1000])
def test_a_file_of_another_size_is_named_and_dropped(name, file, tmp_path, difference):
    with pytest.raises(faults.Changed):
        asyncio.run(fetch(name, file.url, tmp_path, file.size + difference))
    assert not list(tmp_path.iterdir())


def test_an_unknown_size_is_no_obstacle(name, file, tmp_path):
    assert asyncio.run(fetch(name, file.url, tmp_path, 0)).read_bytes() == file.data


def test_a_finished_file_is_not_fetched_again(name, archive, file, tmp_path):
    asyncio.run(fetch(name, file.url, tmp_path, file.size))
    archive.requests.clear()
    assert asyncio.run(fetch(name, file.url, tmp_path, file.size)).read_bytes() == file.data
    assert not archive.requests


def test_progress_does_not_count_holes(name, archive, file, tmp_path):
    archive.plan(file.name, "stall", always=True)
    seen = []
    with pytest.raises(faults.Fault, match="stalled"):
        asyncio.run(fetch(name, file.url, tmp_path, file.size, None, seen.append, stall_timeout=1))
    assert seen[0] == 0
    assert 0.4 < seen[-1] / file.size < 0.6


@pytest.mark.parametrize("name", ["wget", "wget2"], indirect=True)
@pytest.mark.parametrize("then", ["ok", "no-ranges"])
def test_a_cut_is_noticed_and_resumed(name, archive, file, tmp_path, then):
    archive.plan(file.name, "cut", then)
    with pytest.raises(faults.Fault):
        asyncio.run(fetch(name, file.url, tmp_path, 0))
    assert asyncio.run(fetch(name, file.url, tmp_path, 0)).read_bytes() == file.data
    assert (archive.sent[file.name] == file.size) == (then == "ok")


@pytest.mark.parametrize("name", FLAGS, indirect=True)
def test_the_rate_cap_holds_the_program_back(name, archive, tmp_path):
    file = archive.add_run("ERR0000001", "single", 200_000_000).files[0]
    seen = []
    with pytest.raises(TimeoutError):
        attempt = fetch(name, file.url, tmp_path, file.size, 200_000, seen.append)
        asyncio.run(asyncio.wait_for(attempt, 1.5))
    assert 20_000 < seen[-1] < 2_000_000


def test_wget_never_continues_what_axel_began(archive, file, tmp_path, needs):
    needs("wget", "axel")
    archive.plan(file.name, "stall", always=True)
    with pytest.raises(faults.Fault):
        asyncio.run(fetch("axel", file.url, tmp_path, file.size, stall_timeout=0.5))
    archive.lift()
    assert asyncio.run(fetch("wget", file.url, tmp_path, file.size)).read_bytes() == file.data


@pytest.mark.parametrize(
    ("name", "scheme"),
    [*((name, scheme) for name in FLAGS for scheme in ("http", "ftp")), ("wget2", "http")],
    indirect=["name"],
)
def test_a_name_stays_a_name(name, tmp_path, scheme):
    with Archive(ftp=True) as archive:
        run = archive.add_run("ERR0000001", submitted={"a#1;$(touch b).bam": b"BAM\1" * 9000})
        file = run.submitted[0]
        url = file.url if scheme == "http" else archive.settings["ena_ftp_url"] + quote(file.path)
        assert asyncio.run(fetch(name, url, tmp_path, file.size)).read_bytes() == file.data
    assert not list(tmp_path.rglob("b"))


def test_the_user_agent_is_ours(name, archive, file, tmp_path):
    asyncio.run(fetch(name, file.url, tmp_path, file.size, user_agent="Mozilla/5.0 (a lab)"))
    assert {one.headers["User-Agent"] for one in archive.requests} == {"Mozilla/5.0 (a lab)"}


@pytest.mark.parametrize("name", FLAGS)
def test_a_missing_program_is_reported_before_any_transfer(name, archive, file, command, tmp_path):
    done = command("-i", "ERR0000001", "-g", *FLAGS[name], env={"PATH": tmp_path})
    assert done.returncode == 2
    assert f"apt install {name}" in done.stderr
    assert "Traceback" not in done.stderr
    assert archive.requests == archive.lookups


def working_in(folder):
    """The processes whose working directory lies under `folder`."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError):  # it has just ended
            found += [process] * (process / "cwd").readlink().is_relative_to(folder)
    return found


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
@pytest.mark.parametrize("name", [*FLAGS, "ascp"])
def test_no_child_outlives_kill_9(name, archive, file, command, tmp_path, needs, until):
    if name in FLAGS:
        needs(name)
    flags = FLAGS.get(name) or ["-a", "--ascp", archive.install_ascp(tmp_path / "aspera")]
    archive.link = Link(total_rate=2_000)
    process = command.start("-i", "ERR0000001", "-g", "-o", "out", *flags)
    until(lambda: archive.sent[file.name] or process.poll() is not None)
    assert working_in(tmp_path / "out")
    process.kill()
    until(lambda: not working_in(tmp_path / "out") and not archive.transfers, timeout=10)

    archive.link = Link()
    done = command("-i", "ERR0000001", "-g", "-o", "out", *flags)
    assert done.returncode == 0, done.stderr
    assert (tmp_path / "out" / file.name).read_bytes() == file.data


FILL_A_SMALL_DISK = """
import asyncio, subprocess, sys
from contextlib import suppress
from pathlib import Path
from adaptiseq_wf.model.errors import DiskFullError
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.transfer import programs
name, url, folder = sys.argv[1:]
subprocess.run(["mount", "-t", "tmpfs", "-o", "size=300k", "tmpfs", folder], check=True)
program = programs.classic(Settings(parallel=3 if name == "axel" else None))
try:
    asyncio.run(program.fetch(url, Path(folder), 0, None, lambda held: None))
except DiskFullError:
    print("full, with", Path(folder, name, "data").stat().st_blocks > 0 and "data kept")
"""


@pytest.mark.parametrize("name", FLAGS, indirect=True)
def test_a_full_disk_is_named(name, file, tmp_path):
    private = ["unshare", "--user", "--map-root-user", "--mount"]
    mount = ["mount", "-t", "tmpfs", "tmpfs", tmp_path]
    if not shutil.which("unshare") or subprocess.run([*private, *mount]).returncode:
        pytest.skip("cannot mount a small file system here")
    script = [sys.executable, "-c", FILL_A_SMALL_DISK, name, file.url, tmp_path]
    done = subprocess.run([*private, *script], capture_output=True, text=True)
    assert done.stdout == "full, with data kept\n", done.stderr
