"""What the jobs need of a cluster, judged from the sizes in the manifest.

Threads are given as functions, since Snakemake knows its executor only after it has read the rules.
It calls them again on the job's node, and Slurm refuses a job that then claims more, or none.
"""

import math
from collections.abc import Callable, Iterable
from functools import cache
from pathlib import Path
from typing import Any, cast

from adaptiseq_wf.integrations.snakemake import runtimes
from adaptiseq_wf.integrations.snakemake.arrivals import awaits_conversion
from adaptiseq_wf.integrations.snakemake.deliver import Shape
from adaptiseq_wf.integrations.snakemake.limited_plan import LimitedPlan
from adaptiseq_wf.integrations.snakemake.placement import only_transfers, switch_lacks_tools
from adaptiseq_wf.integrations.snakemake.plan import Plan
from adaptiseq_wf.integrations.snakemake.settings import (
    WorkflowSettings,
    batches_at_once,
    download_rate,
)
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.settings import MB
from adaptiseq_wf.pipeline.plan.sizes import scratch_size
from adaptiseq_wf.pipeline.plan.units import Unit
from adaptiseq_wf.system.drafts import write_dated

# A job's share of the connections that a host allows us. Snakemake keeps the sum within 100.
BUDGET = "archive_percent"

_UNKNOWN_SIZE, _LARGEST_SIZE = 5000, 200_000  # MB, of a run with no size and of any run
_LEAST_RETRIES = 3  # A rule's own number replaces --retries, which is not known when it is set.
_SLOWEST = 4  # times the time that a download asks for, which further jobs give it in all
_MARGIN = 2  # of the disk that a job asks for, over a size that is only likely

Resources = dict[str, Any]
RunsOfJob = Callable[[Any], Iterable[Run]]
Threads = Callable[[Any], int]

RESOLVE: Resources = {"mem_mb": 2000, "runtime": 120}


def resolve(plan: Plan) -> Resources:
    """Look-ups go to the same partition as downloads, so the same limit on time holds."""
    return RESOLVE | {"runtime": min(RESOLVE["runtime"], plan.settings.max_minutes)}


def uses_both_archives(plan: Plan) -> bool:
    """Then any download job may convert."""
    return plan.settings.database == "any"


def downloads_with_tools(plan: Plan) -> bool:
    """It takes sra-tools to fetch the references of an aligned run for a node with no network."""

    def has_aligned() -> bool:
        return any(run.aligned and run.convert for run in plan.lookups.known.runs)

    is_apart = only_transfers(plan.settings)
    return uses_both_archives(plan) or (is_apart and plan.notes.get("aligned", bool, has_aligned))


def download(plan: Plan) -> Resources:
    memory = 4000 if uses_both_archives(plan) else 1000
    return _downloading(plan, _runs_of(plan, "download"), memory, converting=False)


def download_options(plan: Plan) -> str:
    return " --threads {threads}" if uses_both_archives(plan) else ""


def download_threads(plan: Plan) -> Threads:
    count = _converting_threads if uses_both_archives(plan) else _waiting_threads
    return lambda wildcards: count(plan)


def describe_threads(plan: Plan) -> Threads:
    return lambda wildcards: 1 if plan.settings.resolves_in_job else 0


def _waiting_threads(plan: Plan) -> int:
    """A download mostly waits, so beside the pipeline's own jobs it claims no core."""
    is_here = plan.engine.local_cores or plan.settings.download_locally
    return 0 if is_here and plan.engine.is_main else 1


def _priority(number: int, of_job: Callable[[Any], int]) -> int:
    """Snakemake 9 calls a priority for each job. Snakemake 8 sees only the `number`."""

    class Priority(int):
        def __call__(self, wildcards: Any) -> int:
            return of_job(wildcards)

    return Priority(number)


def download_priority(plan: Plan) -> int:
    """Earlier batches first."""

    def of_job(wildcards: Any) -> int:
        batches = plan.jobs["download"] if plan.engine.is_main else {}
        return 2 + sum(batch > wildcards.id for batch in batches)

    return _priority(2, of_job)


def deliver_priority(plan: Plan, shape: Shape) -> int:
    """Downloads wait for the release of the oldest batch, so the pipeline gets that batch first."""
    if not (plan.settings.release_after and plan.engine.is_main):
        return 0
    limited = cast("LimitedPlan", plan)

    def of_job(wildcards: Any) -> int:
        return -1 - limited.turn_of(plan.known.owner(wildcards.stem + shape.endings[0]) or "")

    return _priority(-1, of_job)


def converts(plan: Plan) -> bool:
    if switch_lacks_tools(plan.settings, plan.engine):
        return True
    return uses_both_archives(plan) or plan.notes.get(
        "converts", bool, lambda: any(run.convert for run in plan.whole.index.runs.values())
    )


@cache
def retries(plan: Plan) -> int | None:
    """A download that meets max_runtime goes on in a further job. None leaves it to --retries."""
    if not plan.engine.is_main:
        return None
    settings, sizes = plan.settings, [_megabytes(run) for run in plan.lookups.known.runs]
    batch = min(sum(sizes), 1000 * settings.batch_gb)
    largest = _LARGEST_SIZE if plan.lookups.left else max([batch, *sizes])
    minutes = runtimes.minutes_for(_SLOWEST * largest / download_rate(settings))
    jobs = math.ceil(minutes / settings.max_minutes)
    return max(jobs - 1, _LEAST_RETRIES) if jobs > 1 else None


