"""Runs the command and Snakemake in real processes, each forked from one that has done the imports.

That parent is this file run as a program. It has no threads, so forking it is safe. The imports are
most of what a short command costs, so the other tests start their commands through it too.
"""

import ctypes
import gc
import importlib
import json
import os
import pkgutil
import select
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

HOOK = Path(__file__).with_name("hook")
WARMED = ("archives", "cli", "fastq", "net", "pipeline", "report", "schedule", "store", "transfer")
SNAKEMAKE = ("cli", "api", "workflow", "executors.local", "utils", "script", "wrapper")
MAINS = {"adaptiseq-wf": "adaptiseq_wf.cli", "snakemake": "snakemake.cli", "loop": "loop"}
PR_SET_CHILD_SUBREAPER = 36


class Launcher:
    """One command at a time. Packages in the `folders` take the place of the installed ones."""

    def __init__(self, *folders):
        self._path, self._parents = os.pathsep.join(map(str, (HOOK, *folders))), {}

    def run(self, command, environ, folder, timeout, stderr=subprocess.PIPE):
        """As subprocess.run, with the output captured as text."""
        with tempfile.TemporaryDirectory() as logs:
            out, err = Path(logs, "out"), Path(logs, "err")
            self.start(command, environ, folder, out, err if stderr == subprocess.PIPE else None)
            status = None
            try:
                if (status := self.wait(timeout)) is None:
                    raise subprocess.TimeoutExpired(command, timeout)
            finally:
                if status is None:
                    self.send(signal.SIGKILL, whole_group=True)
                    self.wait(None)
            texts = (path.read_text() if path.exists() else None for path in (out, err))
            return subprocess.CompletedProcess(command, status, *texts)

    def start(self, command, environ, folder, log, errors=None):
        program = "snakemake" if command[0] == "snakemake" else "adaptiseq-wf"
        if program not in self._parents:
            self._parents[program] = subprocess.Popen(
                [sys.executable, __file__, program],
                env={**os.environ, "PYTHONPATH": self._path},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
                start_new_session=True,
            )
        self._parent = self._parents[program]
        self._pid = self._ask([command, environ, str(folder), str(log), str(errors or log)])

    def wait(self, seconds):
        """The exit status, negative for death by a signal, or None if it is still running."""
        if select.select([self._parent.stdout], [], [], seconds)[0]:
            status = int(self._parent.stdout.readline())
            self._ask("reap")  # only now, so that a late signal cannot meet a reused pid
            return status
        return None

    def send(self, number, *, whole_group):
        with suppress(ProcessLookupError):
            (os.killpg if whole_group else os.kill)(self._pid, number)

    def close(self):
        for parent in self._parents.values():
            parent.communicate()

    def _ask(self, order):
        self._parent.stdin.write(json.dumps(order).encode() + b"\n")
        return int(self._parent.stdout.readline())


def serve(program):
    for name in (*WARMED, "integrations"):
        package = importlib.import_module(f"adaptiseq_wf.{name}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)
    if program == "snakemake":
        os.environ["OPENBLAS_NUM_THREADS"] = "1"  # or importing numpy starts threads
        for name in ("jsonschema", "pandas", *(f"snakemake.{name}" for name in SNAKEMAKE)):
            importlib.import_module(name)
        sys.modules["snakemake.cli"].get_argument_parser()  # which finds and imports the plug-ins
    # Jobs that outlive a killed Snakemake become our children, so that we can wait for them.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    # Before and after `main`, what Ctrl-C prints is Python's affair.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.freeze()
    while order := sys.stdin.readline():
        pid = os.fork()
        if not pid:
            become(*json.loads(order))
        with suppress(PermissionError):  # The child has done it, and started another program.
            os.setpgid(pid, pid)
        print(pid, flush=True)
        end = os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        print(end.si_status if end.si_code == os.CLD_EXITED else -end.si_status, flush=True)
        sys.stdin.readline()
        with suppress(ChildProcessError):
            while True:
                os.wait()
        print(0, flush=True)


def become(command, environ, folder, log, errors):
    program, *arguments = command
    os.setpgid(0, 0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    for stream, path in ((1, log), (2, errors)):
        os.dup2(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o666), stream)
    os.chdir(folder)
    environ |= {"PYTHONPATH": os.environ["PYTHONPATH"], "CHAOS_LEADER": str(os.getpid())}
    os.environ.clear()
    os.environ.update(environ)
    if program not in MAINS:
        os.execvp(program, command)
    sys.argv = command
    if "CHAOS_UNPACED" in environ:  # Retries in an outage would wait seconds for their turn.
        sys.modules["adaptiseq_wf.net.rate"].WINDOW = 0
    sys.modules["sitecustomize"].install()
    sys.exit(importlib.import_module(MAINS[program]).main(arguments))


if __name__ == "__main__":
    serve(sys.argv[1])
