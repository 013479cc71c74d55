"""The import path that pipelines use for the Snakemake wrappers."""

from adaptiseq_wf.integrations.snakemake import wrapper_uri

__all__ = ["wrapper_uri"]
