"""What the channels `reads`, `unpaired` and `other` get of a run or a merge group."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from msgspec import Struct

from adaptiseq_wf.inputs.tables import column_name
from adaptiseq_wf.integrations.nextflow.meta_columns import NO_COLUMNS, MetaColumns
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Delivery
from adaptiseq_wf.model.samples import NamedSample, short_id
from adaptiseq_wf.report.nf_core import is_mostly_paired
from adaptiseq_wf.report.read_files import ReadFiles, all_reads

Meta = dict[str, Any]


class Item(Struct, frozen=True):
    meta: Meta
    reads: list[str]
    unpaired: list[str]
    other: list[str]


def items_of(
    runs: Sequence[Run],
    delivered: Mapping[str, Delivery],
    samples: Mapping[str, NamedSample] = {},
    path_of: Callable[[str], str] = str,
    columns: MetaColumns = NO_COLUMNS,
) -> list[Item]:
    """`samples` are by name."""
    return [
        _item(one, delivered[one.id], path_of, samples.get(one.sample), columns)
        for one in all_reads(runs, delivered)
        if one.id in delivered
    ]


def _item(
    reads: ReadFiles,
    delivery: Delivery,
    path_of: Callable[[str], str],
    sample: NamedSample | None,
    columns: MetaColumns,
) -> Item:
    # Among further read files, the first two need not be the mates.
    lanes = [] if reads.further else reads.lanes
    mates, unpaired = [name for lane in lanes for name in lane if name], reads.unpaired_files
    if has_barcodes := bool(lanes) and len(reads.barcodes) == len(lanes):
        triples = zip(lanes, reads.barcodes, strict=True)
        mates = [name for lane, barcode in triples for name in (*lane, barcode) if name]
    elif lanes and not is_mostly_paired(reads) and unpaired:  # as in ancient DNA
        lanes, mates, unpaired = [(unpaired[0], "")], unpaired, []
    unpaired = unpaired if mates else []
    other = sorted(file.name for file in delivery.files if file.name not in mates + unpaired)
    meta = meta_of(reads.id, reads.runs, sample, columns)
    meta |= {"single_end": bool(lanes) and not lanes[0][1]}
    meta |= {"has_barcode": True} if has_barcodes else {}
    paths = (list(map(path_of, names)) for names in (mates, unpaired, other))
    return Item(meta, *paths)


def meta_of(
    id: str, runs: Sequence[Run], sample: NamedSample | None, columns: MetaColumns = NO_COLUMNS
) -> Meta:
    """Nextflow hashes it, so it holds nothing that depends on the other samples of the request.

    Only the files can show `single_end`.
    """

    def joined(values: Iterable[str]) -> str:
        return ";".join(sorted({*values} - {""}))

    asked = (one for run in runs for one in run.asked if not sample or one in sample.accessions)
    meta: Meta = {"id": sample.name if sample else id, "single_end": False}
    for level in ("experiment", "sample", "study"):
        meta[level] = joined(getattr(run, level) for run in runs)
    meta["run"] = joined(short_id(run.accession) for run in runs)
    meta["geo_sample"] = joined(name for run in runs for name in run.geo_samples)
    meta["accession"] = joined(asked)
    own = sample.cells_for(runs) if sample else {}
    cells = {column_name(title): value for title, value in own.items()}
    # What the user's sheet says counts before what the archive does.
    cells |= {key: value for key, value in columns.of(runs).items() if not cells.get(key)}
    for key, value in cells.items():
        meta[f"{key}_attribute" if key in meta else key] = value
    return meta
