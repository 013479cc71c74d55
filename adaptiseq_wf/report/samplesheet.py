"""Samplesheets: a row for each run or merge group, in the columns of the next pipeline."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from adaptiseq_wf.inputs.tables import table_text
from adaptiseq_wf.model.file_names import is_fastq
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Delivery

DEFAULT_COLUMNS = (
    "sample,fastq_1,fastq_2,fastq_unpaired,fastq_other,run_accession,experiment_accession,"
    "sample_accession,study_accession,geo_sample,instrument_platform,organism,sample_title"
)
PIPELINES = {
    "atacseq": "sample,fastq_1,fastq_2,replicate",
    "mag": "sample,run,group,short_reads_1,short_reads_2,short_reads_platform,long_reads",
    "methylseq": "sample,fastq_1,fastq_2,genome",
    "rnaseq": "sample,fastq_1,fastq_2,strandedness",
    "sarek": "patient,sample,lane,fastq_1,fastq_2",
    "taxprofiler": "sample,run_accession,instrument_platform,fastq_1,fastq_2,fasta",
    "viralrecon": "sample,fastq_1,fastq_2",
}
_GZIPPED = (".fastq.gz", ".fq.gz")  # the pipelines' schemas take no other letter case
_LONG_READS = ("OXFORD_NANOPORE", "PACBIO_SMRT")


class ReadFiles(Struct, frozen=True):
    """The FASTQ files of a run or a merge group."""

    id: str
    sample: str
    runs: tuple[Run, ...]
    first: str
    second: str  # "" for single-end reads
    unpaired: str
    index: list[str]
    other: list[str]  # R3 and beyond, or files whose role is unknown


def samplesheet_text(
    runs: Sequence[Run],
    deliveries: Mapping[str, Delivery] | None,
    folder: Path,
    pipeline: str | None = None,
) -> str:
    """Describe what was delivered to `folder` or, if `deliveries` is None, what is expected."""
    usable = [reads for reads in all_reads(runs, deliveries) if not _obstacle(reads, pipeline)]
    rows = [_row(reads, folder.absolute()) for reads in usable]
    if pipeline:
        rows = _for_nf_core(rows)
    columns = (PIPELINES[pipeline] if pipeline else DEFAULT_COLUMNS).split(",")
    return table_text(columns, rows, ",")


def pipeline_of(sheet: str) -> str | None:
    """The pipeline whose columns a sheet of ours has."""
    header = sheet.partition("\n")[0]
    return next((name for name, columns in PIPELINES.items() if columns == header), None)


def left_out(
    runs: Sequence[Run], deliveries: Mapping[str, Delivery] | None, pipeline: str | None = None
) -> dict[str, str]:
    """The runs that get no row, each with the reason."""
    reasons = {run.accession: "not delivered" for run in runs}
    for reads in all_reads(runs, deliveries):
        reasons.update((run.accession, _obstacle(reads, pipeline)) for run in reads.runs)
    return {accession: reason for accession, reason in reasons.items() if reason}


def all_reads(runs: Sequence[Run], deliveries: Mapping[str, Delivery] | None) -> list[ReadFiles]:
    """Each run's reads once: in the largest merge group that holds them, or else by themselves."""
    waiting = {run.accession: run for run in runs}
    found = []
    groups = [delivery for delivery in (deliveries or {}).values() if delivery.parts]
    for group in sorted(groups, key=lambda group: (-len(group.parts), group.id)):
        if all(part in waiting for part in group.parts):
            parts = tuple(waiting.pop(part) for part in group.parts)
            found.append(_reads(group.id, group.id, parts, {f.name: f.role for f in group.files}))
    for accession, run in waiting.items():
        if deliveries is None:
            roles = expected_files(run)
        elif accession in deliveries:
            roles = {file.name: file.role for file in deliveries[accession].files}
        else:
            continue
        found.append(_reads(accession, run.experiment or accession, (run,), roles))
    return sorted(found, key=lambda reads: (reads.sample, reads.id))


