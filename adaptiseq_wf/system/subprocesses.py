"""The one way to run an outside program."""

import asyncio
import os
import shutil
import signal
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from msgspec import Struct

from adaptiseq_wf.model.errors import Cause, RunError, redact

_KEPT_OUTPUT = 64 * 1024
_GRACE = 0.5  # seconds between SIGTERM and SIGKILL, for the program to save its state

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


async def run(
    command: Sequence[str | Path],
    *,
    cwd: Path | None = None,
    environ: Mapping[str, str] | None = None,
) -> Finished:
    """Run `command` to its end, with no input and no terminal. `environ` adds to our variables.

    The program and its own children die with this process, and on cancellation.
    """
    program = shutil.which(command[0])
    if program is None:
        raise RunError(Cause.MISSING_PROGRAM, f"{command[0]} is not installed, or not on PATH")
    inherited = {name: value for name, value in os.environ.items() if name != "NCBI_API_KEY"}
    child = await asyncio.create_subprocess_exec(
        *("/bin/sh", "-c", _GUARDED, "sh", Path(program).absolute(), *command[1:]),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.STDOUT,
        cwd=cwd,
        env={**inherited, **(environ or {})},
        start_new_session=True,
    )
    try:
        return await _follow(child)
    except BaseException:
        await _stop(child)
        raise


async def _follow(child: asyncio.subprocess.Process) -> Finished:
    assert child.stdout is not None
    output = b""
    while chunk := await child.stdout.read(_KEPT_OUTPUT):
        output = (output + chunk)[-_KEPT_OUTPUT:]
    return Finished(await child.wait(), redact(output.decode(errors="replace")))


async def _stop(child: asyncio.subprocess.Process) -> None:
    try:
        with suppress(ProcessLookupError, TimeoutError):
            os.killpg(child.pid, signal.SIGTERM)
            await asyncio.wait_for(_follow(child), _GRACE)
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(child.pid, signal.SIGKILL)
    await _follow(child)
