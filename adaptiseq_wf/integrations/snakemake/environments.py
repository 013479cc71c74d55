"""The conda environments that the rules name."""

import re
import shutil
from importlib.metadata import version

from adaptiseq_wf.integrations.snakemake import WORKFLOW
from adaptiseq_wf.integrations.snakemake.engine import Engine

# Earlier releases call conda for every rule that names an environment, even without --use-conda.
_IGNORES_UNUSED_ENVIRONMENTS = [9, 2]


def environment(name: str, engine: Engine) -> str | None:
    """The environment's file, or None if naming it would stop Snakemake for lack of conda.

    Where conda is installed the file stays, as the early releases rerun a job that loses it.
    """
    release = list(map(int, re.findall(r"\d+", version("snakemake"))))
    calls_conda = engine.builds_dag and release < _IGNORES_UNUSED_ENVIRONMENTS
    if calls_conda and not (engine.uses_conda or shutil.which("conda")):
        return None
    return str(WORKFLOW / "envs" / f"{name}.yaml")
