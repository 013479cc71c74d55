"""One resolution, and one run's way: cache, transfer, verify, publish, log."""

from adaptiseq_wf.pipeline.inspection import status, verify
from adaptiseq_wf.pipeline.requests import fetch, resolve
from adaptiseq_wf.pipeline.steps import convert, download, merge
from adaptiseq_wf.store.prune import cache_info, cache_prune

__all__ = [
    "cache_info",
    "cache_prune",
    "convert",
    "download",
    "fetch",
    "merge",
    "resolve",
    "status",
    "verify",
]
