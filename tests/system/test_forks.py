"""A forked child holds none of our locks or pipes, and undoes none of our work."""

import asyncio
import fcntl
import os
import signal
import subprocess
import sys
import threading
from contextlib import ExitStack

import pytest

from adaptiseq_wf.store.locks import Flock, Lease
from adaptiseq_wf.system import subprocesses
from adaptiseq_wf.system.drafts import draft_folder

pytestmark = pytest.mark.filterwarnings("ignore:.*use of fork:DeprecationWarning")

KILLED_BESIDE_A_WORKER = """
import asyncio, os, pathlib, signal, sys
from adaptiseq_wf.store.locks import Flock
from adaptiseq_wf.system import subprocesses

PROGRAM = "import fcntl, time; fcntl.flock(f := open('program', 'w'), fcntl.LOCK_EX); " \
    "open('ready', 'w'); time.sleep(120)"

async def main():
    Flock(pathlib.Path("lock"), 0o644).take()
    running = asyncio.create_task(subprocesses.run([sys.executable, "-c", PROGRAM]))
    while not os.path.exists("ready"):
        await asyncio.sleep(0.01)
    if os.fork():
        os.kill(os.getpid(), signal.SIGKILL)
    sys.stdin.read()
    os._exit(0)

asyncio.run(main())
"""


@pytest.fixture
def fork():
    """`fork(work)` returns once a child has done `work`. The child lives until the test ends."""
    children = []

    def start(work=lambda: None):
        done, tell = os.pipe()
        if not (pid := os.fork()):
            try:
                work()
                os.write(tell, b"done")
                signal.pause()
            finally:
                os._exit(0)
        children.append(pid)
        os.close(tell)
        with os.fdopen(done, "rb") as stream:
            assert stream.read(4) == b"done"

    yield start
    for pid in children:
        os.kill(pid, signal.SIGKILL)
        os.waitpid(pid, 0)


def is_free(path):
    with path.open() as stream:
        try:
            fcntl.flock(stream, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def test_a_lock_is_free_once_the_parent_releases_it(tmp_path, fork):
    with Flock(tmp_path / "lock", 0o644, lasting=True).held():
        fork()
        assert not is_free(tmp_path / "lock")
    assert is_free(tmp_path / "lock")


@pytest.mark.parametrize("kind", [Flock, Lease])
def test_a_child_that_unwinds_leaves_the_parents_lock_and_draft(tmp_path, fork, kind):
    with ExitStack() as stack:
        stack.enter_context(kind(tmp_path / "lock", 0o644).held())
        folder = stack.enter_context(draft_folder(tmp_path))
        fork(stack.close)
        assert folder.is_dir()
        assert not kind(tmp_path / "lock", 0o644).take()


@pytest.mark.skipif(sys.platform != "linux", reason="pools fork only on Linux")
def test_a_named_pipe_in_a_draft_ends_but_the_users_file_stays_open(tmp_path, fork):
    with draft_folder(tmp_path) as folder, (tmp_path / "own").open("wb", buffering=0) as own:
        os.mkfifo(folder / "pipe")
        reader = os.open(folder / "pipe", os.O_RDONLY | os.O_NONBLOCK)
        with (folder / "pipe").open("wb"):
            fork(lambda: own.write(b"child"))
        assert os.read(reader, 1) == b""
        os.close(reader)
    assert (tmp_path / "own").read_bytes() == b"child"


@pytest.mark.parametrize(
    "run",
    [lambda: asyncio.run(subprocesses.run(["true"])), lambda: subprocesses.version("true")],
    ids=["run", "version"],
)
def test_a_fork_while_a_programs_pipes_are_made_does_not_hold_it_up(fork, monkeypatch, run):
    forking, statuses, pipe = threading.Thread(target=fork), [], os.pipe

    def pipe_and_fork():
        ends = pipe()
        if threading.current_thread() is running:
            made.append(ends)
            if len(made) == 2:  # its output, or the one through which Popen learns of the start
                forking.start()
                forking.join(0.2)  # in vain, if the fork is postponed as it should be
        return ends

    made = []
    running = threading.Thread(target=lambda: statuses.append(run().status), daemon=True)
    monkeypatch.setattr(os, "pipe", pipe_and_fork)
    running.start()
    running.join(20)
    forking.join()
    assert statuses == [0]


def test_a_worker_that_outlives_us_keeps_no_lock_and_no_program_alive(tmp_path, until):
    words = [sys.executable, "-c", KILLED_BESIDE_A_WORKER]
    with subprocess.Popen(words, cwd=tmp_path, stdin=subprocess.PIPE) as process:
        assert process.wait() == -signal.SIGKILL
        until(lambda: is_free(tmp_path / "lock") and is_free(tmp_path / "program"), timeout=20)
