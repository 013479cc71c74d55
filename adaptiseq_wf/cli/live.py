"""Progress on a terminal. Text goes to rich as Text, which it never reads as markup."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from adaptiseq_wf.cli.streams import inert
from adaptiseq_wf.cli.tally import Tally
from adaptiseq_wf.model.events import Event, Listener, Notice
from adaptiseq_wf.model.results import FileProgress
from adaptiseq_wf.report.quantities import size_text

_MOST_FILES, _MOST_FAILURES = 8, 3
_BAR_WIDTH = 26


@contextmanager
def live_progress() -> Iterator[Listener]:
    tally = Tally()
    console = Console(stderr=True)
    spinner = Spinner("dots", style="cyan")

    def listener(event: Event) -> None:
        tally.add(event)
        if isinstance(event, Notice):
            with suppress(OSError):  # a closed terminal must not stop the download
                console.print(Text(inert(f"Note: {event.text}")), soft_wrap=True)

    live = Live(
        console=console,
        get_renderable=lambda: _picture(tally, spinner),
        transient=True,
        redirect_stdout=False,
    )
    live.start()
    try:
        yield listener
    finally:
        with suppress(OSError):
            live.stop()


def _picture(tally: Tally, spinner: Spinner) -> RenderableType:
    spinner.text = _line(" · ".join(filter(None, [tally.lookups(), *tally.runs()])) or "working")
    parts: list[RenderableType] = [spinner]
    if transfer := tally.transfer():
        bars = Table.grid(padding=(0, 2))
        bars.add_row(_bar(tally.held, tally.total, "green"), _line(" · ".join(transfer)))
        files = tally.traffic.files
        for file in files[:_MOST_FILES]:
            bars.add_row(_bar(file.held, file.size, "cyan"), _line(_about(file), "dim"))
        if len(files) > _MOST_FILES:
            bars.add_row("", _line(f"and {len(files) - _MOST_FILES} more", "dim"))
        parts.append(bars)
    parts += [_line(host, "dim") for host in tally.connections()]
    if tally.failures:
        parts.append(_line(f"{len(tally.failures):,} failed so far", "bold red"))
        parts += [_line(f"  {f.id}: {f.detail}", "red") for f in tally.failures[-_MOST_FAILURES:]]
    # The cursor rests on an empty line, or the echo of Ctrl-C could wrap and leave a line behind.
    return Group(*parts, Text())


def _about(file: FileProgress) -> str:
    total = f" of {size_text(file.size)}" if file.size else ""
    return f"{file.name}  {size_text(file.held)}{total}"


def _bar(held: int, size: int, colour: str) -> ProgressBar:
    return ProgressBar(size or None, held, _BAR_WIDTH, complete_style=colour, finished_style=colour)


def _line(text: str, style: str = "") -> Text:
    return Text(inert(text), style, no_wrap=True, overflow="ellipsis")
