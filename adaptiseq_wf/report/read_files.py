"""Which FASTQ files a run or a merge group has, and which of them go together."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from msgspec import Struct

from adaptiseq_wf.model.file_names import (
    holds_reads,
    is_fastq,
    is_index_read,
    is_index_run,
    lanes_of,
)
from adaptiseq_wf.model.flags import NO_PAIR, NOT_IN_STEP, Flag
from adaptiseq_wf.model.manifest import File, Run
from adaptiseq_wf.model.results import DeliveredFile, Delivery
from adaptiseq_wf.model.samples import is_local, local_deliveries


class ReadFiles(Struct, frozen=True, gc=False):
    """The FASTQ files of a run or a merge group."""

    id: str
    sample: str
    runs: tuple[Run, ...]
    lanes: list[tuple[str, str]]  # each file with its mate, which is "" for single-end reads
    unpaired_files: list[str]  # beside mates
    further: list[str]  # R3 and beyond, or files whose role is unknown
    index: list[str]
    barcodes: list[str]  # scATAC's, one for each lane
    unpaired_share: float | None  # of the bytes; None while a size is unknown
    flags: tuple[str, ...]
    is_index_run: bool

    def joined(self, values_of: Callable[[Run], Iterable[str]]) -> str:
        """What the archives say of its runs, as one cell."""
        values = (v for run in self.runs if not is_local(run.accession) for v in values_of(run))
        return ";".join(dict.fromkeys(filter(None, values)))


def all_reads(runs: Sequence[Run], deliveries: Mapping[str, Delivery] | None) -> list[ReadFiles]:
    """Each run's reads once: in the last of the `deliveries` that merges them, or by themselves."""
    return list(LazyReads(runs, deliveries))


class LazyReads:
    """What `all_reads` gives, worked out anew at each pass, so that it takes no memory."""

    def __init__(self, runs: Sequence[Run], deliveries: Mapping[str, Delivery] | None) -> None:
        self._deliveries, self._local = deliveries, local_deliveries(runs)
        waiting = {run.accession: run for run in runs}
        found: list[ReadFiles | Run] = []
        groups = [delivery for delivery in (deliveries or {}).values() if delivery.parts]
        for group in reversed(groups):
            if all(part in waiting for part in group.parts):
                parts = tuple(waiting.pop(part) for part in group.parts)
                names = {run.name for run in parts}
                sample = (len(names) == 1 and names.pop()) or group.id
                found.append(_reads(group.id, sample, parts, group.files, group.flags))
        found += waiting.values()
        found.sort(key=lambda one: one.accession if isinstance(one, Run) else one.id)
        found.sort(key=lambda one: one.label if isinstance(one, Run) else one.sample)
        self._found = found

    def __iter__(self) -> Iterator[ReadFiles]:
        return filter(None, (self._of(one) if isinstance(one, Run) else one for one in self._found))

    def _of(self, run: Run) -> ReadFiles | None:
        id, sample = run.accession, run.label
        if id in self._local:
            is_there = all(Path(file.name).exists() for file in run.files)
            return _reads(id, sample, (run,), self._local[id].files, ()) if is_there else None
        if self._deliveries is None:
            flags = run.flags + (Flag.FIRST_READS,) * bool(run.first_reads)
            return _reads(id, sample, (run,), expected_files(run), flags)
        delivery = self._deliveries.get(id)
        return _reads(id, sample, (run,), delivery.files, delivery.flags) if delivery else None


def expected_files(run: Run) -> Sequence[File]:
    """Until a run is converted, its label is all there is to go by."""
    if not run.convert:
        return run.files
    if run.layout == "PAIRED" or run.is_from_bam:
        return [File(f"{run.accession}_{mate}.{run.convert}", f"R{mate}", "") for mate in (1, 2)]
    return [File(f"{run.accession}.{run.convert}", "single", "")]


def are_out_of_step(files: Sequence[File | DeliveredFile], flags: Sequence[str]) -> bool:
    """Whether the mates do not pair up. Beside an index, the index may be the short file."""
    only_mates = all(holds_reads(file.role) for file in files)
    return not (NOT_IN_STEP if only_mates else NO_PAIR).isdisjoint(flags)


def _reads(
    id: str,
    sample: str,
    runs: tuple[Run, ...],
    files: Sequence[File | DeliveredFile],
    flags: tuple[str, ...],
) -> ReadFiles:
    roles = {file.name: file.role for file in sorted(files, key=lambda file: file.name)}
    lone = [name for name, role in roles.items() if role in ("single", "unpaired")]
    lanes = []
    for lane in lanes_of(roles) or ():
        if mates := [lane[role] for role in ("R1", "R2") if role in lane]:
            lanes.append((mates[0], "".join(mates[1:])))
    if are_out_of_step(files, flags):
        lanes = []  # The files then count as further ones, which get no paired row.
    if not any(role.startswith("R") for role in roles.values()):
        lanes = [(name, "") for name in lone]
    unpaired = lone if lanes and lanes[0][1] else []
    barcodes = [name for name, role in roles.items() if role == "barcode"]
    placed = {*unpaired, *barcodes, *(name for lane in lanes for name in lane)}
    further = [
        name
        for name, role in roles.items()
        if name not in placed and (holds_reads(role) or (role == "other" and is_fastq(name)))
    ]
    index = sorted(file.name for file in files if is_index_read(file))
    sizes = {file.name: file.size for file in files if file.name in placed - {*barcodes}}
    known = sizes and all(sizes.values())
    share = sum(sizes[name] for name in unpaired) / sum(sizes.values()) if known else None
    return ReadFiles(
        id,
        sample,
        runs,
        lanes,
        unpaired,
        further,
        index,
        barcodes,
        share,
        flags,
        is_index_run(files),
    )
