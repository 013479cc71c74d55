import asyncio
import fcntl
import subprocess
import sys
import time

import pytest

from adaptiseq_wf.model.errors import Cause, RunError
from adaptiseq_wf.system import subprocesses

# A program with a child of its own. Both ignore SIGTERM, and hold a lock for as long as they live.
STUBBORN = """
import fcntl, os, signal, time
signal.signal(signal.SIGTERM, signal.SIG_IGN)
lock = open("alive", "w")
fcntl.flock(lock, fcntl.LOCK_EX)
if os.fork():
    open("ready", "w")
time.sleep(120)
"""


def python(code, *args, **options):
    return subprocesses.run([sys.executable, "-S", "-c", code, *args], **options)


def all_ended(folder):
    with (folder / "alive").open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def test_arguments_stay_text_and_there_is_no_input_or_key(monkeypatch):
    monkeypatch.setenv("NCBI_API_KEY", "secret")
    code = (
        "import os, sys; print(sys.argv[1:], repr(sys.stdin.read()), os.environ['X'], flush=True);"
        "sys.exit(str('NCBI_API_KEY' in os.environ))"
    )
    finished = asyncio.run(python(code, "$(id); *", "", environ={"X": "x"}))
    assert finished == subprocesses.Finished(1, "['$(id); *', ''] '' x\nFalse\n")


def test_a_program_gets_only_the_variables_that_it_needs(monkeypatch):
    for name in ("https_proxy", "AWS_SECRET_ACCESS_KEY", "LD_LIBRARY_PATH"):
        monkeypatch.setenv(name, "/nowhere")
    code = "import os; print(*(k for k, v in os.environ.items() if v == '/nowhere'))"
    assert asyncio.run(python(code)).output == "LD_LIBRARY_PATH\n"


@pytest.mark.parametrize("known_from", ["HTTPS_PROXY", "all_proxy", "ASEQ_GEO_URL", "argument"])
def test_a_password_is_scrubbed_however_it_is_echoed(monkeypatch, known_from):
    url = "http://ann:h%C3%BCsh%2F%22me%26@host:3128"
    if known_from != "argument":
        monkeypatch.setenv(known_from, url.removeprefix("http://" * (known_from == "all_proxy")))
    code = r"""
import base64, html, json, urllib.parse as u
word = 'h\xfcsh/"me&'
print(word, u.quote(word), u.quote(word, safe='').lower(), html.escape(word), json.dumps(word),
      word.encode(), base64.b64encode(f'ann:{word}'.encode()).decode().strip('='), 'host')
"""
    finished = asyncio.run(python(code, *[url] * (known_from == "argument")))
    assert finished.output == """*** *** *** *** "***" b'***' *** host\n"""


def test_a_short_password_leaves_other_text_alone(monkeypatch):
    monkeypatch.setenv("http_proxy", "ann:1234@host")
    monkeypatch.setenv("https_proxy", "http://bob:1@host")
    finished = asyncio.run(python("print('SRR1234567: 1 file by bob:1@host, not 1234')"))
    assert finished.output == "SRR1234567: 1 file by ***@host, not ***\n"


def test_only_the_end_of_a_flood_of_output_is_kept():
    finished = asyncio.run(python("print('x' * 5_000_000, 'end')"))
    assert finished.output.endswith("x end\n")
    assert len(finished.output) < 100_000


def test_a_missing_program_is_named():
    with pytest.raises(RunError, match="no-such-program is not installed") as caught:
        asyncio.run(subprocesses.run(["no-such-program"]))
    assert caught.value.cause is Cause.MISSING_PROGRAM


def test_cancellation_ends_the_whole_family(tmp_path, until):
    async def cancel():
        task = asyncio.create_task(python(STUBBORN, cwd=tmp_path))
        await asyncio.to_thread(until, (tmp_path / "ready").exists)
        assert not all_ended(tmp_path)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await asyncio.wait_for(task, 10)

    asyncio.run(cancel())
    until(lambda: all_ended(tmp_path))


@pytest.mark.parametrize("cancellations", [1, 2])
@pytest.mark.parametrize("turns", range(1, 9))
def test_cancellation_at_any_moment_of_the_start_ends_the_program(turns, cancellations):
    async def cancel():
        task = asyncio.create_task(subprocesses.run(["sleep", "60"]))
        for _ in range(turns):
            await asyncio.sleep(0)
            time.sleep(0.01)  # a busy loop, so the program gets ahead of its pipes
        for _ in range(cancellations):
            task.cancel()
            await asyncio.sleep(0)
        await asyncio.wait([task], timeout=10)
        assert task.cancelled()

    asyncio.run(cancel())


def test_the_family_dies_with_us_even_on_sigkill(tmp_path, until):
    parent = (
        "import asyncio, sys; from adaptiseq_wf.system import subprocesses;"
        "asyncio.run(subprocesses.run([sys.executable, '-c', sys.argv[1]]))"
    )
    with subprocess.Popen([sys.executable, "-c", parent, STUBBORN], cwd=tmp_path) as process:
        until((tmp_path / "ready").exists)
        assert not all_ended(tmp_path)
        process.kill()
    until(lambda: all_ended(tmp_path))
