"""A project as a person wants to see it: its samples, and what tells them apart."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence

from msgspec import Struct

from adaptiseq_wf.model.samples import LOCAL, NAME_COLUMN, NamedSample

Row = Mapping[str, str]


class SampleSummary(Struct, frozen=True, kw_only=True):
    sample: str  # the user's name, or else the GSM, or else the archive's sample
    title: str = ""
    attributes: dict[str, str] = {}
    strategy: str = ""
    layout: str = ""
    runs: list[str] = []
    bytes: int = 0


class Overview(Struct, frozen=True, kw_only=True):
    titles: list[str]
    runs: int
    bytes: int
    shared: dict[str, str]  # the attributes that all samples have alike
    differing: list[str]  # the others, those that sort samples into groups first
    samples: list[SampleSummary]


def attributes_of(row: Row) -> dict[str, str]:
    """The filled cells after the fixed columns of metadata.tsv, which end with the size."""
    titles = list(row)
    later = titles[titles.index("bytes") + 1 :] if "bytes" in row else []
    return {title: row[title] for title in later if row[title] and title != NAME_COLUMN}


def differing(described: Iterable[Row]) -> list[str]:
    """Well-filled columns first, and among them those with few values, such as a treatment."""
    cells: defaultdict[str, Counter[str]] = defaultdict(Counter)
    total = 0
    for row in described:
        total += 1
        for column, value in row.items():
            cells[column][value] += 1
    for values in cells.values():
        values += Counter({"": total - values.total()})
    found = [column for column, values in cells.items() if len(values) > 1]
    return sorted(found, key=lambda c: (cells[c][""], len(cells[c]), c))


def overview(rows: Sequence[Row], named: Sequence[NamedSample] = ()) -> Overview:
    groups = defaultdict(list)
    for row in rows:
        ids = (NAME_COLUMN, "geo_samples", "sample", "secondary_sample", "experiment", "run")
        groups[next(filter(None, map(row.get, ids)))].append(row)
    by_name = {one.name: one for one in named}
    samples = [_summary(id, members, by_name.get(id)) for id, members in sorted(groups.items())]
    samples += (
        SampleSummary(
            sample=one.name,
            title=f"{LOCAL} reads",
            attributes=_joined_cells([one.cells_for([run]) for run in one.local]),
            layout=_joined("PAIRED" if len(run.files) > 1 else "SINGLE" for run in one.local),
            bytes=sum(run.size for run in one.local),
        )
        for one in named
        if one.local
    )
    columns = differing([sample.attributes for sample in samples])
    shared = {c: v for one in samples[:1] for c, v in one.attributes.items() if c not in columns}
    return Overview(
        titles=list(dict.fromkeys(filter(None, (row["study_title"] for row in rows)))),
        runs=len(rows),
        bytes=sum(sample.bytes for sample in samples),
        shared=shared,
        differing=columns,
        samples=samples,
    )


def _summary(id: str, rows: list[Row], named: NamedSample | None) -> SampleSummary:
    cells = [{"organism": row["organism"]} | attributes_of(row) for row in rows]
    own = [named.cells_for_id(r["run"], r.get("accession", "").split(";")) for r in rows if named]
    return SampleSummary(
        sample=id,
        title=_joined(row["sample_title"] for row in rows),
        attributes=_joined_cells(cells) | _joined_cells(own),
        strategy=_joined(row["library_strategy"] for row in rows),
        layout=_joined(row["layout"] for row in rows),
        runs=[row["run"] for row in rows],
        bytes=sum(int(row["bytes"] or 0) for row in rows),
    )


def _joined_cells(rows: Sequence[Row]) -> dict[str, str]:
    columns = dict.fromkeys(column for row in rows for column in row if row[column])
    return {column: _joined(row.get(column, "") for row in rows) for column in columns}


def _joined(values: Iterable[str]) -> str:
    return "; ".join(dict.fromkeys(filter(None, values)))
