"""Runs the command in real processes, each forked from one that has done the imports.

That parent is this file run as a program. It has no threads, so forking it is safe.
"""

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

WARMED = ("archives", "cli", "fastq", "net", "pipeline", "report", "schedule", "store", "transfer")


class Launcher:
    """One command at a time, from the package that lies in the folder `source`."""

    def __init__(self, source):
        self._parent = subprocess.Popen(
            [sys.executable, __file__],
            env={**os.environ, "PYTHONPATH": str(source)},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )

    def start(self, arguments, environ, folder, log):
        order = [arguments, environ, str(folder), str(log)]
        self._parent.stdin.write(json.dumps(order).encode() + b"\n")
        self._pid = int(self._parent.stdout.readline())

    def wait(self, seconds):
        """The exit status, negative for death by a signal, or None if it is still running."""
        if select.select([self._parent.stdout], [], [], seconds)[0]:
            return int(self._parent.stdout.readline())
        return None

    def send(self, number):
        """Ctrl-C goes to the whole group, as from a terminal; the others as from `kill`."""
        with suppress(ProcessLookupError):
            (os.killpg if number == signal.SIGINT else os.kill)(self._pid, number)

    def close(self):
        self._parent.communicate()


def serve():
    for name in WARMED:
        package = importlib.import_module(f"adaptiseq_wf.{name}")
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)
    # Before and after `main`, what Ctrl-C prints is Python's affair.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    gc.freeze()
    order = sys.stdin.readline()
    while order:
        pid = os.fork()
        if not pid:
            become_command(*json.loads(order))
        os.setpgid(pid, pid)
        print(pid, flush=True)
        end = os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
        print(end.si_status if end.si_code == os.CLD_EXITED else -end.si_status, flush=True)
        order = sys.stdin.readline()
        os.waitpid(pid, 0)  # only now, so that a late signal cannot meet a reused pid


def become_command(arguments, environ, folder, log):
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT, 0o666), 1)
    os.dup2(1, 2)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environ)
    sys.exit(sys.modules["adaptiseq_wf.cli"].main(arguments))


if __name__ == "__main__":
    serve()