def transfer(plan: LimitedPlan) -> Resources:
    return _downloading(plan, plan.batch_runs, 1000, converting=False)


def fetch(plan: LimitedPlan) -> Resources:
    def memory(wildcards: Any, attempt: int) -> int:
        return (5000 if _fetch_converts(plan, wildcards) else 1000) * _growth(plan, attempt)

    if only_transfers(plan.settings):
        return _sized(plan, plan.batch_runs, 4000, _seconds_after_transfer)
    sized = _downloading(plan, plan.batch_runs, 1000, converting=True)
    return sized | {"mem_mb": memory} | network(plan.settings)


def _seconds_after_transfer(run: Run) -> float:
    """Any run may have come from NCBI after all."""
    return _conversion_seconds(run) or _megabytes(run) / runtimes.CONVERSION_RATE


def _fetch_converts(plan: LimitedPlan, wildcards: Any) -> bool:
    """Snakemake asks again before it submits a job, when a transfer may have turned to NCBI."""
    runs = plan.batch_runs(wildcards)
    if runs and only_transfers(plan.settings):
        plan.reader.catch_up()
        if any(awaits_conversion(plan.reader, run) for run in runs):
            return True
    return uses_both_archives(plan) or any(run.convert for run in runs)


def _growth(plan: Plan, attempt: int) -> int:
    """A job that only goes on after max_runtime needs no more memory."""
    return min(attempt, plan.engine.retries + 1)


def _converting_threads(plan: Plan) -> int:
    """The jobs that run at once leave half of this machine's cores to the pipeline."""
    cores, settings = plan.engine.local_cores, plan.settings
    share = 8 if cores is None else min(8, cores // (2 * batches_at_once(settings)))
    return settings.threads or share


def fetch_threads(plan: LimitedPlan) -> Threads:
    """A job's node does not know the batches, so it reads the number that was submitted."""

    def threads(wildcards: Any) -> int:
        note = Path(plan.work(wildcards.place, "fetch", wildcards.id, "threads"))
        if not plan.engine.is_main:
            return int(note.read_text()) if note.exists() else 1
        count = 1 if only_transfers(plan.settings) else _waiting_threads(plan)
        count = _converting_threads(plan) if _fetch_converts(plan, wildcards) else count
        if plan.engine.local_cores is None:
            write_dated(note, str(count).encode())
        return count

    return threads


def restore(plan: Plan, shape: Shape) -> Resources:
    def runs(wildcards: Any) -> list[Run]:
        return plan.known.index.members(plan.known.owner(wildcards.stem + shape.endings[0]) or "")

    return _downloading(plan, runs, 4000, converting=True)


def _downloading(plan: Plan, runs: RunsOfJob, memory: int, *, converting: bool) -> Resources:
    settings = plan.settings
    rate, max_minutes = download_rate(settings), settings.max_minutes

    def seconds(run: Run) -> float:
        return _megabytes(run) / rate + (_conversion_seconds(run) if converting else 0)

    plan.engine.limit(BUDGET, 100)
    sized = _sized(plan, runs, memory, seconds, is_download=True)
    return sized | {
        "runtime": lambda wildcards, attempt: min(
            sized["runtime"](wildcards, attempt), max_minutes
        ),
        BUDGET: 100 // batches_at_once(settings),
    }


def convert(plan: Plan) -> Resources:
    """A conversion cannot go on in a further job, so max_runtime does not hold for it."""
    return _sized(plan, _runs_of(plan, "convert"), 4000, _conversion_seconds)


def merge(plan: Plan) -> Resources:
    return _sized(
        plan, _runs_of(plan, "merge"), 1000, lambda run: _megabytes(run) / runtimes.MERGE_RATE
    )


def _megabytes(run: Run) -> float:
    return run.download_size / MB or _UNKNOWN_SIZE


def _conversion_seconds(run: Run) -> float:
    rate = runtimes.ALIGNED_CONVERSION_RATE if run.aligned else runtimes.CONVERSION_RATE
    return _megabytes(run) / rate if run.convert else 0


def _runs_of(plan: Plan, rule: str) -> RunsOfJob:
    return lambda wildcards: plan.jobs[rule][wildcards.id] if plan.engine.is_main else []


def _sized(
    plan: Plan,
    runs: RunsOfJob,
    memory: int,
    seconds: Callable[[Run], float],
    is_download: bool = False,
) -> Resources:
    """Memory and time grow with each of Snakemake's --retries."""

    def disk(run: Run) -> float:
        size = plan.sizes.of(Unit("", (run,)))
        made = size.certain + _MARGIN * (size.likely - size.certain + scratch_size(run))
        return (size.certain if is_download else made) / MB if run.size else _UNKNOWN_SIZE

    return {
        "mem_mb": lambda wildcards, attempt: memory * _growth(plan, attempt),
        "disk_mb": lambda wildcards: math.ceil(sum(map(disk, runs(wildcards)))),
        "runtime": lambda wildcards, attempt: (
            runtimes.minutes_for(sum(map(seconds, runs(wildcards)))) * attempt
        ),
    }


def network(settings: WorkflowSettings) -> Resources:
    """What sends a job to the nodes that can reach the archives."""
    found: Resources = {}
    for entry in settings.network_resources:
        name, _, value = (part.strip() for part in entry.partition("="))
        if not (name.isidentifier() and value):
            raise InputError(
                f"the config: network_resources takes NAME=VALUE, as in slurm_partition=transfer, "
                f"not {entry!r}"
            )
        found[name] = int(value) if value.isdecimal() else value
    return found
