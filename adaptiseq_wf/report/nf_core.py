"""The rows that meet a pipeline's rules, and why some reads can have none."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from adaptiseq_wf.model.flags import NOT_IN_STEP, Flag
from adaptiseq_wf.model.platforms import LONG_READS, platform_name
from adaptiseq_wf.model.samples import short_id
from adaptiseq_wf.report.read_files import ReadFiles
from adaptiseq_wf.report.sheet_schema import ADD_COLUMN
from adaptiseq_wf.report.target import Target

# Shares of a run's bytes that are unpaired. Below the first, they are the few reads that lost
# their mate in trimming, too few to be a sample. Above the second, they outnumber the pairs.
_STRAYS, _MOST = 1 / 10, 1 / 3

Row = dict[str, str]


class _Files(Struct, frozen=True):
    id: str  # of the row
    first: str
    second: str = ""
    barcode: str = ""


class _Draft(Struct):
    reads: list[ReadFiles]  # short reads may share their row with long ones
    ours: Row
    own: Row  # the user's cells

    def cells(self, target: Target) -> Row:
        return target.defaults | {t: cell for t, cell in self.ours.items() if cell} | self.own


class Rows(Struct, frozen=True):
    rows: list[tuple[ReadFiles, Row]]
    reasons: dict[str, str]  # by ID, for each run or group that can have no row
    refuses_own_cells: bool


def rows_for(
    target: Target, found: Sequence[ReadFiles], folder: Path, own: Callable[[ReadFiles], Row]
) -> Rows:
    """`own` gives the user's cells for some reads, under the titles that the sheet will have."""
    reasons = {r.id: why for r in found if (why := _obstacle(r, target, folder, own(r)))}
    reasons = _obstacles_among(found, target, reasons) | reasons
    refuses_own_cells = False
    while True:  # Without the refused reads, their sample's other rows may change.
        drafts = _drafts([r for r in found if r.id not in reasons], target, folder, own)
        faults: dict[str, str] = {}
        for draft in drafts:
            if refused := list(target.schema.faults(draft.cells(target))):
                refuses_own_cells |= any(fault.column in draft.own for fault in refused)
                why = ". It ".join(dict.fromkeys(fault.text for fault in refused))
                faults |= {reads.id: f"{target} {why}" for reads in draft.reads}
        if not (faults := faults or _repeats(drafts, target)):
            rows = [(draft.reads[0], draft.cells(target)) for draft in drafts]
            return Rows(rows, reasons, refuses_own_cells)
        reasons |= faults


def is_mostly_paired(reads: ReadFiles) -> bool:
    return bool(reads.lanes[0][1]) and (reads.unpaired_share or 0) <= _MOST


def _is_long(reads: ReadFiles, target: Target) -> bool:
    """Whether the reads belong in a column for long reads."""
    platform = "".join(_platforms(reads))
    return bool(target.long) and (platform in LONG_READS or not (platform or target.first))


def _files(reads: ReadFiles, target: Target) -> Iterator[_Files]:
    lanes, unpaired = reads.lanes, reads.unpaired_files
    if target.layouts == "any":
        if reads.unpaired_share is not None and reads.unpaired_share < _STRAYS:
            unpaired = []
    elif is_mostly_paired(reads):
        unpaired = []
    elif unpaired:
        lanes = []
    stem, barcodes = short_id(reads.id), iter(reads.barcodes)
    for id, files in ((stem, lanes), (f"{stem}_unpaired", [(n, "") for n in unpaired])):
        for number, (first, second) in enumerate(files, 1):
            row_id = f"{id}_{number}" if len(files) > 1 else id
            yield _Files(row_id, first, second, next(barcodes, ""))


