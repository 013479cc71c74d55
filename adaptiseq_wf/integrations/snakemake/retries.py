"""Snakemake's --retries, inside a job: one that failed would lose its logs, and block its batch."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence

from msgspec.structs import replace

from adaptiseq_wf.model.errors import Cause
from adaptiseq_wf.model.events import Listener, Notice
from adaptiseq_wf.model.results import Result
from adaptiseq_wf.model.settings import Settings
from adaptiseq_wf.model.text import first_few
from adaptiseq_wf.pipeline.plan.units import Unit
from adaptiseq_wf.report import timeline

_PASSING = (Cause.TRANSFER, Cause.DAMAGED)
_PAUSE = 30  # times retry_wait, since each download has just had its own, quicker tries


async def with_retries(
    fetch: Callable[[Sequence[Unit]], Awaitable[Result]],
    units: Sequence[Unit],
    retries: int,
    settings: Settings,
    listener: Listener,
) -> Result:
    """Call `fetch` again for the units that have a run which failed for a passing reason."""
    result = await fetch(units)
    for _ in range(retries):
        failed = {failure.id for failure in result.failed if failure.cause in _PASSING}
        if not (units := [unit for unit in units if not failed.isdisjoint(unit.ids)]):
            break
        listener(Notice(f"trying {first_few(sorted(failed))} again"))
        pause = _PAUSE * settings.retry_wait
        await asyncio.sleep(pause)
        again = {id for unit in units for id in (unit.id, *unit.ids)}
        result = _joined(result, await fetch(units), again, pause)
    return result


def _joined(first: Result, later: Result, again: set[str], pause: float) -> Result:
    start = first.seconds + pause
    return replace(
        first,
        delivered=[one for one in first.delivered if one.id not in again] + later.delivered,
        failed=[one for one in first.failed if one.id not in again] + later.failed,
        notices=first.notices + later.notices,
        measured=first.measured + later.measured,
        timeline=timeline.join([(0, first.timeline), (start, later.timeline)]),
        received=first.received + later.received,
        seconds=start + later.seconds,
    )
