"""Runs this copy of the package under any Python that has its dependencies.

A workflow's conda environment holds only those, so its jobs never run another version of the
package than the one that the rules came with. Nothing here may import more than the standard
library before `load`.
"""

import importlib.util
import json
import os
import sys
import tempfile
from pathlib import Path
from typing import Any


def load() -> None:
    """Make `import adaptiseq_wf` mean this copy, without exposing the packages beside it."""
    if "adaptiseq_wf" in sys.modules:
        return
    spec = importlib.util.spec_from_file_location(
        "adaptiseq_wf", Path(__file__).with_name("__init__.py")
    )
    assert spec and spec.loader
    sys.modules[spec.name] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(sys.modules[spec.name])


def run_wrapper(wrapper: str, snakemake: Any) -> None:
    """Become `adaptiseq-wf workflow job WRAPPER`, with a Snakemake job described on standard input.

    It takes a new interpreter, since Snakemake adds its own libraries to that of a wrapper.
    """
    job = {
        "input": dict(snakemake.input.items()),
        "inputs": list(snakemake.input),
        "output": dict(snakemake.output.items()),
        "outputs": list(snakemake.output),
        "params": dict(snakemake.params.items()),
        "wildcards": dict(snakemake.wildcards.items()),
        "threads": snakemake.threads,
        "log": next(iter(snakemake.log), None),
    }
    with tempfile.TemporaryFile() as description:
        description.write(json.dumps(job, default=os.fspath).encode())
        description.seek(0)
        os.dup2(description.fileno(), 0)
    os.execv(sys.executable, [sys.executable, "-P", __file__, "workflow", "job", wrapper])


if __name__ == "__main__":
    load()
    if sys.argv[1:2] == ["rebuild-reads"]:  # the process that a BAM file's conversion starts
        from adaptiseq_wf.fastq.bam import rebuild

        rebuild.main(sys.argv[2])
    else:
        from adaptiseq_wf.cli import main

        sys.exit(main())