def expected_files(run: Run) -> dict[str, str]:
    """Roles by file name. Until a run is converted, its label is all there is to go by."""
    if not run.convert:
        return {file.name: file.role for file in run.files}
    if run.layout == "PAIRED":
        return {f"{run.accession}_{mate}.{run.convert}": f"R{mate}" for mate in (1, 2)}
    return {f"{run.accession}.{run.convert}": "single"}


def _reads(id: str, sample: str, runs: tuple[Run, ...], roles: Mapping[str, str]) -> ReadFiles:
    # Of two files in one role, neither can be taken for the mate.
    counts = Counter(roles.values())
    names = {role: name for name, role in roles.items() if counts[role] == 1}
    reads = [names[role] for role in ("R1", "R2") if role in names]
    lone = names.get("single") or names.get("unpaired", "")
    first, second, unpaired = (*reads, lone) if len(reads) == 2 else ([*reads, lone][0], "", "")
    rest = sorted(n for n in roles if is_fastq(n) and n not in (first, second, unpaired))
    index = [name for name in rest if roles[name] == "index"]
    other = [name for name in rest if roles[name] != "index"]
    return ReadFiles(id, sample, runs, first, second, unpaired, index, other)


def _obstacle(reads: ReadFiles, pipeline: str | None) -> str:
    """Why these reads can have no row, if they cannot."""
    if not (reads.first or reads.other):
        return "no FASTQ files"
    if not pipeline:
        return ""
    if reads.other:
        return "further read files, so which are the mates cannot be told"
    if not reads.first.endswith(_GZIPPED):
        return f"{pipeline} takes only .fastq.gz and .fq.gz, in lower case"
    if pipeline == "sarek" and not reads.second:
        return "sarek takes only paired reads"
    if pipeline in ("mag", "viralrecon") and reads.runs[0].platform in _LONG_READS:
        return f"long reads, which this sheet for {pipeline} does not describe"
    return ""


def _row(reads: ReadFiles, folder: Path) -> dict[str, str]:
    def paths(*names: str) -> str:
        return ";".join(str(folder / name) for name in names if name)

    def joined(values: Iterable[str]) -> str:
        return ";".join(dict.fromkeys(filter(None, values)))

    runs = reads.runs
    return {
        "id": reads.id,
        "sample": reads.sample,
        "fastq_1": paths(reads.first),
        "fastq_2": paths(reads.second),
        "fastq_unpaired": paths(reads.unpaired),
        "fastq_other": paths(*reads.other, *reads.index),
        "run_accession": joined(run.accession for run in runs),
        "experiment_accession": joined(run.experiment for run in runs),
        "sample_accession": joined(run.sample for run in runs),
        "study_accession": joined(run.study for run in runs),
        "geo_sample": joined(name for run in runs for name in run.geo_samples),
        "instrument_platform": joined(run.platform for run in runs),
        "organism": joined(run.organism for run in runs),
        "sample_title": joined(run.sample_title for run in runs),
    }


def _for_nf_core(rows: list[dict[str, str]]) -> list[dict[str, str]]:
    """Add the pipelines' own columns, with the values that assume least about the design."""
    paired = {row["sample"] for row in rows if row["fastq_2"]}
    for row in rows:
        # The pipelines join the rows of a sample, and refuse one that mixes layouts.
        if row["sample"] in paired and not row["fastq_2"]:
            row["sample"] += "_single"
        platform = row["instrument_platform"].partition(";")[0]
        row.update(
            run=row["id"],
            run_accession=row["id"],
            lane=row["id"],
            patient=row["sample"],
            group=row["sample"],
            instrument_platform=platform,
            short_reads_1=row["fastq_1"],
            short_reads_2=row["fastq_2"],
            short_reads_platform=platform,
            strandedness="auto",
            replicate="1",
        )
    return rows
