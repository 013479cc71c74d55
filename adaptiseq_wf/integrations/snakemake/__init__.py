"""What the Snakemake workflow and its wrappers call. Rules declare files; the logic is here."""

from pathlib import Path

from adaptiseq_wf.model.errors import InputError

PACKAGE = Path(__file__).resolve().parents[2]
# The wheel carries the workflow inside the package; a clone has it beside the package.
WORKFLOW = (PACKAGE if (PACKAGE / "workflow").is_dir() else PACKAGE.parent) / "workflow"


def snakefile() -> str:
    """The workflow's Snakefile, for Snakemake's `module` statement."""
    return str(WORKFLOW / "Snakefile")


def wrapper_uri(name: str) -> str:
    """The address of the wrapper `resolve`, `download` or `run`, for a rule's `wrapper:`."""
    folder = WORKFLOW / "wrappers" / name
    if not (folder / "wrapper.py").is_file():
        raise InputError(f"there is no wrapper {name!r}; there are resolve, download and run")
    return f"file://{folder}"
