"""The columns of metadata.tsv, whichever archive answered."""

import sys
from collections.abc import Mapping

METADATA_COLUMNS = (
    "run",
    "accession",
    "archive",
    "experiment",
    "sample",
    "secondary_sample",
    "study",
    "secondary_study",
    "submission",
    "geo_samples",
    "organism",
    "tax_id",
    "platform",
    "instrument_model",
    "layout",
    "library_strategy",
    "library_source",
    "library_selection",
    "library_name",
    "read_count",
    "base_count",
    "sample_alias",
    "sample_title",
    "experiment_title",
    "study_title",
    "center",
    "first_public",
    "remarks",
)


def description(cells: Mapping[str, str]) -> dict[str, str]:
    """A row with every column. The runs of a project share their long titles in memory."""
    return {column: sys.intern(cells.get(column, "").strip()) for column in METADATA_COLUMNS}
