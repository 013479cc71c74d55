"""Verified sequencing reads from ENA, SRA, DDBJ, GEO and GSA.

The public names load on first use, since every job pays for what this module imports.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from adaptiseq_wf.api import (
        cite,
        fetch,
        fetch_async,
        get_metadata,
        get_metadata_async,
        iter_reads,
        iter_reads_async,
        resolve,
        resolve_async,
    )
    from adaptiseq_wf.inputs.lists import read_accessions
    from adaptiseq_wf.integrations.snakemake import snakefile
    from adaptiseq_wf.model.errors import (
        AdaptiseqError,
        Cause,
        DiskFullError,
        FormatVersionError,
        InputError,
        NotDeliveredError,
        StorageError,
    )
    from adaptiseq_wf.model.manifest import File, Run
    from adaptiseq_wf.model.options import Options
    from adaptiseq_wf.model.results import (
        DeliveredFile,
        Delivery,
        Estimate,
        Failure,
        Result,
        Sample,
    )

from adaptiseq_wf.version import VERSION as __version__

__all__ = [
    "AdaptiseqError",
    "Cause",
    "DeliveredFile",
    "Delivery",
    "DiskFullError",
    "Estimate",
    "Failure",
    "File",
    "FormatVersionError",
    "InputError",
    "NotDeliveredError",
    "Options",
    "Result",
    "Run",
    "Sample",
    "StorageError",
    "__version__",
    "cite",
    "fetch",
    "fetch_async",
    "get_metadata",
    "get_metadata_async",
    "iter_reads",
    "iter_reads_async",
    "read_accessions",
    "resolve",
    "resolve_async",
    "snakefile",
]

_MODULES = {
    "api": "fetch fetch_async get_metadata get_metadata_async resolve resolve_async "
    "iter_reads iter_reads_async cite",
    "inputs.lists": "read_accessions",
    "integrations.snakemake": "snakefile",
    "model.errors": "AdaptiseqError Cause DiskFullError FormatVersionError InputError StorageError "
    "NotDeliveredError",
    "model.manifest": "File Run",
    "model.options": "Options",
    "model.results": "DeliveredFile Delivery Estimate Failure Result Sample",
}


def _load(name: str) -> Any:
    for module, names in _MODULES.items():
        if name in names.split():
            return getattr(import_module(f"{__name__}.{module}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


if not TYPE_CHECKING:  # A type checker that saw this would accept any misspelt name.
    __getattr__ = _load


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
