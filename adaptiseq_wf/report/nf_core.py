"""What each nf-core pipeline accepts in its samplesheet, and the rows that meet its rules."""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct

from adaptiseq_wf.model.flags import NOT_IN_STEP, Flag
from adaptiseq_wf.model.platforms import LONG_READS, platform_name
from adaptiseq_wf.model.samples import NAME_COLUMN, short_id
from adaptiseq_wf.report.read_files import ReadFiles


class Rules(Struct, frozen=True):
    """From the pipeline's assets/schema_input.json and its usage page."""

    columns: str
    platforms: tuple[str, ...] = ()  # empty if it does not ask
    layouts: Literal["any", "paired", "one a sheet"] = "any"
    long_reads: bool = True
    spaces_in_folder: bool = False
    names: tuple[str, str] = (".*", "")  # the pattern of a sample's name, and the same in words
    one_row: bool = False  # for each sample
    single_cell: bool = False
    barcode_column: bool = False  # for scATAC's read beside the mates


_SHORT_READS = ("ILLUMINA", "BGISEQ", "DNBSEQ", "ION_TORRENT", "LS454")
RULES = {
    "ampliseq": Rules(
        "sampleID,forwardReads,reverseReads",
        layouts="one a sheet",
        spaces_in_folder=True,
        names=("[a-zA-Z][a-zA-Z0-9_]+", "a letter, and then letters, digits or _"),
        one_row=True,
    ),
    "atacseq": Rules("sample,fastq_1,fastq_2,replicate"),
    "cellranger": Rules(
        "sample,fastq_1,fastq_2",
        layouts="paired",
        long_reads=False,
        spaces_in_folder=True,
        names=("[a-zA-Z0-9_-]+", "letters, digits, _ and -"),
        single_cell=True,
        barcode_column=True,
    ),
    "mag": Rules(
        "sample,run,group,short_reads_1,short_reads_2,short_reads_platform,long_reads",
        (
            *_SHORT_READS,
            *("ELEMENT", "GENAPSYS", "GENEMIND", "TAPESTRI", "ULTIMA", "VELA_DIAGNOSTICS"),
        ),
        layouts="one a sheet",
        long_reads=False,
    ),
    "methylseq": Rules("sample,fastq_1,fastq_2,genome"),
    "rnaseq": Rules("sample,fastq_1,fastq_2,strandedness", spaces_in_folder=True),
    "sarek": Rules("patient,sample,lane,fastq_1,fastq_2", layouts="paired", spaces_in_folder=True),
    "scrnaseq": Rules(
        "sample,fastq_1,fastq_2", layouts="paired", long_reads=False, single_cell=True
    ),
    "taxprofiler": Rules(
        "sample,run_accession,instrument_platform,fastq_1,fastq_2,fasta",
        (*_SHORT_READS, *LONG_READS, "ABI_SOLID", "CAPILLARY", "COMPLETE_GENOMICS", "HELICOS"),
    ),
    "viralrecon": Rules("sample,fastq_1,fastq_2", long_reads=False),
}
BARCODE = "fastq_barcode"  # a column that only a sheet with scATAC has
_GZIPPED = (".fastq.gz", ".fq.gz")  # the schemas take no other letter case
# Shares of a run's bytes that are unpaired. Below the first, they are the few reads that lost
# their mate in trimming, too few to be a sample. Above the second, they outnumber the pairs.
_STRAYS, _MOST = 1 / 10, 1 / 3

Row = dict[str, str]
_FilePair = tuple[str, str, str]  # a row's ID, its file and the mate


def rows_for(
    pipeline: str, found: Sequence[ReadFiles], folder: Path
) -> tuple[list[tuple[ReadFiles, Row]], dict[str, str]]:
    """The rows, and by ID the reason of each run or group that can have none."""
    reasons = {reads.id: why for reads in found if (why := _obstacle(reads, pipeline, folder))}
    usable = [reads for reads in found if reads.id not in reasons]
    if RULES[pipeline].layouts == "one a sheet":
        counts = Counter(map(is_mostly_paired, usable))
        paired = counts[True] >= counts[False]
        why = (
            f"{pipeline} takes one layout at a time, and this sheet has the "
            f"{'paired' if paired else 'single-end'} runs; fetch the others into another folder"
        )
        reasons |= {reads.id: why for reads in usable if is_mostly_paired(reads) != paired}
    atac = {reads.sample for reads in found if reads.barcodes}
    mixed = {reads.sample for reads in found if reads.lanes and not reads.barcodes} & atac
    why = "only some runs of its sample are scATAC with a barcode read; name them apart"
    reasons = {reads.id: why for reads in usable if reads.sample in mixed} | reasons
    if RULES[pipeline].one_row:
        rows = Counter(reads.sample for reads in found for _ in range(len(reads.lanes) or 1))
        why = f"{pipeline} takes one row for each sample; merge its runs with -e ex or -e name"
        reasons = {reads.id: why for reads in usable if rows[reads.sample] > 1} | reasons
    kept = [reads for reads in usable if reads.id not in reasons]
    pairs = [(reads, pair) for reads in kept for pair in _file_pairs(reads, RULES[pipeline])]
    with_mates = {reads.sample for reads, (_, _, second) in pairs if second}
    return [(reads, _row(reads, pair, with_mates, folder)) for reads, pair in pairs], reasons


