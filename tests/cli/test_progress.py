"""What the user sees while a request runs, and how it can be stopped."""

import contextlib
import os
import pty
import re
import signal
import subprocess
import sys

import pytest

from adaptiseq_wf.cli.progress import LogLines
from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.model.events import Notice, Planned, Resolving
from adaptiseq_wf.model.results import (
    Delivery,
    Failure,
    FileProgress,
    HostLoad,
    Traffic,
)
from adaptiseq_wf.testing import Link

MB = 10**6


def test_a_log_gets_a_plain_line_now_and_then(capsys):
    now = 0
    listener = LogLines(lambda: now)
    listener(Resolving(3, 4))
    listener(Planned(3, 6, 2000 * MB))
    listener(Delivery("SRR1", (), "md5"))
    listener(Failure("SRR2", Cause.NOT_FOUND, "no archive has it"))
    assert capsys.readouterr().err == ""

    for half_seconds in range(1, 601):
        now = half_seconds / 2
        held = half_seconds * MB
        files = (FileProgress("SRR3.fastq.gz", held, 2000 * MB),)
        listener(Traffic(now, held, 0, files, (HostLoad("ena", 12, 14, 2),)))
    failure, *lines = capsys.readouterr().err.splitlines()
    assert failure == "Failed: SRR2: not found: no archive has it"
    assert len(lines) == 7
    assert lines[0].endswith(
        "  3 of 4 accessions looked up, 10.0 MB of 2.0 GB, 2.0 MB/s, 16 min 35 s left, "
        "1 of 3 runs done, downloading 1 file, 14 connections to ena (2 refused so far), 1 failed"
    )


def test_a_log_says_failed_only_if_something_has(capsys):
    listener = LogLines(iter([0, 5, 5]).__next__)
    listener(Planned(3, 6, 0))
    assert capsys.readouterr().err.endswith("  0 of 3 runs done\n")


def test_archive_text_holds_no_control_codes(capsys):
    LogLines(lambda: 0)(Notice("a\x1b[2Jb\nc\x9b\u202ed"))
    assert capsys.readouterr().err == "Note: a?[2Jb c??d\n"


def test_a_terminal_gets_live_progress(command, archive):
    archive.link = Link(total_rate=300_000)
    archive.add_run("SRR0000001", "single", size=450_000)
    screen, terminal = pty.openpty()
    process = command.start(
        *("-i", "SRR0000001", "-i", "[bold]x\x1b]0;t\x07", "-g"),
        stderr=terminal,
        env={"TERM": "xterm", "COLUMNS": "120", "NO_COLOR": None},
    )
    os.close(terminal)
    shown = b""
    with contextlib.suppress(OSError):  # the command has closed its end
        while chunk := os.read(screen, 65536):
            shown += chunk
    os.close(screen)
    assert process.wait() == 1
    text = re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", shown.decode())
    for fact in (
        "0 of 1 run done",
        "downloading 1 file",
        "kB/s",
        "SRR0000001.fastq.gz",
    ):
        assert fact in text
    assert re.search(r"\d connections? to 127.0.0.1:", text)
    assert re.search(r"1 failed so far\s+\[bold\]x", text, re.IGNORECASE)
    assert "\x1b" not in text
    assert shown.rindex(b"\x1b[?25h") > shown.rindex(b"\x1b[?25l"), "the cursor stays hidden"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT])
def test_a_signal_saves_progress(number, command, archive, until, tmp_path):
    archive.link = Link(total_rate=500_000)
    (file,) = archive.add_run("SRR0000001", "single", size=3_000_000).files
    process = command.start("-i", "SRR0000001", "-g")
    until(lambda: archive.sent[file.name] > 400_000)
    process.send_signal(number)
    err = process.communicate()[1]
    assert process.returncode == 128 + number
    assert err == f"Stopped by {number.name}. Run the same command again to carry on.\n"
    assert not (tmp_path / file.name).exists()
    assert re.search(r"partial +1 +\d+ kB of .* SRR0000001", command("status").stdout)

    archive.link = Link()
    archive.sent.clear()
    assert command("-i", "SRR0000001", "-g").returncode == 0
    assert (tmp_path / file.name).read_bytes() == file.data
    assert archive.sent[file.name] < len(file.data)


def test_a_signal_ends_the_wait_for_a_list_from_a_pipe(command, tmp_path):
    os.mkfifo(tmp_path / "list")
    process = command.start("-i", "list")
    with (tmp_path / "list").open("w"):  # returns once the command is reading
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.communicate()[1]
    assert process.returncode == 130


def test_work_that_will_not_stop_is_left_behind():
    script = """if True:
        import os, signal, threading
        from adaptiseq_wf.cli import signals

        async def stuck():
            os.kill(os.getpid(), signal.SIGTERM)
            threading.Event().wait()

        signals.interruptible(lambda: signals.run(stuck()))
    """
    assert subprocess.run([sys.executable, "-c", script], timeout=60).returncode == 143


@pytest.mark.parametrize("change", range(1, 6))
def test_a_signal_may_come_while_handlers_are_set_or_put_back(change):
    script = f"""if True:
        import itertools, signal
        from adaptiseq_wf.cli import main

        signal.signal(signal.SIGHUP, signal.SIG_DFL)
        changes, set_handler = itertools.count(1), signal.signal

        def racing(number, handler):
            earlier = set_handler(number, handler)
            if next(changes) == {change}:
                signal.raise_signal(signal.SIGTERM)
            return earlier

        signal.signal = racing
        main(["--version"])
    """
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    assert done.returncode in (143, -signal.SIGTERM)


def test_a_closed_pipe_does_not_stop_a_download(command, archive, tmp_path):
    (file,) = archive.add_run("SRR0000001", "single").files
    reader, writer = os.pipe()
    os.close(reader)
    process = command.start("-i", "SRR0000001", "-g", "--json", stdout=writer, stderr=writer)
    os.close(writer)
    assert process.wait() == 0
    assert (tmp_path / file.name).read_bytes() == file.data
