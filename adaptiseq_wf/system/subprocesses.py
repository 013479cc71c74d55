"""The one way to run an outside program."""

import asyncio
import fcntl
import os
import shutil
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, nullcontext, suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from adaptiseq_wf.model.errors import Cause, RunError, writing
from adaptiseq_wf.model.secrets import redact
from adaptiseq_wf.system import forks

_KEPT_OUTPUT = 64 * 1024
_GRACE = 0.5  # seconds between SIGTERM and SIGKILL, for the program to save its state
_SLOWEST_START = 120  # seconds; a wrapper may have to start a container
# What a program, or the conda, module or container wrapper around it, needs in order to start.
_INHERITED = (
    *("PATH", "HOME", "USER", "LOGNAME", "TMPDIR", "TZ", "LANG", "LC_ALL", "LC_CTYPE"),
    *("LD_LIBRARY_PATH", "DYLD_LIBRARY_PATH", "CONDA_PREFIX", "XDG_RUNTIME_DIR"),
    *("APPTAINER_BIND", "APPTAINER_BINDPATH", "SINGULARITY_BIND", "SINGULARITY_BINDPATH"),
)

# The guard waits on a pipe that only we hold. However we end, SIGKILL included, the pipe closes
# and it kills the program's process group. The command arrives as "$@", so no shell parses it.
_GUARDED = """
exec 3<&0 </dev/null
{ trap '' TERM; read -r _ <&3; kill -KILL 0; } >/dev/null 2>&1 &
trap : TERM
"$@" 3<&-
status=$?
{ kill -KILL $!; wait $!; } 2>/dev/null
exit $status
"""
# The script comes through a descriptor, as an argument holds only 128 kB. A pipe has the status
# of its last failure, so the trap looks among the earlier ones for a program that did not start.
_STRICT_BASH = (
    "set -Eeo pipefail; read -rd '' -u {0}; exec {0}<&-; "
    """trap '[[ $- == *e* && " ${{PIPESTATUS[*]}} " =~ " "(12[67])" " ]] """
    """&& exit ${{BASH_REMATCH[1]}}' ERR; eval "$REPLY\""""
)


class Finished(Struct, frozen=True):
    status: int  # 128+n after signal n
    output: str  # the end of standard output and standard error, together

    @property
    def last_words(self) -> str:
        """The end of the output on one line, for a message."""
        return " ".join(self.output.split())[-300:] or f"exit status {self.status}"


def variables(*names: str) -> dict[str, str]:
    """The values of the named environment variables that are set."""
    return {name: os.environ[name] for name in names if name in os.environ}


async def run(
    command: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    environ: Mapping[str, str] | None = None,
    stdout: Path | None = None,
) -> Finished:
    """Run `command` to its end, with no input and no terminal.

    It gets `environ` and the few variables that any program needs, since it may echo or misread
    any other. The program and its own children die with this process, and on cancellation.
    `stdout` is a file for its standard output, which is then data and no part of `output`.
    """
    program = shutil.which(command[0])
    if program is None:
        raise RunError(Cause.MISSING_PROGRAM, f"{command[0]} is not installed, or not on PATH")
    environ = variables(*_INHERITED) | dict(environ or {})
    with writing(stdout) if stdout else nullcontext():
        data = stdout.open("wb") if stdout else None
    with data or nullcontext():
        status, output = await _run_guarded(
            [Path(program).absolute(), *command[1:]],
            stdout=data or subprocess.PIPE,
            stderr=subprocess.PIPE if data else subprocess.STDOUT,
            cwd=cwd,
            env=environ,
        )
    given = [text for text in (*map(str, command), *environ.values()) if "://" in text]
    # Cut last, or half a secret could be left.
    return Finished(status, redact(output.decode(errors="replace"), given)[-_KEPT_OUTPUT:])


async def run_shell(script: str, *, stdout: int) -> Finished:
    """Run a user's own command under `set -eo pipefail`, with their variables and its output shown.

    It ends with this process too. `output` is the end of its standard error.
    """
    with tempfile.TemporaryFile() as file, ExitStack() as stack:
        file.write(os.fsencode(script) + b"\n\0")
        file.seek(0)
        source = fcntl.fcntl(file, fcntl.F_DUPFD_CLOEXEC, 4)  # the guard uses 3
        stack.callback(os.close, source)
        status, output = await _run_guarded(
            ["bash", "-c", _STRICT_BASH.format(source)],
            echo=True,
            stdout=stdout,
            stderr=subprocess.PIPE,
            pass_fds=[source],
        )
    return Finished(status, redact(output.decode(errors="replace"))[-_KEPT_OUTPUT:])


def version(program: str, environ: Mapping[str, str] | None = None) -> Finished:
    """What `program --version` says. Blocks."""
    try:
        with forks.postponed:
            child = subprocess.Popen(
                [program, "--version"],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                env=variables(*_INHERITED) | {"LC_ALL": "C", **(environ or {})},
            )
        with child, ExitStack() as stack:
            stack.callback(child.kill)
            output, _ = child.communicate(timeout=_SLOWEST_START)
    except (OSError, subprocess.TimeoutExpired) as error:
        return Finished(126, str(error))
    return Finished(child.returncode, redact(output.decode(errors="replace")))


async def _run_guarded(
    command: Sequence[str | Path], *, echo: bool = False, **options: Any
) -> tuple[int, bytes]:
    """Not by asyncio, which gives no moment at which to keep the new pipes from a fork."""
    with ExitStack() as stack:
        with forks.postponed:
            child = subprocess.Popen(
                ["/bin/sh", "-c", _GUARDED, "sh", *command],
                stdin=subprocess.PIPE,
                start_new_session=True,
                **options,
            )
            output = child.stdout or child.stderr
            assert child.stdin and output
            stack.enter_context(forks.private_stream(child.stdin))
            pipe = stack.enter_context(forks.private_stream(output))
        try:
            return await _follow(child, pipe, echo)
        except BaseException:
            if not forks.is_inherited(pipe):
                await _stop(child, pipe)
            raise


async def _follow(
    child: subprocess.Popen[bytes], pipe: int, echo: bool = False
) -> tuple[int, bytes]:
    output = b""
    while chunk := await _read(pipe):
        output = (output + chunk)[-2 * _KEPT_OUTPUT :]
        if echo:
            with suppress(OSError), open(2, "wb", closefd=False) as stderr:
                stderr.write(chunk)
    while child.poll() is None:  # the shell has closed the pipe, so it is about to exit
        await asyncio.sleep(0.001)
    return child.returncode, output


async def _read(pipe: int) -> bytes:
    loop, readable = asyncio.get_running_loop(), asyncio.Event()
    loop.add_reader(pipe, readable.set)
    try:
        await readable.wait()
    finally:
        loop.remove_reader(pipe)
    return os.read(pipe, _KEPT_OUTPUT)


async def _stop(child: subprocess.Popen[bytes], pipe: int) -> None:
    try:
        with suppress(ProcessLookupError, TimeoutError):
            os.killpg(child.pid, signal.SIGTERM)
            await asyncio.wait_for(_follow(child, pipe), _GRACE)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
        await _follow(child, pipe)
