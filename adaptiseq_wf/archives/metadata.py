"""The columns of metadata.tsv, whichever archive answered."""

import re
from collections.abc import Mapping

from msgspec import Struct

from adaptiseq_wf.model.interning import compact_row

PUBMED_ID = re.compile(r"[1-9][0-9]{0,9}")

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
    "bytes",
)


class Attributes(Struct):
    """The columns that go after METADATA_COLUMNS. No name is in both."""

    values: dict[str, dict[str, str]] = {}  # by run, and by column
    unanswered: dict[str, str] = {}  # the runs that could not be asked about, and why
    pubmed_ids: dict[str, set[str]] = {}  # by study or GEO series, if its archive answered


def description(cells: Mapping[str, str]) -> dict[str, str]:
    """A row with every column."""
    return compact_row({column: cells.get(column, "").strip() for column in METADATA_COLUMNS})
