"""Starts Snakemake once more if reads have arrived in other files than its jobs expected.

A switch to NCBI can do that with no warning, after the DAG is built. A checkpoint for so rare a
case would hold back the temp() files of every pipeline.
"""

import atexit
import os
import sys
from pathlib import Path

from adaptiseq_wf.integrations.snakemake.engine import Engine
from adaptiseq_wf.model.text import first_few

_EARLIER = "ADAPTISEQ_WF_RESTARTED_FOR"  # Each ID causes one restart at most.


class Restart:
    def __init__(self, engine: Engine) -> None:
        """Make this before the plan, so that the plan's work at exit comes first."""
        self._engine, self._ids = engine, set[str]()
        self._earlier = os.environ.get(_EARLIER, "").split()
        atexit.register(self._start)

    def request(self, id: str) -> bool:
        """False if the user has to do it. A start that forces jobs would run them all twice."""
        path = Path(sys.argv[0])
        is_command = path.name == "snakemake" or path.match("snakemake/__main__.py")
        if is_command and not self._engine.forces_jobs and id not in self._earlier:
            self._ids.add(id)
        return id in self._ids

    def _start(self) -> None:
        if not (self._ids and self._engine.has_run_out_of_jobs):
            return
        ids = sorted(self._ids)
        sys.stderr.write(f"adaptiseq-wf: starting Snakemake once more, for {first_few(ids)}\n")
        sys.stdout.flush()
        environ = os.environ | {_EARLIER: " ".join([*self._earlier, *ids])}
        os.execve(sys.executable, [sys.executable, "-P", "-m", "snakemake", *sys.argv[1:]], environ)
