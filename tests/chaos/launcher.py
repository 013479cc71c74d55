"""Runs the command and Snakemake in real processes, each forked from one that has done the imports.

That parent is this file run as a program. It has no threads, so forking it is safe.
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
from contextlib import suppress
from pathlib import Path

HOOK = Path(__file__).with_name("hook")
WARMED = ("archives", "cli", "fastq", "net", "pipeline", "report", "schedule", "store", "transfer")
SNAKEMAKE = ("cli", "api", "workflow", "executors.local", "utils", "script", "wrapper")
PR_SET_CHILD_SUBREAPER = 36


class Launcher:
    """One command at a time, from the package that lies in the folder `source`."""

    def __init__(self, source):
        self._source, self._parents = source, {}

    def start(self, command, environ, folder, log):
        program, *arguments = command
        if program not in self._parents:
            self._parents[program] = subprocess.Popen(
                [sys.executable, __file__, program],
                env={**os.environ, "PYTHONPATH": f"{HOOK}:{self._source}"},
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                bufsize=0,
                start_new_session=True,
            )
        self._parent = self._parents[program]
        self._pid = self._ask([arguments, environ, str(folder), str(log)])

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
        for name in ("jsonschema", *(f"snakemake.{name}" for name in SNAKEMAKE)):
            importlib.import_module(name)
    # Jobs that outlive a killed Snakemake become our children, so that we can wait for them.
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
    # Before and after `main`, what Ctrl-C prints is Python's affair.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.freeze()
    while order := sys.stdin.readline():
        pid = os.fork()
        if not pid:
            become(program, *json.loads(order))
        os.setpgid(pid, pid)
        print(pid, flush=True)
        end = os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        print(end.si_status if end.si_code == os.CLD_EXITED else -end.si_status, flush=True)
        sys.stdin.readline()
        with suppress(ChildProcessError):
            while True:
                os.wait()
        print(0, flush=True)


def become(program, arguments, environ, folder, log):
    os.setpgid(0, 0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT, 0o666), 1)
    os.dup2(1, 2)
    os.chdir(folder)
    environ |= {"PYTHONPATH": os.environ["PYTHONPATH"], "CHAOS_LEADER": str(os.getpid())}
    os.environ.clear()
    os.environ.update(environ)
    sys.argv = [program, *arguments]
    sys.modules["sitecustomize"].install()
    sys.exit(sys.modules[f"{program.replace('-', '_')}.cli"].main(arguments))


if __name__ == "__main__":
    serve(sys.argv[1])