def _obstacle(reads: ReadFiles, target: Target, folder: Path, own: Row) -> str:
    if NOT_IN_STEP.intersection(reads.flags):
        return "its mates do not pair up line by line"
    if Flag.INTERLEAVED in reads.flags:
        return "its one file holds both mates, which would pass for single-end reads; split it"
    if Flag.COLOUR_SPACE in reads.flags:
        return "its reads are in colour space, not in bases"
    if Flag.SEVERAL_LIBRARIES in reads.flags:
        return "it holds several libraries, whose barcodes must not be mixed"
    if reads.further:
        return "further read files, so which are the mates cannot be told"
    if reads.barcodes and not target.barcode:
        return f"{target} has no place for scATAC's barcode read; --for cellranger has"
    if Flag.READ_MISSING in reads.flags and not target.single_cell:
        return "it lacks a read; --include-technical fetches that"
    if target.single_cell and (Flag.READ_MISSING in reads.flags or not reads.lanes[0][1]):
        return f"{target} needs a barcode read and a cDNA read, and one of them is missing"
    if target.single_cell and Flag.READS_UNCHECKED in reads.flags:
        return "NCBI could not be asked whether it lacks a barcode; fetch it again later"
    if _is_long(reads, target):
        if reads.lanes[0][1]:
            return f"{target} takes no mates among long reads"
    elif not target.first:
        return f"{target} takes only long reads"
    elif target.layouts == "paired" and not is_mostly_paired(reads):
        most = ", and most of these are unpaired" if reads.unpaired_files else ""
        return f"{target} takes only paired reads{most}"
    elif reads.lanes[0][1] and not target.second:
        return f"{target} has no column for a second mate"
    return _path_obstacle(reads, target, folder) or _platform_obstacle(reads, target, own)


def _path_obstacle(reads: ReadFiles, target: Target, folder: Path) -> str:
    accepts = target.schema.accepts
    for files in _files(reads, target):
        for column, path in _paths(reads, files, target, folder).items():
            if accepts(column, path):
                continue
            name = Path(path).name
            if accepts(column, re.sub(r"\s", "_", path)):
                if re.search(r"\s", name):
                    return f"{target} takes no space in the name of a file"
                return f"{target} takes no space in a path; move or rename {Path(path).parent}"
            if name.endswith((".fastq.gz", ".fq.gz")) or not accepts(column, "/a/b.fastq.gz"):
                return f"{target} {target.schema.refusal(column, path)}"
            advice = "; merge -e ex gives them such names" * name.lower().endswith(".gz")
            return f"{target} takes only .fastq.gz and .fq.gz, in lower case{advice}"
    return ""


def _platform_obstacle(reads: ReadFiles, target: Target, own: Row) -> str:
    platforms = _platforms(reads)
    if len(platforms) > 1:
        return f"one file holds reads of {' and '.join(platforms)}"
    platform, column = "".join(platforms), _platform_column(reads, target)
    if platform in LONG_READS and not (target.long_reads or target.long):
        return f"long reads, which this sheet for {target} does not describe"
    if not (column and target.schema.choices(column)):
        return ""
    if platform == "OXFORD_NANOPORE" and reads.lanes[0][1]:
        return f"{target} takes no mates from {platform}"
    if column in own or target.spelling(column, platform):
        return ""
    if not platform:
        if column in target.defaults or column not in target.header:
            return ""
        return (
            f"{target} needs the platform, which the archive did not give; "
            "fill it in on a copy of the manifest, and name that with --manifest"
        )
    why = f"{target} does not take the platform {platform}"
    choices = ", ".join(target.schema.choices(column))
    return f"{why}. Its column {column} takes {choices}; if one of these is right, {ADD_COLUMN}"


def _obstacles_among(
    found: Sequence[ReadFiles], target: Target, refused: dict[str, str]
) -> dict[str, str]:
    """What stands in the way of reads only because of the other reads."""
    usable, reasons = [reads for reads in found if reads.id not in refused], {}
    if target.layouts == "one a sheet":
        short = [reads for reads in usable if not _is_long(reads, target)]
        counts = Counter(map(is_mostly_paired, short))
        paired = counts[True] >= counts[False]
        why = (
            f"{target} takes one layout at a time, and this sheet has the "
            f"{'paired' if paired else 'single-end'} runs; fetch the others into another folder"
        )
        reasons = {reads.id: why for reads in short if is_mostly_paired(reads) != paired}
    atac = {reads.sample for reads in found if reads.barcodes}
    mixed = {reads.sample for reads in found if reads.lanes and not reads.barcodes} & atac
    why = "only some runs of its sample are scATAC with a barcode read; name them apart"
    reasons = {reads.id: why for reads in usable if reads.sample in mixed} | reasons
    if target.one_row:
        rows = Counter(
            (r.sample, _is_long(r, target)) for r in found for _ in range(len(r.lanes) or 1)
        )
        several = {sample for (sample, _), count in rows.items() if count > 1}
        why = f"{target} takes one row for each sample; merge its runs with -e ex or -e name"
        reasons = {reads.id: why for reads in usable if reads.sample in several} | reasons
    return reasons


