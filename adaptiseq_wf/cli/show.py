"""The show command."""

import shutil
import sys

import click
from msgspec.structs import replace

from adaptiseq_wf.cli import signals, summary
from adaptiseq_wf.cli.fetch import request_of
from adaptiseq_wf.cli.options import SettingsCommand
from adaptiseq_wf.cli.progress import progress
from adaptiseq_wf.cli.streams import aligned, answer, answer_json, is_terminal, say
from adaptiseq_wf.inputs.tables import guard_notes, table_pieces
from adaptiseq_wf.model.accessions import Request
from adaptiseq_wf.model.results import Result
from adaptiseq_wf.model.settings import ARCHIVES, Settings
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.pipeline.fetch import resolve_request
from adaptiseq_wf.pipeline.resolve.selection import kept_local
from adaptiseq_wf.report.overview import Overview, overview
from adaptiseq_wf.report.quantities import counted, size_text
from adaptiseq_wf.report.starter_sheet import starter_sheet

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
        ("show GSE142485 --csv > samples.csv", "A sheet to edit, and to give to --samples"),
    ],
)
@click.option("--csv", "as_csv", is_flag=True, help="Print a sheet that --samples takes.")
def command(settings: Settings, as_csv: bool) -> int:
    """Print the samples of a project or series; write nothing."""
    if as_csv and (settings.json or settings.samples):
        other = "--json" if settings.json else "--samples"
        raise click.UsageError(f"--csv makes a new sheet from accessions; leave out {other}.")
    request = request_of(settings)
    result = described(request, settings)
    found = overview(result.metadata, kept_local(request))
    if settings.json:
        answer_json(found, ok=result.ok, failed=[f"{f.id}: {f.detail}" for f in result.failed])
    elif as_csv and found.samples:
        answer(*sheet_of(result, settings).decode().splitlines(), fold=False)
    elif found.samples:
        # Into a file or a pipe goes all of it, unless COLUMNS says otherwise.
        unlimited = (80 if is_terminal(sys.stdout) else sys.maxsize, 0)
        answer(*lines(found, shutil.get_terminal_size(unlimited).columns), fold=False)
    summary.show_failures(result.failed, most=None)
    return 0 if result.ok else 1


def described(request: Request, settings: Settings) -> Result:
    """Look the runs and their attributes up, and write nothing."""
    asking = replace(settings.for_pipeline(), metadata=True, dry_run=True, merge=None)
    with progress(settings.quiet) as listener:
        return signals.run(resolve_request(request, asking, listener))


def sheet_of(result: Result, settings: Settings) -> bytes:
    changed: set[str] = set()
    sheet = b"".join(table_pieces(*starter_sheet(result.metadata), ",", changed))
    if not settings.quiet:
        say(*(f"Note: {note}" for note in guard_notes("the sheet", changed)))
    return sheet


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
