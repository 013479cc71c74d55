"""One column name for each sample attribute, however submitters and archives spell it."""

import re
from collections.abc import Iterable, Mapping

from adaptiseq_wf.archives.metadata import METADATA_COLUMNS

_SPELLINGS = {
    "sex": ("gender",),
    "genotype": ("genotype_variation",),
    "tissue": ("tissue_type", "organism_part"),
    "cell_type": ("celltype",),
    "cell_line": ("cellline",),
    "dev_stage": ("developmental_stage", "development_stage"),
    "disease": ("disease_state",),
    "time_point": ("timepoint",),
    "geo_loc_name": ("geographic_location", "geographic_location_country_and_or_sea"),
    "lat_lon": ("latitude_longitude", "latitude_and_longitude"),
}
_USUAL = {other: name for name, others in _SPELLINGS.items() for other in others}
_SIGNS = str.maketrans({"+": " plus ", "%": " percent "})  # CD4+ is not CD4


def columns(pairs: Iterable[tuple[str, str]], row: Mapping[str, str]) -> dict[str, str]:
    """One source's attributes of the run in `row`. Several values of one name are joined."""
    found: dict[str, dict[str, None]] = {}
    for spelling, text in pairs:
        name = "_".join(re.findall(r"[^\W_]+", spelling.translate(_SIGNS).casefold()))
        name, value = _USUAL.get(name, name) or "attribute", " ".join(text.split())
        if name in METADATA_COLUMNS:
            if value == row.get(name):
                continue
            name += "_attribute"
        if value:
            found.setdefault(name, {})[value] = None
    return {name: "; ".join(values) for name, values in found.items()}
