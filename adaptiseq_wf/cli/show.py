"""The show command."""

import shutil
import sys

import click
from msgspec.structs import replace

from adaptiseq_wf.cli import signals, summary
from adaptiseq_wf.cli.fetch import request_of
from adaptiseq_wf.cli.options import SettingsCommand
from adaptiseq_wf.cli.progress import progress
from adaptiseq_wf.cli.streams import aligned, answer, answer_json, is_terminal
from adaptiseq_wf.model.settings import ARCHIVES, Settings
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.pipeline.fetch import resolve_request
from adaptiseq_wf.pipeline.resolve.selection import kept_local
from adaptiseq_wf.report.overview import Overview, overview
from adaptiseq_wf.report.quantities import counted, size_text

_NARROWEST, _GAP = 12, 2


@click.command(
    "show",
    cls=SettingsCommand,
    takes=(
        "name_column",
        *("input", "column", "samples", "where", "format", "gzip", "database", "no_sra_fallback"),
        *("meta_jobs", "retry_wait", ARCHIVES, "quiet", "json"),
    ),
    common=("input", "column", "samples", "where", "json"),
    examples=[
        ("show GSE142485", "The samples of a series, and how they differ"),
        ("show GSE142485 --where tissue=liver", "What the same test would fetch"),
    ],
)
def command(settings: Settings) -> int:
    """Print the samples of a project or series; write nothing."""
    request = request_of(settings)
    asking = replace(settings.for_pipeline(), metadata=True, dry_run=True, merge=None)
    with progress(settings.quiet) as listener:
        result = signals.run(resolve_request(request, asking, listener))
    found = overview(result.metadata, kept_local(request))
    if settings.json:
        answer_json(found, ok=result.ok, failed=[f"{f.id}: {f.detail}" for f in result.failed])
    elif found.samples:
        # Into a file or a pipe goes all of it, unless COLUMNS says otherwise.
        unlimited = (80 if is_terminal(sys.stdout) else sys.maxsize, 0)
        answer(*lines(found, shutil.get_terminal_size(unlimited).columns), fold=False)
    summary.show_failures(result.failed, most=None)
    return 0 if result.ok else 1


def lines(found: Overview, width: int) -> list[str]:
    samples = found.samples
    first = {"sample": [one.sample for one in samples]}
    middle = {c: [one.attributes.get(c, "") for one in samples] for c in found.differing}
    if len({one.title for one in samples}) > 1 or len(samples) == 1:
        middle["sample_title"] = [one.title for one in samples]
    last = {
        "strategy": [one.strategy for one in samples],
        "layout": [one.layout for one in samples],
        "runs": [str(len(one.runs) or "") for one in samples],
        "size": [size_text(one.bytes) if one.bytes else "" for one in samples],
    }
    ends = [[title, *cells] for title, cells in (first | last).items()]
    room = width + _GAP - sum(_width(column) + _GAP for column in ends)
    shown = [[title, *cells] for title, cells in middle.items()]
    while shown and sum(min(_width(column), _NARROWEST) + _GAP for column in shown) > room:
        shown.pop()
    most = max(map(_width, shown), default=0)
    while shown and sum(min(_width(column), most) + _GAP for column in shown) > room:
        most -= 1
    columns = [ends[0], *([_cut(cell, most) for cell in column] for column in shown), *ends[1:]]

    totals = (counted(len(samples), "sample"), counted(found.runs, "run"), size_text(found.bytes))
    text = [*found.titles[:3], ", ".join(totals)]
    if found.shared:
        text.append("All have " + ", ".join(f"{c}={value}" for c, value in found.shared.items()))
    text += ["", *aligned(list(zip(*columns, strict=True)), indent="")]
    if hidden := list(middle)[len(shown) :]:
        text += ["", f"--json also has {first_few(hidden, 8)}"]
    return [_cut(line, width) for line in text]


def _width(column: list[str]) -> int:
    return max(map(len, column))


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 1]}…"
