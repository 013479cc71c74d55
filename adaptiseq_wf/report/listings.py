"""The report's two tables. Their rows are made one at a time, as the page is written."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from itertools import islice

from msgspec import Struct

from adaptiseq_wf.model.errors import redact
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.samples import is_local, short_id
from adaptiseq_wf.report.quantities import count_text, size_text
from adaptiseq_wf.report.study import STATES, TRAITS, Study, StudySample

# A number comes with its text. The last cell of a row is further text to search.
Row = list[str | tuple[int, str]]


class Listing(Struct, frozen=True):
    title: str
    columns: list[str]
    states: dict[str, int]
    rows: Iterator[Row]

    def json(self) -> Iterator[str]:
        """The rows with commas between, in pieces. No text can end the script that holds them."""
        comma = ""
        while some := list(islice(self.rows, 200)):
            yield comma + json.dumps(some, separators=(",", ":"))[1:-1].replace("<", "\\u003c")
            comma = ","


def sample_listing(study: Study, traits: Collection[str]) -> Listing:
    """Samples that need a look come first. Only the given `traits` get a column."""

    def row(one: StudySample) -> Row:
        size = sum((study.delivered.get(run.accession) or run).size for run in one.runs)
        titles = dict.fromkeys(run.sample_title for run in one.runs if run.sample_title)
        ids = (id for r in one.runs for id in (short_id(r.accession), r.experiment, r.sample))
        return [
            one.name,
            one.state,
            (one.reads, count_text(one.reads) if one.reads else ""),
            f"outlier: {one.outlier}" if one.outlier else one.uncounted,
            (len(one.runs), f"{len(one.runs):,}"),
            *one.cells,
            *(value for title, value in zip(TRAITS, one.traits, strict=True) if title in traits),
            "; ".join(titles),
            (size, size_text(size) if size else ""),
            " ".join(ids),
        ]

    columns = ["Sample", "State", "Reads", "Remark", "Runs", *study.columns]
    columns += [*(title for title in TRAITS if title in traits), "Title", "Size"]
    samples = sorted(
        study.samples, key=lambda s: (s.state != "failed", not s.outlier, STATES.index(s.state))
    )
    return Listing("Samples", columns, _counts(one.state for one in samples), map(row, samples))


def run_listing(study: Study, released: Collection[str]) -> Listing:
    """A row for each run, merge group and unresolved accession; those that need a look first."""

    def row(id: str) -> Row:
        run, delivery = study.runs.get(id) or Run(accession=id, files=()), study.delivered.get(id)
        files = delivery.files if delivery else run.files
        size = sum(file.size for file in files)
        parts = delivery.parts if delivery else ()
        gone = ["released after use"] * (id in released)
        detail = "; ".join((delivery.check, *delivery.flags, *gone)) if delivery else ""
        unseen = (run.experiment, run.sample, run.study, *run.geo_samples, *run.asked, *parts)
        cells = study.cells_of(id) if study.columns else {}
        return [
            id,
            study.state(id),
            study.sample_of(run) if id in study.runs else id * (id in study.named),
            *(cells.get(column, "") for column in study.columns),
            "merged" if parts else run.source.upper(),
            " ".join(file.role for file in files),
            (size, size_text(size) if size else ""),
            redact(study.failed[id].detail) if id in study.failed else detail,
            " ".join((*unseen, run.organism, run.sample_title, *(file.name for file in files))),
        ]

    ids = sorted(id for id in {*study.runs, *study.delivered, *study.failed} if not is_local(id))
    ids.sort(key=lambda id: STATES.index(study.state(id)))
    columns = ["Run", "State", "Sample", *study.columns]
    columns += ["Source", "Files", "Size", "Check made, or reason"]
    return Listing("Runs", columns, _counts(map(study.state, ids)), map(row, ids))


def _counts(states: Iterable[str]) -> dict[str, int]:
    counts = Counter(states)
    return {state: counts[state] for state in reversed(STATES) if counts[state]}
