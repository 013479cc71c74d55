"""Starts Snakemake once more if a run needs other files or more room than the DAG has for it.

A switch to NCBI can bring that about with no warning, after the DAG is built. A checkpoint for so
rare a case would hold back the temp() files of every pipeline.
"""

import atexit
import os
import re
import sys
from pathlib import Path

from adaptiseq_wf.integrations.snakemake.engine import Engine
from adaptiseq_wf.model.text import first_few

_EARLIER = "ADAPTISEQ_WF_RESTARTED_FOR"  # Each ID causes one restart at most.
_PIPE = re.compile(r"/dev/(fd/|stdin)|/proc/self/fd/")


class Restart:
    def __init__(self, engine: Engine) -> None:
        """Make this before the plan, so that the plan's work at exit comes first."""
        self._engine, self._ids = engine, set[str]()
        self._earlier = os.environ.get(_EARLIER, "").split()
        atexit.register(self._start)

    def advice(self, id: str) -> str:
        """Ask for a restart, and say whether the user has to see to it."""
        path = Path(sys.argv[0])
        is_command = path.name == "snakemake" or path.match("snakemake/__main__.py")
        has_pipe = any(_PIPE.search(word) for word in sys.argv)  # It cannot be read twice.
        # A start that forces jobs would run them all twice.
        if not is_command or has_pipe or self._engine.forces_jobs or id in self._earlier:
            return "run Snakemake again"
        self._ids.add(id)
        return "Snakemake will start once more for it"

    def _start(self) -> None:
        if not (self._ids and self._engine.has_run_out_of_jobs):
            return
        ids = first_few(sorted(self._ids))
        if self._engine.has_failed_rule:  # That job would run and fail again, perhaps for hours.
            _say(f"a rule has failed, so Snakemake ends here; your next start also handles {ids}")
            return
        _say(f"starting Snakemake once more, for {ids}")
        environ = os.environ | {_EARLIER: " ".join([*self._earlier, *self._ids])}
        command = [sys.executable, "-P", "-m", "snakemake", "--keep-going", *sys.argv[1:]]
        os.execve(sys.executable, command, environ)


def _say(text: str) -> None:
    """Snakemake's log has been closed by now."""
    sys.stdout.flush()
    sys.stderr.write(f"adaptiseq-wf: {text}\n")