def _repeats(drafts: Sequence[_Draft], target: Target) -> dict[str, str]:
    reasons: dict[str, str] = {}
    for columns in target.schema.unique_columns():
        keys = [tuple(map(draft.cells(target).get, columns)) for draft in drafts]
        counts = Counter(filter(any, keys))
        why = (
            f"{target} takes no two rows with the same {' and '.join(columns)}; "
            "tell them apart on your sheet, or merge them with -e name"
        )
        for draft, key in zip(drafts, keys, strict=True):
            reasons |= {reads.id: why for reads in draft.reads if counts[key] > 1}
    return reasons


def _platforms(reads: ReadFiles) -> list[str]:
    return sorted({platform_name(run.platform) for run in reads.runs} - {""})


def _platform_column(reads: ReadFiles, target: Target) -> str:
    """An optional column of free text, such as a read group's platform, is left to the user."""
    is_beside_short = _is_long(reads, target) and target.first
    column = target.long_platform if is_beside_short else target.platform or target.long_platform
    return column if column and (column in target.header or target.schema.choices(column)) else ""


def _paths(reads: ReadFiles, files: _Files, target: Target, folder: Path) -> Row:
    first = target.long if _is_long(reads, target) else target.first
    names = ((first, files.first), (target.second, files.second), (target.barcode, files.barcode))
    return {column: str(folder / name) for column, name in names if name}


def _drafts(
    found: Sequence[ReadFiles], target: Target, folder: Path, own: Callable[[ReadFiles], Row]
) -> list[_Draft]:
    pairs = [(reads, files) for reads in found for files in _files(reads, target)]
    with_mates = {reads.sample for reads, files in pairs if files.second}
    numbered = [title for title in target.row_ids if not target.schema.accepts(title, "SRR1")]
    drafts, numbers = [], Counter[str]()
    for reads, files in pairs:
        # The pipelines join the rows of a sample, and refuse one that mixes layouts.
        is_apart = reads.sample in with_mates and not (files.second or _is_long(reads, target))
        sample = reads.sample + "_single" * is_apart
        numbers[sample] += 1
        ours = dict.fromkeys((target.sample, *target.groups), sample)
        ours |= dict.fromkeys(target.row_ids, files.id)
        ours |= dict.fromkeys(numbered, str(numbers[sample]))
        if column := _platform_column(reads, target):
            ours[column] = target.spelling(column, "".join(_platforms(reads)))
        drafts.append(_Draft([reads], ours | _paths(reads, files, target, folder), own(reads)))
    return _with_hybrid_rows(drafts, target) if target.long and target.first else drafts


def _with_hybrid_rows(drafts: list[_Draft], target: Target) -> list[_Draft]:
    """Long reads move into a row of their sample's short reads, as hybrid assembly needs."""
    free = defaultdict(list)
    for draft in drafts:
        if target.long not in draft.ours:
            free[draft.reads[0].sample].append(draft)
    kept = []
    for draft in drafts:
        is_long = _is_long(draft.reads[0], target)
        rows = free[draft.reads[0].sample] if is_long else []
        if short := next((one for one in rows if _agree(one.own, draft.own, target)), None):
            rows.remove(short)
            short.reads += draft.reads
            short.ours, short.own = draft.ours | short.ours, draft.own | short.own
        else:
            kept.append(draft)
    return kept


def _agree(one: Row, other: Row, target: Target) -> bool:
    return all(one[t] == other[t] for t in target.schema.columns if t in one and t in other)
