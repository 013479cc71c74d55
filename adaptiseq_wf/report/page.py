"""report.html: one file that needs no network and no other file."""

import base64
import hashlib
import time
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import jinja2

from adaptiseq_wf.model.errors import redact
from adaptiseq_wf.model.flags import Flag
from adaptiseq_wf.model.results import Result
from adaptiseq_wf.model.samples import NamedSample
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.report import comparison
from adaptiseq_wf.report.findings import by_cause, by_flag, failure_line, headline, next_step
from adaptiseq_wf.report.listings import run_listing, sample_listing
from adaptiseq_wf.report.plots import Curve, reads_plot, speed_plot
from adaptiseq_wf.report.quantities import count_text, counted, duration_text, rate_text, size_text
from adaptiseq_wf.report.study import TRAITS, Cells, Study
from adaptiseq_wf.report.timeline import Stretch, without_pauses
from adaptiseq_wf.version import VERSION

# Compiled on import, which fetch does while it waits for the network.
_PAGE, _STYLE, _SCRIPT = (
    (Path(__file__).with_name("assets") / f"report.{kind}").read_text("utf-8")
    for kind in ("html", "css", "js")
)
_TEMPLATE = jinja2.Template(_PAGE, autoescape=True, trim_blocks=True, optimized=False)
_MOST_LISTED = 200  # under one heading; the table has every run
_MOST_GROUPS = 6  # An attribute with more values is no design to show.
_SHORTEST_PLOTTED = 30  # seconds of downloading
_CHANGES = {"withdrawn": "no longer listed", "replaced": "replaced", "added": "added"}

Details = tuple[str, str, list[str]]  # a heading, advice, and the lines beneath


def report_pieces(
    result: Result,
    samples: Sequence[NamedSample] = (),
    attributes: Callable[[str], Cells] = lambda run: {},
    transfers: Iterable[Stretch] = (),
) -> Iterator[bytes]:
    """`result` and `transfers` are of all starts. `attributes` gives those of a run."""
    study = Study(result, samples, attributes)
    kinds = comparison.mark_outliers(study.samples)
    traits, design = _splits(study)
    differing = [one for one in traits if len(one.groups) > 1]
    runs = run_listing(study, set(result.released))
    titles = Counter(row.get("study_title", "") for row in result.metadata)
    pieces = _TEMPLATE.generate(
        style=_STYLE,
        script=_SCRIPT,
        script_hash=base64.b64encode(hashlib.sha256(_SCRIPT.encode()).digest()).decode(),
        byline=f"adaptiseq-wf {VERSION} · {time.strftime('%Y-%m-%d %H:%M %Z')} · {result.output}",
        titles=[title for title, _ in titles.most_common() if title],
        headline=_headline(result, runs.states.get("waiting", 0)),
        states=runs.states,
        totals=_totals(result, study, runs.states),
        is_trial=any(Flag.FIRST_READS in one.flags for one in result.delivered),
        kinds=kinds,
        uncounted=comparison.split("", study.samples, (one.uncounted for one in study.samples)),
        rule=comparison,
        differing=differing,
        alike=[one for one in traits if len(one.groups) == 1],
        design=design,
        sections=[
            ("Failures", "bad", _failures(result)),
            ("Changes at the archives", "changed", _changes(result)),
            ("Flags and notes", "flagged", _flags(result)),
        ],
        listings=[sample_listing(study, [one.title for one in differing]), runs],
        transfer=_transfer(list(transfers)),
        reads_plot=reads_plot,
        count_text=count_text,
        counted=counted,
        first_few=first_few,
    )
    return (piece.encode(errors="replace") for piece in pieces)  # a folder's name need not be UTF-8


def _headline(result: Result, waiting: int) -> str:
    """A request that was killed leaves runs which have neither arrived nor failed."""
    text = headline(result)
    if not waiting:
        return text
    text = text.replace("All ", "Partly ", 1).replace("Nothing to do", "Nothing delivered")
    return f"{text}; {counted(waiting, 'run')} still to be fetched"


def _splits(study: Study) -> tuple[list[comparison.Split], list[comparison.Split]]:
    """The samples by each trait, and by the attributes that sort them into a few groups."""
    samples = study.samples
    traits = [
        comparison.split(title, samples, (one.traits[n] for one in samples))
        for n, title in enumerate(TRAITS)
    ]
    design = (
        comparison.split(title, samples, (one.cells[n] for one in samples))
        for n, title in enumerate(study.columns)
    )
    most = min(_MOST_GROUPS, len(samples) - 1)
    return traits, [one for one in design if 1 < len(one.groups) <= most][:3]


def _totals(result: Result, study: Study, states: dict[str, int]) -> list[tuple[str, str, str]]:
    files = [file for delivery in result.delivered for file in delivery.files]
    groups = sum(1 for delivery in result.delivered if delivery.parts)
    unconverted = states.get("unconverted", 0)
    counts = [
        ("Samples", len(study.samples), "", True),
        ("Runs delivered", len(result.delivered) - groups - unconverted, "good", True),
        ("Merged groups", groups, "good", False),
        ("Still to be converted", unconverted, "flagged", False),
        ("Outliers", sum(bool(one.outlier) for one in study.samples), "outlier", False),
        ("Failed", len(result.failed), "bad", True),
        ("Flagged", states.get("flagged", 0), "flagged", True),
        ("Changes", len(result.changes), "changed", False),
    ]
    return [
        *((name, f"{n:,}", tone * bool(n)) for name, n, tone, always in counts if n or always),
        (f"In {counted(len(files), 'file')}", size_text(sum(file.size for file in files)), ""),
    ]


def _transfer(stretches: list[Stretch]) -> tuple[str, Curve | None] | None:
    """A sentence on all downloads, and a plot if they took long enough to show anything."""
    if not (timeline := without_pauses(stretches)):
        return None
    received, seconds = sum(size for _, _, size in stretches), timeline[-1].seconds
    moments = min(stretches)[0], max(end for _, end, _ in stretches)
    first, last = (time.strftime("%Y-%m-%d", time.localtime(moment)) for moment in moments)
    when = f"on {first}" if first == last else f"from {first} to {last}"
    text = f"{size_text(received)} downloaded {when}, in {duration_text(seconds)} of transfer"
    if seconds < _SHORTEST_PLOTTED:
        return f"{text}.", None
    return f"{text}, at {rate_text(received / seconds)}.", speed_plot(timeline)


def _changes(result: Result) -> list[Details]:
    """The latest of each kind comes first."""
    lines = defaultdict(list)
    for change in reversed(result.changes):
        lines[change.kind].append(f"{change.date} · {redact(change.text)}")
    found = sorted(lines.items(), reverse=True)
    return [(f"{_CHANGES[kind]} ({len(some):,})", "", _listed(some)) for kind, some in found]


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
        findings.append((f"notes of the last start ({len(result.notices):,})", "", notices))
    return findings


def _listed(lines: list[str]) -> list[str]:
    rest = len(lines) - _MOST_LISTED
    return [*lines[:_MOST_LISTED], f"and {rest:,} more"] if rest > 0 else lines
