"""report.html: one file that needs no network and no other file."""

import base64
import hashlib
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import jinja2

from adaptiseq_wf.inputs.tables import column_name
from adaptiseq_wf.model.errors import redact
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.results import Result
from adaptiseq_wf.model.samples import NamedSample
from adaptiseq_wf.report.findings import (
    by_cause,
    by_flag,
    failure_line,
    headline,
    next_step,
    unconverted,
)
from adaptiseq_wf.report.overview import attributes_of, differing
from adaptiseq_wf.report.plots import plots
from adaptiseq_wf.report.quantities import counted, duration_text, size_text
from adaptiseq_wf.version import VERSION

# Compiled on import, which fetch does while it waits for the network.
_PAGE, _STYLE, _SCRIPT = (
    (Path(__file__).with_name("assets") / f"report.{kind}").read_text("utf-8")
    for kind in ("html", "css", "js")
)
_TEMPLATE = jinja2.Template(_PAGE, autoescape=True, trim_blocks=True, optimized=False)
_STATES = ("delivered", "flagged", "unconverted", "failed", "waiting")
_MOST_LISTED = 200  # under one heading; the table has every run
_MOST_ATTRIBUTES = 8

Cells = dict[str, str]
Details = tuple[str, str, list[str]]  # a heading, advice, and the lines beneath


def report_pieces(
    result: Result,
    samples: Sequence[NamedSample] = (),
    attributes: Callable[[str], Cells] = lambda run: {},
) -> Iterator[bytes]:
    """`attributes` gives those of a run that its row of `result.metadata` lacks."""
    further, cells_of = _further_columns(result, samples, attributes)
    states, rows = _rows(result)
    pieces = _TEMPLATE.generate(
        style=_STYLE,
        script=_SCRIPT,
        script_hash=base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode(),
        byline=f"adaptiseq-wf {VERSION} · {time.strftime('%Y-%m-%d %H:%M %Z')} · {result.output}",
        headline=headline(result),
        states={state: states[state] for state in _STATES if states[state]},
        totals=_totals(result, states),
        plots=plots(result.timeline),
        sections=[("Failures", "", _failures(result)), ("Flags and notes", "flag", _flags(result))],
        further=further,
        rows=([*row[:2], *cells_of(str(row[0])), *row[2:]] for row in rows),
    )
    return (piece.encode(errors="replace") for piece in pieces)  # a folder's name need not be UTF-8


def _further_columns(
    result: Result, samples: Sequence[NamedSample], attributes: Callable[[str], Cells]
) -> tuple[list[str], Callable[[str], list[str]]]:
    """The user's names and the attributes that differ, and their cells for a run or group."""
    by_name = {one.name: one for one in samples}
    named = {run.accession: run for run in result.runs if run.name}
    rows = {row["run"]: row for row in result.metadata}
    members = {name: list(one.local) for name, one in by_name.items()}
    for run in named.values():
        members.setdefault(run.name, []).append(run)

    def own(name: str, runs: list[Run]) -> dict[str, str]:
        cells = by_name[name].cells_for(runs) if name in by_name else {}
        return {column_name(title): value for title, value in cells.items() if value}

    def described(id: str) -> Cells:
        if id not in rows:
            return own(id, members.get(id, []))  # a merged sample
        cells = own(named[id].name, [named[id]]) if id in named else {}
        return attributes_of(rows[id]) | attributes(id) | cells

    def cells_of(id: str) -> list[str]:
        name = id if id in by_name else named[id].name if id in named else ""
        cells = described(id) | {"Name": name}
        return [cells.get(column, "") for column in columns]

    columns = ["Name"] * bool(members) + differing(map(described, rows))[:_MOST_ATTRIBUTES]
    return columns, cells_of


def _totals(result: Result, states: Counter[str]) -> list[tuple[str, str, str]]:
    files = [file for delivery in result.delivered for file in delivery.files]
    groups = sum(1 for delivery in result.delivered if delivery.parts)
    waiting = states["unconverted"]
    runs = len(result.delivered) - groups - waiting
    return [
        ("Runs delivered", f"{runs:,}", "good" if runs else ""),
        *([("Merged groups", f"{groups:,}", "good")] if groups else []),
        *([("Still to be converted", f"{waiting:,}", "flagged")] if waiting else []),
        ("Failed", f"{len(result.failed):,}", "bad" if result.failed else ""),
        ("Flagged", f"{states['flagged']:,}", "flagged" if states["flagged"] else ""),
        (f"In {counted(len(files), 'file')}", size_text(sum(file.size for file in files)), ""),
        ("Downloaded", size_text(result.received), ""),
        ("Time", duration_text(result.seconds), ""),
    ]


def _failures(result: Result) -> list[Details]:
    return [
        (
            f"{cause} ({len(failures):,})",
            next_step(cause, failures, result.runs),
            _listed([redact(failure_line(failure)) for failure in failures]),
        )
        for cause, failures in by_cause(result.failed).items()
    ]


def _flags(result: Result) -> list[Details]:
    flags = list(by_flag(result).items())[:_MOST_LISTED]
    findings = [(f"{flag} ({len(ids):,})", "", _listed(ids)) for flag, ids in flags]
    if result.notices:
        notices = _listed([redact(notice) for notice in result.notices])
        findings.append((f"notes ({len(result.notices):,})", "", notices))
    return findings


def _listed(lines: list[str]) -> list[str]:
    rest = len(lines) - _MOST_LISTED
    return [*lines[:_MOST_LISTED], f"and {rest:,} more"] if rest > 0 else lines


def _rows(result: Result) -> tuple[Counter[str], Iterator[list[str | int]]]:
    """A row for each run, merge group and unresolved accession; those that need a look first.

    Also how many are in each state.
    """
    runs = {run.accession: run for run in result.runs}
    delivered = {delivery.id: delivery for delivery in result.delivered}
    failed = {failure.id: failure for failure in result.failed}
    released, as_sra = set(result.released), unconverted(result.runs, result.delivered)

    def state(id: str) -> str:
        if id in failed:
            return "failed"
        if id not in delivered:
            return "waiting"
        if id in as_sra:
            return "unconverted"
        return "flagged" if delivered[id].flags else "delivered"

    def row(id: str) -> list[str | int]:
        """The cells in the order that report.js expects."""
        run, delivery = runs.get(id) or Run(accession=id, files=()), delivered.get(id)
        files = delivery.files if delivery else run.files
        size = sum(file.size for file in files)
        parts = delivery.parts if delivery else ()
        gone = ["released after use"] * (id in released)
        detail = "; ".join((delivery.check, *delivery.flags, *gone)) if delivery else ""
        unseen = (run.experiment, run.sample, run.study, *run.geo_samples, *run.asked, *parts)
        return [
            id,
            state(id),
            run.organism,
            run.sample_title,
            "merged" if parts else run.source.upper(),
            " ".join(file.role for file in files),
            size_text(size) if size else "",
            redact(failed[id].detail) if id in failed else detail,
            size,
            " ".join((*unseen, *(file.name for file in files))),
        ]

    ids = sorted({*runs, *delivered, *failed})
    ids.sort(key=lambda id: {"failed": 0, "unconverted": 1, "flagged": 2}.get(state(id), 3))
    return Counter(map(state, ids)), map(row, ids)
