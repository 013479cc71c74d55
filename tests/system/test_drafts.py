import os
import socket
import subprocess
import sys

import pytest

from adaptiseq_wf.model.errors import StorageError
from adaptiseq_wf.store.cache import Cache
from adaptiseq_wf.system.drafts import draft_beside, draft_folder, replace_file, sweep


def test_replace_file_leaves_nothing_else_behind(tmp_path):
    replace_file(tmp_path / "log", b"old")
    replace_file(tmp_path / "log", b"new")
    (tmp_path / "folder").mkdir()
    with pytest.raises(StorageError, match="folder"):
        replace_file(tmp_path / "folder", b"x")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["folder", "log"]
    assert (tmp_path / "log").read_bytes() == b"new"


def test_only_the_drafts_of_dead_writers_are_swept(tmp_path):
    leave = (
        "import pathlib, adaptiseq_wf.system.drafts as d; here = pathlib.Path('x');"
        "d.draft_beside(here).touch(); d.draft_beside(here).mkdir()"
    )
    subprocess.run([sys.executable, "-c", leave], cwd=tmp_path, check=True)
    kept = {
        draft_beside(tmp_path / "x"),
        tmp_path / ".0123456789abcdef.1@another-host.draft",
        tmp_path / ".notes.draft",
    }
    for path in kept:
        path.touch()
    assert len(list(tmp_path.iterdir())) == 5
    sweep(tmp_path)
    assert set(tmp_path.iterdir()) == kept


def test_pruning_clears_drafts_at_every_level_of_the_cache(command, tmp_path):
    cache = Cache(tmp_path / "cache", print)
    cache.open()
    dead = f".0123456789abcdef.99999999999@{socket.gethostname()}.draft"
    for place in ("", "files", "notes"):
        (cache.root / place / dead).mkdir()
    assert command("cache", "prune", "--cache", "cache", "--older-than", "90d").returncode == 0
    assert not list(cache.root.rglob("*.draft"))


def test_scratch_of_a_killed_job_is_cleared_and_that_of_a_live_one_is_not(tmp_path):
    job = (
        "import pathlib, time; from adaptiseq_wf.system.drafts import draft_folder\n"
        "with draft_folder(pathlib.Path()) as folder: print(folder, flush=True); time.sleep(60)"
    )
    (tmp_path / "mine").mkdir()
    command = [sys.executable, "-c", job]
    with subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True) as process:
        theirs = tmp_path / process.stdout.readline().strip()
        with draft_folder(tmp_path):
            survived = theirs.exists()
        process.kill()
    assert survived and theirs.exists()
    with draft_folder(tmp_path):
        pass
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]


def test_another_hosts_scratch_is_cleared_once_it_has_fallen_silent(tmp_path):
    old, busy = (tmp_path / f".{digit * 16}.1@elsewhere.draft" for digit in "01")
    released = tmp_path / "SRX000001.making-0123abcd"
    for folder in (old, busy, released):
        folder.mkdir()
        (folder / "reads").touch()
        os.utime(folder, (0, 0))
    for folder in (old, released):
        os.utime(folder / "reads", (0, 0))
    with draft_folder(tmp_path):
        pass
    assert list(tmp_path.iterdir()) == [busy]
