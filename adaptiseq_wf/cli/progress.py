"""Progress as suits the place: live on a terminal, a plain line now and then in a log."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from adaptiseq_wf.cli.streams import is_terminal, say
from adaptiseq_wf.cli.tally import Tally
from adaptiseq_wf.model.events import Event, Listener, Notice, ignore

# Soon enough to show that a job is alive, then seldom enough for a day's log.
_FIRST_PAUSE, _LONGEST_PAUSE = 5, 60


@contextmanager
def progress(quiet: bool, live: bool = True) -> Iterator[Listener]:
    if quiet:
        yield ignore
    elif live and is_terminal(sys.stderr):
        from adaptiseq_wf.cli.live import live_progress

        with live_progress() as listener:
            yield listener
    else:
        yield LogLines(time.monotonic)


class LogLines:
    def __init__(self, clock: Callable[[], float]) -> None:
        self._clock = clock
        self._tally = Tally()
        self._pause = _FIRST_PAUSE
        self._due = clock() + self._pause
        self._failures_told = 0

    def __call__(self, event: Event) -> None:
        tally = self._tally
        tally.add(event)
        if isinstance(event, Notice):
            say(f"Note: {event.text}")
        if self._clock() < self._due:
            return
        self._pause = min(2 * self._pause, _LONGEST_PAUSE)
        self._due = self._clock() + self._pause
        # Failures wait for this moment, so that a short run names them once, in its summary.
        say(*(f"Failed: {f.id}: {f.detail}" for f in tally.failures[self._failures_told :]))
        self._failures_told = len(tally.failures)
        facts = [tally.lookups(), *tally.transfer(), *tally.runs(), *tally.connections()]
        if tally.failures:
            facts.append(f"{len(tally.failures):,} failed")
        say(f"{time.strftime('%Y-%m-%d %H:%M:%S')}  {', '.join(filter(None, facts)) or 'working'}")
