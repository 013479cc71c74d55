"""The pipelines that `--for` knows by name. A new one is an entry in `BUILT_IN`."""

from typing import Literal

from msgspec import Struct

from adaptiseq_wf.model.platforms import LONG_READS
from adaptiseq_wf.report.sheet_schema import Json

BARCODE = "fastq_barcode"


class Pipeline(Struct, frozen=True):
    """What a pipeline takes. The last three fields are what no schema can say."""

    header: str = ""  # the columns that every sheet has
    cells: dict[str, Json] = {}  # JSON Schema, for the columns that have rules
    row: Json = {}  # JSON Schema, for the rules about several columns
    layouts: Literal["any", "paired", "one a sheet"] = "any"
    long_reads: bool = True  # whether they may stand in the column of short ones
    single_cell: bool = False

    def schema(self) -> Json:
        columns = dict.fromkeys(self.header.split(","), _WORD) | self.cells
        return {"items": {"properties": columns, **self.row}}


def _one_of(*choices: str | int) -> Json:
    return {"enum": list(choices)}


def _name(pattern: str, in_words: str) -> dict[str, str]:
    return {"pattern": f"^{pattern}$", "errorMessage": f"it takes only names made of {in_words}"}


_WORD = {"pattern": r"^\S+$", "errorMessage": "it takes no spaces"}
_COUNT: Json = {
    "type": "integer",
    "minimum": 1,
    "errorMessage": "it takes a whole number from 1 up",
}
_FASTQ = {"pattern": r"^\S+\.(fastq|fq)\.gz$"}
_FASTQ_IN_ANY_FOLDER = {"pattern": r"(^|/)[^/\s]+\.(fastq|fq)\.gz$"}
_FASTQ_OR_NA = {"pattern": r"^NA$|^\S+\.(fastq|fq)\.gz$", "default": "NA"}
_MATES: dict[str, Json] = dict.fromkeys(("fastq_1", "fastq_2"), _FASTQ)
_MATES_IN_ANY_FOLDER = dict.fromkeys(_MATES, _FASTQ_IN_ANY_FOLDER)
_REPLICATES: dict[str, Json] = {"replicate": _COUNT, "control": _WORD, "control_replicate": _COUNT}
_SHORT_READS = ("ILLUMINA", "BGISEQ", "DNBSEQ", "ION_TORRENT", "LS454")

BUILT_IN = {
    "ampliseq": Pipeline(
        "sampleID,forwardReads,reverseReads",
        {
            "sampleID": _name("[a-zA-Z][a-zA-Z0-9_]+", "a letter, and then letters, digits or _"),
            **dict.fromkeys(("forwardReads", "reverseReads"), _FASTQ_IN_ANY_FOLDER),
        },
        {"uniqueEntries": ["sampleID"]},
        layouts="one a sheet",
    ),
    "atacseq": Pipeline("sample,fastq_1,fastq_2,replicate", _MATES | _REPLICATES),
    "bacass": Pipeline(
        "ID,R1,R2,LongFastQ,Fast5,GenomeSize",
        {
            **dict.fromkeys(("R1", "R2", "LongFastQ"), _FASTQ_OR_NA),
            "Fast5": {"default": "NA"},
            "GenomeSize": {
                "pattern": r"^NA$|^[0-9]+\.[0-9]+m$",
                "errorMessage": "it takes megabases, written like 2.8m",
                "default": "NA",
            },
        },
    ),
    "cellranger": Pipeline(
        "sample,fastq_1,fastq_2",
        {
            "sample": _name("[a-zA-Z0-9_-]+", "letters, digits, _ and -"),
            **_MATES_IN_ANY_FOLDER,
            BARCODE: _FASTQ_IN_ANY_FOLDER,
        },
        layouts="paired",
        long_reads=False,
        single_cell=True,
    ),
    "chipseq": Pipeline(
        "sample,fastq_1,fastq_2,replicate,antibody,control,control_replicate",
        _MATES | _REPLICATES,
        {
            "dependentRequired": {
                "antibody": ["control"],
                "control": ["antibody", "control_replicate"],
            }
        },
    ),
    "mag": Pipeline(
        "sample,run,group,short_reads_1,short_reads_2,short_reads_platform,long_reads",
        {
            **dict.fromkeys(("short_reads_1", "short_reads_2", "long_reads"), _FASTQ),
            "short_reads_platform": _one_of(
                *_SHORT_READS,
                *("ELEMENT", "GENAPSYS", "GENEMIND", "TAPESTRI", "ULTIMA", "VELA_DIAGNOSTICS"),
            ),
            "long_reads_platform": _one_of(
                "OXFORD_NANOPORE", "OXFORD_NANOPORE_HQ", "PACBIO_CLR", "PACBIO_HIFI"
            ),
        },
        {
            "dependentRequired": {
                "short_reads_1": ["short_reads_platform"],
                "long_reads": ["long_reads_platform"],
            }
        },
        layouts="one a sheet",
    ),
    "methylseq": Pipeline("sample,fastq_1,fastq_2,genome", _MATES),
    "rnaseq": Pipeline(
        "sample,fastq_1,fastq_2,strandedness",
        {
            **_MATES_IN_ANY_FOLDER,
            "strandedness": _one_of("auto", "forward", "reverse", "unstranded"),
            **dict.fromkeys(("seq_platform", "seq_center"), _WORD),
        },
    ),
    "sarek": Pipeline(
        "patient,sample,lane,fastq_1,fastq_2",
        {**_MATES_IN_ANY_FOLDER, "sex": _one_of("XX", "XY", "NA"), "status": _one_of(0, 1)},
        layouts="paired",
    ),
    "scrnaseq": Pipeline(
        "sample,fastq_1,fastq_2",
        {
            **_MATES,
            "expected_cells": _COUNT,
            "sample_type": _one_of("gex", "atac"),
            "feature_type": _one_of("gex", "ab", "cmo", "crispr", "vdj"),
        },
        layouts="paired",
        long_reads=False,
        single_cell=True,
    ),
    "taxprofiler": Pipeline(
        "sample,run_accession,instrument_platform,fastq_1,fastq_2,fasta",
        {
            **_MATES,
            "instrument_platform": _one_of(
                *_SHORT_READS, *LONG_READS, "ABI_SOLID", "CAPILLARY", "COMPLETE_GENOMICS", "HELICOS"
            ),
        },
        {"required": ["instrument_platform"]},
    ),
    "viralrecon": Pipeline(
        "sample,fastq_1,fastq_2", {**_MATES, "barcode": {"type": "integer"}}, long_reads=False
    ),
}
