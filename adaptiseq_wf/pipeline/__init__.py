"""One run's way: cache, transfer, verify, publish, log."""

from adaptiseq_wf.pipeline.documents import write_document
from adaptiseq_wf.pipeline.inspection import deliveries, status, verify
from adaptiseq_wf.pipeline.steps import convert, download, fetch, merge, resolve
from adaptiseq_wf.pipeline.sync_outdir import in_place, retain
from adaptiseq_wf.store.prune import cache_info, cache_prune

__all__ = [
    "cache_info",
    "cache_prune",
    "convert",
    "deliveries",
    "download",
    "fetch",
    "in_place",
    "merge",
    "resolve",
    "retain",
    "status",
    "verify",
    "write_document",
]
