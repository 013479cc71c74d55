"""Starts the requests of one user's folder, in any way of running."""

import functools
import json
import os
import signal

import ways
from oracle import Violation, demand
from request_script import MOMENTS

from adaptiseq_wf.testing import Archive
from adaptiseq_wf.testing.reads import OFFLINE

HANG = 240  # seconds
LOOKUPS = {
    "ena": ["ena"],
    "ncbi": ["eutils", "sdl", "trace"],
    "locator": ["sdl", "eutils/efetch"],
    "": [],
}


@functools.cache
def at_ncbi(id, layout, size, is_lite):
    """The run in an archive of its own, whose .sra file is built once for all trials."""
    with Archive() as archive:
        return archive.add_run(id, layout, size, flat_qualities=is_lite)


def wait(launcher):
    """The exit status, or None if the command hung and was killed."""
    if (status := launcher.wait(HANG)) is None:
        launcher.send(signal.SIGKILL, whole_group=True)
        launcher.wait(None)
    return status


class Starter:
    def __init__(self, folder, archive, counts):
        self.folder, self._archive, self._counts = folder, archive, counts
        self._calls = 0
        for name in ("tmp", "calls", "fails"):
            (folder / name).mkdir(parents=True)
        (folder / "offline.mkfg").write_text(OFFLINE)

    def request(self, launcher, step):
        """Gives the exit status, and all that was said."""
        command, environ = ways.prepare(step, self.folder), ways.variables(step)
        status, said = self.call(launcher, command, step.stop, **environ)
        if status == 1 and "IncompleteFilesException" in said:
            self._counts["Snakemake asked for", "--rerun-incomplete"] += 1
            status, more = self.call(
                launcher, [*command, "--rerun-incomplete"], step.stop, **environ
            )
            said += more
        return status, said

    def was_stopped(self, step, status):
        return self._proof.exists() and status in (-step.stop[2], 128 + step.stop[2])

    def unlock(self, launcher):
        status, said = self.call(launcher, ["snakemake", "--unlock"])
        demand(status == 0, "exit status", f"--unlock: {said[-500:]}")

    def call(self, launcher, command, stop=(), **environ):
        log = self.start(launcher, command, stop, **environ)
        if (status := wait(launcher)) is None:
            raise Violation("hang", f"for {HANG} s")
        return status, log.read_text()

    def start(self, launcher, command, stop=(), **environ):
        self._calls += 1
        log = self.folder / f"call-{self._calls}.txt"
        self._proof = log.with_suffix(".stopped")
        environ |= {"PATH": os.environ["PATH"], "HOME": str(self.folder), "ASEQ_RETRY_WAIT": "0.01"}
        environ |= self._archive.environ | {"TMPDIR": str(self.folder / "tmp")}
        environ |= {"NCBI_SETTINGS": str(self.folder / "offline.mkfg")}
        environ |= {"NCBI_API_KEY": "made-up", "CHAOS_UNPACED": "1"}  # for more look-ups a second
        if command[0] == "nextflow":
            environ |= ways.NEXTFLOW
        if stop:
            environ["CHAOS_STOP"] = json.dumps([MOMENTS[stop[0]][0], *stop[1:], str(self._proof)])
        launcher.start(command, environ, self.folder, log)
        return log
