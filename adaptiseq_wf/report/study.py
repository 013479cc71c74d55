"""The runs and samples of a report, each with its state. A merge group is no sample of its own."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain
from sys import intern

from msgspec import Struct

from adaptiseq_wf.inputs.tables import column_name
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.platforms import LONG_READS, platform_name
from adaptiseq_wf.model.results import Result
from adaptiseq_wf.model.samples import NAME_COLUMN, NamedSample, is_local
from adaptiseq_wf.report.findings import unconverted
from adaptiseq_wf.report.overview import attributes_of, differing

STATES = ("failed", "waiting", "unconverted", "flagged", "delivered")  # the worst first
# What samples that are to be compared should have alike, and its column in metadata.tsv.
TRAITS = {
    "Layout": "layout",
    "Platform": "platform",
    "Instrument": "instrument_model",
    "Library": "library_strategy",
    "Selection": "library_selection",
    "Organism": "organism",
    "Study": "study",
}
_MOST_ATTRIBUTES = 8
_DIGITS = re.compile(r"\d+")

Cells = dict[str, str]


class StudySample(Struct, kw_only=True, gc=False):
    name: str  # the user's, or else the GSM, or else the archive's sample
    runs: tuple[Run, ...]
    state: str
    reads: int  # by the archive's count; 0 if `uncounted` gives a reason
    uncounted: str
    lacking: int  # runs that are not delivered
    kind: str  # Only samples of one kind are compared.
    traits: tuple[str, ...]  # in the order of TRAITS
    cells: tuple[str, ...]  # in the order of `Study.columns`
    outlier: str = ""  # "few reads" or "many reads"


def natural(name: str) -> str:
    """A key for sorting that puts wt_2 before wt_10."""
    return _DIGITS.sub(lambda digits: digits[0].zfill(10), name)


class Study:
    def __init__(
        self, result: Result, named: Sequence[NamedSample], attributes: Callable[[str], Cells]
    ) -> None:
        self.runs = {run.accession: run for run in result.runs if not is_local(run.accession)}
        self.delivered = {delivery.id: delivery for delivery in result.delivered}
        self.failed = {failure.id: failure for failure in result.failed}
        self.rows = {row["run"]: row for row in result.metadata}
        self.named = {one.name: one for one in named}
        self._unconverted = unconverted(result.runs, result.delivered)
        self._attributes = attributes
        self._shared: dict[tuple[str, ...], tuple[str, ...]] = {}
        local = (self._own_cells(one.name, run) for one in named for run in one.local)
        self.columns = differing(chain(map(self.cells_of, self.rows), local))[:_MOST_ATTRIBUTES]
        members = self._members()
        self.samples = [
            self._sample(name, members.pop(name)) for name in sorted(members, key=natural)
        ]

    def state(self, id: str) -> str:
        """The state of a run, a merge group or an accession that did not resolve."""
        if id in self.failed:
            return "failed"
        if id not in self.delivered:
            return "delivered" if is_local(id) else "waiting"
        if id in self._unconverted:
            return "unconverted"
        return "flagged" if self.delivered[id].flags else "delivered"

    def cells_of(self, id: str) -> Cells:
        """A run's attributes, and its cells in the user's sheet."""
        if id not in self.rows:
            return {}
        run = self.runs.get(id)
        own = self._own_cells(run.name, run) if run else {}
        return attributes_of(self.rows[id]) | self._attributes(id) | own

    def _own_cells(self, name: str, run: Run) -> Cells:
        cells = self.named[name].cells_for([run]) if name in self.named else {}
        return {column_name(title): value for title, value in cells.items() if value}

    def sample_of(self, run: Run) -> str:
        row = self.rows.get(run.accession, {})
        ids = (run.name, ";".join(run.geo_samples), run.sample, row.get("secondary_sample"))
        return next(filter(None, ids), run.label)

    def _members(self) -> dict[str, list[Run]]:
        members = defaultdict(list)
        for run in (*self.runs.values(), *self._runs_without_files()):
            members[self.sample_of(run)].append(run)
        for name, one in self.named.items():
            if one.local or not self.failed.keys().isdisjoint(one.accessions):
                members[name] += one.local
        return members

    def _runs_without_files(self) -> Iterator[Run]:
        for id in sorted((self.failed.keys() & self.rows.keys()) - self.runs.keys()):
            row = self.rows[id]
            yield Run(
                accession=id,
                files=(),
                name=row.get(NAME_COLUMN, ""),
                geo_samples=tuple(filter(None, row.get("geo_samples", "").split(";"))),
                experiment=row.get("experiment", ""),
                sample=row.get("sample", ""),
                sample_title=row.get("sample_title", ""),
            )

    def _sample(self, name: str, runs: list[Run]) -> StudySample:
        ids = [run.accession for run in runs]
        asked = self.named[name].accessions if name in self.named else {}
        unresolved = any(id in self.failed and id not in ids for id in asked)
        states = [*map(self.state, ids)]
        groups = (name, *(id for run in runs for id in (run.experiment, run.sample)))
        has_failed = unresolved or any(id in self.failed for id in groups)
        counts = [*map(self._reads, runs)]
        uncounted = ""
        if any(map(is_local, ids)):
            uncounted = "local reads are not counted"
        elif unresolved:
            uncounted = "an accession failed"
        elif any(Flag.SAMPLE_CUT in run.flags for run in runs):
            uncounted = "--first-runs left out runs"
        elif not all(counts):
            uncounted = "the archive gives no count"
        traits = dict(zip(TRAITS, self._traits(runs), strict=True))
        is_long = any(platform in traits["Platform"] for platform in LONG_READS)
        return StudySample(
            name=name,
            runs=tuple(runs),
            state="failed" if has_failed else min(states, key=STATES.index),
            reads=0 if uncounted else sum(counts),
            uncounted=uncounted,
            lacking=sum(state in ("failed", "waiting") for state in states),
            kind=intern(", ".join(filter(None, (traits["Library"], "long reads" * is_long)))),
            traits=self._once(tuple(traits.values())),
            cells=self._once(self._agreed_cells(name, runs)),
        )

    def _once(self, values: tuple[str, ...]) -> tuple[str, ...]:
        """Most samples have the same values, so they share one tuple to save memory."""
        return self._shared.setdefault(values, values)

    def _reads(self, run: Run) -> int:
        listed = self.rows.get(run.accession, {}).get("read_count", "")
        count = run.spots or (int(listed) if listed.isdecimal() and len(listed) < 19 else 0)
        return count if 0 < count < 10**18 else 0

    def _traits(self, runs: list[Run]) -> Iterable[str]:
        found = []
        for run in runs:
            row = self.rows.get(run.accession, {})
            own = {
                "layout": self._layout(run) or row.get("layout", "").lower(),
                "platform": platform_name(run.platform or row.get("platform", "")),
                "organism": run.organism,
            }
            found.append([own.get(key) or row.get(key, "") for key in TRAITS.values()])
        if len(found) == 1:
            return found[0]
        columns = ([one[n] for one in found] for n in range(len(TRAITS)))
        return (" + ".join(sorted({*values} - {""})) for values in columns)

    def _layout(self, run: Run) -> str:
        """The files count for more than the archive's label."""
        roles = {file.role for file in (self.delivered.get(run.accession) or run).files}
        if roles >= {"R1", "R2"}:
            return "paired"
        return "single" if roles & {"single", "R1"} else run.layout.lower()

    def _agreed_cells(self, name: str, runs: list[Run]) -> tuple[str, ...]:
        rows = [
            self._own_cells(name, run) if is_local(run.accession) else self.cells_of(run.accession)
            for run in (runs if self.columns else ())
        ]
        values = ({row[c] for row in rows if row.get(c)} for c in self.columns)
        return tuple(intern(found.pop()) if len(found) == 1 else "" for found in values)