def is_mostly_paired(reads: ReadFiles) -> bool:
    return bool(reads.lanes[0][1]) and (reads.unpaired_share or 0) <= _MOST


def _file_pairs(reads: ReadFiles, rules: Rules) -> Iterator[_FilePair]:
    lanes, unpaired = reads.lanes, reads.unpaired_files
    if rules.layouts == "any":
        if reads.unpaired_share is not None and reads.unpaired_share < _STRAYS:
            unpaired = []
    elif is_mostly_paired(reads):
        unpaired = []
    elif unpaired:
        lanes = []
    stem = short_id(reads.id)
    for id, files in ((stem, lanes), (f"{stem}_unpaired", [(n, "") for n in unpaired])):
        for number, (first, second) in enumerate(files, 1):
            yield f"{id}_{number}" if len(files) > 1 else id, first, second


def _obstacle(reads: ReadFiles, pipeline: str, folder: Path) -> str:
    rules = RULES[pipeline]
    if NOT_IN_STEP.intersection(reads.flags):
        return "its mates do not pair up line by line"
    if Flag.SEVERAL_LIBRARIES in reads.flags:
        return "it holds several libraries, whose barcodes must not be mixed"
    if reads.further:
        return "further read files, so which are the mates cannot be told"
    if reads.barcodes and not rules.barcode_column:
        return f"{pipeline} has no place for scATAC's barcode read; --for cellranger has"
    if Flag.READ_MISSING in reads.flags and not rules.single_cell:
        return "it lacks a read; --include-technical fetches that"
    if rules.single_cell and (Flag.READ_MISSING in reads.flags or not reads.lanes[0][1]):
        return f"{pipeline} needs a barcode read and a cDNA read, and one of them is missing"
    if rules.single_cell and Flag.READS_UNCHECKED in reads.flags:
        return "NCBI could not be asked whether it lacks a barcode; fetch it again later"
    if not re.fullmatch(rules.names[0], reads.sample):
        return f"{pipeline} takes only names made of {rules.names[1]}"
    if rules.layouts == "paired" and not is_mostly_paired(reads):
        most = ", and most of these are unpaired" if reads.unpaired_files else ""
        return f"{pipeline} takes only paired reads{most}"
    names = [name for _, *files in _file_pairs(reads, rules) for name in files if name]
    if not all(name.endswith(_GZIPPED) for name in names):
        renamable = all(name.lower().endswith(".gz") for name in names)
        advice = "; merge -e ex gives them such names" if renamable else ""
        return f"{pipeline} takes only .fastq.gz and .fq.gz, in lower case{advice}"
    if re.search(r"\s", "".join([reads.id, reads.sample, *names])):
        return f"{pipeline} takes no space in the name of a sample or file"
    if not rules.spaces_in_folder and re.search(r"\s", str(folder)):
        return f"{pipeline} takes no space in a path; move or rename {folder}"
    return _platform_obstacle(reads, pipeline)


def _platform_obstacle(reads: ReadFiles, pipeline: str) -> str:
    rules, platforms = RULES[pipeline], _platforms(reads)
    if len(platforms) > 1:
        return f"one file holds reads of {' and '.join(platforms)}"
    platform = "".join(platforms)
    if platform in LONG_READS and not rules.long_reads:
        return f"long reads, which this sheet for {pipeline} does not describe"
    if rules.platforms and not platform:
        return (
            f"{pipeline} needs the platform, which the archive did not give; "
            "fill it in on a copy of the manifest, and name that with --manifest"
        )
    if rules.platforms and platform not in rules.platforms:
        return f"{pipeline} does not take the platform {platform}"
    if rules.platforms and platform == "OXFORD_NANOPORE" and reads.lanes[0][1]:
        return f"{pipeline} takes no mates from {platform}"
    return ""


def _platforms(reads: ReadFiles) -> list[str]:
    return sorted({platform_name(run.platform) for run in reads.runs} - {""})


def _row(reads: ReadFiles, pair: _FilePair, with_mates: set[str], folder: Path) -> Row:
    """Every pipeline's columns, with the values that assume least about the design."""
    id, first, second = pair
    # The pipelines join the rows of a sample, and refuse one that mixes layouts.
    sample = reads.sample + ("_single" if reads.sample in with_mates and not second else "")
    return {
        **dict.fromkeys(("sample", "sampleID", "patient", "group"), sample),
        **dict.fromkeys(("run", "run_accession", "lane"), id),
        **dict.fromkeys(("fastq_1", "short_reads_1", "forwardReads"), str(folder / first)),
        **dict.fromkeys(
            ("fastq_2", "short_reads_2", "reverseReads"), second and str(folder / second)
        ),
        **dict.fromkeys(
            ("instrument_platform", "short_reads_platform"), "".join(_platforms(reads))
        ),
        NAME_COLUMN: reads.sample,
        BARCODE: str(folder / reads.barcodes[0]) if reads.barcodes else "",
        "strandedness": "auto",
        "replicate": "1",
    }
