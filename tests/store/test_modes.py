"""An output folder's hidden state follows the umask. Only a cache follows its top folder."""

import os
import shutil
import stat
import subprocess
import tempfile
from pathlib import Path

import pytest


@pytest.fixture
def get(archive, command):
    archive.add_run("SRR0000001", "single", 3000)

    def run(umask, *more):
        done = command("-i", "SRR0000001", "-g", "-o", "out", *more, umask=umask)
        assert done.returncode == 0, done.stderr

    return run


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


@pytest.mark.parametrize(("umask", "folder"), [(0o077, 0o755), (0o027, 0o1777), (0o022, 0o777)])
def test_nothing_in_an_output_folder_is_more_open_than_the_umask(get, tmp_path, umask, folder):
    (out := tmp_path / "out").mkdir()
    out.chmod(folder)
    get(umask)
    assert [path for path in out.rglob("*") if mode(path) & umask] == []
    assert mode(out / ".adaptiseq-wf/record.jsonl") == mode(out / "manifest.tsv")


def test_hidden_state_that_was_left_too_open_is_closed(get, tmp_path):
    get(0o000)
    get(0o077)
    state = tmp_path / "out/.adaptiseq-wf"
    assert [path for path in (state, *state.iterdir()) if mode(path) & 0o077] == []


def test_a_cache_is_as_open_as_its_top_folder(get, tmp_path):
    (cache := tmp_path / "cache").mkdir()
    cache.chmod(0o775)
    get(0o077, "--cache", cache)
    assert {mode(path) for path in cache.glob("notes/*/*")} == {0o664}


@pytest.mark.parametrize("folder", [0o775, 0o2775])
def test_a_group_with_umask_002_shares_an_output_folder(archive, needs, folder):
    if os.geteuid():
        pytest.skip("only root can become other users")
    needs("setpriv")
    with tempfile.TemporaryDirectory() as name:
        os.chown(out := Path(name), 0, 61000)
        out.chmod(folder)
        for number, user in enumerate((61001, 61002, 61001), 1):
            run = archive.add_run(f"SRR000000{number}", "single", 3000)
            # Each may read this Python, wherever it is installed, but write only as themselves.
            reading = ("--inh-caps=+dac_read_search", "--ambient-caps=+dac_read_search")
            ids = (f"--reuid={user}", f"--regid={user}", "--groups=61000")
            words = [shutil.which("adaptiseq-wf"), "-i", run.accession, "-g"]
            subprocess.run(
                ["setpriv", *ids, *reading, *words],
                cwd=out,
                env=os.environ | archive.environ,
                umask=0o002,
                check=True,
            )
        assert len((out / "success.log").read_text().splitlines()) == 3
