"""The other names that archives and submitters have for the columns of metadata.tsv."""

import re

# An attribute has one column, however submitters and archives spell its name.
_ATTRIBUTES = {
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
# The fixed columns, as ENA's reports, NCBI's RunInfo and its Run Selector title them.
_FIXED = {
    "run": ("run_accession",),
    "experiment": ("experiment_accession",),
    "sample": ("sample_accession", "biosample"),
    "secondary_sample": ("secondary_sample_accession",),
    "study": ("study_accession", "bioproject"),
    "secondary_study": ("secondary_study_accession", "sra_study"),
    "submission": ("submission_accession",),
    "organism": ("scientific_name",),
    "platform": ("instrument_platform",),
    "instrument_model": ("instrument", "model"),
    "layout": ("library_layout",),
    "library_strategy": ("assay_type",),
    "read_count": ("spots",),
    "base_count": ("bases",),
    "center": ("center_name",),
    "first_public": ("release_date",),
}
USUAL_ATTRIBUTE = {other: name for name, others in _ATTRIBUTES.items() for other in others}
_OURS = {
    other.replace("_", ""): name
    for name, others in (_ATTRIBUTES | _FIXED).items()
    for other in others
}
_SIGNS = str.maketrans({"+": " plus ", "%": " percent "})  # CD4+ is not CD4


def attribute_name(spelling: str) -> str:
    """In lower case, with _ between its words."""
    return "_".join(re.findall(r"[^\W_]+", spelling.translate(_SIGNS).casefold()))


def our_column(name: str) -> str:
    """The column of metadata.tsv that an archive calls `name`, or else `name` itself."""
    return _OURS.get(name.replace("_", ""), name)
