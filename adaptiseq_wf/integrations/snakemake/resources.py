"""What the jobs need of a cluster, judged from the sizes in the manifest."""

import math
from collections.abc import Callable, Iterable
from typing import Any, cast

from adaptiseq_wf.integrations.snakemake.deliver import Shape
from adaptiseq_wf.integrations.snakemake.limited_plan import LimitedPlan
from adaptiseq_wf.integrations.snakemake.plan import Plan
from adaptiseq_wf.integrations.snakemake.settings import WorkflowSettings, batches_at_once
from adaptiseq_wf.model.errors import InputError
from adaptiseq_wf.model.manifest import Run
from adaptiseq_wf.model.settings import MB
from adaptiseq_wf.pipeline.plan.sizes import scratch_size
from adaptiseq_wf.pipeline.plan.units import Unit

# A job's share of the connections that a host allows us. Snakemake keeps the sum within 100.
BUDGET = "archive_percent"

_UNKNOWN_SIZE = 5000  # MB
_LEAST_MINUTES = 30
# Slow on purpose, in MB/s of the archive's files: asking for too much time costs little.
_DOWNLOAD_RATE, _CONVERSION_RATE, _MERGE_RATE = 2, 0.5, 10
_MARGIN = 2  # of the disk that a job asks for, over a size that is only likely

Resources = dict[str, Any]

RESOLVE: Resources = {"mem_mb": 2000, "runtime": 120}


def uses_both_archives(plan: Plan) -> bool:
    """Then any download job may convert."""
    return plan.settings.database == "any"


def download(plan: Plan) -> Resources:
    memory = 4000 if uses_both_archives(plan) else 1000
    return _downloading(plan, _runs_of(plan, "download"), memory)


def download_options(plan: Plan) -> str:
    return " --threads {threads}" if uses_both_archives(plan) else ""


def download_threads(plan: Plan) -> int:
    """A download mostly waits, so beside the pipeline's own jobs it claims no core."""
    if uses_both_archives(plan):
        return _converting_threads(plan)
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
    return uses_both_archives(plan) or any(run.convert for run in plan.whole.index.runs.values())


def fetch(plan: LimitedPlan) -> Resources:
    """A fetch job may have to convert."""
    sized = _downloading(plan, plan.batch_runs)
    slow = _sized(plan, plan.batch_runs, 4000, _CONVERSION_RATE)

    def of(name: str) -> Callable[[Any, int], int]:
        def value(wildcards: Any, attempt: int) -> int:
            is_converting = any(run.convert for run in plan.batch_runs(wildcards))
            is_converting |= uses_both_archives(plan) and name == "mem_mb"
            return sum(one[name](wildcards, attempt) for one in (sized, slow)[: 1 + is_converting])

        return value

    return sized | {"mem_mb": of("mem_mb"), "runtime": of("runtime")}


def _converting_threads(plan: Plan) -> int:
    """The jobs that run at once leave half of this machine's cores to the pipeline."""
    cores, settings = plan.engine.local_cores, plan.settings
    share = 8 if cores is None else min(8, cores // (2 * batches_at_once(settings)))
    return settings.threads or share


def fetch_threads(plan: LimitedPlan) -> Callable[[Any], int]:
    def threads(wildcards: Any) -> int:
        runs = plan.batch_runs(wildcards)
        is_converting = not plan.engine.is_main or any(run.convert for run in runs)
        return _converting_threads(plan) if is_converting else download_threads(plan)

    return threads


def restore(plan: Plan, shape: Shape) -> Resources:
    def runs(wildcards: Any) -> list[Run]:
        return plan.known.index.members(plan.known.owner(wildcards.stem + shape.endings[0]) or "")

    return _downloading(plan, runs) | {"mem_mb": 4000}  # the job may have to convert


def _downloading(plan: Plan, runs: Callable[[Any], Iterable[Run]], memory: int = 1000) -> Resources:
    at_once = batches_at_once(plan.settings)
    rate = min(_DOWNLOAD_RATE, (plan.settings.speed or math.inf) / at_once)
    plan.engine.limit(BUDGET, 100)
    return {**_sized(plan, runs, memory, rate, is_download=True), BUDGET: 100 // at_once}


def convert(plan: Plan) -> Resources:
    return _sized(plan, _runs_of(plan, "convert"), 4000, _CONVERSION_RATE)


def merge(plan: Plan) -> Resources:
    return _sized(plan, _runs_of(plan, "merge"), 1000, _MERGE_RATE)


def _runs_of(plan: Plan, rule: str) -> Callable[[Any], list[Run]]:
    return lambda wildcards: plan.jobs[rule][wildcards.id] if plan.engine.is_main else []


def _sized(
    plan: Plan,
    runs: Callable[[Any], Iterable[Run]],
    memory: int,
    rate: float,
    is_download: bool = False,
) -> Resources:
    """Memory and time grow with each of Snakemake's --retries."""

    def size(wildcards: Any) -> float:
        return sum(run.download_size / MB or _UNKNOWN_SIZE for run in runs(wildcards))

    def disk(run: Run) -> float:
        size = plan.sizes.of(Unit("", (run,)))
        made = size.certain + _MARGIN * (size.likely - size.certain + scratch_size(run))
        return (size.certain if is_download else made) / MB if run.size else _UNKNOWN_SIZE

    return {
        "mem_mb": lambda wildcards, attempt: memory * attempt,
        "disk_mb": lambda wildcards: math.ceil(sum(map(disk, runs(wildcards)))),
        "runtime": lambda wildcards, attempt: (
            (_LEAST_MINUTES + math.ceil(size(wildcards) / rate / 60)) * attempt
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
