"""The one way to run an outside program."""

import asyncio
import os
import shutil
import signal
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

from msgspec import Struct

from adaptiseq_wf.model.errors import Cause, RunError, writing
from adaptiseq_wf.model.secrets import redact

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


class Finished(Struct, frozen=True):
    status: int  # 128+n after signal n
    output: str  # the end of standard output and standard error, together

    @property
    def last_words(self) -> str:
        """The end of the output on one line, for a message."""
        return " ".join(self.output.split())[-300:] or f"exit status {self.status}"


def variables(*names: str) -> dict[str, str]:
    """Those of our variables that are set."""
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
        child = await _start(
            [Path(program).absolute(), *command[1:]],
            stdout=data or asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE if data else asyncio.subprocess.STDOUT,
            cwd=cwd,
            env=environ,
        )
    status, output = await _finish(child)
    given = [text for text in (*map(str, command), *environ.values()) if "://" in text]
    # Cut last, or half a secret could be left.
    return Finished(status, redact(output.decode(errors="replace"), given)[-_KEPT_OUTPUT:])


async def run_shell(line: str, *, stdout: int) -> Finished:
    """Run a user's own command as their shell would: with their variables, and its output shown.

    It ends with this process too. `output` is the end of its standard error.
    """
    child = await _start(["bash", "-c", line], stdout=stdout, stderr=asyncio.subprocess.PIPE)
    status, output = await _finish(child, echo=True)
    return Finished(status, redact(output.decode(errors="replace"))[-_KEPT_OUTPUT:])


def version(program: str, environ: Mapping[str, str] | None = None) -> Finished:
    """What `program --version` says. Blocks."""
    try:
        done = subprocess.run(
            [program, "--version"],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env=variables(*_INHERITED) | {"LC_ALL": "C", **(environ or {})},
            timeout=_SLOWEST_START,
            check=False,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return Finished(126, str(error))
    return Finished(done.returncode, redact(done.stdout.decode(errors="replace")))


async def _start(command: Sequence[str | Path], **options: Any) -> asyncio.subprocess.Process:
    """A cancelled asyncio would kill only the shell, and wait for ever on the guard's pipe."""
    starting = asyncio.create_task(
        asyncio.create_subprocess_exec(
            *("/bin/sh", "-c", _GUARDED, "sh", *command),
            stdin=asyncio.subprocess.PIPE,
            start_new_session=True,
            **options,
        )
    )
    try:
        return await asyncio.shield(starting)
    except asyncio.CancelledError:
        while not starting.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([starting])
        if not starting.exception():
            await _stop(starting.result())
        raise


async def _finish(child: asyncio.subprocess.Process, *, echo: bool = False) -> tuple[int, bytes]:
    try:
        return await _follow(child, echo)
    except BaseException:
        await _stop(child)
        raise


async def _follow(child: asyncio.subprocess.Process, echo: bool = False) -> tuple[int, bytes]:
    stream, output = child.stdout or child.stderr, b""
    assert stream is not None
    while chunk := await stream.read(_KEPT_OUTPUT):
        output = (output + chunk)[-2 * _KEPT_OUTPUT :]
        if echo:
            with suppress(OSError), open(2, "wb", closefd=False) as stderr:
                stderr.write(chunk)
    return await child.wait(), output


async def _stop(child: asyncio.subprocess.Process) -> None:
    try:
        with suppress(ProcessLookupError, TimeoutError):
            os.killpg(child.pid, signal.SIGTERM)
            await asyncio.wait_for(_follow(child), _GRACE)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
        await _follow(child)
