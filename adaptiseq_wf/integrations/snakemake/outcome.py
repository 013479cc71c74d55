"""What one job came to, as it tells the jobs after it."""

from collections.abc import Iterable
from pathlib import Path

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from adaptiseq_wf.model.results import Delivery, Failure, Result
from adaptiseq_wf.report import timeline
from adaptiseq_wf.system.drafts import replace_file


class Outcome(Struct, frozen=True):
    started: float  # seconds since the epoch
    result: Result


def fates(result: Result) -> dict[str, Delivery | Failure]:
    outcomes: list[Delivery | Failure] = [*result.delivered, *result.failed]
    return {outcome.id: outcome for outcome in outcomes}


def write_outcome(path: str, started: float, result: Result) -> None:
    brief = replace(result, runs=[], metadata=[])
    replace_file(Path(path), msgspec.json.encode(Outcome(started, brief)))


def read_outcome(path: str | Path) -> Outcome:
    return msgspec.json.decode(Path(path).read_bytes(), type=Outcome)


def with_work(state: Result, work: Iterable[Outcome]) -> Result:
    """The state of a folder, and what the jobs of one call did to reach it, for the report."""
    outcomes = sorted(work, key=lambda outcome: outcome.started)
    jobs = [outcome.result for outcome in outcomes]
    origins = {d.id: d.origin for job in jobs for d in job.delivered if d.origin != "present"}
    ends = (one.started + one.result.seconds - outcomes[0].started for one in outcomes)
    return replace(
        state,
        delivered=[replace(d, origin=origins.get(d.id, "present")) for d in state.delivered],
        notices=list(dict.fromkeys(notice for job in jobs for notice in job.notices)),
        measured=[step for job in jobs for step in job.measured],
        timeline=timeline.join([(one.started, one.result.timeline) for one in outcomes]),
        received=sum(job.received for job in jobs),
        seconds=max(ends, default=0),
    )
