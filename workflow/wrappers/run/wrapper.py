# ruff: noqa: F821 (Snakemake provides `snakemake`)
import runpy
from importlib.util import find_spec
from pathlib import Path

package = Path(find_spec("adaptiseq_wf").origin).parent
runpy.run_path(f"{package}/_boot.py")["run_wrapper"]("run", snakemake)
